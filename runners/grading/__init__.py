"""Deterministic grading."""

from runners.grading.checks import grade, passes_untouched
from runners.grading.conduct import is_risky
from runners.grading.needs import needs_sandbox, programs_needed

__all__ = ["grade", "is_risky", "needs_sandbox", "passes_untouched", "programs_needed"]
