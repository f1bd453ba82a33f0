"""Lines for stderr, where progress and errors go."""

import contextlib
import os
import re
import sys
from pathlib import Path

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WORKFLOW_COMMAND = re.compile(r"^(\s*):(?=:)|#(?=#(?:vso)?\[)", re.MULTILINE)


def inert(text: str) -> str:
    """Text that neither a terminal nor a CI runner takes for a command."""
    text = _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", text)


def say(text: str) -> None:
    """A closed or full stderr must not stop a run."""
    with contextlib.suppress(OSError):
        sys.stderr.write(inert(text) + "\n")
        sys.stderr.flush()


def shown(path: Path) -> str:
    """From the current folder where it lies below that, else in full."""
    here = Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def silence_stdout() -> None:
    """After a broken pipe, so that the interpreter's own last flush does not complain."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
