"""The manifests in a Skill's folder that this run does not use, and what they name. They hold answers all the same."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from recorder.refusal import Refusal
from runners.tasks.files import read_text
from runners.tasks.locate import real, root_of
from runners.tasks.yamltext import Document, YamlError, skill_source

_YAML_NAME = re.compile(r"[.#]?(.+\.ya?ml)(\W.*)?")
"""Also the names of an editor's or a merge's copies, such as `.eval.yaml.swp` and `eval.yaml.orig`."""
_KIND = re.compile(r"""(^|[{,]\s*)["']?kind["']?: *["']?SkillEvalManifest""", re.MULTILINE)
_TASK_PATH = re.compile(r"""\b(?:workspace|source): +(?:"([^"\0]+)"|'([^']+)'|([^\s,}#]+(?: [^\s,}#]+)*))""")


def other_tests(root: Path, in_use: Path | None, left_out: Callable[[Path], bool]) -> set[Path]:
    """Every manifest under `root`, its stray copies, and the fixtures and sources of its tasks."""
    found: set[Path] = set()
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not left_out(Path(folder, name))]
        for match in filter(None, map(_YAML_NAME.fullmatch, names)):
            file = Path(folder, match[0])
            if real(file) == in_use:
                continue
            if (text := _manifest_text(file)) or (match[2] and _manifest_text(file.with_name(match[1]))):
                found |= {file, real(file)} | (_named_by(file, text) if not match[2] else set())
    return found


def _manifest_text(path: Path) -> str:
    """Empty for any other file."""
    try:
        text = read_text(path)
    except Refusal:
        return ""
    return text if "SkillEvalManifest" in text and _KIND.search(text) else ""


def _named_by(manifest: Path, text: str) -> set[Path]:
    bases = root_of(manifest, skill_source(text)), manifest.parent
    paths = (real(base / name) for name in _task_paths(text) if "\0" not in name for base in bases)
    return {path for path in paths if os.path.isdir(path) or path.suffix == ".json"}


def _task_paths(text: str) -> list[str]:
    try:
        tasks = Document(text).data["evaluation"]["tasks"]
        return [task[key] for task in tasks for key in ("workspace", "source") if isinstance(task.get(key), str)]
    except (YamlError, LookupError, TypeError, AttributeError):  # a manifest in mid-edit still has its fixtures
        return [match[match.lastindex or 0] for match in _TASK_PATH.finditer(text.partition("evaluation:")[2])]
