"""Trials on a Ray cluster. Ray places them, and each worker streams its events back to the driver's log."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from runners.cluster.connection import connected
from runners.equipment import Equipment
from runners.plan import Plan
from runners.runtime import Runtime
from runners.trial import Result, Trial


@contextmanager
def cluster(
    plan: Plan, trials: list[Trial], equipment: Equipment, hidden: tuple[Path, ...]
) -> Iterator[Callable[[Runtime, Trial], Result]]:
    """Connect, and run preflight on every node. Gives an `execute` that many threads may call at once."""
    with connected(equipment.scratch):
        from runners.cluster.driver import Driver

        driver = Driver(plan, trials, equipment, hidden)
        try:
            driver.preflight()
            yield driver.execute
        finally:
            driver.close()
