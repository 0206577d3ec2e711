"""Where a batch stands among the others: what it would replace, and what it is judged against."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate import digests
from tidegate.ledger import batches, journal, releases
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, BatchState
from tidegate.project.project import Project
from tidegate.project.tables import Load, Table
from tidegate.rules.surroundings import Part, Surroundings, current_batches, files_of, surround


@dataclass(frozen=True)
class Standing:
    rivals: tuple[Batch, ...]
    around: Surroundings
    # When this changes, a quarantined batch is judged again.
    context: str


def _is_rival(table: Table, name: str, other: Batch) -> bool:
    return other.name == name or (table.grain is None and table.load is Load.SNAPSHOT)


def read_standing(tx: Connection, project: Project, feed: str, partition: str, name: str) -> Standing:
    table = project.tables[feed]
    own = batches.standing(tx, feed)
    kept = [batch for batch in own if batch.state is BatchState.ACCEPTED and not _is_rival(table, name, batch)]

    def whole(other: str) -> tuple[Table, tuple[str, ...]]:
        if other in project.products:
            return project.tables[other], files_of(e.version for e in releases.published(tx).get(other, {}).values())
        accepted = kept if other == feed else [b for b in batches.standing(tx, other) if b.state is BatchState.ACCEPTED]
        return project.tables[other], files_of(current_batches(project.tables[other], accepted))

    others = [Part(batch.partition, batch.rows, f"batch {batch.id} ({batch.name})") for batch in kept if batch.rows]
    around = surround(table, partition, others, whole)
    rivals = tuple(batch for batch in own if _is_rival(table, name, batch))
    return Standing(rivals, around, digests.of(table.digest, project.calendar.timezone, around.digest))


def supersede(tx: Connection, context: Context, batch: Batch, rivals: tuple[Batch, ...]) -> None:
    """An accepted batch replaces its rivals. A quarantined one only takes their place in quarantine."""
    for rival in rivals:
        waited_longer = rival.state is BatchState.QUARANTINED and rival.id < batch.id
        if rival.id != batch.id and (batch.state is BatchState.ACCEPTED or waited_longer):
            batches.change(tx, rival, state=BatchState.SUPERSEDED)
            journal.note_batch(tx, context, "superseded", rival, f"by batch {batch.id}")
