"""Column lineage of one query. Pure.

In doubt it names too many columns, or raises `UntraceableSql`, and never too few.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from tidegate.quality.lineage.parsing import UntraceableSql, qualified
from tidegate.quality.lineage.steps import ColumnUse, SourceStep, UseKind

Uses = frozenset[ColumnUse]
_CLAUSES = {"joins": UseKind.JOIN, "group": UseKind.GROUP_BY, "windows": UseKind.WINDOW, "order": UseKind.SORT}


@dataclass(frozen=True)
class Shape:
    """What a query's columns are made from, in their order, and what decides which rows it has."""

    columns: tuple[tuple[str, Uses], ...]
    rows: Uses = frozenset()
    # Of a table function: what any column of it is made from.
    unnamed: Uses | None = None

    def find(self, name: str) -> Uses | None:
        found = [uses for column, uses in self.columns if column == name]
        return _all(found) if found else self.unnamed

    @property
    def values(self) -> Uses:
        return _all(uses for _, uses in self.columns)


@dataclass(frozen=True)
class _Scope:
    # By schema and name. A CTE's schema is empty.
    tables: Mapping[tuple[str, str], Shape]
    aliases: Mapping[str, Shape]
    selected: Shape = Shape(())


def trace(sql: str, sources: Sequence[SourceStep]) -> Shape:
    query = qualified(sql, sources)
    tables = {}
    for source in sources:
        own = ((name.lower(), frozenset({ColumnUse(source.name, name, UseKind.IDENTITY)})) for name in source.columns)
        tables[source.schema.lower(), source.identifier.lower()] = Shape(tuple(own))
    if not any(query.args.get(clause) for clause in ("limit", "offset", "distinct")):
        query.set("order", None)
    shape = _query(query, _Scope(tables, {}))
    # A macro may have read these while the SQL was being compiled.
    unseen = tables.keys() - {(table.db, table.name) for table in query.find_all(exp.Table)}
    return replace(shape, rows=shape.rows | _as(UseKind.FILTER, _all(tables[name].values for name in unseen)))


def is_summary(value: exp.Expr) -> bool:
    """Tell whether a selected value looks at other rows than its own."""
    own = value.walk(prune=lambda node: isinstance(node, exp.Query))
    return any(isinstance(node, exp.AggFunc | exp.Window) for node in own)


def _all(sets: Iterable[Uses]) -> Uses:
    return frozenset[ColumnUse]().union(*sets)


def _as(kind: UseKind, uses: Uses) -> Uses:
    return frozenset(use._replace(kind=use.kind.then(kind)) for use in uses)


def _query(query: exp.Expr, scope: _Scope) -> Shape:
    for cte in query.ctes if isinstance(query, exp.Query) else ():
        shape = _renamed(_query(cte.this, scope), cte.alias_column_names)
        scope = replace(scope, tables={**scope.tables, ("", cte.alias): shape})
    if isinstance(query, exp.Select):
        return _select(query, scope)
    if isinstance(query, exp.SetOperation):
        shape = _combined(query, _query(query.this, scope), _query(query.expression, scope))
    elif isinstance(query, exp.Subquery):
        shape = _query(query.this, scope)
    else:
        raise UntraceableSql("its SQL has a kind of query that is not followed")
    return replace(shape, rows=shape.rows | _as(UseKind.SORT, shape.values)) if query.args.get("order") else shape


def _renamed(shape: Shape, names: Sequence[str]) -> Shape:
    renamed = tuple((name, uses) for name, (_, uses) in zip(names, shape.columns, strict=False))
    return replace(shape, columns=renamed + shape.columns[len(renamed) :])


def _combined(operation: exp.SetOperation, left: Shape, right: Shape) -> Shape:
    if operation.args.get("by_name"):
        names = dict.fromkeys(name for name, _ in (*left.columns, *right.columns))
        columns = tuple((name, _all(side.find(name) or frozenset() for side in (left, right))) for name in names)
    else:
        pairs = zip(left.columns, right.columns, strict=False)
        columns = tuple((name, uses | others) for (name, uses), (_, others) in pairs)
    compares = operation.args.get("distinct") or not isinstance(operation, exp.Union)
    compared = _as(UseKind.FILTER, left.values | right.values) if compares else frozenset()
    return Shape(columns, left.rows | right.rows | compared)


