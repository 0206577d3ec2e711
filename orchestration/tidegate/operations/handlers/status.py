"""`status` and `gate`, which render the one status."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.operations.definitions.daily import AskGate, ShowStatus
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.handlers.views import batch_view, exported, miss_view, results_with_rows, verdict_view
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.operations.runs import restatement_wording, wording
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.service_levels.budgets import read_budgets
from tidegate.pipeline.service_levels.misses import current_misses
from tidegate.pipeline.status.pull_gate import may_pull
from tidegate.pipeline.status.reader import read_status
from tidegate.pipeline.status.values import CopyState, CopyStatus, PartitionState, PartitionStatus, TableStatus
from tidegate.quality.classification import table_masks
from tidegate.storage.context import Context, edited_since_loaded
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Label
from tidegate.storage.records import audits, batches, outbox, restatements, versions
from tidegate.storage.recovery import pairing


def status(call: Call, given: ShowStatus) -> OperationResult:
    context = call.context
    if given.product is None or (given.partition is None and context.project.product(given.product).table.grain):
        return overview(context, given.product)
    context = table_masks.unmasked(context, [given.product]) if given.unmasked else context
    return one_partition(context, given.product, given.partition or "", given.limit, given.export)


def gate(call: Call, given: AskGate) -> OperationResult:
    context = call.context
    answer = may_pull(
        context, given.product, context.project.calendar.between(given.first, given.last), given.copy, given.provisional
    )
    value = {"open": answer.open, **asdict(answer)}
    if answer.open:
        return OperationResult(value, [f"{given.product} may be pulled, at release {answer.release}."])
    return OperationResult(
        value, [f"Do not pull {given.product}:", *(f"  {reason}" for reason in answer.reasons)], ExitStatus.REFUSED
    )


def _view(context: Context, status: PartitionStatus) -> dict[str, object]:
    return {
        "partition": status.partition or None,
        "state": status.state,
        "label": status.label,
        "label_reason": status.label_reason or None,
        "release": status.release,
        "rows": status.rows,
        "outdated": status.outdated,
        "held": status.held,
        "objections": verdict_view(context, status.verdict)["objections"] if status.verdict else [],
    }


def _copy_view(copy: CopyStatus) -> dict[str, object]:
    named = {"name": copy.name, "managed": copy.managed, "state": copy.state}
    return named | {"release": copy.release, "reason": copy.reason or None}


def _product_lines(status: TableStatus) -> Iterator[str]:
    name, partitions = status.name, status.partitions.values()
    for label in Label:
        for has_rows in (True, False):
            alike = [each for each in partitions if each.label is label and (each.rows is not None) == has_rows]
            if label is not Label.GOOD and alike:
                subject = prose.subject(name, wording.spans(each.partition for each in alike))
                example = f". On {alike[0].partition}," if alike[1:] else ":"
                yield f"{subject} is labelled {label}{example} {alike[0].label_reason}."
    if keys := [each.partition for each in partitions if each.state is PartitionState.DUE]:
        yield f"{prose.subject(name, wording.spans(keys))} is due. To publish it: {NextAction('run')}"
    if keys := [each.partition for each in partitions if each.outdated]:
        subject = prose.subject(name, wording.spans(keys))
        yield f"{subject} is outdated. To rebuild it: {NextAction('backfill', name, outdated=True)}"


def _copy_line(copy: CopyStatus) -> str:
    return f"{copy.name if copy.due.target.copy else 'The warehouse'} {copy.reason}. Next: {copy.next_action}"


def overview(context: Context, only: str | None) -> OperationResult:
    project = context.project
    names = [project.product(only).name] if only else list(project.products)
    concerned = {only, *project.ancestors(only)} if only else None
    with context.ledger.read() as tx:
        status = read_status(tx, context, [only] if only else ())
        found, release, holds = status.survey, status.release, status.holds
        missed = [miss for miss in current_misses(tx, context) if not concerned or miss.subject in concerned]
        budgets = read_budgets(tx, context, names)
        stuck = {message.last_error for message in outbox.pending(tx, outbox.OutboxTopic.DELIVER)}
        prepared = [each for each in restatements.waiting(tx) if not concerned or each.product in concerned]
        pending = resend_decisions.pending(tx, [name for name, copy in project.copies.items() if copy.product in names])
    locks = {name: through for name, through in found.state.locks.items() if name in names}
    waiting = [b for held in found.state.quarantined.values() for b in held if not concerned or b.feed in concerned]
    edited = edited_since_loaded(context)
    no_store = pairing.why_store_is_unusable(context.home, context.ledger, context.store)

    def lines() -> Iterator[str]:
        yield (
            f"Release {release}."
            if release
            else f"Nothing is published yet. Once its sources have data: {NextAction('run')}"
        )
        if context.home.settings.mode == "observe":
            yield restatement_wording.OBSERVING
        yield ""
        by_product = {name: found.state.published.get(name, {}) for name in names}
        rows = []
        for name, by_partition in by_product.items():
            published = wording.spans(by_partition) or ("whole table" if by_partition else "nothing")
            rows.append(
                (
                    name,
                    project.tables[name].owner,
                    published,
                    sum(each.version.row_count for each in by_partition.values()),
                )
            )
        yield from table(("product", "owner", "published", "rows"), rows)
        yield from (f"{name} is locked through {through}." for name, through in locks.items())
        yield ""
        attention = list(needing_attention())
        yield from attention or ["Nothing needs attention."]
        yield from (_copy_line(copy) for copy in status.copies.values() if copy.state is CopyState.UNVERIFIED)

    def needing_attention() -> Iterator[str]:
        yield from filter(None, [no_store])
        for incident in status.incidents:
            said = f"Incident {incident.id} is open (SEV{incident.severity}): {incident.title.rstrip('.')}."
            yield f"{said} Next: {NextAction('incident next', incident.id)}"
        for hold in holds:
            yield f"{hold.subject} is on hold since {prose.utc(hold.placed_at)} ({hold.actor}: {hold.reason})."
        yield from map(restatement_wording.waiting_line, prepared)
        yield from restatement_wording.pending_lines(pending)
        for batch in waiting:
            yield from wording.quarantine_lines(context, batch)
        yield from wording.persistent_lines(context, project.feeds.keys() & (concerned or project.feeds.keys()))
        yield from wording.miss_lines(missed)
        yield from (f"{budget}{' Changes to it are frozen.' * budget.freezes}" for budget in budgets if budget.is_spent)
        due = set(found.due)
        yield from wording.refusal_lines(
            context, (v for v in found.decision.verdicts.values() if v.partition_id not in due)
        )
        for name in names:
            yield from _product_lines(status.tables[name])
        yield from (_copy_line(copy) for copy in status.copies.values() if copy.needs_attention)
        for error in sorted(stuck, key=str):
            yield f"A delivery {'failed (' + error + ')' if error else 'is queued'}. To try it now: {NextAction('run')}"
        if edited:
            yield f"The project's files have changed since they were last read. To read them: {NextAction('validate')}"

    value = {
        "release": release or None,
        "products": [
            {
                "name": name,
                "owner": project.tables[name].owner,
                "label": status.tables[name].label,
                "partitions": [_view(context, each) for each in status.tables[name].partitions.values()],
            }
            for name in names
        ],
        "copies": list(map(_copy_view, status.copies.values())),
        "open_incidents": [incident.id for incident in status.incidents],
        "holds": list(map(asdict, holds)),
        "quarantined": [batch_view(context, batch) for batch in waiting],
        "restatements": list(map(asdict, prepared)),
        "decisions_pending": list(map(asdict, pending)),
        "locks": locks,
        "mode": context.home.settings.mode,
        "misses": list(map(miss_view, missed)),
        "budgets": [budget.facts() for budget in budgets],
        "deliveries_queued": bool(stuck),
        "edited_since_read": edited,
        "store_error": no_store,
    }
    return OperationResult(value, lines(), ExitStatus.FAILED if no_store else ExitStatus.FINE)


def one_partition(context: Context, name: str, key: str, limit: int, export: Path | None) -> OperationResult:
    context.project.product(name)
    subject = prose.subject(name, key)
    with context.ledger.read() as tx:
        status = read_status(tx, context, [name])
        found, own = status.survey, status.tables[name].partitions.get(key)
        if own is None:
            raise TidegateError(f"Nothing is known of {subject}. See its partitions with: {NextAction('status', name)}")
        # The newest build, which after a refused backfill is not the published one.
        built = versions.find(tx, schema.versions.c.product == name, schema.versions.c.partition == key)
        version = found.plan.candidates.get((name, key)) or (built[-1] if built else None)
        results = audits.latest_results(tx, context.store, [version.id])[version.id] if version else []
        members = versions.members_of(tx, [version.inputs])[version.inputs] if version else versions.Members()
        read = [(batch.feed, batch.partition) for batch in batches.by_id(tx, members.batches)]
        read += [(other.product, other.partition) for other in versions.by_id(tx, members.versions).values()]
    lines = [f"{subject} is {own.state}{', and outdated' * own.outdated}{', and on hold' * own.held}."]
    if entry := own.published:
        reason = f" ({entry.label_reason})" if entry.label_reason else ""
        lines.append(
            f"Readers see {prose.count(entry.version.row_count, 'row')} from release {entry.release}, "
            f"labelled {entry.label}{reason}."
        )
    elif own.label:
        lines.append(f"Readers see no rows, and the label {own.label} ({own.label_reason}).")
    if own.verdict:
        lines += [f"  {objection.name}: {objection.message}" for objection in own.verdict.objections]
    views, details = results_with_rows(context, name, results, None, limit)
    if version:
        in_force = "the published one" if entry and version.id == entry.basis.id else "not published"
        lines += [f"Its latest build ({in_force}) read {'; '.join(wording.by_table(read)) or 'no feed'}.", *details]
    value = _view(context, own) | {"product": name, "batches": members.batches, "results": views}
    return OperationResult(value, [*lines, *exported(context, name, results, None, export)])
