"""Brings each target up to what it should hold.

A delivery stages its rows, claims the target in the ledger if they are still what is due, and swaps them in. Holds
and releases are written in the same line of transactions as claims, so no claim can overlook one.
"""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial

from sqlalchemy import Connection, select, update

from tidegate import clock
from tidegate.engines.errors import EngineError
from tidegate.engines.factory import uses_cluster
from tidegate.engines.near_files import NearFiles, near_files, start_cluster
from tidegate.errors import Refusal, TidegateError
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery import ahead, hooks, notices, resend
from tidegate.pipeline.delivery.credentials import public_url, scrubbed
from tidegate.pipeline.delivery.records import DeliveryState, last_attempt
from tidegate.pipeline.delivery.rows import rows_for
from tidegate.pipeline.delivery.targets import DueContent, Target, delivered_to, is_behind, read_due, targets_of
from tidegate.pipeline.delivery.writers import files, remote, warehouse
from tidegate.pipeline.delivery.writers.files import Staged
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.labels.snapshots import current_snapshot
from tidegate.project.contracts.copies import CopyFormat
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage import emitting
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.records import audit_log, outbox, stages

_FAILURES = (OSError, EngineError, TidegateError)
_WRITTEN_HERE = "This machine wrote it, without the cluster."


@dataclass(frozen=True)
class Delivery:
    copy: str
    path: str
    # Zero if the rows could not be written. An error beside a release is the hook's.
    release: int
    error: str | None = None
    note: str | None = None
    # The error is that the copy would be above its clearance.
    refused: bool = False

    def lines(self) -> Iterator[str]:
        if self.refused:
            yield f"{self.path} stays as it is. {self.error}"
        elif self.error:
            path, release = self.path, self.release
            failed = f"{path} holds release {release}, but" if release else f"Could not write {path}:"
            yield f"{failed} {self.error}. The delivery stays queued, and the next run tries again."
        else:
            yield f"Wrote {self.path} from release {self.release}."
        if self.note:
            yield f"  {self.note}"


def drain(context: Context, again: Collection[str] = (), *, may_wait: bool = False) -> list[Delivery]:
    """Deliver what is behind, and what is named in `again`. A target that fails stays queued, and holds up no other.

    Only a caller that `may_wait` has a cluster started for it. A rollback has to reach readers at once.
    """
    derivation.catch_up(context)
    with context.ledger.read() as tx:
        messages = outbox.pending(tx, outbox.OutboxTopic.DELIVER)
    targets = delivered_to(context)
    if kept_back := sorted(set(again) - {target.name for target in targets}):
        raise TidegateError(f"Tidegate only observes, so it does not write {kept_back[0]}. Set `mode: guard` first.")
    unwritten = notices.write_missing(context)
    start = cache(lambda: start_cluster(context.home) if may_wait else None)
    written = [_deliver(context, target, target.name in again, start) for target in targets]
    # Hooks come last, so that a slow one keeps no rows from anybody.
    made, failed, unfinished = [], dict[str, str](), set[str]()
    for revision, reason in unwritten:
        made.append(Delivery(revision.notice, revision.notice, 0, reason))
        failed[revision.product] = f"{revision.notice}: {reason}"
    for target, delivery in zip(targets, written, strict=True):
        if outcome := _with_hook(context, target, delivery):
            made.append(outcome)
        if outcome and outcome.error:
            failed.update(dict.fromkeys(target.products, f"{target.shown}: {outcome.error}"))
        elif _awaits_hook(context, target):
            unfinished.update(target.products)
    if messages or failed:
        with context.ledger.write() as tx:
            # A resumed copy, or a deleted file, can be behind without a message. The sensor needs one.
            for product in failed.keys() - {message.subject for message in messages}:
                outbox.queue(tx, outbox.OutboxTopic.DELIVER, product)
            known = {message.id for message in messages}
            for message in outbox.pending(tx, outbox.OutboxTopic.DELIVER):
                if message.subject in failed or (message.id in known and message.subject not in unfinished):
                    outbox.settle(tx, [message], failed.get(message.subject))
    return made


