"""The schemas of structured answers, and asking for one where a CLI cannot enforce it."""

from typing import Any

from runners.agents.decoding import to_json


def asking_for(schema: dict[str, Any], prompt: str) -> str:
    return f"{prompt}\n\nAnswer with one JSON value and no other text. Its JSON Schema is:\n{to_json(schema)}"


def strict_object(**properties: dict[str, Any]) -> dict[str, Any]:
    """An object's JSON Schema in the form that every agent's structured output accepts."""
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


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
