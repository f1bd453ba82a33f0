import json
import shutil
import tomllib

import pytest

from recorder.events import AUTHORING_DIMENSIONS, BASELINE_TREATMENT, CheckFinished, ConditionObserved
from runners.tasks.spec import InstalledSkill, ProfileHolds, Validator
from tests.rigs.grading import Grader, check, sandboxed, task, write
from tests.rigs.parts import ROOT

LANES = ["script", "reference", "pause-points", "workflow-entry", "skill-core", {"lane": "skill-review"}]
NODES = [{"id": "gather"}, {"id": "off", "disabled": True}]
PACKAGE = {
    "SKILL.md": "Route, stop, workflow-guard, reference/workflow-protocol.json, reference/resolved-skills.json",
    "reference/workflow-protocol.json": "\ufeff" + json.dumps({"name": "Notes", "nodes": NODES}),
    "reference/resolved-skills.json": json.dumps({"sourceSummaries": ["x"]}),
    "reference/authoring-lanes.json": json.dumps({"lanes": LANES, "review": {"passed": True}}),
    "reference/skill-review.md": "Passed: yes",
    "comet/eval.yaml": "workflow-route-conformance notes-gather",
} | dict.fromkeys(["comet/skill.yaml", "comet/guardrails.yaml", "comet/checks.yaml"], "")
CONTEXT = {"route_conformance_expected_node_order": ["gather"]}


def install(grader, edits):
    write(grader.root / "skill", PACKAGE | edits)
    write(grader.root / "node", {"SKILL.md": ""})
    grader.skills += (InstalledSkill(name="notes-gather", tree="node", text="", folder="notes-gather"),)


def failures(name, files=(), edits=(), context=CONTEXT):
    with sandboxed() as grader:
        install(grader, dict(edits))
        package = shutil.copytree(ROOT / "runners/bundled" / name, grader.root / "package")
        [script] = tomllib.loads((package / "task.toml").read_text())["validation"]["test_scripts"]
        whole, *own = grader.checks(task(check(Validator, id="v", script=script), context=context), files)
        failed = [each.check_id[2:] for each in own if each.status == "failed"]
        assert own and (whole.status == "failed") == bool(failed), whole.message
        return failed


def test_generic_smoke():
    good = "# Skill Smoke Result\r\nDone.\r\n- a\r\n- b\r\n- c\r\n"
    assert failures("generic-skill-smoke", {"result.md": good}) == []
    assert failures("generic-skill-smoke", {"result.md": good.replace("Done.", "- d")}) == ["three_items", "summary"]
    assert failures("generic-skill-smoke") == ["heading", "three_items", "summary"]


def test_authoring_smoke():
    assert failures("authoring-skill-smoke") == []
    assert failures("authoring-skill-smoke", edits={"comet/evals.yaml": ""}) == ["no_evals"]


def test_route_conformance():
    assert failures("workflow-route-conformance") == []
    assert failures("workflow-route-conformance", context={}) == ["expected_order"]
    other = {"route_conformance_expected_node_order": ["draft"], "generated_node_skills": ["notes-draft"]}
    assert failures("workflow-route-conformance", context=other) == ["route", "node_skills", "manifest"]


PROFILED = task(
    *(check(ProfileHolds, id=name, dimension=name) for name in AUTHORING_DIMENSIONS[:-1]),
    profile="authoring-skill",
    context=CONTEXT,
)


@pytest.mark.parametrize(
    ("edits", "unmet"),
    [
        ({}, []),
        ({"SKILL.md": "the route"}, ["generated_package"] * 3),
        ({"reference/resolved-skills.json": "[1"}, ["resolved_skill_evidence"]),
        ({"comet/evals.yaml": ""}, ["engine_contract"]),
        ({"reference/workflow-protocol.json": '{"nodes": 3}'}, ["workflow_route_conformance"]),
        ({"reference/skill-review.md": "审查未通过"}, ["review_gate"]),
        ({"reference/authoring-lanes.json": '{"review": []}'}, ["authoring_lanes"] * 2 + ["review_gate"]),
    ],
)
def test_each_unmet_authoring_condition_is_observed_and_fails_its_check(tmp_path, edits, unmet):
    grader = Grader(tmp_path)
    install(grader, edits)
    events = grader.events(PROFILED)
    assert [each.dimension for each in events if each.status == "unmet"] == unmet
    assert {each.check_id for each in events if each.status == "failed"} == set(unmet)


def test_a_baseline_has_one_unmet_condition_for_each_dimension_about_the_package(tmp_path):
    events = Grader(tmp_path).events(PROFILED, treatment=BASELINE_TREATMENT)
    assert {each.status for each in events if isinstance(each, CheckFinished)} == {"skipped"}
    unmet = [each.dimension for each in events if isinstance(each, ConditionObserved) and each.status == "unmet"]
    assert unmet == list(AUTHORING_DIMENSIONS[:-1])
