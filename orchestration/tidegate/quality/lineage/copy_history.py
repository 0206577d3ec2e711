"""From when to when each copy held each version."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, select, update

from tidegate import clock
from tidegate.quality.lineage.names import Dataset
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add_all, in_chunks, record, records, rows_among
from tidegate.storage.ledger.schema import lineage

_holdings = lineage.holdings


@dataclass(frozen=True)
class CopyPeriod:
    id: int
    copy: str
    namespace: str
    name: str
    version_id: int
    # Empty if it has them all.
    columns: list[str]
    since: datetime
    until: datetime | None

    @property
    def place(self) -> Dataset:
        return Dataset(self.namespace, self.name)


def move(
    tx: Connection, copy: str, place: Dataset, version_ids: Collection[int], columns: list[str] | None
) -> set[int]:
    """Record what a copy holds from now on, and return the versions that are new to it."""
    now, wanted, chosen = clock.now(), set(version_ids), columns or []
    current = records(CopyPeriod, tx, select(_holdings).where(_holdings.c.copy == copy, _holdings.c.until.is_(None)))
    # A file at the copy's earlier location is not removed, and goes on holding what it held.
    here = [held for held in current if held.place == place]
    kept = {held.version_id for held in here if held.version_id in wanted and held.columns == chosen}
    for chunk in in_chunks([held.id for held in here if held.version_id not in kept]):
        tx.execute(update(_holdings).where(_holdings.c.id.in_(chunk)).values(until=now))
    same = {"copy": copy, **place._asdict(), "columns": chosen, "since": now}
    add_all(tx, _holdings, [same | {"version_id": number} for number in sorted(wanted - kept)])
    return wanted - kept


@cached_query
def of_versions(tx: Connection, version_ids: Collection[int]) -> list[CopyPeriod]:
    rows = rows_among(tx, select(_holdings), _holdings.c.version_id, sorted(version_ids))
    return [record(CopyPeriod, row._mapping) for row in rows]
