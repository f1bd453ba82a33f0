"""The schemas of structured answers, and asking for one where a CLI cannot enforce it."""

from typing import Any

from runners.agents.decoding import to_json


def asking_for(schema: dict[str, Any], prompt: str) -> str:
    return f"{prompt}\n\nAnswer with one JSON value and no other text. Its JSON Schema is:\n{to_json(schema)}"


def strict_object(**properties: dict[str, Any]) -> dict[str, Any]:
    """An object's JSON Schema. OpenAI rejects one that does not require all its properties and forbid others."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
