"""What a model's SQL says of whether its columns add up. Pure, and slow to import."""

from collections.abc import Callable, Iterable, Sequence

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from tidegate.quality.lineage.parsing import UntraceableSql, qualified
from tidegate.quality.lineage.steps import SourceStep
from tidegate.quality.lineage.totals.names import Measure, by_name, words

# By a source's name and one of its columns.
Known = Callable[[str, str], Measure | None]
_UNCHANGING = (
    *(exp.Alias, exp.Paren, exp.Cast, exp.Round, exp.Abs, exp.Neg, exp.Filter, exp.Nullif, exp.IgnoreNulls),
    *(exp.AnyValue, exp.First, exp.Last, exp.ArgMax, exp.ArgMin),
)
_CALENDAR = (exp.Extract, exp.Year, exp.Quarter, exp.Month, exp.Week, exp.Day, exp.DayOfWeek, exp.TimeToUnix)


def column_measures(sql: str, sources: Sequence[SourceStep], known: Known) -> dict[str, Measure | None]:
    """Return them by name in lower case, or none if the SQL cannot be read."""
    try:
        query = qualified(sql, sources)
        reader = _Reader(query, sources, known)
        return {name: reader.selected(query, name) for name in query.named_selects}
    except (UntraceableSql, SqlglotError, RecursionError):
        return {}


def _combined(parts: Iterable[Measure | None]) -> Measure | None:
    found = set(parts)
    return next((each for each in (Measure.MEAN, Measure.SUM) if each in found), None) or (
        Measure.LABEL if found == {Measure.LABEL} else None
    )


def _is_constant(node: exp.Expr) -> bool:
    return not node.find(exp.Column, exp.AggFunc)


class _Reader:
    def __init__(self, query: exp.Query, sources: Sequence[SourceStep], known: Known) -> None:
        self._names = {(source.schema.lower(), source.identifier.lower()): source.name for source in sources}
        self._scopes, self._known = {id(scope.expression): scope for scope in traverse_scope(query)}, known

    def selected(self, query: exp.Expr, name: str) -> Measure | None:
        if isinstance(query, exp.SetOperation | exp.Subquery):
            return self.selected(query.this, name)
        scope = self._scopes.get(id(query))
        if not (scope and isinstance(query, exp.Select) and name in query.named_selects):
            return None
        value, group = query.selects[query.named_selects.index(name)].unalias(), query.args.get("group")
        if group and not _is_constant(value) and not value.find(exp.AggFunc):
            # Rows are grouped by it. Unless it is known to be an amount that is carried along, it names them.
            return by_name(name, self._value(scope, value)) or Measure.LABEL
        return by_name(name, self._value(scope, value))

    def _value(self, scope: Scope, node: exp.Expr) -> Measure | None:
        if isinstance(node, _UNCHANGING):
            return self._value(scope, node.this)
        if isinstance(node, exp.Column):
            source = scope.sources.get(node.table)
            if isinstance(source, exp.Table) and (table := self._names.get((source.db, source.name))):
                return self._known(table, node.name)
            return self.selected(source.expression, node.name) if isinstance(source, Scope) else None
        if isinstance(node, exp.Sum | exp.Count | exp.CountIf):
            # The same customer can be counted in several rows.
            return Measure.MEAN if isinstance(node.this, exp.Distinct) else Measure.SUM
        if isinstance(node, exp.AggFunc | exp.Window):
            is_label = isinstance(node.this, exp.RowNumber | exp.Rank | exp.DenseRank | exp.Ntile) or (
                isinstance(node, exp.Min | exp.Max) and self._value(scope, node.this) is Measure.LABEL
            )
            return Measure.LABEL if is_label else Measure.MEAN
        if isinstance(node, _CALENDAR):
            return Measure.LABEL
        return self._calculated(scope, node)

    def _calculated(self, scope: Scope, node: exp.Expr) -> Measure | None:
        if isinstance(node, exp.Case):
            parts = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default")]
        elif isinstance(node, exp.If):
            parts = [node.args.get("true"), node.args.get("false")]
        elif isinstance(node, exp.Add | exp.Sub | exp.Mul | exp.Div | exp.IntDiv | exp.Coalesce | exp.Greatest):
            parts = list(node.iter_expressions())
        else:
            return None
        found = [self._value(scope, part) for part in parts if part and not _is_constant(part)]
        if isinstance(node, exp.Div | exp.IntDiv) and not _is_constant(node.expression):
            # An amount over a rate of exchange is still an amount.
            converts = any("rate" in words(column.name) for column in node.expression.find_all(exp.Column))
            return found[0] if converts else Measure.MEAN
        if isinstance(node, exp.Mul) and len(found) == 2:
            # Such as a price times a quantity.
            return Measure.SUM if Measure.SUM in found else None
        return _combined(found)
