"""A trial's own copy of a shared folder."""

import os
import stat
import sys
from pathlib import Path

_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_CHUNK = 2**20


def copy_tree(source: Path, target: Path) -> None:
    """Copy what `source` holds, with modes and times, over what `target` holds. No file is shared afterwards."""
    target.mkdir(parents=True, exist_ok=True)
    pending = [(str(source), str(target))]
    folders = []
    while pending:
        source_folder, target_folder = pending.pop()
        with os.scandir(source_folder) as items:
            for item in items:
                path, status = f"{target_folder}/{item.name}", item.stat(follow_symlinks=False)
                try:
                    _copy(item.path, path, status)
                except FileExistsError:
                    if not stat.S_ISDIR(status.st_mode) or not stat.S_ISDIR(os.lstat(path).st_mode):
                        os.unlink(path)
                        _copy(item.path, path, status)
                if stat.S_ISDIR(status.st_mode):
                    pending.append((item.path, path))
                    folders.append((path, status))
    for path, status in reversed(folders):
        _copy_status(path, status)


def _copy(source: str, target: str, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        os.mkdir(target, 0o700)
    elif stat.S_ISLNK(status.st_mode):
        os.symlink(os.readlink(source), target)
        os.utime(target, ns=(status.st_mtime_ns, status.st_mtime_ns), follow_symlinks=False)
    else:
        _copy_file(source, target, status)


def _copy_file(source: str, target: str, status: os.stat_result) -> None:
    """On bare descriptors, because `shutil.copy2` spends more on checks and file objects than on a small file."""
    writer = os.open(target, _NEW_FILE, 0o600)
    try:
        reader = os.open(source, os.O_RDONLY)
        try:
            left = status.st_size
            while left > 0 and (sent := _send(reader, writer, left)):
                left -= sent
        finally:
            os.close(reader)
        _copy_status(writer, status)
    finally:
        os.close(writer)


def _send(reader: int, writer: int, count: int) -> int:
    if sys.platform == "linux":
        return os.sendfile(writer, reader, None, count)
    return os.write(writer, os.pread(reader, _CHUNK, os.lseek(writer, 0, os.SEEK_CUR)))


def _copy_status(target: str | int, status: os.stat_result) -> None:
    os.utime(target, ns=(status.st_mtime_ns, status.st_mtime_ns))
    os.chmod(target, stat.S_IMODE(status.st_mode))
