"""The gate's last word on each partition that it has ever refused. A row without objections says that one passed."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select

from tidegate import clock
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.types import Version
from tidegate.storage.records.releases import PartitionId

Objections = Sequence[Mapping[str, Any]]


class Refused(NamedTuple):
    version_id: int
    objections: Objections


@cached_query
def in_force(tx: Connection) -> dict[PartitionId, Refused]:
    built, refusals = schema.versions, schema.refusals
    last = select(func.max(refusals.c.id)).join(built).group_by(built.c.product, built.c.partition).correlate(None)
    rows = tx.execute(select(refusals, built.c.product, built.c.partition).join(built).where(refusals.c.id.in_(last)))
    return {(row.product, row.partition): Refused(row.version_id, row.objections) for row in rows if row.objections}


def record(tx: Connection, context: Context, answers: Iterable[tuple[Version, Objections]]) -> None:
    """Keep those of the gate's answers that differ from its last."""
    known, rows = in_force(tx), []
    for version, objections in answers:
        last = known.get((version.product, version.partition))
        if last != (version.id, objections) if objections else last:
            rows.append({"version_id": version.id, "objections": objections, "run": context.run, "at": clock.now()})
    add_all(tx, schema.refusals, rows)
