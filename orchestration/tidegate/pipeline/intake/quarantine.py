"""What people decide about batches: add to quarantine, release from it, reject."""

from sqlalchemy import Connection

from tidegate import clock, prose
from tidegate.errors import Refusal, TidegateError
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.build.auditing import open_rule_runner
from tidegate.pipeline.intake import early_batches
from tidegate.pipeline.intake.batch_context import read_batch_context, supersede
from tidegate.pipeline.labels import derivation
from tidegate.project.contracts.rules import Typed
from tidegate.project.partitions import WHOLE
from tidegate.quality.lineage import emitting
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState, Caveat, Label
from tidegate.storage.records import audits, batches, journal
from tidegate.storage.records.releases import PartitionId


def accepted_in(context: Context, feed: str, partition: str | None) -> list[int]:
    table = context.project.table(feed)
    if feed not in context.project.feeds:
        hold = NextAction("hold", feed, reason=REASON)
        raise TidegateError(f"{feed} is a product, and has no batches. To stop it, use: {hold}")
    if bool(table.grain) != bool(partition):
        raise TidegateError(f"Name a partition after {feed}." if table.grain else f"{feed} has no partitions.")
    with context.ledger.read() as tx:
        own = [batch for batch in batches.in_force(tx, feed) if batch.partition == (partition or WHOLE)]
    found = [batch.id for batch in own if batch.state is BatchState.ACCEPTED or batch.found_bad]
    if not found:
        subject, listing = prose.subject(feed, partition or WHOLE), NextAction("quarantine list", all=True)
        raise TidegateError(f"{subject} has no accepted batch. See them all with: {listing}")
    return found


def add(context: Context, batch_ids: list[int], reason: str) -> dict[PartitionId, Label]:
    """Mark accepted batches as bad, and return the published partitions that this relabels."""
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        for batch in (batches.get(tx, batch_id) for batch_id in batch_ids):
            if batch.found_bad:
                continue
            if batch.state in (BatchState.QUARANTINED, BatchState.REJECTED):
                raise Refusal(f"Batch {batch.id} is {batch.state} already, and nothing was built from it.")
            # A superseded batch stays so, but what is still published from it becomes suspect all the same.
            state = BatchState.QUARANTINED if batch.state is BatchState.ACCEPTED else batch.state
            batches.change(tx, batch, state=state, found_bad=True)
            journal.note_batch(tx, context, "found bad", batch, reason)
        return derivation.refresh(tx, context)


def release(context: Context, batch_id: int, reason: str) -> Batch:
    """Accept a quarantined batch as it is. If it breaks a rule, what is built from it is provisional."""
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        batch = _in_quarantine(tx, batch_id, unless=BatchState.ACCEPTED)
        if batch.state is BatchState.ACCEPTED:
            return batch
        table = context.project.table(batch.feed)
        if context.project.is_early(batch.feed, batch.partition, clock.now()):
            why = early_batches.why_early(context.project, batch)
            raise Refusal(f"Batch {batch.id} cannot be released: {why}. {early_batches.remedy(batch)}")
        if batch.is_early:
            raise Refusal(f"Batch {batch.id} came early, and has not been read yet. To check it: {NextAction('run')}")
        broken = {result.rule for result in audits.get(tx, batch.audit_id).results if result.blocks}
        if batch.rows is None or any(isinstance(rule.test, Typed) and rule.id in broken for rule in table.rules):
            raise Refusal(
                f"Batch {batch.id} cannot be released: not all of it could be read, so values would be lost. "
                f"{correction(context, batch.feed)}, correct the contract, or add --without-failing-rows."
            )
        rivals = read_batch_context(tx, context, batch.feed, batch.partition, batch.name).rivals
        if newer := [rival for rival in rivals if rival.id > batch.id]:
            raise Refusal(f"Batch {newer[0].id} landed later in its place. Release or reject that one first.")
        caveat, since = Caveat.WAIVER if broken else batch.caveat, batch.accepted_at or clock.now()
        batch = batches.change(tx, batch, state=BatchState.ACCEPTED, found_bad=False, caveat=caveat, accepted_at=since)
        journal.note_batch(tx, context, "released from quarantine", batch, reason)
        supersede(tx, context, batch, rivals)
        emitting.batch_audited(tx, context, batch, clock.now())
        derivation.refresh(tx, context)
        return batch


def release_without_failing_rows(context: Context, batch_id: int, reason: str) -> Batch:
    from tidegate.pipeline.intake import batch_verdict

    reason = journal.required_reason(reason)
    with context.ledger.read() as tx:
        batch = _in_quarantine(tx, batch_id, unless=BatchState.ACCEPTED)
    if batch.state is BatchState.ACCEPTED:
        return batch
    if batch.found_bad:
        remedy = correction(context, batch.feed)
        raise Refusal(f"Batch {batch.id} was found bad as a whole, and has no failing rows. {remedy}.")
    context.project.table(batch.feed)
    with open_rule_runner(context) as runner:
        return batch_verdict.release_without_failing_rows(context, runner, batch, reason)


def reject(context: Context, batch_id: int, reason: str) -> Batch:
    """Resolve a quarantine without the batch. Its bytes are kept."""
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        batch = batches.get(tx, batch_id)
        if batch.state is BatchState.ACCEPTED and context.project.is_early(batch.feed, batch.partition, clock.now()):
            # It belongs in quarantine, and what was built from it is suspect until it is rebuilt.
            batches.change(tx, batch, state=BatchState.QUARANTINED, found_bad=True)
            journal.note_batch(tx, context, "found bad", batch, reason)
        batch = _in_quarantine(tx, batch_id, unless=BatchState.REJECTED)
        if batch.state is BatchState.QUARANTINED:
            batch = batches.change(tx, batch, state=BatchState.REJECTED)
            journal.note_batch(tx, context, "rejected", batch, reason)
        return batch


def correction(context: Context, feed: str, file: str = "file") -> str:
    """Say how a bad batch is replaced. Nobody lands the file of an extract."""
    table = context.project.tables.get(feed)
    if table and table.landing and table.landing.dlt:
        return "Correct the rows, and load them again with dlt"
    return "Correct the rows in the source" if table and table.is_extracted else f"Land a corrected {file}"


def corrections(context: Context, name: str) -> str:
    """Say how a table is put right, by the kinds of source that it is built from."""
    project = context.project
    tables = [each for each in project.tables if each == name or each in project.ancestors(name)]
    nodes = [
        project.nodes[node] for each in tables if each in project.products for node in project.products[each].nodes
    ]
    ways = [
        *("correct the model" for node in nodes if node.id.startswith("model.")),
        *(correction(context, each, "file under its old name").lower() for each in tables if each in project.feeds),
        *("correct the seed's file" for node in nodes if node.id.startswith("seed.")),
    ]
    return ", or ".join(dict.fromkeys(ways)).capitalize() or "Correct its rows"


def _in_quarantine(tx: Connection, batch_id: int, unless: BatchState) -> Batch:
    """Asking twice for the same thing is no mistake."""
    batch = batches.get(tx, batch_id)
    if batch.state not in (BatchState.QUARANTINED, unless):
        raise Refusal(f"Batch {batch.id} is {batch.state}, not in quarantine. See: {NextAction('quarantine list')}")
    return batch
