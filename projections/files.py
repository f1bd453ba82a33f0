"""The reports in a run's folder. They depend on the log alone, so the same log always gives the same bytes."""

import os
from pathlib import Path

import msgspec

from projections import junit
from projections import markdown as markdown_format
from projections.schema import Report
from projections.summary import summarize

COMMENT_CHARACTERS = 65_000
"""GitHub refuses a longer comment on a pull request."""


def write_reports(report: Report, folder: Path, markdown: bool = True) -> list[Path]:
    written = [
        write_whole(folder / "report.json", as_json(report)),
        write_whole(folder / "junit.xml", junit.render(report)),
    ]
    return written + ([write_whole(folder / "summary.md", as_markdown(report).encode())] if markdown else [])


def as_json(document: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def as_markdown(report: Report) -> str:
    limit = 64
    while len(text := markdown_format.render(summarize(report, limit))) > COMMENT_CHARACTERS and limit > 1:
        limit //= 2
    return text


def write_whole(path: Path, content: bytes) -> Path:
    """Replace a file in one step, so that no reader sees a part of it."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(content)
        return draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
