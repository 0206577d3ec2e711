"""Has a feed's files examined, and records the outcomes of many in one transaction.

Judging happens outside any transaction, so that it never makes a `hold` wait. An outcome is recorded only if what
it was judged against is still the same, and the file is judged again otherwise.

New files are first stored and held to their own rules side by side. Only what looks at other batches goes in order.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from sqlalchemy import Connection

from tidegate import clock, prose
from tidegate.engines.errors import EngineError
from tidegate.engines.workspace import Workspace
from tidegate.errors import Refusal, TidegateError
from tidegate.pipeline.intake.batch_audit import (
    BatchAudit,
    OwnAudit,
    audit_batch,
    audit_own_rows,
    can_be_split,
    complete_audit,
)
from tidegate.pipeline.intake.batch_context import BatchContext, FeedBatches, named, read_batch_context, supersede
from tidegate.pipeline.intake.batch_monitors import profile_ahead
from tidegate.pipeline.intake.erased.erased_people import ErasedPerson, read_erased_people
from tidegate.pipeline.intake.landing import LandedFile, size_in
from tidegate.pipeline.intake.originals import as_batch
from tidegate.project.contracts.tables import Table
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage import emitting
from tidegate.quality.rules.key_groups import KeyGroups
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.types import Batch, BatchState, Caveat
from tidegate.storage.records import audits, batches, journal

# So much is judged before it is recorded. A kill loses that work, and `hold` waits while it is recorded.
_MOST_BATCHES, _MOST_ROWS = 50, 1_000_000
# So much is prepared at once. A large file keeps all cores busy by itself, and several would take as much memory.
_MOST_BYTES, _LARGE_BYTES = 128 << 20, 32 << 20
# A batch is one that is judged again.
Item = LandedFile | Batch


@dataclass(frozen=True)
class _Judged:
    item: Item
    # One that is new has the id 0 until it is recorded.
    batch: Batch
    audit: BatchAudit
    batch_context: BatchContext
    # For a file: the last batch of its name.
    latest: Batch | None


@dataclass(frozen=True)
class _Prepared:
    batch: Batch
    own: OwnAudit | None
    # Those who were taken out of its bytes.
    erased: Sequence[ErasedPerson]


@dataclass
class FeedIntake:
    """Judges the items of one feed, which have to be in order."""

    context: Context
    runner: RuleRunner
    feed: str
    on_start: Callable[[Item], None] = lambda item: None
    # Why files were left.
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    # By name. None for a file that was left.
    _prepared: dict[str, _Prepared | None] = field(default_factory=dict, init=False)

    def take(self, items: Iterable[Item]) -> Iterator[tuple[Item, Batch]]:
        """Yield each item with its batch as it now stands, unless it was left, or another process has dealt with it."""
        waiting = deque(items)
        while waiting:
            judged: list[_Judged] = []
            try:
                self._judge_some(waiting, judged)
            except TidegateError:
                # What stops one file must not keep those before it out for ever.
                self._record_some(judged)
                raise
            recorded = self._record_some(judged)
            waiting.extendleft(each.item for each in reversed(judged[len(recorded) :]))
            yield from recorded

    def _judge_some(self, waiting: deque[Item], judged: list[_Judged]) -> None:
        with self.context.ledger.read() as tx:
            held, latest = FeedBatches(tx, self.context, self.feed), batches.latest_by_name(tx, self.feed)
            erased = read_erased_people(tx)
        table = self.context.project.tables[self.feed]
        # The monitors of a feed without partitions go by the numbers of its batches.
        most = _MOST_BATCHES if table.grain else 1
        if waiting[0].name not in self._prepared:
            self._prepare(_next_files(table, waiting, latest), erased)
        groups = KeyGroups(self.runner, table, self._row_counts())
        while waiting and len(judged) < most and sum(each.audit.row_count or 0 for each in judged) < _MOST_ROWS:
            # Only one outcome of a name at a time, since the next depends on its number.
            if any(each.item.name == waiting[0].name for each in judged):
                return
            if waiting[0].name not in self._prepared:
                # The files from here on are prepared in the next round.
                if self._prepared:
                    return
                self.on_start(waiting[0])
            if each := self._judge(waiting[0], held, groups, latest, erased):
                # A message that names another batch has to wait until that has its number.
                if _names_any(each.audit, [other.batch for other in judged if not other.batch.id]):
                    return
                judged.append(each)
                held.add(replace(each.batch, **_outcome(each.audit)), each.batch_context.rivals)
            waiting.popleft()

    def _prepare(self, files: Sequence[LandedFile], erased: Sequence[ErasedPerson]) -> None:
        """Whatever goes wrong here is met again in the file's turn, and dealt with there."""
        context, self._prepared = self.context, {}

        def prepare(space: Workspace, file: LandedFile) -> _Prepared | None:
            batch = as_batch(context, space, file, None, erased, notes=[], errors=[])
            runner = replace(self.runner, workspace=space, at_fault={})
            return _Prepared(batch, audit_own_rows(context, runner, batch), erased) if batch else None

        with suppress(TidegateError, EngineError, OSError):
            for file, prepared in zip(files, self.runner.workspace.side_by_side(prepare, files), strict=True):
                self.on_start(file)
                self._prepared[file.name] = prepared
            profile_ahead(context, self.runner.workspace, self.feed, list(self._row_counts()))

    def _row_counts(self) -> dict[str, int]:
        return {each.own.frozen.key: each.own.frozen.count for each in self._prepared.values() if each and each.own}

    def _judge(
        self,
        item: Item,
        held: FeedBatches,
        groups: KeyGroups,
        latest: Mapping[str, Batch],
        erased: Sequence[ErasedPerson],
    ) -> _Judged | None:
        batch_context, prepared = held.context_of(item.partition, item.name), self._prepared.get(item.name)
        batch: Batch | None
        audit = None
        if prepared and prepared.erased == erased and item.name not in latest:
            batch = prepared.batch
            audit = complete_audit(self.context, groups, batch, batch_context, prepared.own) if prepared.own else None
        elif isinstance(item, LandedFile):
            space, last = self.runner.workspace, latest.get(item.name)
            batch = as_batch(self.context, space, item, last, erased, notes=self.notes, errors=self.errors)
        elif item.state is BatchState.ACCEPTED:
            # It is replaced by a new batch of the same bytes, because versions were built from its rows.
            is_alone = batch_context.rivals == (item,)
            batch = replace(item, id=0, state=BatchState.QUARANTINED, audit_id=None) if is_alone else None
        else:
            batch = item if item in batch_context.rivals else None
        if batch is None:
            return None
        audit = audit or audit_batch(self.context, self.runner, batch, batch_context)
        return _Judged(item, batch, audit, batch_context, latest.get(item.name))

    def _record_some(self, judged: Sequence[_Judged]) -> list[tuple[Item, Batch]]:
        """Record them up to the first that was judged against something that has changed since."""
        if not judged:
            return []
        recorded: list[tuple[Item, Batch]] = []
        with self.context.ledger.write() as tx:
            held = FeedBatches(tx, self.context, self.feed)
            latest = batches.latest_by_name(tx, self.feed, *(each.item.name for each in judged))
            for each in judged:
                now = held.context_of(each.item.partition, each.item.name)
                if now != each.batch_context or latest.get(each.item.name) != each.latest:
                    break
                batch = _record(
                    tx, self.context, each.batch if each.batch.id else _add(tx, each.batch), each.audit, now
                )
                held.add(batch, now.rivals)
                recorded.append((each.item, batch))
        return recorded


