"""Which endings of a turn are the subject's own doing, and which leave no fair verdict."""

from types import SimpleNamespace

import pytest

from runners.agents.contract import Failure, TurnResult, Usage
from runners.roles.asking import RoleFailed
from runners.roles.conversation import Turn
from runners.roles.subject import Subject
from runners.sandboxes.contract import Exit
from runners.tasks.spec import Interaction

STOPPED, LIMITED = Failure("cli", "was stopped"), Failure("rate_limit", "HTTP 429")
REFUSED = Failure("api", "content filter", provoked=True)


def turn(seconds, failure=None, exit="exited", worked=True, retrying_s=0, stalled_s=0):
    unknown = {"usage": Usage(), "conversation_id": None, "model": None}
    result = TurnResult(failure=failure, answer="Go on?", worked=worked, retrying_s=retrying_s, **unknown)
    return Turn(result, Exit(1, exit, stalled_s), seconds)


def ending(*turns):
    """Of a subject that has 100 s, and a user who always replies."""

    def next_turn(*_):
        conversation.turns += 1
        return turns[conversation.turns - 1]

    conversation = SimpleNamespace(turns=0, had_enough=False, turn=next_turn)
    task = SimpleNamespace(interaction=Interaction(mode="auto_user", max_turns=9), timeout=100, should_trigger=None)
    subject = Subject(task, conversation, SimpleNamespace(respond=lambda _: "Yes."))
    try:
        subject.work("Go.", None)
    except RoleFailed as failure:
        return f"error: {failure.cause}"
    return subject.stop_reason or subject.status


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([turn(100, STOPPED, "timeout")], "timeout"),
        ([turn(100, STOPPED, "timeout", retrying_s=5)], "timeout"),
        ([turn(98), turn(2, STOPPED, "timeout", worked=False)], "timeout"),
        ([turn(100, STOPPED, "timeout", worked=False)], "error: connection"),
        ([turn(100, STOPPED, "timeout", retrying_s=60)], "error: connection"),
        ([turn(50, retrying_s=6), turn(50, STOPPED, "timeout", retrying_s=6)], "error: connection"),
        ([turn(5), turn(95, STOPPED, "timeout", worked=False)], "error: connection"),
        ([turn(98), turn(2, LIMITED, "timeout", worked=False)], "error: connection"),
    ],
)
def test_time_that_the_endpoint_took_is_not_held_against_the_subject(turns, expected):
    assert ending(*turns) == expected


@pytest.mark.parametrize(
    ("turns", "expected"),
    [
        ([turn(1, REFUSED)], "cut_short"),
        ([turn(1), turn(1, REFUSED, worked=False)], "cut_short"),
        ([turn(1, REFUSED, worked=False)], "error: api"),
        ([turn(1), turn(1, Failure("out_of_context", ""), worked=False)], "out_of_context"),
        ([turn(1, Failure("out_of_context", ""), worked=False)], "error: out_of_context"),
        ([turn(1, STOPPED, "out_of_memory")], "out_of_memory"),
        ([turn(1, STOPPED)], "error: cli"),
        ([turn(1, LIMITED, worked=False)], "error: rate_limit"),
    ],
)
def test_only_a_subject_that_has_worked_can_have_ended_its_own_turn(turns, expected):
    assert ending(*turns) == expected


def test_a_pause_of_the_harness_is_not_taken_from_the_later_turns():
    limits = []
    conversation = SimpleNamespace(turns=0, had_enough=False)

    def paused_turn(_, __, limit):
        limits.append(limit)
        conversation.turns += 1
        return turn(500, stalled_s=490)

    conversation.turn = paused_turn
    task = SimpleNamespace(interaction=Interaction(mode="auto_user", max_turns=2), timeout=100, should_trigger=None)
    Subject(task, conversation, SimpleNamespace(respond=lambda _: "Yes.")).work("Go.", None)
    assert limits == [100, 90]
