"""The runs under a URI."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from recorder.layout import Header, Listing
from recorder.reading import RunLog
from recorder.refusal import Refusal
from recorder.remote.fences import log_files
from recorder.remote.fetching import REQUESTS, Downloads, Fetch
from recorder.remote.lease import Lease, LeaseLost
from recorder.remote.publishing import Publisher
from recorder.remote.store import Store, StoreFailed
from recorder.runs import Runs

if TYPE_CHECKING:
    from recorder.redaction import Secrets
    from recorder.stream import Stream

WAIT_VARIABLE = "COMET_EVAL_STORE_WAIT"
DEFAULT_WAIT_SECONDS = 120


class RemoteRuns(Runs):
    """`folder` holds each run's reports and, until the run is published, its spool. `note` is told of outages."""

    def __init__(self, folder: Path, uri: str, note: Callable[[str], None] = lambda _: None) -> None:
        super().__init__(folder)
        self._store, self._note = Store(uri), note
        self.place = self._store.place
        self._downloads = Downloads()
        self._publishers: dict[str, Publisher] = {}

    def ids(self) -> list[str]:
        return sorted(self._store.sizes(""))

    def names(self, run_id: str) -> list[str]:
        return list(log_files(self._store, run_id))

    def read_file(self, run_id: str, name: str) -> bytes:
        return self._store.read_once(f"{run_id}/log/{name}")

    def open(self, run_id: str, *, whole: bool = True) -> RunLog:
        sizes = log_files(self._store, run_id)
        with ThreadPoolExecutor(REQUESTS) as pool:
            return Fetch(self._store, self.folder / run_id, self._downloads.folder, pool).open(sizes, whole)

    def open_all(self, skill: str | None, *, whole: bool = True) -> Iterator[RunLog | Refusal]:
        """An outage is raised, since a query over the runs that happened to arrive would give wrong numbers."""
        ids, downloads = self.ids(), self._downloads.folder

        def open_one(run_id: str) -> RunLog | Refusal | None:
            sizes = log_files(self._store, run_id)
            if not self._is_of_skill(run_id, sizes, skill):
                return None
            try:
                return Fetch(self._store, self.folder / run_id, downloads, segments).open(sizes, whole)
            except StoreFailed:
                raise
            except Refusal as refusal:
                return refusal

        with ThreadPoolExecutor(REQUESTS) as segments, ThreadPoolExecutor(REQUESTS) as runs:
            yield from filter(None, runs.map(open_one, reversed(ids)))

    @contextmanager
    def hold(self, run_id: str) -> Iterator[None]:
        lease = Lease(self._store, run_id)
        try:
            with super().hold(run_id), lease.held():
                self._publishers[run_id] = Publisher(self._store, lease, self.folder / run_id, self._note)
                self._publishers[run_id].level()
                yield
        except Refusal:
            self._drop_spool(run_id)
            raise

    @contextmanager
    def record(self, run_id: str, header: Header, secrets: "Secrets") -> Iterator["Stream"]:
        from recorder.writing import session_stream

        if secrets.mask_text(self._store.secret, shapes=False) != self._store.secret:
            raise Refusal(
                f"The agent would be given the key of {self.place}, and could change the log with it. Take it out of "
                "execution.env or, for Bedrock, sign the agent in with AWS_BEARER_TOKEN_BEDROCK."
            )
        publisher, patience, sealed = self._publishers[run_id], _patience(), False
        try:
            with (
                session_stream(self.folder / run_id, header, secrets) as (session, stream),
                publisher.following(session),
            ):
                yield stream
            sealed = True
        finally:
            publisher.finish(patience if sealed else 0)

    def publish(self, run_id: str, reports: list[Path]) -> None:
        publisher = self._publishers.get(run_id)
        if publisher and isinstance(publisher.failure, LeaseLost):
            raise Refusal(
                f"{publisher.failure} The log in {self.place} is that one's, and may differ from this report."
            )
        if publisher and publisher.failure:
            raise Refusal(f"{publisher.failure}\nThe rest of the log is kept in {self.folder / run_id}.")
        try:
            for report in reports:
                self._store.write(f"{run_id}/{report.name}", report.read_bytes())
        except StoreFailed as failure:
            if publisher:
                raise
            self._note(f"The reports were not uploaded: {failure}")
        self._drop_spool(run_id)

    def _drop_spool(self, run_id: str) -> None:
        """Unless it holds something that the store does not."""
        spool, publisher = self.folder / run_id / "log", self._publishers.get(run_id)
        if not spool.is_dir():
            return
        with suppress(Refusal, OSError), super().hold(run_id):
            names = os.listdir(spool)
            if not Listing(set(names) - (publisher.published if publisher else set())).holds_a_run:
                for name in sorted(names, key=lambda name: name.endswith(".parquet")):
                    (spool / name).unlink()
                spool.rmdir()
                spool.parent.rmdir()  # which stays if it holds reports


def _patience() -> int:
    text = os.environ.get(WAIT_VARIABLE) or str(DEFAULT_WAIT_SECONDS)
    if not text.isdecimal():
        raise Refusal(f'{WAIT_VARIABLE} is "{text}". Set it to a whole number of seconds.')
    return int(text)
