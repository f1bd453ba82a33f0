"""A recorded run, read back as work to be done."""

from collections import defaultdict
from collections.abc import Callable, Iterable

import msgspec
from msgspec.structs import astuple, replace

from recorder import events
from recorder.contents import extract, read_content
from recorder.events import Scope
from recorder.reading import RunLog, kind_of
from recorder.refusal import Refusal
from runners.assessment import needs_transcript
from runners.plan import Plan
from runners.roles import transcript
from runners.roles.judge import Judgement
from runners.snapshots import Snapshots
from runners.trees import Entry
from runners.trial import HINDERED, Key, SavedWork, Trial


class Past(msgspec.Struct):
    """The last attempt at a trial."""

    attempt: int = 0
    grading: int = 0
    changes: list[events.FileChanged] = []
    finished: events.SubjectFinished | None = None
    ended: events.AttemptEnded | None = None
    judgements: list[Judgement] = []
    judged_in: int | None = None
    """The grading that `judgements` are from. A later one may have ended in an error before it got to the Judge."""

    @property
    def has_verdict(self) -> bool:
        return self.ended is not None and self.ended.outcome != "error"


def started(log: RunLog) -> events.RunStarted:
    for _, event in log.events(events.RunStarted):
        assert isinstance(event, events.RunStarted)
        return event
    raise Refusal(f"The run {log.run_id} stopped before anything was recorded. Name another with --run.")


def has_plan(log: RunLog) -> bool:
    return any(log.batches([kind_of(events.PlanSaved)]))


class History:
    """`work` says of which trials with a verdict the saved work is wanted too."""

    def __init__(self, log: RunLog, work: Callable[[Key], bool] = lambda _: False) -> None:
        self.log = log
        self.trials: dict[Key, Past] = defaultdict(Past)
        self.spent_usd = 0.0
        self.inherited_usd = 0.0
        """What the work that a re-score carried over had cost."""
        self._plan_digest: str | None = None
        self._work = work
        for scope, event in log.events(
            events.PlanSaved,
            events.AttemptStarted,
            events.TurnEnded,
            events.FileChanged,
            events.SubjectFinished,
            events.CheckFinished,
            events.CriterionJudged,
            events.AttemptEnded,
        ):
            if isinstance(event, events.PlanSaved):
                self._plan_digest = event.digest
            elif isinstance(event, events.TurnEnded):
                if scope.attempt and not self._plan_digest:  # a run's own attempts come after its plan
                    self.inherited_usd += event.cost_usd or 0
                else:
                    self.spent_usd += event.cost_usd or 0
            if scope.attempt:
                self._add(scope, event)

    def _add(self, scope: Scope, event: events.Event) -> None:
        key = _key(scope)
        if (scope.attempt or 0) > self.trials[key].attempt:
            self.trials[key] = Past(scope.attempt or 0)
        past = self.trials[key]
        past.grading = max(past.grading, scope.grading or 0)
        match event:
            case events.FileChanged():
                past.changes.append(event)
            case events.SubjectFinished():
                past.finished = event
            case events.CriterionJudged() | events.CheckFinished(judged=True):
                if scope.grading != past.judged_in:
                    past.judged_in, past.judgements = scope.grading, []
                past.judgements.append(event)
            case events.AttemptEnded():
                past.ended = event
                if event.cause == HINDERED or (past.has_verdict and not self._work(key)):
                    past.changes, past.finished, past.judgements = [], None, []

    def plan(self) -> Plan:
        if self._plan_digest is None:
            raise Refusal(f"The run {self.log.run_id} stopped before its plan was recorded. Give its command again.")
        return msgspec.json.decode(read_content(self.log, self._plan_digest), type=Plan)

    def worked_tasks(self) -> set[str]:
        """The tasks of which some work is saved, as far as `work` asked for it."""
        return {task for (task, _, _), past in self.trials.items() if past.finished}

    def next_try(self, trial: Trial) -> Trial:
        """A new attempt or, where the last one's work was saved whole, another grading of it."""
        past = self.trials[trial.key]
        if past.finished and past.finished.whole:
            return self.regrading(trial, same_questions=True)
        return replace(trial, attempt=past.attempt + 1, grading=1, saved=None)

    def regrading(self, trial: Trial, *, same_questions: bool) -> Trial:
        """Answers that the Judge gave come along, if it would be asked the same."""
        past = self.trials[trial.key]
        assert past.finished is not None
        answered = any(judgement.status == "scored" for judgement in past.judgements)
        judgements = tuple(past.judgements) if answered and same_questions else ()
        saved = SavedWork(changes=tuple(past.changes), finished=past.finished, judgements=judgements)
        return replace(trial, attempt=past.attempt, grading=past.grading + 1, saved=saved)

    def load_trees(self, hashes: Iterable[str], snapshots: Snapshots) -> set[str]:
        """Put these trees of the log into `snapshots`, less their contents. Returns those that it did not have."""
        wanted, found = set(hashes) - snapshots.trees.keys(), defaultdict[str, dict[str, Entry]](dict)
        for _, listed in self.log.events(events.FileListed):
            if isinstance(listed, events.FileListed) and listed.tree in wanted:
                found[listed.tree][listed.path] = Entry(*astuple(listed)[1:])
        snapshots.trees |= {tree: tuple(found[tree].values()) for tree in wanted}
        return wanted

    def load_work(
        self, plan: Plan, trials: list[Trial], trees: Iterable[str], snapshots: Snapshots
    ) -> tuple[list[Trial], set[str]]:
        """Fetch what grading these trials reads. Returns them ready to run, and every digest that the log holds."""
        digests = {entry.digest for tree in trees for entry in snapshots.trees[tree] if entry.digest}
        digests.update(*(trial.saved.digests() for trial in trials if trial.saved))
        stored = extract(self.log, digests, snapshots.contents)
        wanted = {
            (trial.key, trial.attempt)
            for trial in trials
            if trial.saved and needs_transcript(plan.by_name[trial.task], plan.settings)
        }
        kept = self._transcripts(wanted, snapshots) if wanted else {}
        ready = [
            replace(trial, saved=replace(trial.saved, transcript=kept.get(trial.key))) if trial.saved else trial
            for trial in trials
        ]
        return ready, stored

    def _transcripts(self, wanted: set[tuple[Key, int]], snapshots: Snapshots) -> dict[Key, str]:
        """Each goes to disk as soon as it is whole, so that only those of concurrent attempts are in memory."""
        growing, kept = defaultdict[Key, transcript.Transcript](transcript.Transcript), {}
        for scope, event in self.log.events(*transcript.EVENT_TYPES, events.SubjectFinished):
            if scope.grading is None and (key := _key(scope), scope.attempt) in wanted:
                growing[key].add(scope, event)
                if isinstance(event, events.SubjectFinished):
                    kept[key] = snapshots.keep(msgspec.json.encode(growing.pop(key)))
        return kept


def _key(scope: Scope) -> Key:
    return scope.task or "", scope.treatment or "", scope.rep or 0
