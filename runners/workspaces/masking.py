"""Masking credentials in a workspace itself, so that the checks see the bytes that the log keeps."""

import hashlib
import os
import tempfile
from collections.abc import Iterator

from recorder.hashes import PREFIX
from recorder.redaction import Secrets

_CHUNK = 2**20


def hash_masked(path: str, secrets: Secrets) -> str:
    """The digest that the file has once it is masked."""
    digest = hashlib.sha256()
    for chunk in secrets.mask_stream(_chunks(path)):
        digest.update(chunk)
    return PREFIX + digest.hexdigest()


def mask_file(path: str, secrets: Secrets) -> int:
    """Replace the file by a masked copy, and give its size."""
    descriptor, copy = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.writelines(secrets.mask_stream(_chunks(path)))
            size = file.tell()
        os.replace(copy, path)
    except OSError:
        os.unlink(copy)
        raise
    return size


def mask_name(folder: str, name: str, secrets: Secrets) -> str:
    """Rename an entry whose name holds a credential, and give the name that it has now."""
    if (masked := _mask(name, secrets)) == name:
        return name
    free, count = masked, 1
    while os.path.lexists(f"{folder}/{free}"):
        count += 1
        free = f"{masked}.{count}"
    os.rename(f"{folder}/{name}", f"{folder}/{free}")
    return free


def mask_link(path: str, target: str, secrets: Secrets) -> str:
    """Replace a link whose target holds a credential, and give the target that it has now."""
    if (masked := _mask(target, secrets)) != target:
        os.unlink(path)
        os.symlink(masked, path)
    return masked


def _mask(name: str, secrets: Secrets) -> str:
    return os.fsdecode(secrets.mask(os.fsencode(name)))


def _chunks(path: str) -> Iterator[bytes]:
    with open(path, "rb", buffering=0) as file:
        while chunk := file.read(_CHUNK):
            yield chunk
