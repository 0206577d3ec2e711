"""How far an incident's bad data, or its absence, has got."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tidegate.ledger import schema, versions
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, BatchState, Version
from tidegate.ledger.releases import Shelves, Slot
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


def of_bad_data(context: Context, shelves: Shelves, landed: Sequence[Batch], built: Sequence[Version]) -> Reach:
    # Where a rebuild changed some rows, those that it left as they were had been right all along.
    built = [version for version in built if not _confirmed(version, built, shelves)] or built
    with context.ledger.read() as tx:
        alike = _with_the_same_rows(tx, built)
    impact = impact_of(context, landed, alike)
    return Reach(impact, tuple(reader for reader in impact.readers if not reader.denied))


def of_absence(context: Context, shelves: Shelves, tables: Collection[str], span: Span) -> Reach:
    """Whoever reads a product has gone without what it lacks."""
    newest = [shelves[name][max(shelves[name])].version for name in tables if shelves.get(name)]
    impact = impact_of(context, [], newest)
    found = {reader.name: replace(reader, spans=(span,), versions=()) for reader in impact.readers if not reader.denied}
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
