"""What every trial in one process shares."""

import threading

import msgspec

from recorder.contents import Contents
from recorder.stream import Stream
from runners.equipment import Equipment
from runners.grading.contract import Bench
from runners.plan import Plan
from runners.tasks.spec import TaskSpec


class Runtime(msgspec.Struct, frozen=True, kw_only=True):
    plan: Plan
    equipment: Equipment
    stream: Stream
    contents: Contents
    stop: threading.Event
    """Set to end all work now."""
    node: str | None = None


def bench_for(task: TaskSpec, plan: Plan, equipment: Equipment, stop: threading.Event) -> Bench:
    return Bench(
        skill=plan.skill,
        sandbox=equipment.sandbox,
        image=equipment.image(task.environment),
        folder_of=equipment.snapshots.folder_of,
        stop=stop,
        alone=equipment.alone.setdefault(task.name, threading.Event()),
    )
