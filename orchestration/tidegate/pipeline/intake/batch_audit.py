"""Reads a batch's original bytes, and holds them to its contract. It writes to the store, and never to the ledger."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import duckdb

from tidegate import clock, sql
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.databases.dlt_tables import with_variants_as_mistyped
from tidegate.engines.readers.files import read_file
from tidegate.engines.readers.results import TypedRelation, UnreadableFile
from tidegate.engines.relations import without_dropped
from tidegate.engines.workspace import Workspace, cause
from tidegate.pipeline.intake.batch_context import BatchContext
from tidegate.pipeline.intake.batch_monitors import monitor_batch
from tidegate.pipeline.intake.early_batches import why_early
from tidegate.pipeline.intake.row_times import newest_time
from tidegate.pipeline.intake.source_totals import reconcile
from tidegate.project.contracts.rules import BEGUN, READABLE, Group, Reconcile, Severity, Typed, Unique
from tidegate.project.contracts.tables import Table
from tidegate.quality.rules.results import RowsUnderTest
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
    path, partition = store.path(batch.original), batch.partition or None
    format = table.landing.format if table.landing else None
    typed = read_file(space, path, table, name=batch.name, format=format, partition=partition, timezone=timezone)
    if table.landing and table.landing.dlt:
        return with_variants_as_mistyped(space, typed, sql.read_parquet([path]), table.column_names)
    return typed


def in_current_columns(space: Workspace, older: str, current: Table) -> str:
    """Convert rows that came under an older version of the contract. They keep their lines."""
    rows = sql.read_parquet([space.write_parquet(f"from {older}")])
    converted = f"(select * exclude ({sql.LINE}) from {conform(space.driver, rows, current).relation})"
    return f"(select new.*, old.{sql.LINE} from {converted} new positional join {rows} old)"


def typed_file(space: Workspace, table: Table, typed: TypedRelation) -> Path:
    return space.write_parquet(f"select * exclude ({sql.MISTYPED}) from {without_dropped(table, typed.relation)}")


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
        try:
            typed_rows = read_original(
                store, space.driver, self.batch, self.table, self.context.project.calendar.timezone
            )
            # Most batches lose no row, so theirs are stored while they are being judged.
            with space.driver.beside() as other, ThreadPoolExecutor(1) as pool:
                as_read = pool.submit(typed_file, other, self.table, typed_rows) if self._stays_as_read() else None
                sifted = self._sift(replace(typed_rows, relation=space.adopt(typed_rows.relation)), around)
            if not self._stays_as_read():
                sifted = self._as_current(sifted)
        except UnreadableFile as error:
            unreadable = replace(_READABLE, outcome=Outcome.FAILED, message=str(error).rstrip("."))
            audit = audits.prepare(store, self.batch_context.context, [unreadable])
            return BatchAudit(started, audit, self.table.contract_version)
        if as_read and not sifted.rejected:
            typed = as_read.result()
        else:
            # Unless rows were rejected, they are still as the driver read them.
            typed = typed_file(space if sifted.rejected else space.driver, sifted.kept.table, sifted.kept.typed)
        rows, results, newest = sql.read_parquet([typed]), [_READABLE, *sifted.results], None
        try:
            newest = newest_time(space.driver, sifted.kept.table, rows, self.context.project.calendar.timezone)
        except duckdb.Error as error:
            message = f"{_LOADED_AT} could not be run: {cause(error)}"
            results.append(Result(_LOADED_AT, Group.CUSTOM, Severity.ERROR, Outcome.ERRORED, message=message))
        stored = store.put("batches", typed, ".parquet", series=self.table.series)
        # What a rule has stopped needs no second reason.
        if not any(result.blocks for result in results):
            results += monitor_batch(self.context, space.driver, self.batch, stored, self.batch_context.history)
        return BatchAudit(
            started,
            audits.prepare(store, self.batch_context.context, results),
            self.table.contract_version,
            stored,
            space.driver.value(f"select count(*) from {rows}"),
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
        space = self.runner.workspace
        lines = in_current_columns(space, sifted.kept.relation, current)
        kept = replace(sifted.kept, table=current, typed=TypedRelation(space.adopt(lines)))
        fitting = [rule for rule in current.rules if isinstance(rule.test, Typed | Unique)]
        misfits = {result.rule: result for result in self.runner.results(kept, fitting, around) if result.blocks}
        others = [result for result in sifted.results if result.rule not in misfits]
        return replace(sifted, kept=kept, results=[*others, *misfits.values()])
