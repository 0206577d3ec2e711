"""Reads a batch's original bytes, and holds them to its contract. It writes to the store, and never to the ledger."""

from contextlib import nullcontext
from dataclasses import dataclass, replace
from datetime import datetime

from tidegate import clock
from tidegate.engines.errors import EngineError
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.workspace import Workspace
from tidegate.pipeline.intake.batch_context import BatchContext
from tidegate.pipeline.intake.batch_monitors import monitor_batch
from tidegate.pipeline.intake.early_batches import why_early
from tidegate.pipeline.intake.row_times import newest_stored
from tidegate.pipeline.intake.source_totals import reconcile
from tidegate.project.contracts.rules import BEGUN, READABLE, Group, Reconcile, Severity, Typed, Unique
from tidegate.project.contracts.tables import Table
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
            newest = newest_stored(space, table, store.path(frozen.key), timezone)
        except EngineError as error:
            message = f"{_LOADED_AT} could not be run: {error}"
            results.append(Result(_LOADED_AT, Group.CUSTOM, Severity.ERROR, Outcome.ERRORED, message=message))
        # What a rule has stopped needs no second reason.
        if not any(result.blocks for result in results):
            results += monitor_batch(self.context, space, self.batch, frozen.key, self.batch_context.history)
        return BatchAudit(
            started,
            audits.prepare(store, self.batch_context.context, results),
            self.table.contract_version,
            frozen.key,
            frozen.count,
            self.runner.keep(sifted.rejected) if sifted.rejected else None,
            sifted.rejected_count,
            # A row dated in the future must not make the feed look fresh until then.
            newest and min(newest, self.batch.landed_at),
        )

    def _stays_as_read(self) -> bool:
        return self.table is self.batch_context.versions[0][0]

    def _sift(self, typed: TypedRelation, around: RuleContext) -> KeptAndRejected:
        table, batch, timezone = self.table, self.batch, self.context.project.calendar.timezone
        controls = [rule for rule in table.rules if self.ask_source and isinstance(rule.test, Reconcile)]
        others = [rule for rule in table.rules if rule not in controls]
        subject = RowsUnderTest(table, typed, batch.name, batch.partition, timezone, table.is_extracted)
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
