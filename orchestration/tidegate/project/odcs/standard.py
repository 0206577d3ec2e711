"""Holds a document to the standard's JSON Schema, and words what is wrong with it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache, reduce
from importlib.util import find_spec
from operator import getitem
from pathlib import Path
from typing import Any

import jsonschema_rs

from tidegate.errors import InvalidProject, Problem, nearest, suggest
from tidegate.project.contracts.rules import OPERATORS
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.servers import feed_server

VERSIONS = ("v3.0.0", "v3.0.1", "v3.0.2", "v3.1.0", "v3.2.0")
# The lists whose entries may have any keys in version 3.0, each with the schema's definition of an entry.
_OPEN_IN_3_0 = {
    "team": "TeamMember",
    "roles": "Role",
    "support": "SupportItem",
    "price": "Pricing",
    "slaProperties": "ServiceLevelAgreementProperty",
    "customProperties": "CustomProperty",
    "authoritativeDefinitions": "AuthoritativeDefinitions",
    "quality": "DataQuality",
}
_AS_WRITTEN = (
    "value",
    "arguments",
    "implementation",
    "logicalTypeOptions",
    "required",
    "unique",
    "primaryKey",
    *OPERATORS,
)
_TYPE_REMEDIES = {
    "string": "Write it as text, in quotes.",
    "array": "Write it as a list.",
    "object": "Write it as `key: value` pairs.",
    "boolean": "Write true or false.",
    "integer": "Write a whole number, without quotes.",
    "number": "Write a number, without quotes.",
}


@cache
def _schema() -> dict[str, Any]:
    # Found without importing the package, whose models are slow to load and not needed.
    package = find_spec("open_data_contract_standard")
    assert package and package.origin
    schema: dict[str, Any] = json.loads(Path(package.origin).with_name("schema.json").read_bytes())
    return schema


@cache
def _validator() -> Any:
    return jsonschema_rs.validator_for(_schema())


def validate_against_standard(document: YamlNode, problems: Problems) -> None:
    if not isinstance(document.value, dict):
        remedy = "Start it with `apiVersion: v3.2.0` and `kind: DataContract`."
        raise document.error("This is no data contract.", remedy)
    version = document["apiVersion"]
    if version.value not in VERSIONS:
        found = f"apiVersion {version.text} is not supported." if version else "apiVersion is missing."
        raise version.error(found, f"Use one of {', '.join(VERSIONS)}.")
    instance = dict(document.value)
    if isinstance(instance.get("servers"), list):
        used = [feed_server(document, table["name"].text) for table in document["schema"]]
        instance["servers"] = [_server(server, server in used, problems) for server in document["servers"]]
    if version.value.startswith("v3.0"):
        instance = _as_latest(instance)
    errors = list(_validator().iter_errors(_with_types(instance)))
    # A mistake makes every key around it count as unevaluated, so only the innermost such error is real.
    real = [error for error in errors if not (_unevaluated(error) and _explained_by_another(error, errors))]
    if errors:
        raise InvalidProject(problem for error in real or errors for problem in _word(error, document))


def unknown_keys(entry: Mapping[str, Any], definition: str) -> list[str]:
    known = _keys_of(_schema()["$defs"][definition])
    return [key for key in entry if key not in known]


def _keys_of(part: Mapping[str, Any]) -> set[str]:
    """Return the keys that a part of the schema allows, under any condition."""
    parts = [*part.get("allOf", ()), *part.get("oneOf", ()), *(part[key] for key in ("then", "items") if key in part)]
    if "$ref" in part:
        parts.append(reduce(getitem, part["$ref"].split("/")[1:], _schema()))
    return set(part.get("properties", ())).union(*map(_keys_of, parts))


def without_empty_keys(node: YamlNode) -> YamlNode:
    """A key with nothing under it counts as absent, unless it is half of a promise."""
    children = {
        key: child if key in _AS_WRITTEN else without_empty_keys(child)
        for key, child in node.children.items()
        if child or key in _AS_WRITTEN or isinstance(key, int)
    }
    if isinstance(node.value, dict):
        return replace(node, value={key: child.value for key, child in children.items()}, children=children)
    return replace(node, value=[child.value for child in children.values()], children=children) if children else node


def _server(node: YamlNode, is_used: bool, problems: Problems) -> Any:
    """Other tools keep keys of their own on a server, and one that Tidegate does not read is theirs to judge."""
    server, definition = node.value, _schema()["$defs"]["Server"]
    if node["type"].value not in definition["properties"]["type"]["enum"]:
        return server
    if not is_used:
        return {key: server[key] for key in ("server",) if key in server} | {"type": "custom"}
    own = [each for each in definition["allOf"] if each["if"]["properties"]["type"].get("const") == server["type"]]
    known = _keys_of({**definition, "allOf": own})
    for key in (key for key in server if key not in known):
        remedy = f"Did you mean {meant}?" if (meant := nearest(key, known)) else "Move it under customProperties."
        problems.append(node[key].problem(f"Tidegate does not read a server's key {key}.", remedy, warning=True))
    return {key: item for key, item in server.items() if key in known}


def _as_latest(value: Any, parent: str = "") -> Any:
    """Rewrite what 3.0 allows and later versions do not. The rule reader checks those parts itself."""
    if isinstance(value, list):
        return [_as_latest(item, parent) for item in value]
    if not isinstance(value, dict):
        return value
    dropped = [key for key, item in value.items() if key.startswith("exclusiveM") and isinstance(item, bool)]
    if parent in _OPEN_IN_3_0 and "members" not in value:
        known = _keys_of(_schema()["$defs"][_OPEN_IN_3_0[parent]])
        # In a promise, what looks like a slip of the pen stays a mistake.
        promises = parent in ("quality", "slaProperties")
        dropped += [key for key in value if key not in known and not (promises and nearest(key, known, 0.8))]
    kept = {key: _as_latest(item, key) for key, item in value.items() if key not in dropped}
    return _as_latest_rule(kept) if parent == "quality" and kept.get("engine") != "tidegate" else kept


def _as_latest_rule(rule: dict[str, Any]) -> dict[str, Any]:
    """In 3.0 a rule may have any number of operators, and any name under `rule`."""
    kept = {key: item for key, item in rule.items() if key not in ("rule", "arguments", *OPERATORS)}
    if "metric" in rule or rule.get("type") == "sql":
        return kept | {"mustBe": 0}
    return kept | {"type": "text"} if "rule" in rule and rule.get("type") != "custom" else kept


def _with_types(value: Any) -> Any:
    """The standard lets a column go without a logicalType, but its schema then demands the options of every type."""
    if isinstance(value, list):
        return [_with_types(item) for item in value]
    if not isinstance(value, dict):
        return value
    filled = {key: _with_types(item) for key, item in value.items()}
    columns = [*filled["properties"]] if isinstance(filled.get("properties"), list) else []
    columns += [filled.get("items"), *(filled["map"].values() if isinstance(filled.get("map"), dict) else ())]
    for column in columns:
        if isinstance(column, dict):
            kinds = {"properties": "object", "items": "array", "map": "map"}
            column.setdefault("logicalType", next((kinds[key] for key in kinds if key in column), "boolean"))
    return filled


def _keyword(error: Any) -> str:
    return str(error.schema_path[-1]) if error.schema_path else ""


def _unevaluated(error: Any) -> bool:
    return _keyword(error) == "unevaluatedProperties"


def _explained_by_another(error: Any, errors: list[Any]) -> bool:
    path = error.instance_path
    if any(key not in _known_keys() for key in error.kind.unexpected):
        return False
    return any(
        other.instance_path[: len(path)] == path and (len(other.instance_path) > len(path) or not _unevaluated(other))
        for other in errors
    ) or any(
        _unevaluated(other) and other.instance_path == path and set(other.kind.unexpected) < set(error.kind.unexpected)
        for other in errors
    )


@cache
def _known_keys() -> frozenset[str]:
    def keys(part: Any) -> Iterator[str]:
        if isinstance(part, dict):
            yield from part.get("properties", ())
        for child in part.values() if isinstance(part, dict) else part if isinstance(part, list) else ():
            yield from keys(child)

    return frozenset(keys(_schema()))


def _word(error: Any, document: YamlNode) -> Iterator[Problem]:
    node, keyword = document.at(error.instance_path), _keyword(error)
    name = next((part for part in reversed(error.instance_path) if isinstance(part, str)), "The contract")
    if keyword in ("unevaluatedProperties", "additionalProperties"):
        unknown = [key for key in error.kind.unexpected if key not in _known_keys()]
        for key in unknown:
            hint = suggest(key, _known_keys())
            remedy = hint if hint.startswith("Did") else "Remove it, or move it under customProperties."
            yield node[key].problem(f"{key} is not a key of the Open Data Contract Standard.", remedy)
        for key in () if unknown else error.kind.unexpected:
            yield node[key].problem(f"{key} does not belong here.", "Check its indentation and the type beside it.")
    elif keyword == "required":
        yield node.problem(f"{error.kind.property} is missing.", "Add it.")
    elif keyword == "enum":
        yield node.problem(f"{name} cannot be {node.text or 'that'}.", suggest(node.text, map(str, error.kind.options)))
    elif keyword == "type":
        remedy = _TYPE_REMEDIES.get(str(error.kind.types[0]), "Correct it.")
        yield node.problem(f"{name} has the wrong type.", remedy)
    elif keyword == "oneOf" and name == "quality":
        message = "The rule needs exactly one comparison, with a number or two different numbers."
        yield node.problem(message, f"Use one of {', '.join(OPERATORS)}.")
    else:
        detail = error.message if len(error.message) < 160 else "it has none of the forms that the standard allows"
        yield node.problem(f"{name} is not valid: {detail}.", "Correct it to match the standard.")
