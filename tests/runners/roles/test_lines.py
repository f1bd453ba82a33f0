from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from runners.roles import lines
from runners.roles.lines import Lines


@given(st.lists(st.binary(max_size=9).map(lambda b: b.replace(b"\n", b"")), min_size=1), st.lists(st.integers(0, 99)))
def test_lines_do_not_depend_on_where_reads_end(expected, cuts):
    data, splitter = b"\n".join([*expected, b"last"]), Lines()
    edges = [0, *sorted(cuts), len(data) + 99]
    found = [line for start, end in pairwise(edges) for line in splitter.feed(data[start:end])]
    assert found + splitter.finish() == [*expected, b"last"]


def test_an_endless_line_is_cut_and_counted(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 10)
    splitter = Lines()
    assert [line for _ in range(100) for line in splitter.feed(b"x" * 7)] == []
    assert splitter.feed(b"x\nnext\n") == [b"x" * 11, b"next"]
    assert splitter.cut == 1
