"""Named checks for validators."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path

WORKSPACE = Path("/workspace")


def _passed(name: str, message: str = "") -> dict[str, str]:
    return {"check": name, "status": "passed", "message": message}


def _failed(name: str, message: str) -> dict[str, str]:
    return {"check": name, "status": "failed", "message": message}


def write_results(results: list[dict[str, str]]) -> None:
    """Report the checks, and exit with 1 if one of them failed."""
    file = WORKSPACE / os.environ.get("BENCH_TEST_RESULTS", "_test_results.json")
    file.write_text(json.dumps({"checks": results}), encoding="utf-8")
    if any(result.get("status") == "failed" for result in results):
        sys.exit(1)


def run_comet_checks() -> list[dict[str, str]]:
    """Stop with the reason, so that a validator which relies on these checks never passes without them."""
    sys.exit("run_comet_checks() tests Comet's own workflow and is not provided. Ship it in the task's validation/.")
