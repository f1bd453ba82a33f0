"""How numbers and findings are put into words, the same in every report."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from projections.schema import Amount, Change, Difference, Gate

NOT_AVAILABLE = "N/A"
LABELS = {
    "cost_usd": "cost",
    "duration_s": "time",
    "input_tokens": "input tokens",
    "cache_read_tokens": "cache reads",
    "cache_write_tokens": "cache writes",
    "output_tokens": "output tokens",
    "tool_calls": "tool calls",
}


def fraction(passed: int, scored: int) -> str:
    return f"{passed}/{scored}" if scored else NOT_AVAILABLE


def percent(rate: float | None) -> str:
    """Only all is 100%, and only none is 0%."""
    if rate is None:
        return NOT_AVAILABLE
    text = f"{rate:.0%}"
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if 0 < rate < 1 else text


def points(difference: float | None) -> str:
    if difference is None:
        return NOT_AVAILABLE
    return f"{100 * difference:+.{1 if abs(difference) < 0.01 else 0}f}" if difference else "0"


def span(interval: tuple[float, float] | None) -> str:
    """Rounding never closes an interval to certainty."""
    return f"{min(100 * interval[0], 99):.0f}-{max(interval[1], 0.01):.0%}" if interval else ""


def quantity(metric: str, value: float | None) -> str:
    if value is None:
        return NOT_AVAILABLE
    if metric == "cost_usd":
        return f"${value:,.2f}" if value >= 1 else f"${value:.4f}"
    if metric == "duration_s":
        return f"{value:,.1f} s"
    if metric.endswith("_tokens"):
        return f"{value:,.0f}" if value < 1e7 else f"{value / 1e6:,.1f}M"
    return f"{round(value, 2):,g}"


def amount(metric: str, spent: Amount) -> str:
    """A total with unknown parts is a lower bound, and shows as one."""
    return ("≥" if spent.unknown_turns and spent.known is not None else "") + quantity(metric, spent.known)


def relative(change: Change) -> str:
    return NOT_AVAILABLE if change.relative is None else f"{points(change.relative)}%"


def bounds(gate: Gate) -> str:
    return " and ".join(f"{sign} {bound:g}" for sign, bound in (("≥", gate.min), ("≤", gate.max)) if bound is not None)


def gate_value(gate: Gate) -> str:
    """With enough digits to tell it from a bound that it missed."""
    if gate.value is None:
        return NOT_AVAILABLE
    short = f"{gate.value:.{max(4, len(f'{gate.value:.0f}'))}g}"
    return repr(gate.value) if gate.status == "failed" and float(short) in (gate.min, gate.max) else short


def estimate(difference: Difference) -> str:
    return f"{points(difference.value)} points (95% interval {points(difference.low)} to {points(difference.high)})"


def conclusion(difference: Difference, subject: str = "The Skill") -> str:
    """What the data can and cannot tell."""
    if difference.finding != "unclear":
        verb = "raises" if difference.finding == "better" else "lowers"
        return f"{subject} {verb} the pass rate on these tasks by more than noise."
    size = points(difference.detectable).lstrip("+")
    return (
        f"The data cannot tell this from no difference. About {difference.repeats_needed:,} repeats"
        f" (--count {difference.repeats_needed}) would show a real difference of {size} points."
    )
