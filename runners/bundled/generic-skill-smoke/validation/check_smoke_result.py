"""Check the shape of result.md."""

from comet_checks import WORKSPACE, _failed, _passed, write_results  # type: ignore[import-not-found]

HEADING = "# Skill Smoke Result"

result = WORKSPACE / "result.md"
lines = result.read_text(encoding="utf-8-sig", errors="replace").splitlines() if result.is_file() else []
items = [line for line in lines if line.startswith("- ")]
prose = [line for line in lines if line.strip() and HEADING not in line and not line.startswith("- ")]
conditions = [
    ("heading", any(HEADING in line for line in lines), f'result.md lacks the heading "{HEADING}"'),
    ("three_items", len(items) == 3, f'expected 3 lines that start with "- " in result.md, found {len(items)}'),
    ("summary", bool(prose), "result.md has no text besides the heading and the list"),
]
write_results([_passed(name) if met else _failed(name, problem) for name, met, problem in conditions])
