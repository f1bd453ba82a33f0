"""The run's own copy of every folder that trials are built from, so that an edit in mid-run changes nothing."""

import hashlib
import os
import threading
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import msgspec

from recorder.contents import PIECE_BYTES, Contents, content_path
from recorder.events import FileListed, Scope
from recorder.hashes import PREFIX, hash_bytes
from recorder.redaction import Secrets
from recorder.refusal import Refusal
from recorder.stream import Stream
from runners.trees import Entry, Tree, Trees, hash_file
from runners.workspaces import materialize


class Snapshots:
    """Trees by hash, and their contents by digest, in a scratch folder. Safe to use from many threads."""

    def __init__(self, scratch: Path) -> None:
        self.trees: dict[str, Tree] = {}
        self.contents = scratch / "contents"
        self.contents.mkdir()
        self._scratch = scratch
        self._folders: dict[str, Path] = {}
        self._copied: dict[str, tuple[str, int]] = {}
        self._lock = threading.Lock()

    def content(self, digest: str) -> Path:
        return content_path(self.contents, digest)

    def keep(self, content: bytes) -> str:
        digest = hash_bytes(content)
        self.content(digest).write_bytes(content)
        return digest

    def folder_of(self, tree: str) -> Path:
        with self._lock:
            if tree not in self._folders:
                folder = self._scratch / f"tree-{len(self._folders)}"
                folder.mkdir(exist_ok=True)
                materialize(self.trees[tree], folder, self.content)
                self._folders[tree] = folder
            return self._folders[tree]

    def take(self, found: Trees, hashes: Iterable[str], secrets: Secrets) -> None:
        """Copy these trees in, with the run's credentials masked."""
        for tree in set(hashes) - self.trees.keys():
            self.trees[tree] = tuple(self._copy(entry, found, secrets) for entry in found.by_hash[tree])

    def record(self, hashes: Iterable[str], stream: Stream, contents: Contents, scope: Scope) -> None:
        for tree in sorted(set(hashes)):
            entries = self.trees[tree]
            for entry in entries:
                if entry.digest:
                    contents.store(self.content(entry.digest), entry.digest, entry.size)
            stream.append(scope, [FileListed(tree, *msgspec.structs.astuple(entry)) for entry in entries])

    def _copy(self, entry: Entry, found: Trees, secrets: Secrets) -> Entry:
        if entry.digest is None:
            return entry
        if entry.digest not in self._copied:
            source, copy, hashed = found.sources[entry.digest], self.content(entry.digest), hashlib.sha256()
            with source.open("rb", buffering=0) as reader, copy.open("wb") as writer:
                for piece in secrets.mask_stream(iter(partial(reader.read, PIECE_BYTES), b"")):
                    hashed.update(piece)
                    writer.write(piece)
                digest, size = PREFIX + hashed.hexdigest(), writer.tell()
            if digest != entry.digest:
                if hash_file(source) != entry.digest:
                    raise Refusal(f"{source} changed while it was being read. Run again.")
                os.replace(copy, self.content(digest))
            self._copied[entry.digest] = digest, size
        digest, size = self._copied[entry.digest]
        return msgspec.structs.replace(entry, digest=digest, size=size)
