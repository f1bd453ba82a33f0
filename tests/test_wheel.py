"""The wheel, installed in a new environment outside the checkout."""

import subprocess
import sys

from tests.rigs import command
from tests.rigs.parts import ROOT, need

SMOKE = "printf '# Skill Smoke Result\\n\\nIt works.\\n\\n- a\\n- b\\n- c\\n' > result.md"


def test_an_installed_wheel_evaluates_reports_and_queries(project, scripted, monkeypatch):
    house = ROOT / ".cache/wheelhouse"
    (wheel,) = need(list(house.glob("comet_eval-*.whl")), "the wheel and its dependencies (use scripts/test)")
    venv = project.folder / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "--isolated", "--quiet"]
    subprocess.run([*pip, "install", "--no-index", "--no-compile", "--find-links", house, wheel], check=True)
    monkeypatch.setattr(command, "COMET", str(venv / "bin/comet"))

    scripted([{"step": 0, "tools": [{"shell": f"{SMOKE}; touch done.txt"}]}, {"step": 1, "text": "Done."}])
    project.manifest(command.task(), evaluation={"recommendedTasks": ["generic-skill-smoke"]})
    project.run("--html").expect(0)
    assert "generic-skill-smoke" in (project.runs()[0] / "summary.html").read_text()
    assert project.sql("SELECT outcome, count(*) FROM trials GROUP BY ALL") == [("passed", 2)]
    assert list(venv.glob("lib/*/site-packages/runners/sandboxes/generic/Dockerfile"))