def out_of_reach(context: Context) -> list[str]:
    """Return a line for each copy that was written to a server which does not answer now."""
    with context.ledger.read() as tx:
        published = current_snapshot(tx, context.project)
        on_servers = [target for target in delivered_to(context) if target.url]
        dues = [read_due(tx, each, published) for each in on_servers if last_attempt(tx, each.name, DeliveryState.DONE)]
    said = f"cannot be reached, and is unverified. For the cause, see: {NextAction('verify')}"
    return [f"{due.target.name} {said}" for due in dues if remote.is_out_of_reach(context, due)]


def behind(context: Context) -> list[Target]:
    with context.ledger.read() as tx:
        published = current_snapshot(tx, context.project)
        return [target for target in delivered_to(context) if is_behind(tx, read_due(tx, target, published))]


def location_of(target: Target) -> str:
    """Name a target for lineage and hooks: absolutely, and without credentials."""
    if target.url:
        return target.url
    if not target.copy or not (address := target.copy.address).table:
        return str(target.path)
    on_a_server = address.kind is CopyFormat.POSTGRESQL
    table = ".".join(("public" if on_a_server else "main", *address.table)[-2:])
    return f"{public_url(address.location) if on_a_server else target.path}#{table}"


def _deliver(context: Context, target: Target, forced: bool, start: Callable[[], None]) -> Delivery | None:
    delivered = None
    while True:
        try:
            resend.review(context, target)
        except _FAILURES as error:
            return Delivery(target.name, target.shown, 0, _reason(context, target, error))
        with context.ledger.read() as tx:
            due = read_due(tx, target, current_snapshot(tx, context.project))
            written_before, lags = last_attempt(tx, target.name, DeliveryState.DONE) is not None, is_behind(tx, due)
        forced = forced and written_before
        again = forced or bool(target.url and written_before and not lags and remote.was_changed(context, due))
        if not again and not lags:
            return delivered
        context.progress(f"Writing {target.shown}")
        start()
        started = clock.now()
        try:
            with (
                stages.measured(context, stages.RunStage.DELIVER, target.products) as tally,
                near_files(context.home, sparing=True) as near,
                _stage(context, near, due, forced) as staged,
            ):
                tally.records = _row_count(context, near, due)
                if _swap(context, due, staged, started, again, tally.records):
                    here = uses_cluster(context.home) and not near.is_elsewhere
                    note = " ".join(filter(None, (due.note, _WRITTEN_HERE if here else None))) or None
                    delivered, forced = Delivery(target.name, target.shown, due.release, note=note), False
        except _FAILURES as error:
            reason = _reason(context, target, error)
            _record_failure(context, due, started, reason)
            return Delivery(target.name, target.shown, 0, reason, refused=due.terms.is_breach)


def _reason(context: Context, target: Target, error: Exception) -> str:
    reason = getattr(error, "strerror", None) or str(error)
    if isinstance(error, EngineError) and target.copy:
        # A condition that fails on a row quotes it, and the reason goes into lineage events.
        reason = masker_for(context, target.copy.product).error(reason)
    return scrubbed(reason, target.shown).rstrip(".")


def _stage(context: Context, near: NearFiles, due: DueContent, forced: bool) -> AbstractContextManager[Staged]:
    ahead.refuse(context, due.target)
    if due.terms.refusal:
        raise Refusal(due.terms.refusal)
    if due.target.kind is not CopyFormat.POSTGRESQL:
        if due.target.copy and due.target.path.resolve() == targets_of(context)[0].path.resolve():
            raise TidegateError("That file is the warehouse. Give the copy a file of its own.")
        if due.target.url:
            return remote.staged(context, near, due, forced)
        return files.staged(context, near, due, anew=forced)
    try:
        from tidegate.pipeline.delivery.writers import postgres
    except ImportError:
        raise TidegateError('Its driver is not installed. Run: pip install "tidegate[postgres]"') from None
    return postgres.staged(near.local, context.store, due, anew=forced)


def _row_count(context: Context, near: NearFiles, due: DueContent) -> int:
    copy, snapshot = due.target.copy, due.snapshot
    if copy and (copy.where or due.terms.view or due.terms.consents):
        rows = partial(rows_for, store=context.store, snapshot=snapshot, copy=copy, terms=due.terms)
        return int(near.run(lambda space: space.value(f"select count(*) from {rows(space)}")))
    held = (entry.version for name in due.target.products for entry in snapshot.by_product.get(name, {}).values())
    return sum(warehouse.part_of(snapshot, version)[1] for version in held)


