"""The key that a model's SQL gives its rows, whatever the data. Pure. Import it only when there is SQL to read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlglot import exp

from tidegate.quality.lineage.columns import is_summary
from tidegate.quality.lineage.parsing import UntraceableSql, qualified
from tidegate.quality.lineage.steps import SourceStep

# Column names in lower case. None where no key is known.
Key = frozenset[str] | None
# By schema and name, in lower case. A CTE's schema is empty.
Keys = Mapping[tuple[str, str], Key]


def key_of_query(sql: str, sources: Sequence[SourceStep], keys: Keys) -> Key:
    try:
        return _query(qualified(sql, sources), keys)
    except UntraceableSql:
        return None


def _query(query: exp.Expr, keys: Keys) -> Key:
    for cte in query.ctes if isinstance(query, exp.Query) else ():
        keys = {**keys, ("", cte.alias): None if cte.alias_column_names else _query(cte.this, keys)}
    if isinstance(query, exp.Subquery):
        return None if query.alias_column_names else _query(query.this, keys)
    if not isinstance(query, exp.Select) or any(value.find(exp.Explode, exp.Unnest) for value in query.selects):
        return None
    names = {value.unalias().unnest(): value.alias_or_name for value in reversed(query.selects)}
    for parts in _unique_values(query, keys):
        found = [names.get(part.unnest()) or _own_name(part, query) for part in parts]
        if found and all(found):
            return frozenset(found)
    return None


def _own_name(part: exp.Expr, select: exp.Select) -> str:
    """A column without a table names one of the select's own values."""
    return part.name if isinstance(part, exp.Column) and not part.table and part.name in select.named_selects else ""


def _unique_values(select: exp.Select, keys: Keys) -> Iterator[list[exp.Expr]]:
    """Yield lists of values in which no two of its rows agree."""
    distinct, group, qualify = (select.args.get(clause) for clause in ("distinct", "group", "qualify"))
    if distinct and (on := distinct.args.get("on")):
        yield list(on.expressions)
    for one, other in _equalities(qualify.this if qualify else None):
        is_numbered = isinstance(one, exp.Window) and isinstance(one.this, exp.RowNumber) and not one.alias
        if is_numbered and other.is_int:
            yield list(one.args.get("partition_by") or ())
    if not group:
        yield _input_key(select, keys)
    elif group.args.get("all"):
        yield [value.unalias() for value in select.selects if not is_summary(value) and value.find(exp.Column)]
    elif not group.find(exp.Rollup, exp.Cube, exp.GroupingSets):
        yield list(group.expressions)
    if distinct:
        yield [value.unalias() for value in select.selects]


def _input_key(select: exp.Select, keys: Keys) -> list[exp.Expr]:
    """The first table's key holds as long as each join finds at most one partner for a row."""
    first = select.args.get("from_")
    if not first or not all(_finds_one(join, keys) for join in select.args.get("joins") or ()):
        return []
    table = first.this.alias_or_name
    return [exp.column(name, table, quoted=True) for name in sorted(_source(first.this, keys) or ())]


def _finds_one(join: exp.Join, keys: Keys) -> bool:
    if join.kind in ("SEMI", "ANTI"):
        return True
    table, key = join.this.alias_or_name, _source(join.this, keys)
    fixed = {
        one.name
        for one, other in _equalities(join.args.get("on"))
        if isinstance(one, exp.Column) and one.table == table
        if all(column.table not in (table, "") for column in other.find_all(exp.Column))
    }
    return key is not None and key <= fixed and join.side in ("", "LEFT")


def _equalities(condition: exp.Expr | None) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """Yield the sides of each `=` that has to hold, both ways round."""
    whole = condition.unnest() if condition else None
    parts: Iterable[exp.Expr | None] = whole.flatten() if isinstance(whole, exp.And) else [whole]
    for part in parts:
        if isinstance(part, exp.EQ):
            yield from ((part.left, part.right), (part.right, part.left))


def _source(source: exp.Expr, keys: Keys) -> Key:
    if isinstance(source, exp.Table):
        return None if source.alias_column_names or source.args.get("joins") else keys.get((source.db, source.name))
    return _query(source, keys)
