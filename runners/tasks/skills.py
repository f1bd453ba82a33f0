"""The Skill as an agent gets it: without its answers, secrets or logs."""

import functools
import os
import re
from collections.abc import Callable
from pathlib import Path

from recorder.hashes import hash_value
from runners.tasks.documents import open_file, parse_text
from runners.tasks.frontmatter import declared_name
from runners.tasks.locate import OWN_FOLDERS, SKILL_FILE, real
from runners.tasks.names import is_folder_name
from runners.tasks.other_tests import other_tests
from runners.tasks.paths import Shelf, did_you_mean
from runners.tasks.problems import Place, Source, quote
from runners.tasks.spec import InstalledSkill, SkillSpec
from runners.trees import Entry, native

FOLDER_NAME_RULE = 'It becomes a folder\'s name, so it needs no "/" and cannot start with "." or "-".'


def load_skills(shelf: Shelf, name: str | None, nodes: tuple[str, ...], at: Place, *, whole: bool) -> SkillSpec | None:
    """The Skill under test and its node Skills, which are listed at `at`. `whole` adds the full packages."""
    first = _load(shelf.root, name, shelf, whole)
    skills = [first] if first else []
    for index, node in enumerate(nodes):
        folder = shelf.root.parent / node
        if not is_folder_name(node):
            (at / index).error(f"must be the name of a folder beside the Skill, not {quote(node)}.")
        elif node in (skill.name for skill in skills) or node == shelf.root.name:
            (at / index).error(f"names {quote(node)}, which is installed already. Remove it.")
        elif not os.path.isfile(folder / SKILL_FILE):
            (at / index).warn(f"is not installed: {shelf.findings.show(folder / SKILL_FILE)} does not exist.")
        elif skill := _load(real(folder), node, shelf, whole, folder.name):
            skills.append(skill)
    return SkillSpec(tuple(skills), hash_value([(skill.name, skill.tree) for skill in skills])) if first else None


def _load(root: Path, name: str | None, shelf: Shelf, whole: bool, folder: str = "") -> InstalledSkill | None:
    path = root / SKILL_FILE
    if not os.path.lexists(path):
        advice = did_you_mean(SKILL_FILE, root).replace("Did you mean", "Should that be the name of")
        missing = Source(shelf.findings, shelf.findings.show(root), "the folder").top()
        missing.error(f"has no {SKILL_FILE}.{advice or ' Name a Skill folder, its SKILL.md or a manifest.'}")
        return None
    file = open_file(path, shelf.findings, parse_text)
    if file.failed:
        return None
    text = path.read_bytes().decode().replace("\r\n", "\n")  # a BOM or a lone CR stays, for each adapter to judge
    declared = declared_name(file, text)
    name = name or (declared if declared and is_folder_name(declared) else root.name)
    if not is_folder_name(name):
        file.error(f"gives the Skill no usable name. {FOLDER_NAME_RULE} Set its name, or pass --skill-name.")
    elif declared and declared != root.name:
        file.warn(f"names the Skill {quote(declared)} in a folder named {quote(root.name)}. The two should match.")
    place = Source(shelf.findings, shelf.findings.show(root), "the Skill").top()
    withheld = _withheld(root, file, shelf) - {real(path)}
    tree = _snapshot(
        root, shelf, place, _below(root, lambda item: item in withheld or _is_private(item) or _is_test(item))
    )
    secrets = shelf.outputs | _linked(root, _is_private)
    package = _snapshot(root, shelf, place, _below(root, lambda i: i in secrets or _is_private(i))) if whole else None
    if place.failed:
        return None
    return InstalledSkill(name, tree, text, declared, folder or root.name, package)


def _withheld(root: Path, file: Place, shelf: Shelf) -> set[Path]:
    """The real paths that stay out for what they are used as, whatever their names."""

    def mentioned(path: Path) -> bool:
        return root in path.parents and str(path.relative_to(root)) in file.node

    for fixture in sorted(shelf.fixtures):
        if mentioned(fixture) and re.search(rf"(?<![\w/-]){re.escape(str(fixture.relative_to(root)))}/", file.node):
            file.warn(f"mentions {fixture.relative_to(root)}/, which is a task's fixture and so is not installed.")
    own = {root / name for name in OWN_FOLDERS}
    borrowed = {path for path in shelf.borrowed if not mentioned(path) and own.isdisjoint((path, *path.parents))}
    linked = _linked(root, lambda item: _is_private(item) or item.name == "evals")
    known = shelf.answers | shelf.fixtures | shelf.outputs | linked | {root / "evals"}
    others = other_tests(root, shelf.manifest, lambda item: item in known or _is_private(item) or _is_test(item))
    return known | borrowed | (others - own)


def _linked(root: Path, wanted: Callable[[Path], bool]) -> set[Path]:
    """What the Skill's top-level links point to, where their names say that it must stay out."""
    try:
        return {real(item) for item in root.iterdir() if item.is_symlink() and wanted(item)}
    except OSError:
        return set()


def _is_private(item: Path) -> bool:
    """Secrets, history, a virtual environment or a run: no copy of the Skill has them."""
    if item.name in (".git", ".comet") or item.name.startswith(".env"):
        return True
    return os.path.isdir(item) and (os.path.isfile(item / "pyvenv.cfg") or _is_run(item))


def _is_run(folder: Path) -> bool:
    try:
        return any(name.endswith((".journal", ".seal", ".open")) for name in os.listdir(folder / "log"))
    except OSError:
        return False


def _is_test(item: Path) -> bool:
    """A task package or a folder of evals, whether or not this run uses it."""
    return os.path.isfile(f"{item}/task.toml") or (item.name == "evals" and os.path.isfile(item / "evals.json"))


def _below(root: Path, left_out: Callable[[Path], bool]) -> Callable[[Path], bool]:
    """Extend a rule to all that lies in a folder that it leaves out, since a link can lead there."""

    @functools.cache
    def covers(item: Path) -> bool:
        return len(item.parts) > len(root.parts) and (covers(item.parent) or left_out(item))

    return covers


def _snapshot(root: Path, shelf: Shelf, place: Place, leave_out: Callable[[Path], bool]) -> str:
    """Folders that held only what was left out go too, so that adding tests does not change the Skill's hash."""

    def keep(entry: Entry) -> bool:
        return entry.type != "dir" or not os.listdir(root / native(entry.path))

    return shelf.trees.add(filter(keep, shelf.take(root, "", place, root, leave_out)))
