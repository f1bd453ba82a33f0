"""Checks that share the host's network share its ports, so one that finds its port taken gets a turn by itself."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager

PORT_TAKEN = re.compile(rb"(?i)address (?:is )?already in use|EADDRINUSE|port \d+ (?:is|was) (?:already )?in use")


class Turns:
    """Many jobs together, or one alone. One that waits to be alone goes before those that come later."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._entry = threading.Lock()
        self._running = 0

    @contextmanager
    def together(self) -> Iterator[None]:
        with self._entry, self._changed:
            self._running += 1
        try:
            yield
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    @contextmanager
    def alone(self) -> Iterator[None]:
        with self._entry:
            with self._changed:
                self._changed.wait_for(lambda: not self._running)
            yield


TURNS = Turns()
"""For the whole process, as the ports are the machine's."""
