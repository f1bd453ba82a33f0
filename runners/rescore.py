"""Grading a saved run's work by today's rules, as a new run."""

from contextlib import ExitStack

from msgspec.structs import replace

from recorder.contents import Contents
from recorder.events import Event, Noticed
from recorder.inheritance import inherit
from recorder.layout import Header
from recorder.reading import RunLog
from recorder.refusal import Refusal
from runners.history import History, started
from runners.launch import Gates, Launch
from runners.plan import Plan, record_tasks, run_started, save_plan
from runners.resume import check_same_settings
from runners.roles.judge import Questions
from runners.runtime import Runtime
from runners.settings import Choices, check_cost_is_reported, settle_judge
from runners.start import settle_tasks
from runners.tasks.spec import SkillSpec, TaskSpec
from runners.tasks.suite import RoleChoice, Suite
from runners.trial import Trial, planned_trials, roles_for


def rescore(run_id: str, parent: RunLog, suite: Suite, choices: Choices, gates: Gates, launch: Launch) -> None:
    history = History(parent, work=lambda _: True)
    old = history.plan()
    check_same_settings(old, replace(choices, judge=RoleChoice()), None)
    plan, unfit, notices = _plan(old, suite, choices, gates, launch)
    for name, notice in notices:
        assert isinstance(notice, Noticed)
        launch.observer.note(f'task "{name}": {notice.message}' if name else notice.message)
    kept = {task.name: task.hashes.rules for task in plan.tasks if task.name not in unfit}
    trials = _trials(plan, set(kept), history)
    if not trials:
        raise Refusal(f"The run {parent.run_id} has no saved work for these tasks, so there is nothing to re-score.")

    with ExitStack() as stack:
        equipment = stack.enter_context(launch.equip(plan.settings, roles_for(plan, trials), old.sandbox))
        plan.sandbox = equipment.sandbox.name
        trees = history.load_trees(plan.trees() & old.trees(), equipment.snapshots)
        trials, stored = history.load_work(plan, trials, trees, equipment.snapshots)
        equipment.snapshots.take(suite.trees, plan.trees(), equipment.secrets)
        notices += settle_tasks(plan, plan.tasks, equipment, launch)
        execute = stack.enter_context(launch.executor_for(plan, trials, equipment))

        stack.enter_context(launch.runs.hold(run_id))
        header = Header(run_id=run_id, skill=parent.header.skill)
        stream = stack.enter_context(launch.runs.record(header, equipment.secrets))
        version, roles = started(parent).cli_version, plan.settings.roles(plan.tasks)
        stream.append(plan.scope(), [run_started(plan, roles, version, suite.task_source, suite.labels, parent.run_id)])
        record_tasks(plan, notices, stream)
        judged = {trial.task for trial in trials if trial.saved and trial.saved.judgements}
        inherit(parent, stream, plan.manifest_hash, kept, judged)
        contents = Contents(stream, plan.scope(), stored)
        save_plan(plan, plan.trees() - old.trees(), equipment.snapshots, stream, contents)
        runtime = Runtime(plan=plan, equipment=equipment, stream=stream, contents=contents, stop=launch.stop)
        launch.carry_out(runtime, trials, execute, run_id)


def _plan(
    old: Plan, suite: Suite, choices: Choices, gates: Gates, launch: Launch
) -> tuple[Plan, set[str], list[tuple[str | None, Event]]]:
    """A task that was given something else stays in the plan with no trials, so that no verdict covers it."""
    tasks = [task for task in suite.tasks if task.name in old.by_name]
    unfit = {task.name: what for task in tasks if (what := _what_changed(task, old.by_name[task.name]))}
    notices: list[tuple[str | None, Event]] = [
        (name, Noticed("not_rescored", f"Not re-scored: its {what} changed. `--resume` runs it anew."))
        for name, what in unfit.items()
    ]
    today = {task.name for task in suite.tasks}
    for names, which in ((today - old.by_name.keys(), "the saved run"), (old.by_name.keys() - today, "today's tasks")):
        if names:
            listed = ", ".join(sorted(names)[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
            notices.append((None, Noticed("left_out", f"Left out, as not in {which}: {listed}.")))
    judge = settle_judge(choices, suite, old.settings.subject, launch.environ, old.settings.judge)
    settings = replace(old.settings, judge=judge, max_cost=choices.max_cost, network=suite.network)
    check_cost_is_reported(settings)
    plan = Plan(
        settings=settings,
        skill=_with_packages(old.skill, suite.skill),
        tasks=tasks,
        manifest_hash=suite.manifest_hash,
        gates=gates(replace(suite, tasks=tasks, partial=suite.partial or tasks != suite.tasks), settings)
        if tasks
        else [],
        sandbox=old.sandbox,
        versions={task.name: old.versions[task.name] for task in tasks},
        starts={task.name: old.starts[task.name] for task in tasks if task.name not in unfit},
    )
    return plan, set(unfit), notices


def _what_changed(task: TaskSpec, before: TaskSpec) -> str | None:
    if task.hashes.workspace != before.hashes.workspace:
        return "starting workspace"
    if task.hashes.task != before.hashes.task:
        return "prompt" if task.prompt != before.prompt else "environment, setup or interaction"
    # A trigger test is cut short once the Skill is picked, so its work is of no use to other checks.
    return "kind" if (task.should_trigger is None) != (before.should_trigger is None) else None


def _with_packages(old: SkillSpec, today: SkillSpec | None) -> SkillSpec:
    """The Skill is the one that was run. Its full copy is today's only if the run kept none, having no validator."""
    packages = {skill.name: skill.package for skill in today.skills} if today else {}
    return replace(old, skills=tuple(replace(s, package=s.package or packages.get(s.name)) for s in old.skills))


def _trials(plan: Plan, tasks: set[str], history: History) -> list[Trial]:
    judge = plan.settings.judge
    keys = {name: Questions(plan.by_name[name]).key(judge) if judge else None for name in tasks}
    saved = (trial for trial in planned_trials(plan) if trial.task in tasks and history.trials[trial.key].finished)
    return [history.regrading(trial, keys[trial.task]) for trial in saved]
