"""Reads a batch's original bytes, and holds them to its contract. It writes to the store, and never to the ledger."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import datetime

from tidegate import clock
from tidegate.engines.errors import EngineError
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.workspace import Frozen, Workspace
from tidegate.pipeline.intake.batch_context import BatchContext
from tidegate.pipeline.intake.batch_monitors import monitor_batch
from tidegate.pipeline.intake.early_batches import why_early
from tidegate.pipeline.intake.row_times import newest_stored
from tidegate.pipeline.intake.source_totals import reconcile
from tidegate.project.contracts.rules import BEGUN, READABLE, Drift, Group, Reconcile, Severity, Typed, Unique
from tidegate.project.contracts.tables import Table
from tidegate.quality.rules.key_groups import KeyGroups, can_be_grouped, key_rules
from tidegate.quality.rules.row_rejection import KeptAndRejected, reject_failing_rows
from tidegate.quality.rules.rule_context import RuleContext
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import EARLY, Batch, Outcome, Result
from tidegate.storage.records import audits
from tidegate.storage.records.audits import Audit
from tidegate.storage.store.files import Store

_READABLE = Result(READABLE, Group.SCHEMA, Severity.ERROR, Outcome.PASSED)
_LOADED_AT = "loadedAtQuery"


@dataclass(frozen=True)
class BatchAudit:
    started: datetime
    audit: Audit
    contract_version: str
    rows: str | None = None
    row_count: int | None = None
    rejected: str | None = None
    rejected_count: int = 0
    newest_at: datetime | None = None

    @property
    def results(self) -> tuple[Result, ...]:
        return self.audit.results


@dataclass(frozen=True)
class OwnAudit:
    """The part of a sound batch's audit that needs no other batch, and so can be done for many at once."""

    started: datetime
    # Its relation is gone: the rows are in the store.
    typed: TypedRelation
    results: list[Result]
    frozen: Frozen
    newest: datetime | None


def can_be_split(table: Table) -> bool:
    """Tell whether the rules that look around can judge a batch by its stored rows, and reject none of those."""
    is_whole = not any(column.dropped for column in table.columns)
    keeps_rows = not any(rule.rejection for rule in table.rules if rule.looks_around)
    return is_whole and keeps_rows and all(can_be_grouped(table, rule) for rule in key_rules(table))


def audit_own_rows(context: Context, runner: RuleRunner, batch: Batch) -> OwnAudit | None:
    """Return None if anything stands against it. `audit_batch` then says what."""
    table, space, store = context.project.tables[batch.feed], runner.workspace, context.store
    started, timezone = clock.now(), context.project.calendar.timezone
    if context.project.is_early(table.name, batch.partition, started):
        return None
    with suppress(UnreadableFile, EngineError):
        typed = read_original(store, space, batch, table, timezone)
        own = [rule for rule in table.rules if not rule.looks_around]
        results = runner.results(_subject(context, table, typed, batch), own)
        if not any(result.blocks or result.outcome is Outcome.ERRORED for result in results):
            frozen = space.freeze(space.to_store(table, typed.relation), store, "batches")
            for rule in (rule for rule in table.rules if isinstance(rule.test, Drift)):
                runner.measured(table, rule, (frozen.key,))
            newest = newest_stored(space, table, store.path(frozen.key), batch.partition, timezone)
            return OwnAudit(started, typed, results, frozen, newest)
    return None


def complete_audit(
    context: Context, groups: KeyGroups, batch: Batch, batch_context: BatchContext, own: OwnAudit
) -> BatchAudit | None:
    """Give what `audit_batch` would. Return None where that may have to quote rows, or to try an older contract."""
    (table, around), *older = batch_context.versions
    runner, frozen = groups.runner, own.frozen
    counted = groups.counted(frozen.key, around)
    if any(rule.id not in counted.failing for rule in key_rules(table)):
        return None
    controls = [rule for rule in table.rules if isinstance(rule.test, Reconcile)]
    others = [rule for rule in table.rules if rule not in controls]
    with runner.workspace.tidied():
        typed = replace(own.typed, relation=runner.workspace.as_stored(context.store.path(frozen.key)))
        subject = _subject(context, table, typed, batch)
        looking_around = runner.results(subject, [rule for rule in others if rule.looks_around], around, counted)
        by_rule = {result.rule: result for result in (*own.results, *looking_around)}
        results = [_READABLE, *(by_rule[rule.id] for rule in others)]
        results += [reconcile(context, runner, subject, rule, batch_context.received) for rule in controls]
        audit = _monitored(context, runner, batch, batch_context, frozen.key, results)
    if older and any(result.blocks for result in audit.results):
        return None
    newest = _until_landed(own.newest, batch)
    return BatchAudit(own.started, audit, table.contract_version, frozen.key, frozen.count, newest_at=newest)


def _subject(context: Context, table: Table, typed: TypedRelation, batch: Batch) -> RowsUnderTest:
    timezone = context.project.calendar.timezone
    return RowsUnderTest(table, typed, batch.name, batch.partition, timezone, table.is_extracted)


