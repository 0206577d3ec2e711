"""The rules for what lies inside an object, array, map or vector column. Its rows keep it as JSON."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from tidegate.errors import InvalidProject
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule, Severity
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.data_classes import level_of
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.columns import physical_type, read_column
from tidegate.project.odcs.implied_rules import value_rules, with_rejection
from tidegate.project.odcs.quality_rules import quality_rules
from tidegate.project.odcs.statements import SqlDialects, unrunnable

_KINDS = {"object": "OBJECT", "map": "OBJECT", "array": "ARRAY", "vector": "ARRAY"}
_SIZES: dict[str, Literal[">=", "<=", "="]] = {
    "minItems": ">=",
    "minProperties": ">=",
    "maxItems": "<=",
    "maxProperties": "<=",
    "dimensions": "=",
}
_NEEDS_A_COLUMN = "inside a column it is not checked; a SQL rule can do it"


@dataclass(frozen=True)
class _Property:
    """A column, or a place inside one. `values` is named as messages name it."""

    node: YamlNode
    column: str
    values: Column
    path: tuple[rules.Step, ...] = ()

    @property
    def type(self) -> str:
        if logical := self.node["logicalType"].text:
            return _KINDS.get(logical, self.values.type)
        return physical_type(self.node["physicalType"]) or "JSON"

    def inside(self, test: rules.ValueTest | rules.UniqueItems) -> rules.Nested:
        own = self.values
        return rules.Nested(own.name, self.path, self.type, test, own.formats, own.timezone)

    def rule(self, name: str, test: rules.ValueTest | rules.UniqueItems, at: YamlNode) -> Rule:
        return Rule(f"{self.values.name}.{name}", self.inside(test), line=at.line)


def nested_rules(node: YamlNode, column: Column, table: Table, dialects: SqlDialects) -> Iterator[Rule]:
    whole = _Property(node, column.name, column)
    found = list(_structure(whole))
    if whole.type != "JSON":
        found.insert(0, whole.rule("logicalType", rules.Typed(), node["logicalType"]))
    written = []
    parts = list(_parts(whole, found))
    for part in parts:
        found += _implied(part)
        written += [rule for entry in part.node["quality"] for rule in _quality(entry, part, table, dialects)]
    classified = any(_is_classified(part.values) for part in parts)
    for rule in (*with_rejection(found, node), *written):
        test = replace(rule.test, classified=classified) if isinstance(rule.test, rules.Nested) else rule.test
        yield replace(rule, test=test, column=column.name, strict=True)


def _parts(parent: _Property, unreadable: list[Rule]) -> Iterator[_Property]:
    node = parent.node
    children: list[tuple[str, YamlNode, rules.Step | None]] = [(c["name"].text, c, None) for c in node["properties"]]
    children += [("items", node["items"], "items"), ("key", node["map"]["key"], "keys")]
    children += [("value", node["map"]["value"], "values")]
    for name, child, step in (each for each in children if each[1]):
        label = f"{parent.values.name}.{name}"
        try:
            values = read_column(child, Problems(), label)
        except InvalidProject as invalid:
            unreadable.append(Rule(f"{label}.type", unrunnable(invalid), line=child.line))
            continue
        part = _Property(child, parent.column, values, (*parent.path, step or _spellings(name, values)))
        yield part
        yield from _parts(part, unreadable)


def _spellings(name: str, values: Column) -> tuple[str, ...]:
    return tuple(dict.fromkeys((name, *values.aliases)))


def _is_classified(values: Column) -> bool:
    level = level_of(values.classification)
    return bool(level and level.is_classified)


def _structure(part: _Property) -> Iterator[Rule]:
    options = part.node["logicalTypeOptions"]
    for key, comparison in _SIZES.items():
        if options[key]:
            yield part.rule(key, rules.Bound(comparison, str(int(options[key].value)), of_length=True), options[key])
    if options["uniqueItems"].value:
        yield part.rule("uniqueItems", rules.UniqueItems(), options["uniqueItems"])
    described = {child["name"].text: child for child in part.node["properties"]}
    for name in options["required"]:
        own = described.get(name.text, name)
        if own["required"].value:
            continue
        step = tuple(filter(None, (name.text, own["physicalName"].text)))
        child = _Property(name, part.column, Column(f"{part.values.name}.{name.text}"), (*part.path, step))
        yield child.rule("required", rules.Missing(), name)
    if part.node["logicalType"].text == "vector":
        label = f"{part.values.name}.items"
        numbers = rules.Nested(label, (*part.path, "items"), "DOUBLE", rules.Typed())
        yield Rule(f"{label}.type", numbers, line=part.node.line)
        yield Rule(f"{label}.required", replace(numbers, test=rules.Missing()), line=part.node.line)


def _implied(part: _Property) -> Iterator[Rule]:
    node, values = part.node, part.values
    if part.type != "JSON":
        yield part.rule("type", rules.Typed(), node)
    if values.required:
        yield part.rule("required", rules.Missing(), node["required"])
    yield from _structure(part)
    try:
        for rule in value_rules(node, values):
            yield replace(rule, test=part.inside(rule.test)) if isinstance(rule.test, rules.ValueTest) else rule
    except InvalidProject as invalid:
        yield Rule(f"{values.name}.values", unrunnable(invalid), line=invalid.problems[0].line)
    unchecked = {key: _NEEDS_A_COLUMN for key in ("unique", "primaryKey", "relationships") if node[key].value}
    if _is_classified(values):
        unchecked["classification"] = f"only a whole column is masked, so classify {part.column}"
    if values.dropped:
        unchecked["drop"] = "only a whole column can be dropped"
    for key, reason in unchecked.items():
        yield Rule(f"{values.name}.{key}", rules.Unsupported(reason), severity=Severity.INFO, line=node[key].line)


def _quality(entry: YamlNode, part: _Property, table: Table, dialects: SqlDialects) -> Iterator[Rule]:
    try:
        rule, *unread = quality_rules(entry, table, part.values, dialects)
    except InvalidProject as invalid:
        yield Rule(entry["id"].text or f"{part.values.name}.quality", unrunnable(invalid), line=entry.line)
        return
    names_it = re.search(r"\{(property|column|field)\}", entry["query"].text)
    if isinstance(rule.test, rules.ValueTest):
        rule = replace(rule, test=part.inside(rule.test))
    elif names_it or isinstance(rule.test, rules.Unique | rules.Drift | rules.Reconcile):
        reason = f"it needs a column, and {part.values.name} lies inside one"
        rule = replace(rule, test=rules.Unsupported(reason), rejection=None)
    yield from (rule, *unread)
