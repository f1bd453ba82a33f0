"""An upload to the tests' loopback stand-in for LangSmith, which runs in this process."""

import gc
import importlib
import time
from collections import Counter
from typing import Any

from benchmarks.ours import Comet
from benchmarks.processes import Sample, verify


def to_stand_in(comet: Comet) -> tuple[Sample, float]:
    """What the upload took, and the CPU seconds that the server used meanwhile."""
    server = importlib.import_module("tests.rigs.langsmith_server").LangSmith()
    server.loses = _drop_contents
    gc.disable()  # or the server would slow down as it fills
    try:
        with server:
            start = time.process_time()
            sample = comet.report("--suite", "langsmith", **server.environ)
            server_s = time.process_time() - start
    finally:
        gc.enable()
    runs = server.runs.values()
    verify("uploaded trials", sum("parent_run_id" not in run for run in runs), comet.workload.trials)
    tools = Counter(run["name"] for run in runs if run["run_type"] == "tool")
    verify("uploaded tool calls", tools, comet.workload.tool_counts)
    return sample, server_s


def _drop_contents(record: dict[str, Any]) -> bool:
    """The server has checked the record by now, and need not hold a million transcripts."""
    if record.get("run_type") == "tool":
        record.update(inputs=None, outputs=None, extra=None)
    return False
