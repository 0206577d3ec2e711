"""Finds the rows that break each kind of rule."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tidegate import sql
from tidegate.engines.dialect import SqlDialect
from tidegate.engines.queries import selections
from tidegate.engines.queries.row_rules import RowConditions, RowsUnderTest
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.session import SqlSession
from tidegate.project.contracts.rules import PARTITION_VARIABLE, Reference, Rule, Unique
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import Grain

_SURPLUS = f"{sql.RESERVED_PREFIX}surplus"


@dataclass(frozen=True)
class FailingRows:
    rows: str
    # Those without which the rule would pass.
    at_fault: str
    # For `examples`.
    shown: Sequence[str]


@dataclass(frozen=True)
class RepeatedKeys:
    count: int
    # With the first row to hold each key, which people need to see.
    failing: FailingRows
    # The place of the first other file that holds one of the keys.
    holder: int | None = None


@dataclass(frozen=True)
class Evaluation:
    _session: SqlSession
    subject: RowsUnderTest

    def count_failing(self, rules: Sequence[Rule]) -> tuple[int, dict[str, int]]:
        """Return the number of rows, and by rule of those that fail it. It takes one scan."""
        sieved = [rule for rule in rules if rule.column in self.subject.typed.sieved]
        total, failing = self._count([rule for rule in rules if rule not in sieved], self.subject.relation)
        if sieved:
            failing |= self._count(sieved, self.subject.typed.doubted)[1]
        return total, failing

    def _count(self, rules: Sequence[Rule], rows: str) -> tuple[int, dict[str, int]]:
        # A FILTER clause would copy every column for each rule.
        counts = "".join(f", count(case when {self._conditions.breaks(rule)} then 1 end)" for rule in rules)
        total, *failing = self._session.row(f"select count(*){counts} from {rows}")
        return total, {rule.id: count for rule, count in zip(rules, failing, strict=True)}

    def failing(self, rule: Rule) -> FailingRows:
        typed = self.subject.typed
        among = typed.doubted if rule.column in typed.sieved else typed.relation
        rows = f"(select * from {among} where {self._conditions.breaks(rule)})"
        return FailingRows(rows, rows, self._conditions.shown(rule))

    def repeated_keys(self, test: Unique, others: Sequence[Path]) -> RepeatedKeys:
        """Count the rows that repeat a key of an earlier row, or of the stored files `others`."""
        session, key, shown = self._session, sql.names(test.columns), list(map(sql.name, test.columns))
        own, equal = f"(select * from {self.subject.relation} where {filled_key(test)})", same_key(test)
        holder = None
        if others:
            stored = session.numbered_files(self.subject.table, others)
            held = session.kept(f"select {key}, {sql.FILE} from {stored} other semi join {own} own on {equal}")
            holder = session.value(f"select min({sql.FILE}) from {held}")
        if not (suspects := session.maybe_repeated(own, key) if holder is None else own):
            none = f"(select * from {own} where false)"
            return RepeatedKeys(0, FailingRows(none, none, shown))
        keys = f"select {key}, count(*) - 1 as {_SURPLUS} from {suspects} group by {key}"
        if holder is not None:
            is_held = f"case when exists (select 1 from {held} other where {equal}) then 1 else 0 end"
            keys = f"select {key}, {_SURPLUS} + {is_held} as {_SURPLUS} from ({keys}) own"
        repeated = session.kept(f"select * from ({keys}) where {_SURPLUS} > 0")
        count = int(session.value(f"select coalesce(sum({_SURPLUS}), 0) from {repeated}"))
        failing = f"(select own.* from {own} own semi join {repeated} other on {equal})"
        # A key's surplus is counted from its last row, which leaves the first unless another batch holds it already.
        own_key = ", ".join(sql.name("own", name) for name in test.columns)
        from_last = f"row_number() over (partition by {own_key} order by own.{sql.LINE} desc)"
        is_surplus = f"{from_last} <= other.{_SURPLUS} as {_SURPLUS}"
        marked = f"select own.{sql.LINE}, {is_surplus} from {own} own join {repeated} other on {equal}"
        at_fault = _on_lines(self.subject.relation, "semi", f"(select {sql.LINE} from ({marked}) where {_SURPLUS})")
        return RepeatedKeys(count, FailingRows(failing, at_fault, shown), holder)

    def missing_references(self, test: Reference, target: str) -> tuple[int, FailingRows]:
        rows = without_partner(test, self.subject.relation, target)
        count = self._session.value(f"select count(*) from {rows}")
        return count, FailingRows(rows, rows, list(map(sql.name, test.columns)))

    def query(self, statement: str, tables: Mapping[str, str], *, with_lines: bool = False) -> str:
        """The table's own name stands for the rows under judgement, and each other name for that whole table."""
        table = self.subject.table
        own = selections.union([*table.column_names, *[sql.LINE] * with_lines], [self.subject.relation])
        statement = with_partition(self._session.dialect, statement, table, self.subject.partition)
        return self._session.users_query(statement, {**tables, table.name: own})

    def examples(self, failing: FailingRows) -> list[tuple[Any, ...]]:
        """Return the line and the shown values, as text, of the first two rows at fault."""
        shown = "".join(f", {self._session.dialect.as_text(value)}" for value in failing.shown)
        return self._session.rows(f"select {sql.LINE}{shown} from {failing.at_fault} order by 1 limit 2")

    def key_on(self, line: int) -> tuple[Any, ...]:
        key = sql.names(self.subject.table.key)
        return self._session.row(f"select {key} from {self.subject.relation} where {sql.LINE} = {line}")

    def split(self, at_fault: Sequence[str]) -> tuple[TypedRelation, str, int]:
        """Return the rows that are in none of these, those that are in any, and the number of the latter."""
        lines = self._session.kept(f"select distinct * from {selections.union([sql.LINE], at_fault)}")
        count = self._session.value(f"select count(*) from {lines}")
        typed = self.subject.typed
        doubted = typed.doubted and _on_lines(typed.doubted, "anti", lines)
        remaining = replace(typed, relation=_on_lines(typed.relation, "anti", lines), doubted=doubted)
        return remaining, _on_lines(typed.relation, "semi", lines), count

    @property
    def _conditions(self) -> RowConditions:
        return RowConditions(self._session.dialect, self.subject)


