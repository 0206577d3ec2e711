"""Asks about many partitions or stored files in one query, where a query for each would cost more than its rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tidegate import sql
from tidegate.engines.dialect import SqlDialect
from tidegate.engines.queries.evaluation import filled_key, same_key, without_partner
from tidegate.engines.queries.row_rules import RowConditions, RowsUnderTest
from tidegate.engines.relations import HASH_SUMS, hashed, in_partition
from tidegate.engines.session import SqlSession
from tidegate.project.contracts.rules import InPartition, Reference, Rule, Unique
from tidegate.project.contracts.tables import Table

# The query names each of them.
_MOST_PARTITIONS = 500
_PLACE = f"{sql.RESERVED_PREFIX}place"


@dataclass(frozen=True)
class PartitionCounts:
    count: int
    # By rule, the number of rows that fail it.
    failing: dict[str, int]
    # What the fingerprint is made of, if the engine can take it here.
    sums: Sequence[object] = ()


def count_partitions(
    session: SqlSession, subject: RowsUnderTest, rules: Sequence[Rule], partitions: Sequence[str], *, with_sums: bool
) -> dict[str, PartitionCounts]:
    table, dialect, found = subject.table, session.dialect, {}
    conditions = RowConditions(dialect, subject)
    # A row is counted in the partition that it is in.
    breaks = ("false" if isinstance(rule.test, InPartition) else conditions.breaks(rule) for rule in rules)
    counts = ["count(*)", *(f"count(case when {broken} then 1 end)" for broken in breaks), *[HASH_SUMS] * with_sums]
    for start in range(0, len(partitions), _MOST_PARTITIONS):
        own = partitions[start : start + _MOST_PARTITIONS]
        inside = in_partition(table, own[0], subject.timezone, own[-1], dialect)
        place = _place_among(dialect, subject, list(enumerate(own)))
        placed = f"(select *, {place} as {_PLACE} from {subject.relation} where {inside})"
        rows = f"(select * from {placed} where {_PLACE} is not null)"
        query = f"select {_PLACE}, {', '.join(counts)} from {hashed(table, rows) if with_sums else rows} group by 1"
        for number, count, *rest in session.rows(query):
            failing = {rule.id: each for rule, each in zip(rules, rest, strict=False)}
            found[own[number]] = PartitionCounts(count, failing, rest[len(rules) :])
    return found


def _place_among(dialect: SqlDialect, subject: RowsUnderTest, keys: Sequence[tuple[int, str]]) -> str:
    """Give the number of a row's partition, found by halving, or NULL if it is in none of them."""
    first, rest = keys[: (len(keys) + 1) // 2], keys[(len(keys) + 1) // 2 :]
    inside = in_partition(subject.table, first[0][1], subject.timezone, first[-1][1], dialect)
    then = _place_among(dialect, subject, first) if len(first) > 1 else first[0][0]
    return f"case when {inside} then {then} else {_place_among(dialect, subject, rest) if rest else 'null'} end"


def files_with_repeats(
    session: SqlSession, table: Table, test: Unique, files: Sequence[Path], others: Sequence[Path]
) -> set[int]:
    key = sql.names(test.columns)
    own = f"(select {key}, {sql.FILE} from {session.numbered_files(table, files)} where {filled_key(test)})"
    repeated = f"(select {key} from {own} group by {key} having count(*) > 1)"
    shared = [repeated, session.numbered_files(table, others)] if others else [repeated]
    queries = (
        f"select distinct own.{sql.FILE} from {own} own semi join {keys} other on {same_key(test)}" for keys in shared
    )
    return {place for query in queries for (place,) in session.rows(query)}


def files_with_missing_references(
    session: SqlSession, table: Table, test: Reference, files: Sequence[Path], target: str
) -> set[int]:
    missing = without_partner(test, session.numbered_files(table, files), target)
    return {place for (place,) in session.rows(f"select distinct {sql.FILE} from {missing}")}
