"""Typed decoding of JSON lines that an untrusted process printed."""

import json
import re
from typing import Annotated, Any, Generic, TypeVar

import msgspec

T = TypeVar("T")

Count = Annotated[int, msgspec.Meta(ge=0, le=10**12)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=10**12)]

MAX_WRONG_FIELDS = 8
_SURROGATE = re.compile("[\ud800-\udfff]")
_PATH_STEP = re.compile(r"\.(\w+)|\[(\d+)\]")
_ABSENT = msgspec.Raw()


class Shape(msgspec.Struct, gc=False):
    """The part of a CLI's JSON that is needed. Every field has a default, and all else is skipped unparsed."""


class LineDecoder(Generic[T]):
    """Well-formed lines take one typed decode. In others, bad text is replaced and mistyped fields are dropped."""

    def __init__(self, shape: type[T]) -> None:
        self._decode = msgspec.json.Decoder(shape).decode

    def __call__(self, line: bytes) -> T | None:
        try:
            return self._decode(line)
        except (ValueError, msgspec.DecodeError, RecursionError):
            pass
        if not line.startswith(b"{"):
            return None
        try:
            return self._salvage(json.loads(line.decode(errors="replace"), parse_float=_finite, parse_constant=_finite))
        except (ValueError, LookupError, TypeError, RecursionError):
            return None

    def _salvage(self, value: Any) -> T | None:
        for _ in range(2 * MAX_WRONG_FIELDS + 1):
            text = _SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False, separators=(",", ":")))
            try:
                return self._decode(text.encode())
            except msgspec.ValidationError as error:
                _discard(value, str(error).rpartition(" - at `$")[2])
        return None


def _finite(number: str) -> float | None:
    value = float(number)
    return value if abs(value) < float("inf") else None


def _discard(value: Any, path: str) -> None:
    """Make the field at a msgspec error path null, so that it reads as unknown; if it is null already, remove it."""
    steps = [name or int(index) for name, index in _PATH_STEP.findall(path.partition("[...]")[0])]
    for step in steps[:-1]:
        value = value[step]
    if value[steps[-1]] is None:
        del value[steps[-1]]
    else:
        value[steps[-1]] = None


def absent() -> Any:
    """The default of a msgspec.Raw field."""
    return _ABSENT


def json_text(raw: msgspec.Raw, default: str = "{}") -> str:
    return str(memoryview(raw), "utf-8", "replace") or default


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def is_conversation_id(text: str) -> bool:
    """An id goes on the next turn's command line, where it must not read as an option."""
    return re.fullmatch(r"\w[\w-]{0,99}", text) is not None


class Recent(Generic[T]):
    """A map by id that forgets its oldest entries, so that endless output takes no more memory."""

    LIMIT = 4096

    def __init__(self) -> None:
        self._entries: dict[int, T] = {}

    def put(self, id: str, value: T) -> None:
        self._entries[hash(id)] = value
        if len(self._entries) > self.LIMIT:
            del self._entries[next(iter(self._entries))]

    def get(self, id: str) -> T | None:
        return self._entries.get(hash(id))

    def pop(self, id: str) -> T | None:
        return self._entries.pop(hash(id), None)
