"""Where a batch stands among the others: what it would replace, and what it is judged against."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from tidegate import clock, digests
from tidegate.grouping import grouped
from tidegate.pipeline.gate.inputs import places_within, within
from tidegate.pipeline.intake.batch_monitors import history_for, once_accepted
from tidegate.pipeline.intake.control_files import control_digest
from tidegate.project.contracts.rules import Reconcile
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.partitions import Grain, KeyRange
from tidegate.project.project import Project
from tidegate.quality.monitors.history import History
from tidegate.quality.rules.parts import Files, Part, Parts
from tidegate.quality.rules.rule_context import RuleContext, current_batches, files_of, rule_context_for
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import EARLY, Batch, BatchState
from tidegate.storage.records import answers, batches, journal, releases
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


def parts_of(held: Iterable[Batch]) -> Parts:
    return Parts.of(Part(batch.partition, batch.rows, named(batch)) for batch in held if batch.rows)


def named(batch: Batch) -> str:
    return f"batch {batch.id} ({batch.name})"


def received_files(held: Iterable[Batch]) -> tuple[str, ...]:
    return tuple(file for batch in held for file in (batch.rows, batch.rejected) if file)


def whole_table(tx: Connection, project: Project, name: str) -> tuple[Table, Files]:
    table = project.tables[name]
    if name in project.products:
        return table, files_of(entry.version for entry in releases.published(tx).get(name, {}).values())
    return table, files_of(current_batches(table, batches.accepted(tx, name)))


class FeedBatches:
    """What the ledger says about one feed. It is read once for many batches, each of which `add` then places."""

    def __init__(self, tx: Connection, context: Context, feed: str) -> None:
        self._context, self._table = context, (table := context.project.tables[feed])
        self._allowances, self._answers = read_allowances(tx), answers.of_table(tx, feed)
        self._in_force = batches.in_force(tx, feed)
        self._accepted = _accepted(self._in_force)
        self._parts = parts_of(self._accepted)
        self._by_name = grouped(self._in_force, lambda batch: batch.name)
        others = {name for each in (table, *table.earlier) for rule in each.rules for name in rule.other_tables}
        self._tables = {name: whole_table(tx, context.project, name) for name in others - {feed}}
        is_remembered = not table.grain and context.home.settings.monitors.watches(feed)
        # A whole table is held to the loads that it replaced.
        self._replaced = once_accepted(tx, feed) if is_remembered else None

    def context_of(self, partition: str, name: str) -> BatchContext:
        context, project, table = self._context, self._context.project, self._table
        own = within(self._in_force, KeyRange(partition, partition))
        near = self._in_force if table.grain is None else self._by_name.get(name, [])
        rivals, others = tuple(batch for batch in near if is_rival(table, name, batch)), self._parts
        for key in {batch.partition for batch in _accepted(rivals)}:
            kept = (batch for batch in within(self._accepted, KeyRange(key, key)) if not is_rival(table, name, batch))
            others = others.before(key) + parts_of(kept) + others.after(key)

        def whole(other: str) -> tuple[Table, Files]:
            if other != table.name:
                return self._tables[other]
            return table, files_of(current_batches(table, [b for b in self._accepted if not is_rival(table, name, b)]))

        today = date.fromisoformat(project.calendar.key_at(Grain.DAY, clock.now()))
        accepted = (table, *(older for older in table.earlier if older.accept_until and today <= older.accept_until))
        versions = tuple(
            (each, rule_context_for(each, partition, others, whole, self._allowances)) for each in accepted
        )
        controls = [rule.test for each in accepted for rule in each.rules if isinstance(rule.test, Reconcile)]
        received = received_files(batch for batch in own if controls and not is_rival(table, name, batch))
        control_files = [control_digest(context.home, table, test, partition, name) for test in controls]
        judged_by = [(each.digest, around.digest) for each, around in versions]
        digest = digests.of(project.calendar.timezone, judged_by, received, control_files)
        held = self._accepted if self._replaced is None else self._replaced
        history = history_for(context, table.name, partition, name, held, self._answers, self._allowances)
        if history and history.enforces:
            digest = digests.of(digest, history.digest)
        judged_in = EARLY if project.is_early(table.name, partition, clock.now()) else digest
        return BatchContext(rivals, versions, received, judged_in, history)

    def add(self, batch: Batch, rivals: tuple[Batch, ...]) -> None:
        """Do here what recording it does in the ledger. The history of a feed without partitions stays as read."""
        gone = [*_superseded(batch, rivals), *(rival for rival in rivals if rival.id == batch.id)]
        for key in {batch.partition, *(each.partition for each in gone)}:
            keys = KeyRange(key, key)
            staying = [each for each in within(self._in_force, keys) if each not in gone]
            own = batches.in_order([*staying, batch] if key == batch.partition else staying)
            for held, new in ((self._in_force, own), (self._accepted, _accepted(own))):
                places = places_within(held, keys)
                held[places.start : places.stop] = new
            self._parts = self._parts.before(key) + parts_of(_accepted(own)) + self._parts.after(key)
        self._by_name[batch.name] = batches.in_order([*(each for each in rivals if each not in gone), batch])


def _accepted(held: Iterable[Batch]) -> list[Batch]:
    return [batch for batch in held if batch.state is BatchState.ACCEPTED]


def read_batch_context(tx: Connection, context: Context, feed: str, partition: str, name: str) -> BatchContext:
    return FeedBatches(tx, context, feed).context_of(partition, name)


def _superseded(batch: Batch, rivals: tuple[Batch, ...]) -> list[Batch]:
    """An accepted batch replaces its rivals. A quarantined one only takes their place in quarantine."""
    others = [rival for rival in rivals if rival.id != batch.id]
    if batch.state is BatchState.ACCEPTED:
        return others
    return [
        rival for rival in others if rival.state is BatchState.QUARANTINED and (rival.id < batch.id or not batch.id)
    ]


def supersede(tx: Connection, context: Context, batch: Batch, rivals: tuple[Batch, ...]) -> None:
    for rival in _superseded(batch, rivals):
        batches.change(tx, rival, state=BatchState.SUPERSEDED)
        journal.note_batch(tx, context, "superseded", rival, f"by batch {batch.id}")
