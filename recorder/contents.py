"""File contents in the log: each distinct one once a run, in pieces."""

import threading
from collections.abc import Callable, Collection, Iterable
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from recorder.events import ContentStored, Scope
from recorder.hashes import PREFIX, hash_bytes
from recorder.reading import RunLog, kind_of
from recorder.rows import decode
from recorder.stream import Stream
from recorder.verification import DamagedLog

PIECE_BYTES = 2**20


class Contents:
    """Safe to use from many threads. When `store` returns, the whole content is in the stream."""

    def __init__(self, stream: Stream, scope: Scope, stored: Iterable[str] = ()) -> None:
        self._stream = stream
        self._scope = scope
        self._stored = set(stored)
        self._next_offsets: dict[str, int] = {}
        self._lock = threading.Lock()

    def store(self, path: Path, digest: str, size: int) -> None:
        self._store(lambda: path.open("rb"), digest, size)

    def store_bytes(self, content: bytes) -> str:
        digest = hash_bytes(content)
        self._store(lambda: BytesIO(content), digest, len(content))
        return digest

    def relay(self, batch: pa.RecordBatch) -> None:
        """Append another writer's batch, less the pieces that the log has. Writers may take turns at one content."""
        rows = pc.equal(batch["kind"], kind_of(ContentStored))
        keep = pc.invert(rows).to_pylist()
        with self._lock:
            for index, (_, piece) in zip(pc.indices_nonzero(rows).to_pylist(), decode(batch.filter(rows)), strict=True):
                assert isinstance(piece, ContentStored)
                if piece.digest not in self._stored and piece.offset == self._next_offsets.get(piece.digest, 0):
                    keep[index] = True
                    self._next_offsets[piece.digest] = piece.offset + len(piece.content)
                    if is_last_piece(piece):
                        self._stored.add(piece.digest)
                        del self._next_offsets[piece.digest]
            if any(keep):
                self._stream.sink.append(batch if all(keep) else batch.filter(pa.array(keep, pa.bool_())))

    def _store(self, opener: Callable[[], BinaryIO], digest: str, size: int) -> None:
        with self._lock:
            if digest in self._stored:
                return
            with opener() as file:
                for offset in range(0, size or 1, PIECE_BYTES):
                    piece = file.read(PIECE_BYTES)
                    self._stream.append(self._scope, [ContentStored(digest, size, offset, piece)], len(piece))
            self._stored.add(digest)


def is_last_piece(piece: ContentStored) -> bool:
    return piece.offset + len(piece.content) == piece.size


def content_path(folder: Path, digest: str) -> Path:
    return folder / Path(digest.removeprefix(PREFIX)).name


def read_content(log: RunLog, digest: str) -> bytes:
    pieces = {}
    for batch in log.batches([kind_of(ContentStored)]):
        for _, piece in decode(batch.filter(pc.equal(batch["digest"], digest))):
            assert isinstance(piece, ContentStored)
            pieces[piece.offset] = piece.content
            if is_last_piece(piece):
                return b"".join(pieces.values())
    raise DamagedLog(log.folder, f"it lacks the content {digest}")


def extract(log: RunLog, digests: Collection[str], folder: Path) -> set[str]:
    """Write these contents to their `content_path`, and return the digests of all that the log holds whole."""
    folder.mkdir(exist_ok=True)
    wanted = {digest for digest in digests if not content_path(folder, digest).exists()}
    stored: set[str] = set()
    for batch in log.batches([kind_of(ContentStored)]):
        # A small content is one piece, and needs no decoding to be known as whole.
        small = pc.equal(pc.binary_length(batch["content"]), batch["size"])
        stored.update(batch["digest"].filter(small).to_pylist())
        here = pa.array(wanted.intersection(batch["digest"].to_pylist()), pa.string())
        for _, piece in decode(batch.filter(pc.or_(pc.invert(small), pc.is_in(batch["digest"], here)))):
            assert isinstance(piece, ContentStored)
            if piece.digest in wanted:
                write_piece(piece, content_path(folder, piece.digest))
            if is_last_piece(piece):
                stored.add(piece.digest)
                wanted.discard(piece.digest)
    if wanted:
        raise DamagedLog(log.folder, f"it lacks the file content {min(wanted)}")
    return stored


def write_piece(piece: ContentStored, path: Path) -> None:
    draft = path.with_suffix(".part")
    with draft.open("r+b" if piece.offset else "wb") as file:
        file.seek(piece.offset)
        file.write(piece.content)
    if is_last_piece(piece):
        draft.rename(path)
