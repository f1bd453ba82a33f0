"""Content hashes that are the same on every machine."""

import hashlib
import json

import msgspec

PREFIX = "sha256:"


def hash_bytes(content: bytes | memoryview) -> str:
    return PREFIX + hashlib.sha256(content).hexdigest()


def hash_value(value: object) -> str:
    """Hash structs and plain data as canonical JSON, so that key order and spelling do not matter."""
    return hash_bytes(json.dumps(msgspec.to_builtins(value), sort_keys=True, separators=(",", ":")).encode())