def _monitored(
    context: Context, runner: RuleRunner, batch: Batch, batch_context: BatchContext, rows: str, results: list[Result]
) -> Audit:
    # What a rule has stopped needs no second reason.
    if not any(result.blocks for result in results):
        results = results + monitor_batch(context, runner.workspace, batch, rows, batch_context.history)
    return audits.prepare(context.store, batch_context.context, results)


def _until_landed(newest: datetime | None, batch: Batch) -> datetime | None:
    """A row dated in the future must not make the feed look fresh until then."""
    return newest and min(newest, batch.landed_at)


def audit_batch(
    context: Context,
    runner: RuleRunner,
    batch: Batch,
    batch_context: BatchContext,
    *,
    reject_all: bool = False,
    ask_source: bool = True,
) -> BatchAudit:
    """Try the current contract, then each older version that is still accepted. If all fail, report the first."""
    if batch_context.context == EARLY:
        result = Result(BEGUN, Group.SCHEMA, Severity.ERROR, Outcome.FAILED, message=why_early(context.project, batch))
        version = batch_context.versions[0][0].contract_version
        return BatchAudit(clock.now(), audits.prepare(context.store, EARLY, [result]), version)
    batch_audits = []
    for table, around in batch_context.versions:
        with runner.workspace.tidied():
            batch_audits.append(
                _Examination(context, runner, batch, batch_context, table, reject_all, ask_source).run(around)
            )
        if not any(result.blocks for result in batch_audits[-1].results):
            return batch_audits[-1]
    return batch_audits[0]


def read_original(store: Store, space: Workspace, batch: Batch, table: Table, timezone: str) -> TypedRelation:
    return space.read(
        store.path(batch.original), table, name=batch.name, partition=batch.partition or None, timezone=timezone
    )


@dataclass(frozen=True)
class _Examination:
    context: Context
    runner: RuleRunner
    batch: Batch
    batch_context: BatchContext
    table: Table
    reject_all: bool
    ask_source: bool

    def run(self, around: RuleContext) -> BatchAudit:
        started, store, space = clock.now(), self.context.store, self.runner.workspace
        timezone = self.context.project.calendar.timezone
        try:
            typed = read_original(store, space, self.batch, self.table, timezone)
            # Most batches lose no row, so theirs are written while they are being judged.
            as_read = space.to_store(self.table, typed.relation)
            with space.expecting_freeze(as_read) if self._stays_as_read() else nullcontext():
                sifted = self._sift(typed, around)
            if not self._stays_as_read():
                sifted = self._as_current(sifted)
        except UnreadableFile as error:
            unreadable = replace(_READABLE, outcome=Outcome.FAILED, message=str(error).rstrip("."))
            audit = audits.prepare(store, self.batch_context.context, [unreadable])
            return BatchAudit(started, audit, self.table.contract_version)
        table, results, newest = sifted.kept.table, [_READABLE, *sifted.results], None
        frozen = space.freeze(space.to_store(table, sifted.kept.relation), store, "batches", series=self.table.series)
        try:
            newest = newest_stored(space, table, store.path(frozen.key), self.batch.partition, timezone)
        except EngineError as error:
            message = f"{_LOADED_AT} could not be run: {error}"
            results.append(Result(_LOADED_AT, Group.CUSTOM, Severity.ERROR, Outcome.ERRORED, message=message))
        return BatchAudit(
            started,
            _monitored(self.context, self.runner, self.batch, self.batch_context, frozen.key, results),
            self.table.contract_version,
            frozen.key,
            frozen.count,
            self.runner.keep(sifted.rejected) if sifted.rejected else None,
            sifted.rejected_count,
            _until_landed(newest, self.batch),
        )

    def _stays_as_read(self) -> bool:
        return self.table is self.batch_context.versions[0][0]

    def _sift(self, typed: TypedRelation, around: RuleContext) -> KeptAndRejected:
        table = self.table
        controls = [rule for rule in table.rules if self.ask_source and isinstance(rule.test, Reconcile)]
        others = [rule for rule in table.rules if rule not in controls]
        subject = _subject(self.context, table, typed, self.batch)
        sifted = reject_failing_rows(self.runner, subject, others, around, reject_all=self.reject_all)
        # The source counted the rejected rows too.
        reconciled = [
            reconcile(self.context, self.runner, subject, rule, self.batch_context.received) for rule in controls
        ]
        return replace(sifted, results=sifted.results + reconciled)

    def _as_current(self, sifted: KeptAndRejected) -> KeptAndRejected:
        """Models see one table, so older rows take the current columns, and must fit its types and keys."""
        current, around = self.batch_context.versions[0]
        converted = self.runner.workspace.conform(sifted.kept.relation, current, keep_lines=True)
        kept = replace(sifted.kept, table=current, typed=TypedRelation(converted.relation))
        fitting = [rule for rule in current.rules if isinstance(rule.test, Typed | Unique)]
        misfits = {result.rule: result for result in self.runner.results(kept, fitting, around) if result.blocks}
        others = [result for result in sifted.results if result.rule not in misfits]
        return replace(sifted, kept=kept, results=[*others, *misfits.values()])
