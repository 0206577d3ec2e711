"""Finds the condition in a SQL rule that makes most of another table's rows irrelevant. It imports sqlglot."""

from collections.abc import Iterator
from typing import Any

from sqlglot import exp

from tidegate.project.contracts.tables import Column, Table
from tidegate.project.sql_reading import tree_of

_INNER = ("", "INNER")
# A row of the right side that finds no partner has no effect on these.
_LEFT_LEADS = (*_INNER, "LEFT", "LEFT OUTER", "SEMI", "ANTI")
_DATED = ("DATE", "TIMESTAMP")


def joined_on(statement: str, own: Table, other: Table) -> list[tuple[str, str]]:
    """Return pairs of columns that must be equal for a row of `other` to count; for times, that their days must.

    None are given where that is not certain.
    """
    tree = tree_of(statement)
    if (
        tree is None
        or sum(table.name.lower() == other.name.lower() for table in tree.find_all(exp.Table)) != 1
        or any(each.alias.lower() in (own.name.lower(), other.name.lower()) for each in tree.find_all(exp.CTE))
        or any(alias.columns and not isinstance(alias.parent, exp.CTE) for alias in tree.find_all(exp.TableAlias))
        or tree.find(exp.TableSample)
    ):
        return []
    selects = [each for each in tree.find_all(exp.Select) if each.args.get("from_")]
    found = (pair for each in selects for way in (_by_join, _by_membership) for pair in way(each, own, other))
    return [(ours.name, theirs.name) for ours, theirs in found if ours and theirs]


def _by_join(select: exp.Select, own: Table, other: Table) -> Iterator[tuple[Column | None, Column | None]]:
    """`from own join other using (x)`, or `on own.x = other.y`."""
    joins = select.args.get("joins") or []
    if len(joins) != 1 or not _has_only(join := joins[0], "this", "on", "using", "side", "kind"):
        return
    left, right, kind = select.args["from_"].this, join.this, f"{join.side} {join.kind}".strip()
    if _is(left, own) and _is(right, other) and kind in _LEFT_LEADS:
        ours, theirs = left.alias_or_name.lower(), right.alias_or_name.lower()
    elif _is(left, other) and _is(right, own) and kind in _INNER:
        ours, theirs = right.alias_or_name.lower(), left.alias_or_name.lower()
    else:
        return
    yield from ((_column(own, each.name), _column(other, each.name)) for each in join.args.get("using") or ())
    for test in _conjuncts(join.args.get("on")):
        if isinstance(test, exp.EQ) and ours != theirs:
            sides = {names[0].lower(): names[1] for names in map(_names, (test.left, test.right)) if len(names) == 2}
            if sides.keys() == {ours, theirs}:
                yield _column(own, sides[ours]), _column(other, sides[theirs])


def _by_membership(select: exp.Select, own: Table, other: Table) -> Iterator[tuple[Column | None, Column | None]]:
    """`from other where y in (select x from own)`, where `y::date` will do for a time."""
    where = select.args.get("where")
    for test in _conjuncts(where.this) if where and _reads_only(select, other) else ():
        match test:
            case exp.In(args={"query": exp.Subquery() as query}) | exp.EQ(right=exp.Any(this=exp.Subquery() as query)):
                inner, sought = query.unnest(), test.this.unnest()
            case _:
                continue
        by_day = isinstance(sought, exp.Cast) and sought.is_type("date")
        if isinstance(inner, exp.Select) and _reads_only(inner, own):
            names = [_names(each.unalias()) for each in (*inner.selects, sought.this if by_day else sought)]
            if list(map(len, names)) == [1, 1]:
                ours, theirs = _column(own, names[0][0]), _column(other, names[1][0])
                if not by_day or (ours and theirs and ours.type in _DATED and theirs.type in _DATED):
                    yield ours, theirs


def _conjuncts(condition: Any) -> Iterator[Any]:
    """Yield the tests that have to hold."""
    if isinstance(condition, exp.And | exp.Paren):
        for child in condition.iter_expressions():
            yield from _conjuncts(child)
    elif condition:
        yield condition


def _reads_only(select: exp.Select, table: Table) -> bool:
    return bool((source := select.args.get("from_")) and _is(source.this, table) and not select.args.get("joins"))


def _is(node: Any, table: Table) -> bool:
    return isinstance(node, exp.Table) and _has_only(node, "this", "alias") and node.name.lower() == table.name.lower()


def _has_only(node: Any, *parts: str) -> bool:
    return all(part in parts for part, value in node.args.items() if value)


def _names(node: Any) -> list[str]:
    return [part.name for part in column.parts] if isinstance(column := node.unnest(), exp.Column) else []


def _column(table: Table, name: str) -> Column | None:
    return next((column for column in table.columns if column.name.lower() == name.lower()), None)