def _select(select: exp.Select, scope: _Scope) -> Shape:
    joins: list[exp.Join] = select.args.get("joins") or []
    rows: set[ColumnUse] = set()
    for clause in filter(None, (select.args.get("from_"), *joins)):
        shape = _source(clause.this, scope)
        scope = replace(scope, aliases={**scope.aliases, clause.this.alias_or_name: shape})
        rows |= shape.rows
        if clause.args.get("using") or clause.text("method") == "NATURAL":
            rows |= _as(UseKind.JOIN, _all(each.values for each in scope.aliases.values()))
    columns = []
    for value in select.selects:
        if value.is_star:
            raise UntraceableSql("its SQL has a * whose columns are not known")
        columns.append((value.alias_or_name, _value(value, scope)))
        scope = replace(scope, selected=Shape(tuple(columns)))
        if value.find(exp.Explode, exp.Unnest):
            rows |= _as(UseKind.JOIN, columns[-1][1])
    for name, parts in _clauses(select):
        rows |= _as(_CLAUSES.get(name, UseKind.FILTER), _all(_value(part, scope) for part in parts))
    if (group := select.args.get("group")) and group.args.get("all"):
        keys = (uses for value, (_, uses) in zip(select.selects, columns, strict=True) if not is_summary(value))
        rows |= _as(UseKind.GROUP_BY, _all(keys))
    if (distinct := select.args.get("distinct")) and not distinct.args.get("on"):
        rows |= _as(UseKind.GROUP_BY, scope.selected.values)
    if (order := select.args.get("order")) and any(isinstance(key.this, exp.Var) for key in order.expressions):
        rows |= _as(UseKind.SORT, scope.selected.values)
    return Shape(tuple(columns), frozenset(rows))


def _clauses(select: exp.Select) -> Iterator[tuple[str, list[exp.Expr]]]:
    for name, clause in select.args.items():
        parts = [part for part in (clause if isinstance(clause, list) else [clause]) if isinstance(part, exp.Expr)]
        if name == "joins":
            yield name, [part for join in parts for part in join.iter_expressions() if part is not join.this]
        elif name not in ("expressions", "from_", "with_"):
            yield name, parts


def _source(source: exp.Expr, scope: _Scope) -> Shape:
    if isinstance(source, exp.Lateral) and isinstance(source.this, exp.Query):
        return _renamed(_query(source.this, scope), source.alias_column_names)
    if isinstance(source, exp.Subquery):
        return _renamed(_query(source, scope), source.alias_column_names)
    if isinstance(source, exp.Table) and not isinstance(source.this, exp.GenerateSeries):
        if (source.db, source.name) not in scope.tables or source.args.get("joins"):
            raise UntraceableSql("its SQL reads something that is no ref and no source")
        return _renamed(scope.tables[source.db, source.name], source.alias_column_names)
    arguments = _all(_value(part, scope) for part in source.iter_expressions())
    return Shape((), _as(UseKind.JOIN, arguments), _as(UseKind.TRANSFORMATION, arguments))


def _value(node: exp.Expr, scope: _Scope) -> Uses:
    if isinstance(node, exp.Column):
        return _column(node, scope)
    if isinstance(node, exp.Query):
        shape = _query(node, scope)
        return _as(UseKind.TRANSFORMATION, shape.values | shape.rows)
    if isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count):
        raise UntraceableSql("its SQL has a * whose columns are not known")
    return _all(_as(_bearing(node, part), _value(part, scope)) for part in node.iter_expressions())


def _bearing(node: exp.Expr, part: exp.Expr) -> UseKind:
    if isinstance(node, exp.Alias | exp.Paren):
        return UseKind.IDENTITY
    if isinstance(node, exp.Window) and part is not node.this:
        return UseKind.WINDOW
    if isinstance(node, exp.Where) or (isinstance(node, exp.If | exp.Case) and part is node.this):
        return UseKind.CONDITIONAL
    return UseKind.AGGREGATION if isinstance(node, exp.AggFunc) else UseKind.TRANSFORMATION


def _column(column: exp.Column, scope: _Scope) -> Uses:
    if column.table:
        shapes = [scope.aliases[column.table]] if column.table in scope.aliases else []
    else:
        shapes = [scope.selected, *scope.aliases.values()]
    found = [uses for shape in shapes if (uses := shape.find(column.name)) is not None]
    if not found:
        raise UntraceableSql("its SQL has a column whose table cannot be told")
    return _all(found)
