"""The subject's turns: one, or in `auto_user` mode as many as the simulated user calls for."""

from collections.abc import Sequence
from pathlib import Path

from recorder.events import Event, Noticed, SkillInvoked, SubjectStatus, ToolCalled
from runners.agents.contract import Adapter
from runners.grading import is_risky
from runners.roles.asking import RoleFailed
from runners.roles.conversation import Conversation, Turn
from runners.roles.simulator import Simulator
from runners.tasks.spec import TaskSpec

_MOST_RISKY_COMMANDS = 10
FAIR_DELAY = 0.1
"""The share of its time that a subject may lose to the endpoint, and still fail for running out of it."""


class Conduct:
    """What the subject did, counted on its whole stream."""

    def __init__(self, agent: Adapter) -> None:
        self.tool_calls = 0
        self.skills: dict[str, None] = {}
        self.risky_commands: list[str] = []
        self._agent = agent

    def add(self, events: Sequence[Event]) -> None:
        for event in events:
            if type(event) is ToolCalled:
                self.tool_calls += 1
                command = self._agent.command_of(event.tool, event.input)
                if command and len(self.risky_commands) < _MOST_RISKY_COMMANDS and is_risky(command):
                    self.risky_commands.append(command)
            elif type(event) is SkillInvoked:
                self.skills[event.skill] = None


class Subject:
    def __init__(self, task: TaskSpec, conversation: Conversation, simulator: Simulator) -> None:
        self.answer = ""
        self.stop_reason = ""
        self.status: SubjectStatus = "finished"
        self.notices: list[Noticed] = []
        self._delay = 0.0
        self._task, self._conversation, self._simulator = task, conversation, simulator

    def work(self, prompt: str, workspace: Path) -> None:
        """Raises RoleFailed when there can be no fair verdict."""
        interaction, seconds_left = self._task.interaction, self._task.timeout
        while True:
            turn = self._conversation.turn(prompt, workspace, seconds_left)
            seconds_left -= turn.seconds - turn.exit.stalled_s
            self._delay += turn.result.retrying_s if turn.result.worked else turn.seconds
            self.answer = turn.result.answer or ""
            for name in turn.result.unlisted_skills:
                self.notices.append(Noticed("skill_not_listed", f'The CLI did not list "{name}" among its Skills.'))
            self.status = self._status(turn)
            if self.status != "finished" or self.stop_reason or interaction.mode == "none":
                return
            if self._conversation.turns >= interaction.max_turns:
                self.stop_reason = "max_turns"
                return
            if interaction.fresh_resume_marker and interaction.fresh_resume_marker in self.answer:
                self._conversation.start_afresh()
                prompt = self._simulator.continue_prompt
            elif reply := self._simulator.respond(self.answer):
                prompt = reply
            else:
                self.stop_reason = "done"
                return

    def _status(self, turn: Turn) -> SubjectStatus:
        """What the subject's own work can cause is a status, and anything else is an error."""
        failure, cause = turn.result.failure, turn.exit.cause
        if self._conversation.had_enough or failure is None:
            return "finished"
        outage = failure.cause not in ("cli", "out_of_context") and not failure.provoked
        if cause == "timeout" and (outage or self._delay > FAIR_DELAY * self._task.timeout):
            lost = f"The subject's {self._task.timeout:g} s ran out, and the model was not answering for part of them."
            raise RoleFailed("connection", f"{lost} {failure.message}" if outage else lost)
        # A later turn can be cut short before its first answer, by what the turns before it used up.
        if not outage and (turn.result.worked or self._conversation.turns > 1):
            if cause == "timeout" or cause == "out_of_memory":
                return self._out_of(cause)
            if failure.cause == "out_of_context":
                return self._out_of(failure.cause)
            if failure.provoked:
                self.stop_reason = "cut_short"
                message = f"The agent's turn ended early, and the checks graded what it left: {failure.message}"
                self.notices.append(Noticed("cut_short", message))
                return "finished"
        if cause == "out_of_memory":
            raise RoleFailed("cli", "The CLI ran out of memory before it did any work. Raise execution.memoryMb.")
        raise RoleFailed(failure.cause, failure.message)

    def _out_of(self, limit: SubjectStatus) -> SubjectStatus:
        """A trigger test asks only whether the Skill was picked, and a working agent has had its chance."""
        return limit if self._task.should_trigger is None else "finished"
