"""A `quality` entry as a rule: a library metric, SQL, or one of Tidegate's own."""

import re
from dataclasses import replace
from decimal import Decimal

from tidegate.errors import suggest
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import OPERATORS, SEVERITY_WORDS, Rule, Severity, Threshold
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.documents import YamlNode
from tidegate.project.odcs.columns import literal
from tidegate.project.odcs.custom_rules import own_rule
from tidegate.project.odcs.options import RejectionOptions, custom_properties, read_options
from tidegate.project.odcs.standard import unknown_keys
from tidegate.project.odcs.statements import SqlDialects, pattern_test, query_test

_METRIC_ARGUMENTS = {
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
    "rowCount": (),
}
# Version 3.0 left the names open. These are the ones that its text and examples use.
_OLD_METRICS = {"nullCheck": "nullValues", "duplicateCount": "duplicateValues", "validValues": "invalidValues"}
_UNITS = {
    **dict.fromkeys(("", "rows", "row", "records", "count"), False),
    **dict.fromkeys(("percent", "percentage", "%"), True),
}


def quality_rules(node: YamlNode, table: Table, column: Column | None, dialects: SqlDialects) -> list[Rule]:
    """Return the entry's rule, and a skipped one for each key of its own, which version 3.0 allows."""
    rule = quality_rule(node, table, column, dialects)
    found = [rule]
    for key in unknown_keys(node.value, "DataQuality"):
        if key != "validValues":
            unread = rules.Unsupported(f"{key} is not a key of the standard")
            found.append(Rule(f"{rule.id}.{key}", unread, rule.column, Severity.INFO, line=node[key].line))
    return found


def quality_rule(node: YamlNode, table: Table, column: Column | None, dialects: SqlDialects | None = None) -> Rule:
    kind = node["type"].value or "library"
    severity = _severity(node["severity"])
    threshold = Threshold()
    test: rules.Test
    if kind == "sql":
        name, threshold = "sql", _threshold(node, percent=False)
        test = query_test(node["query"], table, column.name if column else None, dialects or SqlDialects())
        if not any(operator in node for operator in OPERATORS):
            test = rules.Unrunnable("it has no comparison", f"Add one of {', '.join(OPERATORS)}.")
    elif kind == "custom" and node["engine"].text.lower() == "tidegate":
        name, test = own_rule(node["implementation"], table, column)
    elif kind == "custom":
        name, test = "custom", rules.Unsupported(f"it is written for the engine {node['engine'].text}")
    elif metric := (node["metric"] or node["rule"]).text:
        name, test = metric, _library(node, _OLD_METRICS.get(metric, metric), table, column)
        if not isinstance(test, rules.Unsupported):
            threshold = _threshold(node, percent=_in_percent(node["unit"], test))
    else:
        name, test, severity = "text", rules.Unsupported("it is a description, with nothing to run"), Severity.INFO
    properties = custom_properties(node)
    rule = Rule(
        id=(node["id"] or node["name"]).text or (f"{column.name}.{name}" if column else name),
        test=test,
        column=column.name if column else None,
        severity=severity,
        threshold=threshold,
        dimension=node["dimension"].value,
        rejection=read_options(RejectionOptions, properties, node).rejection(),
        line=node.line,
    )
    if rule.rejection and not rule.fails_by_row and not isinstance(test, rules.Unrunnable):
        message = f"{rule.id} judges the batch as a whole, not its rows."
        raise properties["onFailure"].error(message, "Remove onFailure.")
    return rule


def _severity(node: YamlNode) -> Severity:
    word = node.text.lower() if node else "error"
    if word not in SEVERITY_WORDS:
        raise node.error(f"{node.text} is no severity.", suggest(word, SEVERITY_WORDS))
    return SEVERITY_WORDS[word]


def _in_percent(unit: YamlNode, test: rules.Test) -> bool:
    percent = _UNITS.get(unit.text.lower())
    if percent is None:
        raise unit.error(f"{unit.text} is not a unit that a metric can have.", "Use rows or percent.")
    if percent and isinstance(test, rules.RowCount):
        raise unit.error("A row count has no percentage.", "Remove the unit, or write a `rows` drift rule.")
    return percent


def _threshold(node: YamlNode, *, percent: bool) -> Threshold:
    found = [Threshold(operator, _bounds(node, operator), percent) for operator in OPERATORS if operator in node]
    if not found and node["rule"].text == "rowCount":
        raise node.error("The rule has no comparison.", f"Add one of {', '.join(OPERATORS)}.")
    return replace(found[0], also=tuple(found[1:])) if found else Threshold(percent=percent)


def _bounds(node: YamlNode, operator: str) -> tuple[Decimal, ...]:
    bounds = node[operator].one_or_many()
    wanted = 2 if operator.endswith("Between") else 1
    # The standard lets mustBe have any type, so "0" is valid there.
    are_numbers = all(
        isinstance(each.value, int | float) or re.fullmatch(r"-?\d+(\.\d+)?", each.text) for each in bounds
    )
    if len(bounds) != wanted or not are_numbers:
        message = f"{operator} needs {'two numbers' if wanted == 2 else 'one number'}."
        raise node[operator].error(message, "Write numbers without quotes.")
    return tuple(sorted(Decimal(bound.value if isinstance(bound.value, bool) else bound.text) for bound in bounds))


def _library(node: YamlNode, metric: str, table: Table, column: Column | None) -> rules.Test:
    if metric not in _METRIC_ARGUMENTS:
        return rules.Unsupported(f"{metric} is not in the standard's library of metrics")
    arguments = node["arguments"]
    for key, argument in arguments.children.items():
        if key not in _METRIC_ARGUMENTS[metric]:
            raise argument.error(f"{metric} takes no argument {key}.", suggest(str(key), _METRIC_ARGUMENTS[metric]))
    if metric == "rowCount":
        return rules.RowCount()
    if metric == "duplicateValues":
        return _duplicates(node, table, column)
    if column is None:
        raise node.error(f"{metric} counts the values of one column.", "Move the rule under that column.")
    if metric == "nullValues":
        return rules.Missing()
    if metric == "missingValues":
        if "missingValues" not in arguments:
            return rules.Missing((None, "") if column.type == "VARCHAR" else (None,))
        listed = list(arguments["missingValues"]) or [arguments["missingValues"]]
        # Only text can be empty; in other columns an empty cell is read as NULL.
        blank = [value for value in listed if not value or (value.text == "" and column.type != "VARCHAR")]
        return rules.Missing(tuple(None if value in blank else literal(value, column) for value in listed))
    valid, pattern = arguments["validValues"] or node["validValues"], arguments["pattern"]
    if not (valid or pattern or column.codes):
        raise node.error("invalidValues does not say what is valid.", "Add validValues or pattern under `arguments`.")
    if not (valid or pattern):
        return rules.Allowed(tuple(code.value for code in column.codes))
    values = tuple(literal(value, column) for value in valid.one_or_many() if value) if valid else None
    return pattern_test(pattern, values) if pattern else rules.Allowed(values)


def _duplicates(node: YamlNode, table: Table, column: Column | None) -> rules.Unique:
    listed = node["arguments"]["properties"].one_or_many()
    for entry in listed:
        if entry.text not in table.column_names:
            raise entry.error(f"{table.name} has no column {entry.text}.", suggest(entry.text, table.column_names))
    if not listed and column:
        return rules.Unique((column.name,))
    names = tuple(entry.text for entry in listed) or table.column_names
    return rules.Unique(names, nullable=names if len(names) > 1 else ())
