"""JSON paths, with jsonpath-ng's filters."""

import functools
import re
import threading
from typing import Any

MAX_PATH_CHARS = 1000

_SIMPLE = re.compile(r"\$(\.(?!true|false|null|where)[a-z_]\w*|\[[0-9]{1,9}\]){0,20}", re.ASCII | re.IGNORECASE)
_parsing = threading.Lock()


def check_path(text: str) -> None:
    """Raise what `compile_path` would. The parser is slow to load and to run, so plain paths go without it."""
    if len(text) > MAX_PATH_CHARS or not _SIMPLE.fullmatch(text):
        compile_path(text)


@functools.cache
def _parser() -> Any:
    from jsonpath_ng.ext.parser import ExtendedJsonPathParser

    return ExtendedJsonPathParser()


@functools.cache
def compile_path(text: str) -> Any:
    """An expression whose `find(document)` gives matches that each have a `value`. Raises ValueError."""
    if not text.startswith("$"):
        raise ValueError('a path starts with "$", as in $.status')
    if len(text) > MAX_PATH_CHARS:
        raise ValueError(f"it is over the limit of {MAX_PATH_CHARS:,} characters")
    with _parsing:  # one parser serves every path, and it keeps state while it works
        try:
            return _parser().parse(text)
        except Exception as error:  # its named operators raise classes of their own, and re.error
            raise ValueError(str(error).rstrip("! ")) from error
