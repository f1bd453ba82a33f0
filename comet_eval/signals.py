"""Ctrl-C and SIGTERM: stop the agents, seal the log and report. A second one ends the process at once."""

import signal
import threading
from collections.abc import Callable
from types import FrameType

from comet_eval.messages import say


class Interrupted(BaseException):
    """A signal came while no trial was under way."""


class Interruption:
    def __init__(self) -> None:
        self.stop = threading.Event()
        self.exit_code: int | None = None
        self.can_wind_down: Callable[[], bool] = lambda: False
        # Under nohup, SIGHUP is ignored and has to stay so.
        self._signals = [signal.SIGINT, signal.SIGTERM]
        self._signals += [signal.SIGHUP] * (signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN)
        for number in self._signals:
            signal.signal(number, self._handle)

    def _handle(self, number: int, _: FrameType | None) -> None:
        self.exit_code = 128 + number
        for each in self._signals:
            signal.signal(each, signal.SIG_DFL)
        self.stop.set()
        if not self.can_wind_down():
            raise Interrupted
        threading.Thread(target=say, args=("\nStopping the agents. Finished trials are kept.",)).start()