def with_partition(dialect: SqlDialect, statement: str, table: Table, partition: str | None) -> str:
    """Fill in a contract's `{partition}`, which is the partition's first day, or its hour."""
    value = "null"
    if table.grain and partition:
        start, is_hourly = table.grain.start(partition), table.grain is Grain.HOUR
        value = dialect.literal(str(start), "TIMESTAMP") if is_hourly else dialect.literal(str(start.date()), "DATE")
    return statement.replace(f"getvariable('{PARTITION_VARIABLE}')", value)


def _on_lines(rows: str, join: str, lines: str) -> str:
    return f"(select own.* from {rows} own {join} join {lines} other on own.{sql.LINE} = other.{sql.LINE})"


def filled_key(test: Unique) -> str:
    filled = (f"{sql.name(name)} is not null" for name in test.columns if name not in test.nullable)
    return " and ".join(filled) or "true"


def same_key(test: Unique) -> str:
    """Tell that a row of `own` and one of `other` have the same key."""
    return " and ".join(
        f"own.{sql.name(name)} {'is not distinct from' if name in test.nullable else '='} other.{sql.name(name)}"
        for name in test.columns
    )


def without_partner(test: Reference, rows: str, target: str) -> str:
    """As with a foreign key, a row with an empty part refers to nothing and passes."""
    filled = " and ".join(f"own.{sql.name(name)} is not null" for name in test.columns)
    pairs = zip(test.columns, test.to_columns, strict=True)
    equal = " and ".join(f"own.{sql.name(own)} = other.{sql.name(other)}" for own, other in pairs)
    return f"(select own.* from {rows} own anti join {target} other on {equal} where {filled})"
