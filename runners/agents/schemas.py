"""Asking for a structured answer where a CLI cannot enforce the schema."""

from typing import Any

from runners.agents.decoding import to_json


def asking_for(schema: dict[str, Any], prompt: str) -> str:
    return f"{prompt}\n\nAnswer with one JSON value and no other text. Its JSON Schema is:\n{to_json(schema)}"


def is_strict(schema: Any) -> bool:
    """OpenAI rejects a schema unless each of its objects requires all its properties and allows no others."""
    if isinstance(schema, list):
        return all(map(is_strict, schema))
    if not isinstance(schema, dict):
        return True
    if schema.get("type") == "object":
        complete = set(schema.get("required", ())) == set(schema.get("properties", ()))
        if not complete or schema.get("additionalProperties") is not False:
            return False
    return all(map(is_strict, schema.values()))
