import json
from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import streams


@settings(max_examples=20, deadline=None)
@given(st.integers(0, 10**6), st.integers(0, 60))
def test_a_stream_has_the_calls_that_the_verification_expects(seed, calls):
    content = streams.stream(seed, calls)
    blocks = [line["message"]["content"][0] for line in map(json.loads, content.splitlines()) if "message" in line]
    used, results = ([block for block in blocks if block["type"] == kind] for kind in ("tool_use", "tool_result"))
    assert Counter(block["name"] for block in used) == streams.tool_counts(calls)
    assert [block["id"] for block in used] == [block["tool_use_id"] for block in results]
    assert all(0 < len(block["content"]) <= streams.MAX_OUTPUT for block in results)
    assert content == streams.stream(seed, calls) != streams.stream(seed + 1, calls)
