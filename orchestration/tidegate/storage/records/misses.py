"""The service levels that are being missed."""

from sqlalchemy import Connection, select

from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import records
from tidegate.storage.ledger.schema.sources import misses
from tidegate.storage.ledger.types import Miss

LATE, OLD, SLOWER, AGING, UNUSUALLY_LATE = "late", "old", "slower", "aging", "unusually late"
# The kinds that break no promise.
WARNINGS = (SLOWER, AGING, UNUSUALLY_LATE)
# The kinds that mean readers lack recent data. The others are about the record over many partitions.
STALING = (LATE, OLD)


@cached_query
def open_misses(tx: Connection) -> list[Miss]:
    return records(Miss, tx, select(misses).where(misses.c.ended_at.is_(None)).order_by(misses.c.id))
