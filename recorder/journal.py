"""A journal file: Arrow IPC record batches, each behind its length and CRC-32, so that a torn tail is plain to see."""

import os
import struct
import zlib
from pathlib import Path

import pyarrow as pa

from recorder.rows import SCHEMA

_HEADER = struct.Struct("<QI")


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._file = path.open("xb")

    def append(self, batch: pa.RecordBatch) -> None:
        message = batch.serialize()
        self._file.write(_HEADER.pack(message.size, zlib.crc32(message)))
        self._file.write(message)
        self._file.flush()
        self.size += _HEADER.size + message.size

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.raw.close()  # not the buffer: after a failed write it holds half a batch


def read_journal(path: Path) -> tuple[pa.Table, bool]:
    """The batches up to the first that is not whole, and whether that is all of the file."""
    with pa.memory_map(os.fsencode(path)) as file:
        data = file.read_buffer()
    batches, position = [], 0
    while (start := position + _HEADER.size) < data.size:
        size, checksum = _HEADER.unpack_from(data, position)
        if not 0 < size <= data.size - start or zlib.crc32(message := data.slice(start, size)) != checksum:
            break
        batches.append(pa.ipc.read_record_batch(message, SCHEMA))
        position = start + size
    return pa.Table.from_batches(batches, SCHEMA), position == data.size
