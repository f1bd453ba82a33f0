"""Rows that set us beside a peer."""

from benchmarks.bench import Row

ROWS: dict[str, Row] = {}
NEEDS: dict[str, tuple[str, ...]] = {}
