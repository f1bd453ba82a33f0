# mypy: disable-error-code="import-not-found, untyped-decorator"
"""An Inspect AI task that starts the stand-in agent, records its tool calls as events and checks what it wrote."""

import json

from inspect_ai import Task, task
from inspect_ai.dataset import json_dataset
from inspect_ai.event import ToolEvent
from inspect_ai.log import transcript
from inspect_ai.model import ModelOutput
from inspect_ai.scorer import CORRECT, INCORRECT, Score, Scorer, Target, accuracy, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.util import sandbox


@solver
def agent_cli() -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        with sandbox().no_events():  # or the log would also hold the first raw lines
            result = await sandbox().exec(["claude"], input=state.input_text + "\n")
        calls = {}
        for line in map(json.loads, result.stdout.rstrip("\n").split("\n")):
            if line["type"] == "result":
                state.output = ModelOutput.from_content("stand-in", line["result"])
            for block in line["message"]["content"] if "message" in line else ():
                if block["type"] == "tool_use":
                    calls[block["id"]] = block
                elif block["type"] == "tool_result":
                    call = calls.pop(block["tool_use_id"])
                    fields = {"function": call["name"], "arguments": call["input"], "result": block["content"]}
                    transcript()._event(ToolEvent(id=call["id"], **fields))
        return state

    return solve


@scorer(metrics=[accuracy()])
def file_contains(file: str) -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        answered = bool(state.output.completion)
        return Score(value=CORRECT if answered and target.text in await sandbox().read_file(file) else INCORRECT)

    return score


@task
def bench(dataset: str, file: str) -> Task:
    return Task(dataset=json_dataset(dataset), solver=agent_cli(), scorer=file_contains(file), sandbox="local")