def _next_files(table: Table, waiting: Iterable[Item], latest: Mapping[str, Batch]) -> list[LandedFile]:
    """Return the files in front that gain by being prepared together."""
    files, size = dict[str, LandedFile](), 0
    # Each file of a series is stored as its difference from the last.
    for item in islice(waiting, _MOST_BATCHES) if can_be_split(table) and not table.series else ():
        # A correction shares its keys with the batch that it replaces.
        if not isinstance(item, LandedFile) or item.name in latest or item.name in files:
            break
        if (own := size_in(item.signature)) > _LARGE_BYTES or (size := size + own) > _MOST_BYTES:
            break
        files[item.name] = item
    return list(files.values()) if len(files) > 1 else []


def _names_any(audit: BatchAudit, others: Sequence[Batch]) -> bool:
    return any(named(other) in result.message for result in audit.results if result.message for other in others)


def _add(tx: Connection, batch: Batch) -> Batch:
    values = {key: value for key, value in vars(batch).items() if key != "id"}
    return replace(batch, id=add(tx, schema.batches, **values))


def release_without_failing_rows(context: Context, runner: RuleRunner, batch: Batch, reason: str) -> Batch:
    with context.ledger.read() as tx:
        batch_context = read_batch_context(tx, context, batch.feed, batch.partition, batch.name)
    audit = audit_batch(context, runner, batch, batch_context, reject_all=True)
    if left := [each.message for each in masker_for(context, batch.feed).results(audit.results) if each.blocks]:
        raise Refusal(f"Batch {batch.id} would still be stopped without its failing rows: {'; '.join(left)}.")
    with context.ledger.write() as tx:
        now = read_batch_context(tx, context, batch.feed, batch.partition, batch.name)
        if batch not in batch_context.rivals or now != batch_context:
            raise Refusal(f"Batch {batch.id}, or the data around it, changed while it was being checked. Try again.")
        batch = batches.change(tx, _record(tx, context, batch, audit, batch_context), caveat=Caveat.WAIVER)
        journal.note_batch(tx, context, f"released without {prose.count(batch.rejected_count, 'row')}", batch, reason)
        return batch


def _outcome(audit: BatchAudit) -> dict[str, Any]:
    """Return those of a batch's new values that other batches are judged by."""
    state = BatchState.QUARANTINED if any(result.blocks for result in audit.results) else BatchState.ACCEPTED
    return {"state": state, "rows": audit.rows, "rejected": audit.rejected}


def _record(tx: Connection, context: Context, batch: Batch, audit: BatchAudit, batch_context: BatchContext) -> Batch:
    results, first_time, outcome = audit.results, batch.audit_id is None, _outcome(audit)
    accepted = outcome["state"] is BatchState.ACCEPTED
    batch = batches.change(
        tx,
        batch,
        **outcome,
        row_count=audit.row_count,
        audit_id=audits.save(tx, context, audit.audit, batch_id=batch.id).id,
        context="" if audit.audit.crashed else batch_context.context,
        rejected_count=audit.rejected_count,
        contract_version=audit.contract_version,
        newest_at=audit.newest_at,
        accepted_at=clock.now() if accepted else None,
        caveat=Caveat.WARNING if accepted and any(result.warns for result in results) else None,
    )
    if accepted or first_time:
        journal.note_batch(tx, context, batch.state, batch)
    supersede(tx, context, batch, batch_context.rivals)
    emitting.batch_audited(tx, context, batch, audit.started)
    return batch
