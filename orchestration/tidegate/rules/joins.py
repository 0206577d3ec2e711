"""Finds the join in a SQL rule that makes most of another table's rows irrelevant."""

import json
from collections.abc import Iterator
from typing import Any

from tidegate import sql
from tidegate.engine.database import Scratch
from tidegate.project.odcs.statements import parts_of
from tidegate.project.tables import Table

# A row of the right side that finds no partner has no effect on these.
_LEFT_LEADS = ("INNER", "LEFT", "SEMI", "ANTI")


def joined_on(space: Scratch, statement: str, own: Table, other: Table) -> list[tuple[str, str]]:
    """Return pairs of columns that must be equal for a row of `other` to count. None are given where that is unsure."""
    tree = json.loads(space.driver.value(f"select json_serialize_sql({sql.text(statement)})"))
    parts = list(parts_of(tree))
    join = {} if tree["error"] else tree["statements"][0]["node"].get("from_table", {})
    tables = [part for part in parts if part.get("type") == "BASE_TABLE"]
    if (
        join.get("ref_type") != "REGULAR"
        or tables != [join["left"], join["right"]]
        or any(part.get("cte_map", {}).get("map") or part.get("sample") for part in parts)
        or any(table["column_name_alias"] or table["schema_name"] for table in tables)
    ):
        return []
    names = [table["table_name"].lower() for table in tables]
    leads = names == [own.name.lower(), other.name.lower()] and join["join_type"] in _LEFT_LEADS
    if not leads and not (names == [other.name.lower(), own.name.lower()] and join["join_type"] == "INNER"):
        return []
    ours, theirs = ((table["alias"] or table["table_name"]).lower() for table in (tables if leads else tables[::-1]))
    written = [(name.lower(), name.lower()) for name in join["using_columns"]]
    written += [(sides[ours], sides[theirs]) for sides in _equated(join["condition"]) if sides.keys() == {ours, theirs}]
    spelled = [{name.lower(): name for name in table.column_names} for table in (own, other)]
    return [
        (spelled[0][a], spelled[1][b]) for a, b in written if a in spelled[0] and b in spelled[1] and ours != theirs
    ]


def _equated(condition: Any) -> Iterator[dict[str, str]]:
    """Yield, for each `a.x = b.y` that has to hold, the columns by their tables."""
    kind = condition and condition["type"]
    if kind == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _equated(child)
    elif kind == "COMPARE_EQUAL":
        sides = [condition[side].get("column_names", ()) for side in ("left", "right")]
        yield {names[0].lower(): names[1].lower() for names in sides if len(names) == 2}
