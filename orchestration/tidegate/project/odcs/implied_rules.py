"""The rules that a schema states without a `quality` entry: columns, types, keys, ranges and relationships."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Literal

from tidegate.errors import InvalidProject
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule, Severity
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.project.documents import YamlNode
from tidegate.project.odcs.columns import literal
from tidegate.project.odcs.date_formats import read_format
from tidegate.project.odcs.options import RejectionOptions, custom_properties, read_options
from tidegate.project.odcs.statements import pattern_test, unrunnable

_STRING_FORMATS = {
    "uuid": r"^[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}$",
    "email": r"^[^@\s]+@[^@\s]+$",
    "uri": r"^[A-Za-z][A-Za-z0-9+.-]*:\S*$",
}
_SIZED_TEXT = re.compile(r"(?:n?(?:var)?char2?|bpchar|character(?: varying)?|string)\s*[(\[]\s*([1-9]\d{0,8})\b")
_COMPARISONS: dict[str, Literal[">=", ">", "<=", "<"]] = {
    "minimum": ">=",
    "exclusiveMinimum": ">",
    "maximum": "<=",
    "exclusiveMaximum": "<",
}
# These say how to read, store or compare a value, and set no rule.
_DESCRIPTIVE = ("timezone", "defaultTimezone", "format", "distanceMetric", "embeddingModel", "embeddingModelVersion")
# `nested_rules` reads these.
_OF_STRUCTURE = ("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "required", "dimensions")
_LARGEST_F32 = "3.4028235e38"


def column_rules(node: YamlNode, column: Column, table: Table) -> Iterator[Rule]:
    return with_rejection(_column_rules(node, column, table), node)


def with_rejection(found: Iterable[Rule], column: YamlNode) -> Iterator[Rule]:
    rejection = read_options(RejectionOptions, custom_properties(column), column).rejection()
    for rule in found:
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
    yield from value_rules(node, column)
    for key in ("properties", "items", "map"):
        if node[key] and column.type != "JSON":
            reason = f"{column.name} is {column.type.lower()}, without the logicalType object, array or map"
            yield rule(key, rules.Unsupported(reason), Severity.INFO)
    for relationship in node["relationships"]:
        yield _reference(relationship, (column.name,))


def value_rules(node: YamlNode, column: Column) -> Iterator[Rule]:
    """The rules for each single value, be it a column's or one inside a column."""

    def rule(name: str, test: rules.Test, at: YamlNode, *, strict: bool = False) -> Rule:
        severity = Severity.INFO if isinstance(test, rules.Unsupported) else Severity.ERROR
        return Rule(f"{column.name}.{name}", test, column.name, severity, line=at.line, strict=strict)

    if node["enum"]:
        values = tuple(literal(entry["value"], column) for entry in node["enum"] if entry["value"])
        yield rule("enum", rules.Allowed(values), node["enum"])
    options = node["logicalTypeOptions"]
    for key, option in options.children.items():
        if test := _option_test(str(key), option, options, column):
            yield rule(str(key), test, option)
    for name, test in _number_range(options["format"].text, column):
        yield rule(f"format.{name}", test, options["format"], strict=True)
    if test := _physical_test(node["physicalType"].text, column):
        yield rule("physicalType", test, node["physicalType"], strict=True)


def _option_test(key: str, option: YamlNode, options: YamlNode, column: Column) -> rules.Test | None:
    if key in _COMPARISONS:
        # In version 3.0, exclusiveMinimum is a flag on minimum.
        if isinstance(option.value, bool):
            return None
        flagged = options["exclusive" + key.capitalize()].value is True
        return rules.Bound(_COMPARISONS["exclusive" + key.capitalize() if flagged else key], literal(option, column))
    if key in ("minLength", "maxLength"):
        return rules.Bound(">=" if key == "minLength" else "<=", str(int(option.value)), of_length=True)
    if key == "pattern":
        return pattern_test(option)
    if key == "multipleOf":
        return rules.MultipleOf(option.text)
    if key == "format":
        return _format_test(option, column)
    if key == "timezone" and option.value and column.type == "TIME":
        return rules.Unsupported("a time of day is kept without a zone")
    if key in _DESCRIPTIVE or option.value is False or (key in _OF_STRUCTURE and column.type == "JSON"):
        return None
    return rules.Unsupported(f"{key} is not checked; a SQL rule can do it")


def _format_test(option: YamlNode, column: Column) -> rules.Test | None:
    if column.type == "VARCHAR":
        if option.text in _STRING_FORMATS:
            return rules.Allowed(pattern=_STRING_FORMATS[option.text])
        return rules.Unsupported(f"the text format {option.text} is not checked; a pattern is")
    if column.is_temporal:
        try:
            read_format(option.text, option, column.type)
        except InvalidProject as invalid:
            return rules.Unsupported(unrunnable(invalid).reason)
    return rules.Bound(">=", "0") if column.is_numeric and option.text.startswith("u") else None


def _number_range(format: str, column: Column) -> Iterator[tuple[str, rules.Test]]:
    """Wider formats hold all that a column can."""
    if format == "f32" and column.type == "DOUBLE":
        yield from (("minimum", rules.Bound(">=", f"-{_LARGEST_F32}")), ("maximum", rules.Bound("<=", _LARGEST_F32)))
    elif column.is_numeric and re.fullmatch("[iu](8|16|32)", format):
        limit = 2 ** (int(format[1:]) - format.startswith("i"))
        if format.startswith("i"):
            yield "minimum", rules.Bound(">=", str(-limit))
        yield "maximum", rules.Bound("<=", str(limit - 1))


def _physical_test(written: str, column: Column) -> rules.Test | None:
    """What a physical type says beyond the type that the column is kept as."""
    folded = written.lower().strip()
    if column.type == "VARCHAR" and (sized := _SIZED_TEXT.match(folded)):
        return rules.Bound("<=", sized[1], of_length=True)
    if column.type == "VARCHAR" and folded == "uuid":
        return rules.Allowed(pattern=_STRING_FORMATS["uuid"])
    is_narrower = re.search(r"tinyint|mediumint|unsigned|^uint|\(\s*\d", folded)
    if is_narrower and column.is_numeric and not column.type.startswith("DECIMAL"):
        return rules.Unsupported(f"the range of {written} is not checked; a minimum and a maximum are")
    return None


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
