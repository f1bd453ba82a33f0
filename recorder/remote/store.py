"""Whole files under a URI. Every failure is a StoreFailed that shows no credentials."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from typing import Any
from urllib.parse import unquote, urlsplit

from recorder.refusal import Refusal

_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/@]*:[^@?]*@")
_PUBLIC_OPTIONS = ("endpoint_override=", "region=", "scheme=", "tls_", "enable_tls=")
_APPEAR_WHOLE = ("s3", "gcs", "abfs")


class StoreFailed(Refusal):
    """The store is away, or said no."""


class FileMissing(StoreFailed, FileNotFoundError):
    """The store answered, and does not have the file."""


def without_credentials(uri: str) -> str:
    """Unknown options go too: a signed URL keeps its token there."""
    base, _, query = _USER_AND_PASSWORD.sub("", uri).partition("?")
    options = "&".join(option for option in query.split("&") if option.startswith(_PUBLIC_OPTIONS))
    return f"{base}?{options}" if options else base


class Store:
    """Connects on first use. Safe to use from many threads."""

    def __init__(self, uri: str) -> None:
        self.place = without_credentials(uri)
        self._uri = uri
        self.read_once = cache(self.read)
        """For a small file that never changes."""

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        from pyarrow import ArrowException, fs

        uri = self._uri
        if uri.startswith("s3://") and "allow_delayed_open" not in uri:
            uri += ("&" if "?" in uri else "?") + "allow_delayed_open=true"  # one request for a small file, not three
        try:
            files, root = fs.FileSystem.from_uri(uri)
        except (OSError, ArrowException, ImportError) as error:
            # The parser quotes what it was given, whole or in part.
            why = str(error) if self.place == self._uri else "check its options, and percent-encode any key in it"
            raise StoreFailed(f"--log-root {self.place} cannot be opened: {why.rstrip('.')}.") from None
        return files, root.rstrip("/")

    @property
    def files(self) -> Any:
        return self._opened[0]

    @property
    def secret(self) -> str:
        """The key that opens the store, where the URI or the environment gives it."""
        from_environment = os.environ.get("AWS_SECRET_ACCESS_KEY", "") if self._uri.startswith("s3://") else ""
        return unquote(urlsplit(self._uri).password or "") or from_environment

    def path(self, name: str) -> str:
        return f"{self._opened[1]}/{name}".rstrip("/")

    def describe(self, name: str) -> str:
        return f"{self.place.partition('?')[0].rstrip('/')}/{name}"

    def sizes(self, folder: str) -> dict[str, int]:
        """What a folder holds, by name. One that is not there is empty."""
        from pyarrow.fs import FileSelector

        with self._trying("read"):
            found = self.files.get_file_info(FileSelector(self.path(folder), allow_not_found=True))
        return {info.base_name: info.size or 0 for info in found}

    def read(self, name: str, last: int | None = None) -> bytes:
        """A file, or its last bytes."""
        with self._trying("read"), self.files.open_input_file(self.path(name)) as file:
            count = min(file.size(), last or file.size())
            return bytes(file.read_at(count, file.size() - count))

    def write(self, name: str, content: bytes) -> None:
        """The file appears whole or not at all."""
        path = target = self.path(name)
        with self._trying("written"):
            if self.files.type_name not in _APPEAR_WHOLE:
                self.files.create_dir(os.path.dirname(path))
                target = f"{os.path.dirname(path)}/.{os.urandom(6).hex()}.tmp"
            with self.files.open_output_stream(target, compression=None) as file:
                file.write(content)
            if target != path:
                self.files.move(target, path)

    def delete(self, name: str) -> None:
        with self._trying("written"), suppress(FileNotFoundError):
            self.files.delete_file(self.path(name))

    @contextmanager
    def _trying(self, done: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            why = " ".join(str(error).split()).rstrip(".")
            advice = "Check the bucket, the endpoint and the credentials."
            kind = FileMissing if isinstance(error, FileNotFoundError) else StoreFailed
            raise kind(f"{self.place} cannot be {done}: {why}. {advice}") from None
