"""The rules that a schema states without a `quality` entry: columns, types, keys, ranges and relationships."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule, Severity
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.project.documents import YamlNode
from tidegate.project.odcs.columns import literal
from tidegate.project.odcs.options import RejectionOptions, custom_properties, read_options
from tidegate.project.odcs.statements import read_pattern

_STRING_FORMATS = {
    "uuid": r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
    "email": r"^[^@\s]+@[^@\s]+$",
    "uri": r"^[A-Za-z][A-Za-z0-9+.-]*:\S*$",
}
_COMPARISONS: dict[str, Literal[">=", ">", "<=", "<"]] = {
    "minimum": ">=",
    "exclusiveMinimum": ">",
    "maximum": "<=",
    "exclusiveMaximum": "<",
}
# These say how to read or store a value, and set no rule.
_DESCRIPTIVE = ("timezone", "defaultTimezone", "format")


def column_rules(node: YamlNode, column: Column, table: Table) -> Iterator[Rule]:
    rejection = read_options(RejectionOptions, custom_properties(node), node).rejection()
    for rule in _column_rules(node, column, table):
        yield replace(rule, rejection=rejection) if rule.fails_by_row else rule


def _column_rules(node: YamlNode, column: Column, table: Table) -> Iterator[Rule]:
    def rule(name: str, test: rules.Test, severity: Severity = Severity.ERROR) -> Rule:
        return Rule(f"{column.name}.{name}", test, column.name, severity, line=node[name].line)

    yield rule("present", rules.Present(), Severity.ERROR if column.required else Severity.INFO)
    yield rule("type", rules.Typed())
    if column.name == table.partition_column:
        yield rule("partitioned", rules.InPartition())
    if column.required:
        yield rule("required", rules.Missing())
    if node["unique"].value and table.key != (column.name,):
        yield rule("unique", _unique((column.name,), (), table))
    if node["enum"]:
        values = tuple(literal(entry["value"], column) for entry in node["enum"] if entry["value"])
        yield rule("enum", rules.Allowed(values))
    options = node["logicalTypeOptions"]
    for key, option in options.children.items():
        if test := _option_test(str(key), option, options, column):
            unchecked = isinstance(test, rules.Unsupported)
            severity = Severity.INFO if unchecked else Severity.ERROR
            yield Rule(f"{column.name}.{key}", test, column.name, severity, line=option.line)
    for key in ("properties", "items", "map"):
        if key in node:
            yield rule(key, rules.Unsupported("nested values are kept as JSON, and not checked"), Severity.INFO)
    for relationship in node["relationships"]:
        yield _reference(relationship, (column.name,))


def _option_test(key: str, option: YamlNode, options: YamlNode, column: Column) -> rules.Test | None:
    if key in _COMPARISONS:
        # In version 3.0, exclusiveMinimum is a flag on minimum.
        if isinstance(option.value, bool):
            return None
        flagged = options["exclusive" + key.capitalize()].value is True
        return rules.Bound(_COMPARISONS["exclusive" + key.capitalize() if flagged else key], literal(option, column))
    if key in ("minLength", "maxLength"):
        return rules.Bound(">=" if key == "minLength" else "<=", str(option.value), of_length=True)
    if key == "pattern":
        return rules.Allowed(pattern=read_pattern(option))
    if key == "multipleOf":
        return rules.MultipleOf(option.text)
    if key == "format" and column.type == "VARCHAR":
        if option.text in _STRING_FORMATS:
            return rules.Allowed(pattern=_STRING_FORMATS[option.text])
        return rules.Unsupported(f"the text format {option.text} is not checked; a pattern is")
    if key == "format" and column.is_numeric and option.text.startswith("u"):
        return rules.Bound(">=", "0")
    return None if key in _DESCRIPTIVE else rules.Unsupported(f"{key} is not checked; a SQL rule can do it")


def table_rules(node: YamlNode, table: Table) -> Iterator[Rule]:
    yield Rule("no_new_columns", rules.NoNewColumns(), severity=Severity.INFO, line=node.line)
    yield Rule("same_types", rules.SameTypes(), severity=Severity.INFO, line=node.line)
    if table.key:
        nullable = tuple(name for name in table.key if not table.column(name).required)
        column = table.key[0] if len(table.key) == 1 else None
        yield Rule("primary_key", _unique(table.key, nullable, table), column, line=table.column(table.key[0]).line)
    for relationship in node["relationships"]:
        yield _reference(relationship, tuple(_address(end)[1] for end in relationship["from"].one_or_many()))


def _unique(columns: tuple[str, ...], nullable: tuple[str, ...], table: Table) -> rules.Unique:
    # Under upsert a later batch is meant to repeat keys.
    return rules.Unique(columns, nullable, whole_table=table.load is not Load.UPSERT)


def _reference(node: YamlNode, columns: tuple[str, ...]) -> Rule:
    targets = [_address(end) for end in node["to"].one_or_many()]
    if len(targets) != len(columns) or len({table for table, _ in targets}) != 1:
        remedy = "Name as many `to` columns as `from` columns, in one table."
        raise node.error("The relationship's two ends do not pair up.", remedy)
    test = rules.Reference(columns, targets[0][0], tuple(column for _, column in targets))
    name = node["id"].value or f"{'+'.join(columns)}.in.{test.table}"
    return Rule(name, test, columns[0] if len(columns) == 1 else None, line=node.line)


def _address(node: YamlNode) -> tuple[str, str]:
    """Split `table.column`, or `[file#]/schema/table/properties/column`."""
    written = node.text.rpartition("#")[2].strip("/")
    if "/" not in written:
        table, _, column = written.partition(".")
        return table, column
    parts = written.split("/")[1::2]
    return parts[0], ".".join(parts[1:])
