"""How far an incident's bad data, or its absence, has got."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tidegate.delivery.targets import WAREHOUSE
from tidegate.ledger import restatements, schema, versions
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, BatchState, Version
from tidegate.ledger.releases import Shelves, Slot
from tidegate.ledger.restatements import RestatementState
from tidegate.lineage.impact.finding import impact_of
from tidegate.lineage.impact.results import BadVersion, Basis, Impact, Reader, Span


@dataclass(frozen=True)
class Reach:
    impact: Impact
    # But for those whose owner has denied it.
    readers: tuple[Reader, ...]

    @property
    def published(self) -> list[BadVersion]:
        return [bad for bad in self.impact.versions if bad.published]

    @property
    def wrong(self) -> list[BadVersion]:
        """The published versions, but for those that came out the same without the bad data."""
        return [bad for bad in self.published if bad.same_rows_as is None]

    @property
    def slots(self) -> list[Slot]:
        return list(dict.fromkeys((bad.product, bad.partition) for bad in self.published))


def of_bad_data(
    context: Context, shelves: Shelves, incident_id: int, landed: Sequence[Batch], built: Sequence[Version]
) -> Reach:
    with context.ledger.read() as tx:
        restated = _first_restated(tx, incident_id) if any(_is_kept(batch) for batch in landed) else None
    if restated is None:
        return _of(context, shelves, landed, built)
    # The batch stays, and the models have learnt to cope with it. Only what they built before that is bad.
    whole = impact_of(context, landed, [])
    with context.ledger.read() as tx:
        earlier = versions.by_id(tx, (bad.version for bad in whole.versions if bad.version < restated))
    given = (entry.basis for shelf in shelves.values() for entry in shelf.values() if entry.basis.id >= restated)
    right = {(each.product, each.partition, each.digest) for each in given}
    wrong = [each for each in earlier.values() if (each.product, each.partition, each.digest) not in right]
    found = _of(context, shelves, [], [*built, *wrong])
    flows = tuple(dict.fromkeys((*whole.flows, *found.impact.flows)))
    return replace(found, impact=replace(found.impact, batches=whole.batches, flows=flows))


def _is_kept(batch: Batch) -> bool:
    return batch.state is BatchState.ACCEPTED and not batch.found_bad


def _first_restated(tx: Connection, incident_id: int) -> int | None:
    """Return the first version by which the incident's own restatements changed any rows."""
    done = (each for each in restatements.of_incident(tx, incident_id) if each.state is RestatementState.PUBLISHED)
    return min((d.after for each in done for d in each.differences if d.after and d.changes_rows), default=None)


def _consumers(impact: Impact) -> tuple[Reader, ...]:
    """The warehouse is verified like any copy, and has no owner or task of its own."""
    return tuple(reader for reader in impact.readers if not reader.denied and reader.name != WAREHOUSE)


def _of(context: Context, shelves: Shelves, landed: Sequence[Batch], built: Sequence[Version]) -> Reach:
    # Where a rebuild changed some rows, those that it left as they were had been right all along.
    built = [version for version in built if not _confirmed(version, built, shelves)] or built
    with context.ledger.read() as tx:
        alike = _with_the_same_rows(tx, built)
    impact = impact_of(context, landed, alike)
    return Reach(impact, _consumers(impact))


def of_absence(context: Context, shelves: Shelves, tables: Collection[str], span: Span) -> Reach:
    """Whoever reads a product has gone without what it lacks."""
    newest = [shelves[name][max(shelves[name])].version for name in tables if shelves.get(name)]
    impact = impact_of(context, [], newest)
    found = {reader.name: replace(reader, spans=(span,), versions=()) for reader in _consumers(impact)}
    for copy in context.project.copies.values():
        if read := tuple(name for name in copy.products if name in tables):
            found.setdefault(copy.name, Reader(copy.name, "copy", Basis.DECLARED, copy.owner, read, (span,)))
    return Reach(replace(impact, versions=()), tuple(found.values()))


def is_vindicated(batch: Batch) -> bool:
    """It was stopped, and passed once its reference, its control file or a corrected contract had come."""
    return (
        batch.state is not BatchState.QUARANTINED and bool(batch.accepted_at) and not (batch.found_bad or batch.caveat)
    )


def _confirmed(version: Version, bad: Sequence[Version], shelves: Shelves) -> bool:
    now = shelves.get(version.product, {}).get(version.partition)
    if now is None or now.version.digest != version.digest:
        return False
    tried = {(other.code, other.inputs) for other in bad if other.digest == version.digest}
    return (now.basis.code, now.basis.inputs) not in tried


def _with_the_same_rows(tx: Connection, built: Sequence[Version]) -> list[Version]:
    """A green rerun gives a new version of the same bad rows."""
    rows = {(version.product, version.partition, version.digest) for version in built}
    same = versions.find(tx, schema.versions.c.digest.in_({version.digest for version in built}))
    return [version for version in same if (version.product, version.partition, version.digest) in rows]
