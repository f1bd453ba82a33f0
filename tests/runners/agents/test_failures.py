"""The messages are those that the real CLIs print."""

import itertools

import pytest

from runners.agents import failures
from tests.runners.agents.driving import dialogue, feed, recorded, skill


@pytest.mark.parametrize(
    ("message", "status", "cause", "provoked"),
    [
        ("API Error: The model has reached its context window limit.", None, "out_of_context", False),
        ("Incomplete response returned, reason: model_context_window_exceeded", None, "out_of_context", False),
        ("unexpected status 413 Payload Too Large: Request exceeds the maximum size", None, "out_of_context", False),
        ("API Error: Claude's response exceeded the 32000 output token maximum.", None, "api", True),
        ("Incomplete response returned, reason: max_output_tokens", None, "api", True),
        ("Sonnet 4.6 can't help with this. Learn more: https://www.anthropic.com/legal/aup", None, "api", True),
        (
            "stream disconnected before completion: Incomplete response returned, reason: content_filter",
            None,
            "api",
            True,
        ),
        ("Image was too large. Try resizing the image or using a different approach.", 400, "api", True),
        ("API Error: Request rejected (429) · input is too long", 429, "rate_limit", False),
        ("API Error: 429 insufficient_quota", 429, "auth", False),
        ("API Error: 503 the content filter is down", 503, "overloaded", False),
    ],
)
def test_what_the_model_brought_about_is_told_from_what_the_endpoint_did(message, status, cause, provoked):
    assert failures.request_failure(message, status=status) == failures.Failure(cause, message, provoked)


def test_the_time_from_a_failed_request_to_the_next_answer_is_counted(monkeypatch):
    monkeypatch.setattr(failures, "monotonic", itertools.count(step=7).__next__)
    for agent in ("claude-code", "codex"):
        assert feed(dialogue(agent), recorded(f"{agent}/retry-recovered.jsonl")).result.retrying_s == 7
        assert feed(dialogue(agent), recorded(f"{agent}/plain.jsonl")).result.retrying_s == 0


def test_a_skill_that_the_agent_broke_in_an_earlier_turn_is_no_failure_of_the_cli():
    talk, stdout = dialogue("codex", skills=(skill("nofront"),)), recorded("codex/skill-malformed.jsonl")
    feed(talk, stdout)
    assert feed(talk, stdout, recorded("codex/skill-malformed.stderr")).cause is None