def _swap(context: Context, due: DueContent, staged: Staged, started: datetime, forced: bool, rows: int) -> bool:
    target = due.target
    with context.ledger.write() as tx:
        now = read_due(tx, target, current_snapshot(tx, context.project))
        if now.content != due.content or not (forced or is_behind(tx, now)):
            return False
        # By file, because several copies can be tables of one.
        unfinished = deliveries.c.state == DeliveryState.CLAIMED
        here = deliveries.c.location == str(target.path)
        older: list[str] = list(tx.scalars(select(deliveries.c.staged).where(unfinished, here)))
        claim = _add(tx, context, due, DeliveryState.CLAIMED, staged.name)
    own = update(deliveries).where(deliveries.c.id == claim)
    try:
        if not staged.swap(older):
            return False
    except Exception:
        with context.ledger.write() as tx:
            tx.execute(own.values(state=DeliveryState.BROKEN))
        raise
    with context.ledger.write() as tx:
        earlier = update(deliveries).where(unfinished, deliveries.c.copy == target.name, deliveries.c.id < claim)
        tx.execute(earlier.values(state=DeliveryState.OVERTAKEN, finished_at=clock.now()))
        hooked = bool(target.copy and target.copy.after_delivery)
        has_effects = hooked and target.copy and target.copy.side_effects
        if has_effects and (last := last_attempt(tx, target.name, DeliveryState.DONE)):
            # A new label on the same rows must not set the effects off again.
            hooked = last.rows != due.rows or last.hook_due
        tx.execute(own.values(state=DeliveryState.DONE, finished_at=clock.now(), hook_due=hooked))
        _emit(tx, context, due, started)
        why = f"release {due.release}"
        audit_log.append(tx, context, "delivered", target.name, reason=why, tables=target.products, rows=rows)
    return True


def _add(
    tx: Connection, context: Context, due: DueContent, stage: DeliveryState, staged: str = "", error: str | None = None
) -> int:
    return add(
        tx,
        deliveries,
        copy=due.target.name,
        location=str(due.target.path),
        content=due.content,
        rows=due.rows,
        staged=staged,
        state=stage,
        run=context.run,
        release_id=due.snapshot.release,
        portions=[] if error else [list(copy_partition) for copy_partition in due.partitions],
        provisional=bool(due.target.copy and due.target.copy.provisional),
        claimed_at=clock.now(),
        error=error,
        hook_due=False,
    )


def _record_failure(context: Context, due: DueContent, started: datetime, reason: str) -> None:
    """The same failure again is no news. The outbox counts the attempts."""
    with context.ledger.write() as tx:
        last = last_attempt(tx, due.target.name, DeliveryState.DONE, DeliveryState.FAILED)
        if not last or last.error != reason:
            _add(tx, context, due, DeliveryState.FAILED, error=reason)
            _emit(tx, context, due, started, reason)


def _emit(tx: Connection, context: Context, due: DueContent, started: datetime, error: str | None = None) -> None:
    copy, version_ids = due.target.copy, due.version_ids
    if error is not None:
        done = last_attempt(tx, due.target.name, DeliveryState.DONE)
        version_ids = (
            [copy_partition.version_id for copy_partition in done.holding if copy_partition.version_id] if done else []
        )
    emitting.delivered(
        tx,
        context,
        copy=due.target.name,
        location=location_of(due.target),
        release=due.snapshot.release,
        version_ids=version_ids,
        columns=list(copy.columns) if copy and copy.columns else None,
        started=started,
        error=error,
    )


def _awaits_hook(context: Context, target: Target) -> bool:
    if not target.copy or not target.copy.after_delivery:
        return False
    with context.ledger.read() as tx:
        last = last_attempt(tx, target.name, DeliveryState.DONE)
    return bool(last and last.hook_due)


def _with_hook(context: Context, target: Target, delivery: Delivery | None) -> Delivery | None:
    if not target.copy or (delivery and delivery.error) or not _awaits_hook(context, target):
        return delivery
    if not (last := hooks.take_due(context, target.copy)):
        return delivery
    error = hooks.call(context, target.copy, last, location_of(target))
    delivery = delivery or Delivery(target.name, target.shown, last.release_id)
    return replace(delivery, error=error and f"its after_delivery hook failed: {error}")
