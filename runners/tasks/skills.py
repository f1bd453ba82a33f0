"""The Skill as an agent gets it: without its answers, secrets or logs."""

import functools
import os
from collections.abc import Callable
from pathlib import Path

from recorder.hashes import hash_value
from runners.tasks.answers import is_secret
from runners.tasks.documents import open_file, parse_text
from runners.tasks.frontmatter import declared_name
from runners.tasks.locate import SKILL_FILE, real
from runners.tasks.names import is_folder_name
from runners.tasks.paths import Shelf, did_you_mean
from runners.tasks.problems import Place, Source, quote
from runners.tasks.spec import InstalledSkill, SkillSpec
from runners.tasks.withheld import Withheld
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
    withheld = Withheld(root, file.node, shelf)
    for test in sorted(filter(withheld.mentions, withheld.tests - shelf.answers - {root / "evals"})):
        file.warn(f"mentions {test.relative_to(root)}, which belongs to a test and so is not installed.")
    tree = _snapshot(root, shelf, place, withheld.covers)
    package = _snapshot(root, shelf, place, lambda item: item in withheld.secrets or is_secret(item)) if whole else None
    if place.failed:
        return None
    return InstalledSkill(name, tree, text, declared, folder or root.name, package)


def _snapshot(root: Path, shelf: Shelf, place: Place, left_out: Callable[[Path], bool]) -> str:
    """Folders that held only what was left out go too, so that adding tests does not change the Skill's hash."""

    @functools.cache
    def covers(item: Path) -> bool:  # a link can lead into a folder that is left out
        return len(item.parts) > len(root.parts) and (covers(item.parent) or left_out(item))

    def keep(entry: Entry) -> bool:
        return entry.type != "dir" or not os.listdir(root / native(entry.path))

    return shelf.trees.add(filter(keep, shelf.take(root, "", place, root, covers)))
