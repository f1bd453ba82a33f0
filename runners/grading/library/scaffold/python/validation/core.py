"""A validator's context and results, and checks that each give `(passed, failed)`: two lists of messages."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path

TYPE_CHECKING = False  # importing `typing` would add half again to a validator's start
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    Messages = tuple[list[str], list[str]]
    Step = Callable[[Path, dict[str, Any]], Messages]

TEST_CONTEXT_FILE = os.environ.get("BENCH_TEST_CONTEXT", "_test_context.json")
TEST_RESULTS_FILE = os.environ.get("BENCH_TEST_RESULTS", "_test_results.json")


def load_test_context(path: str | Path = TEST_CONTEXT_FILE) -> Any:
    """What is known of the trial, or an empty dict when the file cannot be read."""
    try:
        return json.loads(Path(path).read_bytes())
    except (OSError, ValueError):
        return {}


def write_test_results(results: dict[str, Any], path: str | Path = TEST_RESULTS_FILE) -> None:
    Path(path).write_text(json.dumps(results), encoding="utf-8")


def check_file_exists(test_dir: str | Path, filepath: str) -> Messages:
    return _either(Path(test_dir, filepath).exists(), f"{filepath} exists", f"{filepath} does not exist")


def check_pattern(filepath: str | Path, pattern: str, description: str, flags: int = 0) -> Messages:
    """Passes when the regular expression occurs in the file."""
    return _search(Path(filepath), pattern, flags, description, wanted=True)


def check_no_pattern(filepath: str | Path, pattern: str, description: str, flags: int = 0) -> Messages:
    """Passes when the file exists and the regular expression does not occur in it."""
    return _search(Path(filepath), pattern, flags, description, wanted=False)


def check_skill_invoked(outputs: dict[str, Any] | None, skill_name: str, required: bool = False) -> Messages:
    """`outputs` is the context. Not invoking fails only when it is `required`, and never a baseline, which cannot."""
    outputs = outputs or {}
    events = outputs.get("events") or {}
    required = required and outputs.get("treatment_name") != "CONTROL"
    if skill_name in (events.get("skills_invoked") or ()):
        return [f"Skill {skill_name} was invoked"], []
    message = f"Skill {skill_name} was not invoked"
    return _either(not required, f"{message}, which is allowed", message)


def run_validators(validators: Iterable[Step], test_dir: Path, outputs: dict[str, Any]) -> Messages:
    """Call each with `(test_dir, outputs)` and join their messages."""
    results = [validator(test_dir, outputs) for validator in validators]
    return [text for passed, _ in results for text in passed], [text for _, failed in results for text in failed]


def compose_validators(*validators: Step) -> Step:
    return lambda test_dir, outputs: run_validators(validators, test_dir, outputs)


def _search(file: Path, pattern: str, flags: int, description: str, wanted: bool) -> Messages:
    if not file.is_file():
        return [], [f"{description}: there is no file {file.name}"]
    found = re.search(pattern, file.read_text(encoding="utf-8-sig", errors="replace"), flags) is not None
    message = f"{description}: {'found' if found else 'not found'} in {file.name}"
    return _either(found == wanted, message, message)


def _either(holds: bool, passed: str, failed: str) -> Messages:
    return ([passed], []) if holds else ([], [failed])
