"""`--suite langsmith` through the real command and the real SDK, against a loopback server."""

import re
import shlex
import signal

import pytest

from fixtures.scripted_model import ScriptedModel
from tests.rigs.command import Project, task, wait_for
from tests.rigs.langsmith_server import KEY, LangSmith

SUITE = ("--suite", "langsmith")
SCRIPT = [{"step": 0, "tools": [{"shell": "echo made | tee done.txt"}]}, {"step": 1, "text": "It is done."}]


@pytest.fixture
def server():
    with LangSmith() as running:
        yield running


@pytest.fixture
def skill(tmp_path, server):
    project = Project(tmp_path)
    project.env |= server.environ
    project.manifest(task())
    return project


def assert_agrees(experiment, report):
    assert experiment.metadata["metrics"] == report["metrics"]
    known = {name: value for name, value in report["metrics"].items() if value is not None}
    assert experiment.metrics == pytest.approx(known, abs=5.1e-5)


@pytest.mark.parametrize("agent", ["claude-code", "codex", "qoder"])
def test_each_agent_uploads_live_and_later_and_after_a_failure(skill, server, agent):
    with ScriptedModel(SCRIPT) as model:
        skill.use_model(model, agent)
        done = skill.run(*SUITE, "--treatment", "DYNAMIC_SKILL,CONTROL").expect(0)
    report, live = skill.report(), server.experiment()
    assert live.session["id"] in done.err
    assert_agrees(live, report)
    assert_agrees(server.experiment("CONTROL"), report["baselines"]["CONTROL"])
    root, _, call = live.runs
    assert (root["outputs"]["answer"], root["extra"]["metadata"]["agent"]) == ("It is done.", agent)
    assert "done.txt" in str(call["inputs"]) and "made" in call["outputs"]["output"]
    assert live.scores("pass") == {("t", 1): 1}
    assert live.usage("output_tokens") == report["metrics"]["output_tokens"]
    assert live.usage("total_cost") == pytest.approx(report["metrics"]["cost_usd"])
    assert KEY not in str(model.requests)

    (skill.root / "comet/eval.yaml").unlink()
    with LangSmith() as later:
        skill.env |= later.environ
        later.fail("POST /runs/multipart", 422, detail=f"Refused for {KEY}")
        failed = skill.comet("--report", *SUITE).expect(3)
        assert "with 422" in failed.err and KEY not in failed.out + failed.err
        assert skill.report() == report
        later.faults.clear()
        retry = shlex.split(re.search(r"Try again with: comet eval (.*)", failed.err)[1])
        skill.comet(*retry).expect(0)
        assert "already had" in skill.comet(*retry).expect(0).err
        assert_agrees(later.experiment(), report)
        assert [run["outputs"] for run in later.experiment().runs] == [run["outputs"] for run in live.runs]


@pytest.mark.parametrize(("key", "words"), [("", "needs LANGSMITH_API_KEY"), ("mistyped", "rejects the key")])
def test_a_missing_or_rejected_key_is_refused_before_the_run(skill, key, words):
    skill.env["LANGSMITH_API_KEY"] = key
    assert words in skill.run(*SUITE).expect(2).err
    assert skill.runs() == []


def test_an_outage_costs_the_upload_and_not_the_run(skill, server):
    server.fail("", 503)
    done = skill.run(*SUITE, "--format", "json").expect(3)
    assert done.json["verdict"] == skill.report()["verdict"] == "passed"
    assert "with 503" in done.err and f"--report --run {done.json['run_id']} --suite langsmith" in done.err


def test_the_key_can_come_from_the_env_file_and_a_failed_run_keeps_its_exit_code(skill, server):
    skill.write(skill.folder / "home/.comet/eval/.env", f"LANGSMITH_API_KEY={skill.env.pop('LANGSMITH_API_KEY')}\n")
    skill.manifest(task(prompt="true"), reporting={"suite": "langsmith"})
    skill.run().expect(1)
    assert server.experiment().scores("pass") == {("t", 1): 0}
    assert KEY not in server.contents()


def test_an_interrupted_upload_continues(skill, server):
    server.fail("POST /feedback", 429, after=2, headers={"Retry-After": "100"})
    process = skill.start(*SUITE)
    wait_for(lambda: ("POST", "/feedback", 429) in server.requests)
    process.send_signal(signal.SIGINT)
    skill.finish(process).expect(130)
    server.faults.clear()
    skill.comet("--report", *SUITE).expect(0)
    assert server.experiment().trials() == [("t", 1)]
    assert_agrees(server.experiment(), skill.report())


def test_a_resumed_error_becomes_one_scored_trial(skill, server):
    with ScriptedModel([{"status": 400, "message": "Not today."}, *SCRIPT]) as model:
        skill.use_model(model, "codex")
        skill.run(*SUITE).expect(3)
        assert (server.experiment().roots, server.errors.feedback) == ([], [])
        assert "Not today." in server.errors.roots[0]["error"]
        skill.comet("--resume", *SUITE).expect(0)
    assert server.experiment().trials() == [("t", 1)]
    assert_agrees(server.experiment(), skill.report())


def test_a_rescored_run_is_an_experiment_of_its_own_and_spends_nothing(skill, server):
    with ScriptedModel(SCRIPT) as model:
        skill.use_model(model)
        skill.run(*SUITE).expect(0)
    skill.manifest(task(expect={"files": ["other.txt"]}))
    skill.comet("--rescore", *SUITE).expect(1)
    first, second = (server.experiment(run_id=folder.name) for folder in skill.runs())
    assert (first.scores("pass"), second.scores("pass")) == ({("t", 1): 1}, {("t", 1): 0})
    assert len(first.runs) == len(second.runs) == 3
    assert first.usage("total_cost") > 0 and second.usage("total_cost") is None
