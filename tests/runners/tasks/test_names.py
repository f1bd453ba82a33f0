import re

from hypothesis import given
from hypothesis import strategies as st

from runners.tasks.names import MAX_ID_CHARS, TASK_NAME, check_id, criteria, slug

parts = st.text(":a{( \n~0", max_size=4) | st.text(max_size=200).filter(lambda text: "\0" not in text)


@given(st.sets(st.tuples(parts, parts), max_size=20))
def test_different_checks_get_different_short_and_printable_ids(pairs):
    ids = {check_id("contains", *pair) for pair in pairs}
    assert len(ids) == len(pairs)
    assert all(len(name) <= MAX_ID_CHARS and name.isprintable() and not set(name) & set("{}") for name in ids)


def test_a_colon_cannot_make_two_checks_one():
    assert check_id("contains", "a", "b:c") == "contains:a:b:c" != check_id("contains", "a:b", "c")


@given(st.text())
def test_any_text_has_a_slug_that_can_name_a_task(text):
    assert re.fullmatch(TASK_NAME, slug(text))


def test_criteria_that_differ_only_in_script_or_punctuation_stay_apart():
    assert len(criteria(("说明清楚", "格式正确", "Is clear", "Is clear!"))) == 4
