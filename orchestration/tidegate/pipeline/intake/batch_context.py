"""Where a batch stands among the others: what it would replace, and what it is judged against."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from tidegate import clock, digests
from tidegate.pipeline.intake.batch_monitors import read_history
from tidegate.pipeline.intake.control_files import control_digest
from tidegate.project.contracts.rules import Reconcile
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.partitions import Grain
from tidegate.project.project import Project
from tidegate.quality.monitors.history import History
from tidegate.quality.rules.rule_context import Part, RuleContext, current_batches, files_of, rule_context_for
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import EARLY, Batch, BatchState
from tidegate.storage.records import batches, journal, releases
from tidegate.storage.records.allowances import read_allowances


@dataclass(frozen=True)
class BatchContext:
    rivals: tuple[Batch, ...]
    # The contract's versions that are accepted today, the current one first, each with what its rules look at.
    versions: tuple[tuple[Table, RuleContext], ...]
    # All other rows received for the partition, rejected and quarantined ones too: the source counts them all.
    received: tuple[str, ...]
    # When this changes, a quarantined batch is judged again.
    context: str
    # Missing where monitors are off.
    history: History | None = None


def is_rival(table: Table, name: str, other: Batch) -> bool:
    return other.name == name or (table.grain is None and table.load is Load.SNAPSHOT)


def parts_of(held: Iterable[Batch]) -> list[Part]:
    return [Part(batch.partition, batch.rows, f"batch {batch.id} ({batch.name})") for batch in held if batch.rows]


def received_files(held: Iterable[Batch]) -> tuple[str, ...]:
    return tuple(file for batch in held for file in (batch.rows, batch.rejected) if file)


def whole_table(tx: Connection, project: Project, name: str) -> tuple[Table, tuple[str, ...]]:
    table = project.tables[name]
    if name in project.products:
        return table, files_of(entry.version for entry in releases.published(tx).get(name, {}).values())
    return table, files_of(current_batches(table, batches.accepted(tx, name)))


def read_batch_context(tx: Connection, context: Context, feed: str, partition: str, name: str) -> BatchContext:
    project, allowances = context.project, read_allowances(tx)
    table, own = project.tables[feed], batches.in_force(tx, feed)
    rest = [batch for batch in own if not is_rival(table, name, batch)]
    kept = [batch for batch in rest if batch.state is BatchState.ACCEPTED]

    def whole(other: str) -> tuple[Table, tuple[str, ...]]:
        return (table, files_of(current_batches(table, kept))) if other == feed else whole_table(tx, project, other)

    today = date.fromisoformat(project.calendar.key_at(Grain.DAY, clock.now()))
    accepted = (table, *(older for older in table.earlier if older.accept_until and today <= older.accept_until))
    versions = tuple((each, rule_context_for(each, partition, parts_of(kept), whole, allowances)) for each in accepted)
    controls = [rule.test for each in accepted for rule in each.rules if isinstance(rule.test, Reconcile)]
    received = received_files(batch for batch in rest if controls and batch.partition == partition)
    control_files = [control_digest(context.home, table, test, partition, name) for test in controls]
    judged_by = [(each.digest, around.digest) for each, around in versions]
    rivals = tuple(batch for batch in own if is_rival(table, name, batch))
    digest = digests.of(project.calendar.timezone, judged_by, received, control_files)
    history = read_history(tx, context, feed, partition, name)
    if history and history.enforces:
        digest = digests.of(digest, history.digest)
    judged_in = EARLY if project.is_early(feed, partition, clock.now()) else digest
    return BatchContext(rivals, versions, received, judged_in, history)


def supersede(tx: Connection, context: Context, batch: Batch, rivals: tuple[Batch, ...]) -> None:
    """An accepted batch replaces its rivals. A quarantined one only takes their place in quarantine."""
    for rival in rivals:
        waited_longer = rival.state is BatchState.QUARANTINED and rival.id < batch.id
        if rival.id != batch.id and (batch.state is BatchState.ACCEPTED or waited_longer):
            batches.change(tx, rival, state=BatchState.SUPERSEDED)
            journal.note_batch(tx, context, "superseded", rival, f"by batch {batch.id}")
