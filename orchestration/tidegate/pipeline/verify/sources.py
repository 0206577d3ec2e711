"""Source to accepted: each batch's typed rows against its original bytes, and against the source system's totals."""

from collections.abc import Sequence
from functools import partial

from sqlalchemy import select

from tidegate import prose, sql
from tidegate.engines.compare.comparison import compare
from tidegate.engines.factory import in_process
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.near_files import NearFiles
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.relations import without_dropped
from tidegate.next_action import NextAction
from tidegate.pipeline.intake.batch_audit import read_original
from tidegate.pipeline.intake.source_totals import against_source
from tidegate.pipeline.verify.findings import (
    Boundary,
    Check,
    Explained,
    VerificationFinding,
    VerificationOutcome,
    differences,
)
from tidegate.project.partitions import Period
from tidegate.project.project import Project
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, BatchState, Outcome
from tidegate.storage.records import batches
from tidegate.storage.store.files import Store, repair_hint


def verify_feed(context: Context, near: NearFiles, feed: str, period: Period) -> list[VerificationFinding]:
    keys = context.project.calendar.overlapping(context.project.tables[feed].grain, period)
    with context.ledger.read() as tx:
        in_force = [batch for batch in batches.in_force(tx, feed) if batch.partition in keys]
        of_feed = schema.batches.c.feed == feed, schema.batches.c.audit_id == schema.audits.c.id
        judged = select(schema.batches.c.id, schema.audits.c.project).where(*of_feed)
        under = {row.id: row.project for row in tx.execute(judged)}
        projects = {digest: project_named(tx, digest) for digest in set(under.values())}
    expired, in_force = sum(batch.expired for batch in in_force), [batch for batch in in_force if not batch.expired]
    accepted = [batch for batch in in_force if batch.state is BatchState.ACCEPTED]
    check, found = Check(Boundary.SOURCE, feed, feed), list[VerificationFinding]()
    store, used = context.store, {batch.id: projects[under[batch.id]] for batch in accepted}

    def reread(space: LocalWorkspace, batch: Batch) -> list[VerificationFinding]:
        with space.tidied():
            return check.run(partial(_reread, store, space, used[batch.id], batch))

    results = near.each(reread, accepted)
    for batch in accepted:
        context.progress(f"Reading {batch.name} of {feed} again")
        # What another machine could not read, this one may.
        if (own := next(results)) and near.is_elsewhere:
            own = reread(near.local, batch)
        found += own
    if in_force and not found:
        found.append(_summary(check, accepted, [batch for batch in in_force if batch.state is not BatchState.ACCEPTED]))
    if expired:
        message = f"Retention has removed {prose.count(expired, 'batch', 'batches')}."
        found.append(check.found(VerificationOutcome.SEALED, message))
    partitions = list(dict.fromkeys(batch.partition for batch in accepted))
    return found + check.run(partial(_control_totals, check, context, feed, partitions))


def _summary(check: Check, accepted: Sequence[Batch], quarantined: Sequence[Batch]) -> VerificationFinding:
    explained = []
    if rejected := sum(batch.rejected_count for batch in accepted):
        explained.append(Explained("rejected", rejected, "they broke a rule, and were set aside"))
    if quarantined:
        reason = f"{prose.count(len(quarantined), 'batch', 'batches')}; see: {NextAction('quarantine list')}"
        explained.append(Explained("quarantined", sum(batch.row_count or 0 for batch in quarantined), reason))
    rows = prose.count(sum(batch.row_count or 0 for batch in accepted), "row")
    message = f"{rows} in {prose.count(len(accepted), 'batch', 'batches')}, as in the original bytes."
    return check.matches(message, explained=tuple(explained))


def read_again(store: Store, space: LocalWorkspace, project: Project, batch: Batch) -> tuple[TypedRelation, str]:
    """Return all that a batch's bytes hold under the project that judged it, and the rows that it kept."""
    current = project.tables[batch.feed]
    table = next((each for each in current.earlier if each.contract_version == batch.contract_version), current)
    typed = read_original(store, in_process(space), batch, table, project.calendar.timezone)
    kept = typed.relation
    if batch.rejected:
        set_aside = f"select {sql.LINE} from {sql.read_parquet([store.path(batch.rejected)])}"
        kept = f"(from {kept} where {sql.LINE} not in ({set_aside}))"
    # Rows that came under an older version of the contract were given the columns of the newer.
    return typed, kept if table is current else in_process(space).conform(kept, current, keep_lines=True).relation


def _reread(store: Store, space: LocalWorkspace, project: Project, batch: Batch) -> list[VerificationFinding]:
    """Return nothing if the batch is as it should be."""
    check = Check(Boundary.SOURCE, batch.feed, batch.feed)
    current, named, remedy = project.tables[batch.feed], f"batch {batch.id} ({batch.name})", repair_hint()
    # A stored file is named after its content. That is the arrival hash, unless someone was erased from it.
    for key, fault in ((batch.original, "are not those that landed"), (batch.rows or "", "have changed")):
        if not store.is_unchanged(key):
            what = "bytes" if key == batch.original else "rows"
            return [check.gap(f"The stored {what} of {named} {fault}. {remedy}")]
    typed, expected = read_again(store, space, project, batch)
    stored = sql.read_parquet(store.paths([batch.rows or ""]))
    comparison = compare(space, without_dropped(current, expected), stored, ())
    if not comparison.equal:
        message = f"The rows of {named} differ from its original bytes: {differences(comparison)}. {remedy}"
        return [check.gap(message, comparison=comparison)]
    landed = space.value(f"select count(*) from {typed.relation}")
    if (comparison.right_rows, landed - comparison.right_rows) != (batch.row_count, batch.rejected_count):
        recorded = f"{batch.row_count} accepted and {batch.rejected_count} rejected"
        return [check.gap(f"The ledger has {recorded} of the {prose.count(landed, 'row')} in {named}. {remedy}")]
    return []


def _control_totals(check: Check, context: Context, feed: str, partitions: Sequence[str]) -> list[VerificationFinding]:
    found, agreed = [], 0
    for partition in partitions:
        results = masker_for(context, feed).results(against_source(context, feed, partition))
        agreed += bool(results) and all(result.outcome is Outcome.PASSED for result in results)
        for result in results:
            message = f"{prose.subject(feed, partition)}: {(result.message or result.rule).rstrip('.')}."
            if result.outcome is not Outcome.PASSED:
                found.append(check.gap(message) if result.outcome is Outcome.FAILED else check.unverified(message))
        # A source that is down would make each further partition wait as long.
        if results and all(result.outcome is Outcome.ERRORED for result in results) and partition != partitions[-1]:
            message = f"The source's control totals were not checked for partitions after {partition}."
            return [*found, check.unverified(message)]
    if agreed and not found:
        return [check.matches(f"The source's control totals agree for {prose.count(agreed, 'partition')}.")]
    return found
