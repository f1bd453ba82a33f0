"""Arranges a Report's figures for the page. It computes none."""

from collections import defaultdict

from msgspec import Struct

from projections import wording
from projections.catalogue import TOKENS
from projections.schema import Gate, Report, Side, Task, Trial, WrongTrigger
from recorder.events import BASELINE_TREATMENT, SKILL_TREATMENT

WORST_FIRST = ("failed", "incomplete", "passed")
_SIDES = {SKILL_TREATMENT: "With the Skill", BASELINE_TREATMENT: "Without it"}
_RATES = ("pass@", "pass^", "check.", "trigger_", "skill_invocation_rate")


class Problem(Struct):
    """The trials of a task that went wrong in the same way."""

    task: str
    reason: str
    trials: list[Trial]


def sides(owner: Report | Task) -> dict[str, Side]:
    return ({SKILL_TREATMENT: Side(owner.metrics, owner.intervals)} if owner.metrics else {}) | owner.baselines


def side_name(treatment: str) -> str:
    return _SIDES.get(treatment, treatment)


def outcome(trial: Trial) -> str:
    return trial.outcome or "missing"


def reason(task: str, trial: Trial) -> str:
    if trial.outcome is None:
        return "This trial started and did not end." if trial.attempt else "This trial did not start."
    return (trial.reason or "").removeprefix(f'task "{task}": ')


def labels(task: Task) -> list[str]:
    trigger = {True: "should trigger", False: "should not trigger", None: ""}[task.should_trigger]
    return list(filter(None, (trigger, "judged" * task.judged, "model-written" * (task.origin == "generated"))))


def tally(side: Side | Task) -> str:
    scored = (side.metrics.get("passed") or 0) + (side.metrics.get("failed") or 0)
    return f"{side.metrics['passed']}/{scored}" if scored else wording.NOT_AVAILABLE


def figure(metric: str, side: Side) -> str:
    """A metric with its interval, as the other reports word it."""
    if metric not in side.metrics:
        return ""
    value, interval = side.metrics[metric], side.intervals.get(metric)
    if metric == "lift":
        return wording.points(value) + (" ({} to {})".format(*map(wording.points, interval)) if interval else "")
    if metric.startswith(_RATES):
        return wording.percent(value) + (f" ({wording.span(interval)})" if interval else "")
    return f"{value:,}" if metric.startswith("validator.") and value is not None else wording.quantity(metric, value)


def metric_rows(by_treatment: dict[str, Side]) -> list[list[str]]:
    names = dict.fromkeys(name for side in by_treatment.values() for name in side.metrics)
    return [[name, *(figure(name, side) for side in by_treatment.values())] for name in names]


def worst_first(report: Report) -> list[tuple[str, Task]]:
    return sorted(report.tasks.items(), key=lambda entry: WORST_FIRST.index(entry[1].verdict))


def problems(report: Report) -> list[Problem]:
    """Failures, then errors. A baseline's failures are expected, unless there is nothing else to report."""
    treatment = SKILL_TREATMENT if report.metrics else BASELINE_TREATMENT
    groups: dict[tuple[bool, str, str, str], list[Trial]] = defaultdict(list)
    for name, task in worst_first(report):
        for trial in task.trials:
            if trial.outcome == "error" or (trial.outcome == "failed" and trial.treatment == treatment):
                groups[trial.outcome == "error", name, trial.treatment, reason(name, trial)].append(trial)
    return [Problem(name, why, trials) for (_, name, _, why), trials in sorted(groups.items(), key=lambda g: g[0][0])]


def gates(report: Report) -> list[Gate]:
    return sorted(report.gates, key=lambda gate: WORST_FIRST.index(gate.status))


def spend_rows(report: Report) -> list[list[str]]:
    """A header, then a row for each role, and one for their sum when there are several."""
    credits = report.spend["all"].amounts["credits"].known is not None
    names = [*TOKENS, "cost_usd", *["credits"] * credits]
    roles = [role for role in report.spend if role != "all"]
    rows = [
        [role, f"{spend.turns:,}", *(wording.amount(name, spend.amounts[name]) for name in names)]
        for role in roles + ["all"] * (len(roles) > 1)
        for spend in [report.spend[role]]
    ]
    return [["Spent by", "Turns", *(wording.LABELS.get(name, name).capitalize() for name in names)], *rows]


def triggers(report: Report) -> list[tuple[str, Task, WrongTrigger | None]]:
    """The trigger tests, those that went wrong first."""
    wrong = {trigger.task: trigger for trigger in report.wrong_triggers}
    rows = [(name, task, wrong.get(name)) for name, task in report.tasks.items() if task.should_trigger is not None]
    return sorted(rows, key=lambda row: row[2] is None)
