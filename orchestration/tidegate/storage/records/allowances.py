"""What people have declared to be in order: absences, and shifts in the data."""

from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from tidegate.project.contracts.tables import Table
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.schema.sources import shifts, skips


@dataclass(frozen=True)
class Allowances:
    # Tables and partitions.
    skips: frozenset[tuple[str, str]] = frozenset()
    # By table and rule, in time order.
    shifts: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    def excuses(self, table: Table, partition: str) -> bool:
        """Whether the partition is skipped, or off the table's calendar."""
        return (table.name, partition) in self.skips or not table.service.expects(table.grain, partition)

    def last_shift(self, table: Table, rule: str, partition: str) -> str:
        """Return the latest accepted shift at or before a partition, or else a key before every other."""
        return max((key for key in self.shifts.get((table.name, rule), ()) if key <= partition), default="")


@cached_query
def read_allowances(tx: Connection) -> Allowances:
    found = Allowances(frozenset((row.subject, row.partition) for row in tx.execute(select(skips))))
    for row in sorted(tx.execute(select(shifts)), key=lambda row: row.partition):
        found.shifts.setdefault((row.subject, row.rule), []).append(row.partition)
    return found
