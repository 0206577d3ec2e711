"""JSON Schemas of the YAML files as people write them, for editors. `validate` checks more."""

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema

from tidegate.project.settings.descriptions import MEANINGS
from tidegate.project.settings.routes import Channel
from tidegate.project.settings.settings_file import Settings

Schema = dict[str, Any]
_TEXT = {"type": "string"}
_VARIABLE = {"type": "string", "pattern": r"\$\{\w+\}"}


class _AsWritten(GenerateJsonSchema):
    def function_before_schema(self, schema: Any) -> Schema:
        """Such a value also has a short form: one item for a list, or text for anything else."""
        full = super().function_before_schema(schema)
        if full.get("type") == "array":
            return {"anyOf": [full, full.get("items", {}), _TEXT]}
        if "properties" in full:
            return {**full, "type": ["object", "string"]}
        return {"anyOf": [full, {"type": ["string", "array"]}]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def schema_of(model: type[BaseModel], title: str) -> Schema:
    found = model.model_json_schema(schema_generator=_AsWritten)
    return {"$schema": GenerateJsonSchema.schema_dialect, **found, "title": title}


def settings_schema() -> Schema:
    schema = schema_of(Settings, "tidegate.yaml")
    channels = [channel.value for channel in Channel if channel is not Channel.CONSOLE]
    options = {"url": _TEXT, "headers": {"type": "object", "additionalProperties": _TEXT}}
    route = {
        "type": "object",
        "properties": dict.fromkeys(channels, _TEXT) | options,
        "additionalProperties": False,
        "oneOf": [{"required": [channel]} for channel in channels],
    }
    schema["$defs"]["Route"] = {"anyOf": [{"const": Channel.CONSOLE.value}, route]}
    for part in (schema, *schema["$defs"].values()):
        for name, value in part.get("properties", {}).items():
            if value.get("type") in ("integer", "number", "boolean") or "enum" in value:
                about = {key: value.pop(key) for key in ("description", "default") if key in value}
                part["properties"][name] = {**about, "anyOf": [value, _VARIABLE]}
    for name, meaning in MEANINGS.items():
        schema["properties"][name]["description"] = meaning
    overrides = {name: {"$ref": f"#/properties/{name}"} for name in schema["properties"]}
    schema["properties"]["environments"] = {
        "description": "Sets of overrides for the other settings, by name. TIDEGATE_ENV chooses one.",
        "type": "object",
        "additionalProperties": {"type": ["object", "null"], "properties": overrides, "additionalProperties": False},
    }
    return schema
