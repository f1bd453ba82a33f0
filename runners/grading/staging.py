"""Putting a validator's files in the workspace for one run, and taking them out again.

What the agent left under the same names is moved out of the way meanwhile, so it is neither read nor written through.
"""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from runners.grading.view import Unreachable, View
from runners.workspaces.access import Access, mode_of, remove
from runners.workspaces.copying import copy_tree


class Stage:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace
        self._aside = Path(tempfile.mkdtemp(prefix="aside-", dir=workspace.parent))
        self._claimed: list[str] = []

    def claim(self, name: str) -> Path:
        """A free path in the workspace, whose folder the caller has entered."""
        path = self._workspace / name
        if mode_of(path):
            _move(path, self._aside / str(len(self._claimed)))
        self._claimed.append(name)
        return path

    def overlay(self, source: Path, name: str, access: Access) -> None:
        """Add the entries of a folder to the workspace's folder `name`, which keeps its other entries."""
        if not access.enter(self._workspace, name):
            copy_tree(source, self.claim(name))
            return
        for item in source.iterdir():
            if stat.S_ISDIR(mode_of(item)):
                self.overlay(item, f"{name}/{item.name}", access)
            else:
                shutil.copy2(item, self.claim(f"{name}/{item.name}"), follow_symlinks=False)

    def hide_links(self, names: Iterable[str]) -> None:
        """Move away links that lead to what was staged, or an output could be a link to the expected answer."""
        staged_paths = [f"{self._workspace}/{name}/" for name in self._claimed]
        with View(self._workspace) as view:
            for name in names:
                if view.enter(self._workspace, os.path.dirname(name)) and self._peeks(view, name, staged_paths):
                    self.claim(name)

    def _peeks(self, view: View, name: str, staged_paths: list[str]) -> bool:
        link = f"{self._workspace}/{name}"
        if not stat.S_ISLNK(mode_of(link)) or any(f"{link}/".startswith(path) for path in staged_paths):
            return False
        try:
            target = view.resolve(name)[0] + "/"
        except Unreachable:  # it may lead out, as a venv's python does, but not by a way that can lead back in
            return not {"..", "proc", "dev"}.isdisjoint(os.readlink(link).split("/"))
        return any(target.startswith(path) or path.startswith(target) for path in staged_paths)

    def clear(self) -> None:
        """The validator may have run the agent's code, so each folder is checked again."""
        with Access() as access:
            for index, name in enumerate(self._claimed):
                if access.enter(self._workspace, os.path.dirname(name)):
                    remove(self._workspace / name)
                    if mode_of(self._aside / str(index)):
                        _move(self._aside / str(index), self._workspace / name)
        remove(self._aside)


@contextlib.contextmanager
def staged(workspace: Path) -> Iterator[Stage]:
    stage = Stage(workspace)
    try:
        yield stage
    finally:
        stage.clear()


def _move(source: Path, target: Path) -> None:
    """A folder can move to another only while it is writable."""
    mode = mode_of(source)
    if locked := stat.S_ISDIR(mode) and not mode & 0o200:
        source.chmod(0o700)
    source.rename(target)
    if locked:
        target.chmod(stat.S_IMODE(mode))
