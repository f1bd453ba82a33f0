"""Building blocks for validators."""

from .core import (
    check_file_exists,
    check_no_pattern,
    check_pattern,
    check_skill_invoked,
    compose_validators,
    run_validators,
)

__all__ = [
    "check_file_exists",
    "check_no_pattern",
    "check_pattern",
    "check_skill_invoked",
    "compose_validators",
    "run_validators",
]
