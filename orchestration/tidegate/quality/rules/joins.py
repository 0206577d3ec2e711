"""Finds the condition in a SQL rule that makes most of another table's rows irrelevant. It reads DuckDB's own tree."""

import json
from collections.abc import Iterator
from typing import Any

from tidegate import sql
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.odcs.statements import parts_of

# A row of the right side that finds no partner has no effect on these.
_LEFT_LEADS = ("INNER", "LEFT", "SEMI", "ANTI")
_DATED = ("DATE", "TIMESTAMP")


def joined_on(space: Workspace, statement: str, own: Table, other: Table) -> list[tuple[str, str]]:
    """Return pairs of columns that must be equal for a row of `other` to count; for times, that their days must.

    None are given where that is not certain.
    """
    parts = list(parts_of(json.loads(space.driver.value(f"select json_serialize_sql({sql.text(statement)})"))))
    tables = [part for part in parts if part.get("type") == "BASE_TABLE"]
    defined = {entry["key"].lower() for part in parts for entry in part.get("cte_map", {}).get("map", ())}
    if (
        sum(_is(table, other) for table in tables) != 1
        or not defined.isdisjoint((own.name.lower(), other.name.lower()))
        or any(part.get("sample") or part.get("column_name_alias") or part.get("schema_name") for part in parts)
    ):
        return []
    selects = [part for part in parts if part.get("type") == "SELECT_NODE"]
    found = (pair for each in selects for way in (_by_join, _by_membership) for pair in way(each, own, other))
    try:
        return [(ours.name, theirs.name) for ours, theirs in found if ours and theirs]
    except KeyError:
        # Another version of DuckDB has another tree.
        return []


def _by_join(select: Any, own: Table, other: Table) -> Iterator[tuple[Column | None, Column | None]]:
    """`from own join other using (x)`, or `on own.x = other.y`."""
    join = select["from_table"]
    if join.get("ref_type") != "REGULAR":
        return
    left, right = join["left"], join["right"]
    if _is(left, own) and _is(right, other) and join["join_type"] in _LEFT_LEADS:
        ours, theirs = _alias(left), _alias(right)
    elif _is(left, other) and _is(right, own) and join["join_type"] == "INNER":
        ours, theirs = _alias(right), _alias(left)
    else:
        return
    yield from ((_column(own, name), _column(other, name)) for name in join["using_columns"])
    for test in _conjuncts(join["condition"], "COMPARE_EQUAL"):
        named = (test[side].get("column_names", ()) for side in ("left", "right"))
        sides = {names[0].lower(): names[1] for names in named if len(names) == 2}
        if ours != theirs and sides.keys() == {ours, theirs}:
            yield _column(own, sides[ours]), _column(other, sides[theirs])


def _by_membership(select: Any, own: Table, other: Table) -> Iterator[tuple[Column | None, Column | None]]:
    """`from other where y in (select x from own)`, where `y::date` will do for a time."""
    for test in _conjuncts(select["where_clause"], "SUBQUERY") if _is(select["from_table"], other) else ():
        inner, sought = test["subquery"]["node"], test["child"]
        if (test["subquery_type"], test["comparison_type"], inner["type"]) != ("ANY", "COMPARE_EQUAL", "SELECT_NODE"):
            continue
        by_day = sought["type"] == "OPERATOR_CAST" and sought["type_expr"]["type_name"].upper() == "DATE"
        names = [
            each.get("column_names", ()) for each in (*inner["select_list"], sought["child"] if by_day else sought)
        ]
        if _is(inner["from_table"], own) and list(map(len, names)) == [1, 1]:
            ours, theirs = _column(own, names[0][0]), _column(other, names[1][0])
            if not by_day or (ours and theirs and ours.type in _DATED and theirs.type in _DATED):
                yield ours, theirs


def _conjuncts(condition: Any, kind: str) -> Iterator[Any]:
    """Yield the tests of a kind that have to hold."""
    if condition and condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _conjuncts(child, kind)
    elif condition and condition["type"] == kind:
        yield condition


def _is(named: Any, table: Table) -> bool:
    return bool(named["type"] == "BASE_TABLE" and named["table_name"].lower() == table.name.lower())


def _alias(named: Any) -> str:
    return str(named["alias"] or named["table_name"]).lower()


def _column(table: Table, name: str) -> Column | None:
    return next((column for column in table.columns if column.name.lower() == name.lower()), None)
