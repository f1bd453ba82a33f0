"""Why a turn failed, from what its CLI said."""

import re
from collections import deque

from recorder.text import one_line
from runners.agents.contract import Cause, Failure, Setup

MESSAGE_LIMIT = 1000

# The first match wins. Wordings come before statuses, since a 400 or a 429 can mean several things.
_WORDINGS: tuple[tuple[Cause, str], ...] = (
    (
        "out_of_context",
        r"prompt.is.too.long|prompt_too_long|ran out of room|context_length_exceeded|maximum context length"
        r"|exceeds? (the |its )?(model.s )?context (window|limit)|input is too long|blocking_limit",
    ),
    (
        "auth",
        r"authentication_failed|billing_error|not logged in|insufficient_quota|^quota exceeded\. check|credit balance"
        r"|missing environment variable|could not be refreshed|invalid.api.key|hit your usage limit",
    ),
    ("model", r"model_not_found|model .{0,80}(does not exist|is not supported)|model identifier is invalid"),
    ("connection", r"connection.(failed|refused|error|reset)|fetch failed|error sending request|stream disconnected"),
    ("rate_limit", r"rate.limit"),
    ("overloaded", r"overloaded|high demand|at capacity|server_error"),
)
_STATUSES: dict[int, Cause] = {
    401: "auth",
    402: "auth",
    403: "auth",
    404: "model",
    408: "connection",
    429: "rate_limit",
}
_STATUS = r"status:? ([45]\d\d)\b"
_COLOUR = r"\x1b\[[0-9;]*[A-Za-z]"


def cause_of(text: str, status: int | None = None) -> Cause | None:
    text = text[: 2 * MESSAGE_LIMIT].lower()
    if status is None and (found := re.search(_STATUS, text)):
        status = int(found[1])
    worded = next((cause for cause, wording in _WORDINGS if re.search(wording, text)), None)
    if worded == "connection" and re.search("rate.limit", text):
        return "rate_limit"  # an in-stream 429 is reported as a broken stream
    if worded or status is None:
        return worded
    return _STATUSES.get(status, "overloaded" if status >= 500 else "api")


def failure(cause: Cause, message: str) -> Failure:
    return Failure(cause, one_line(message, MESSAGE_LIMIT))


class Stderr:
    """What matters in one turn's stderr: a Skill that did not load, and the last words of a CLI that gave up."""

    def __init__(self, setup: Setup, skills_folder: str) -> None:
        installed = setup.skills if setup.installed else ()
        self._paths = [f"{skills_folder}/{skill.name}/SKILL.md" for skill in installed]
        self._last: deque[bytes] = deque(maxlen=5)
        self.skill_failure: Failure | None = None

    def read(self, line: bytes) -> None:
        line = line[:MESSAGE_LIMIT].rstrip()
        if line and not line.startswith(b"    at "):  # a stack trace would push out its own message
            self._last.append(line)
        if b"ailed to load skill" in line and any(path in _plain(line) for path in self._paths):
            self.skill_failure = failure("skill_load", _plain(line))

    def crash(self, command: str, exit_code: int | None, what: str) -> Failure:
        """The failure of a CLI that left no error on stdout."""
        said = " ".join(map(_plain, self._last))
        ending = "was stopped" if exit_code is None else f"exited with code {exit_code}"
        message = f"{command} {ending} {what}" + (f": {said}" if said else "")
        # Stderr also logs errors that were survived, so only a refusal at start-up is taken from it.
        if re.search(r"(?i)not logged in", said):
            return failure("auth", message)
        return failure("connection" if "TypeError: fetch failed" in said else "cli", message)


def _plain(line: bytes) -> str:
    return re.sub(_COLOUR, "", line.decode(errors="replace"))
