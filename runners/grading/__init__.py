"""Deterministic grading. Its functions load on first use, because `--collect` needs only `profiles`."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from runners.grading.checks import grade, passes_untouched
    from runners.grading.conduct import is_risky
    from runners.grading.needs import needs_sandbox, programs_needed

__all__ = ["grade", "is_risky", "needs_sandbox", "passes_untouched", "programs_needed"]

_MODULES = {
    "grade": "checks",
    "passes_untouched": "checks",
    "is_risky": "conduct",
    "needs_sandbox": "needs",
    "programs_needed": "needs",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
