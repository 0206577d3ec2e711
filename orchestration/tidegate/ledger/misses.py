"""The service levels that are being missed."""

from sqlalchemy import Connection, select

from tidegate.ledger.records import Miss
from tidegate.ledger.remembering import remembered
from tidegate.ledger.rows import records
from tidegate.ledger.schema.sources import misses

LATE, OLD, SLOWER = "late", "old", "slower"
# The kinds that mean readers lack recent data. The others are about the record over many partitions.
STALING = (LATE, OLD)


@remembered
def open_misses(tx: Connection) -> list[Miss]:
    return records(Miss, tx, select(misses).where(misses.c.ended_at.is_(None)).order_by(misses.c.id))
