"""From a held run's spool to the store, in an order that reads as an unfinished run after any step."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from recorder.hashes import hash_bytes
from recorder.layout import Listing, name_matches, write_once
from recorder.refusal import Refusal
from recorder.remote.fences import last_fence, log_files, session_of, write_fence
from recorder.remote.fetching import REQUESTS, fetch_segment, inventory_of
from recorder.remote.lease import Lease, LeaseLost
from recorder.remote.store import Store
from recorder.verification import DamagedLog

if TYPE_CHECKING:
    from recorder.writing import Session

CUT_SECONDS = 2.0
POLL_SECONDS = 0.25


class Publisher:
    def __init__(self, store: Store, lease: Lease, run_folder: Path, note: Callable[[str], None]) -> None:
        self._store, self._lease, self._note = store, lease, note
        self._run_id, self._spool = run_folder.name, run_folder / "log"
        self._away = False
        self.published: set[str] = set()
        self.failure: Refusal | None = None
        """Why the store is behind the spool."""

    def level(self) -> None:
        """Publish what an earlier process left in the spool or, if the run has moved on since, replace it."""
        self.published = set(log_files(self._store, self._run_id))
        there, names = Listing(self.published), set(os.listdir(self._spool))
        session = Listing(names).last_session
        is_latest = session >= there.last_session and session > last_fence(self.published)
        if is_latest and names >= {*there.segments.values(), *there.seals.values()}:
            self._push()
        else:
            self._pull(there, names)

    @contextmanager
    def following(self, session: "Session") -> Iterator[None]:
        """The session's `.open` is in the store before any work, so no other session can get its number."""
        names = os.listdir(self._spool)
        if session.number - 1 in Listing(names).unsealed:
            self._lease.check()
            write_fence(self._store, self._run_id, session.number - 1, names)
        self._push()
        over = threading.Event()
        thread = threading.Thread(target=self._follow, args=(session, over), name="log-publish", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()

    def finish(self, patience: float) -> None:
        """Publish the rest. If that cannot be done in this many seconds, `failure` says why."""
        deadline = time.monotonic() + patience
        while not self._try_to_push() and not isinstance(self.failure, LeaseLost) and time.monotonic() < deadline:
            time.sleep(1)

    def _follow(self, session: "Session", over: threading.Event) -> None:
        from recorder.stream import LogFailed

        try:
            while not over.wait(POLL_SECONDS):
                if not self._away:  # small segments are of use only while they can be published
                    session.cut(older_than=CUT_SECONDS)
                self._try_to_push()
                if isinstance(self.failure, LeaseLost):
                    session.fail(LogFailed(str(self.failure)))
                    return
        except LogFailed:
            pass  # the session's next write raises it

    def _try_to_push(self) -> bool:
        try:
            self._lease.check()
            self._push()
            self.failure = None
        except Refusal as failure:
            self.failure = failure
        except OSError as error:
            self.failure = Refusal(f"The log in {self._spool} cannot be read: {error.strerror}.")
        if self.failure and not self._away and not isinstance(self.failure, LeaseLost):
            self._note(f"Warning: {self.failure} The log is safe on this machine, and the upload is being retried.")
        self._away = self.failure is not None
        return not self._away

    def _push(self) -> None:
        """Session by session: the `.open`, the segments in order, and the seal. Never called during a seal."""
        waiting = Listing(set(os.listdir(self._spool)) - self.published)
        if not (waiting.opens or waiting.segments or waiting.seals):
            return self._close()
        # A part that is still a journal holds back the rest. One that rolled during the listing shows in the second.
        again = Listing(set(os.listdir(self._spool)) - self.published)
        gap = min((again.journals | again.segments).keys() - waiting.segments.keys(), default=None)
        steps = {(session, 0.0): name for session, name in waiting.opens.items()}
        steps |= {(session, float(number)): name for (session, number), name in waiting.segments.items()}
        steps |= {(session, float("inf")): name for session, name in waiting.seals.items()}
        for step, name in sorted(steps.items()):
            if gap and step > gap:
                break
            self._lease.check()
            content = (self._spool / name).read_bytes()
            if not (name.endswith(".open") or name_matches(name, hash_bytes(content))):
                raise DamagedLog(self._spool.parent, f"{name} was changed")
            self._store.write(f"{self._run_id}/log/{name}", content)
            self.published.add(name)
        return self._close()

    def _close(self) -> None:
        """Remove the `.open` files that a published seal has closed."""
        sealed = max((session_of(name) for name in self.published if name.endswith(".seal")), default=0)
        for name in [name for name in self.published if name.endswith(".open") and session_of(name) <= sealed]:
            self._lease.renew()  # a seal that came too late is fenced off, and then the file has to stay
            self._store.delete(f"{self._run_id}/log/{name}")
            self.published.remove(name)

    def _pull(self, there: Listing, names: set[str]) -> None:
        inventory = inventory_of(self._store, self._run_id, there)
        # Marks go first and come back last, so that a spool left half done is never taken for the latest.
        for name in sorted(names, key=lambda name: name.endswith(".parquet")):
            if name not in inventory.segments:
                (self._spool / name).unlink()

        def fetch(name: str) -> None:
            write_once(self._spool / name, fetch_segment(self._store, self._run_id, name, inventory))

        with ThreadPoolExecutor(REQUESTS) as pool:
            list(pool.map(fetch, set(inventory.segments) - names))
        for name in sorted((*there.seals.values(), *(there.opens[n] for n in there.unsealed)), key=session_of):
            write_once(self._spool / name, self._store.read(f"{self._run_id}/log/{name}"))
        self._close()
