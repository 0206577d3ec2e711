"""Has one file examined, and records the outcome.

Judging happens outside any transaction, so that it never makes a `hold` wait. The outcome is recorded only if what
it was judged against is still the same, and the file is judged again otherwise.
"""

from dataclasses import replace

from sqlalchemy import Connection

from tidegate import clock, digests, prose
from tidegate.errors import Refusal
from tidegate.pipeline.intake.batch_audit import BatchAudit, audit_batch
from tidegate.pipeline.intake.batch_context import BatchContext, read_batch_context, supersede
from tidegate.pipeline.intake.erased.erased_people import read_erased_people, without_erased
from tidegate.pipeline.intake.landing import LandedFile, copy_landed
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage import emitting
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.types import Batch, BatchState, Caveat
from tidegate.storage.records import audits, batches, journal


class StillBeingWritten(Exception):
    pass


def take_in_file(context: Context, runner: RuleRunner, file: LandedFile) -> Batch | None:
    """Return the new batch, or None if another process has taken the same content in."""
    while True:
        with context.ledger.read() as tx:
            latest = batches.latest_by_name(tx, file.feed, file.name).get(file.name)
            batch_context = read_batch_context(tx, context, file.feed, file.partition, file.name)
            erased = read_erased_people(tx)
        # Only a private copy is sure to stay as it was judged.
        copy = runner.workspace.new_file(".landed")
        if not copy_landed(file, copy):
            raise StillBeingWritten
        sha256 = digests.of_file(copy)
        if latest and latest.sha256 == sha256:
            return None
        with runner.workspace.tidied():
            kept = without_erased(context, runner.workspace, file.feed, copy, erased) if erased else copy
            original = context.store.put("originals", kept)
        copy.unlink()
        batch = Batch(0, file.feed, file.partition, file.name, sha256, original, BatchState.QUARANTINED, clock.now())
        audit = audit_batch(context, runner, batch, batch_context)
        with context.ledger.write() as tx:
            now = read_batch_context(tx, context, file.feed, file.partition, file.name)
            if now == batch_context and batches.latest_by_name(tx, file.feed, file.name).get(file.name) == latest:
                return _record(tx, context, _add(tx, batch), audit, batch_context)


def _add(tx: Connection, batch: Batch) -> Batch:
    values = {key: value for key, value in vars(batch).items() if key != "id"}
    return replace(batch, id=add(tx, schema.batches, **values))


def audit_again(context: Context, runner: RuleRunner, batch: Batch) -> Batch | None:
    """Return the batch as it now stands, or None if someone else has dealt with it meanwhile.

    An accepted batch is replaced by a new one of the same bytes, because versions were built from its rows.
    """
    while True:
        with context.ledger.read() as tx:
            batch_context = read_batch_context(tx, context, batch.feed, batch.partition, batch.name)
        if batch not in batch_context.rivals:
            return None
        is_accepted = batch.state is BatchState.ACCEPTED
        if is_accepted and batch_context.rivals != (batch,):
            return None
        audit = audit_batch(context, runner, batch, batch_context)
        with context.ledger.write() as tx:
            if read_batch_context(tx, context, batch.feed, batch.partition, batch.name) == batch_context:
                if is_accepted:
                    batch = _add(tx, replace(batch, state=BatchState.QUARANTINED, audit_id=None))
                return _record(tx, context, batch, audit, batch_context)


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


def _record(tx: Connection, context: Context, batch: Batch, audit: BatchAudit, batch_context: BatchContext) -> Batch:
    results, first_time = audit.results, batch.audit_id is None
    accepted = not any(result.blocks for result in results)
    batch = batches.change(
        tx,
        batch,
        state=BatchState.ACCEPTED if accepted else BatchState.QUARANTINED,
        rows=audit.rows,
        row_count=audit.row_count,
        audit_id=audits.save(tx, context, audit.audit, batch_id=batch.id).id,
        context="" if audit.audit.crashed else batch_context.context,
        rejected=audit.rejected,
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
