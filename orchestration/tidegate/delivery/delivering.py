"""Brings each target up to what is published now.

A delivery writes its file beside the target, claims the target in the ledger, and swaps the file in. A claim deletes
the staged files of all older ones first, so a slow old delivery has nothing left to swap over a newer one.
"""

import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import duckdb
from sqlalchemy import ColumnElement, Connection, select, update

from tidegate import clock
from tidegate.delivery.targets import Target, targets_of
from tidegate.engine.database import cause, scratch
from tidegate.errors import TidegateError
from tidegate.ledger import outbox, releases
from tidegate.ledger.context import Context
from tidegate.ledger.rows import add
from tidegate.ledger.schema import copies
from tidegate.publishing.reading import Edition, read_edition
from tidegate.store.files import flush

_deliveries = copies.deliveries
_CLAIMED, _DONE, _OVERTAKEN = "claimed", "done", "overtaken"
_ABANDONED_AFTER_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Delivery:
    copy: str
    path: str
    release: int
    error: str | None = None


def drain(context: Context) -> list[Delivery]:
    """Deliver what is behind. A target that fails stays queued, and holds up no other."""
    with context.ledger.read() as tx:
        messages = outbox.pending(tx, outbox.Topic.DELIVER)
    made, failed = [], {}
    for target in targets_of(context):
        shown = context.home.shown(target.path)
        try:
            if release := _deliver(context, target):
                made.append(Delivery(target.name, shown, release))
        except (OSError, duckdb.Error, TidegateError) as error:
            reason = cause(error) if isinstance(error, duckdb.Error) else getattr(error, "strerror", None) or str(error)
            made.append(Delivery(target.name, shown, 0, reason))
            failed.update(dict.fromkeys(target.products, f"{shown}: {reason}"))
    if messages:
        with context.ledger.write() as tx:
            for subject in {message.subject for message in messages}:
                outbox.settle(tx, (message for message in messages if message.subject == subject), failed.get(subject))
    return made


def behind(context: Context) -> list[Target]:
    edition = read_edition(context)
    with context.ledger.read() as tx:
        return [target for target in targets_of(context) if _is_behind(tx, target, edition)]


def wait_for(context: Context, products: set[str], seconds: float = 5) -> list[Target]:
    """Wait briefly for other processes' deliveries of these products, and return the ones that remain."""
    deadline = clock.machine_seconds() + seconds
    while True:
        with context.ledger.read() as tx:
            queued = [message for message in outbox.pending(tx, outbox.Topic.DELIVER) if message.subject in products]
        # One that has failed before is waiting for a retry, not under way.
        if all(message.attempts for message in queued) or clock.machine_seconds() > deadline:
            return [target for target in behind(context) if products.intersection(target.products)] if queued else []
        time.sleep(0.1)


def _of(target: Target, state: str) -> tuple[ColumnElement[bool], ...]:
    return _deliveries.c.copy == target.name, _deliveries.c.state == state


def _is_behind(tx: Connection, target: Target, edition: Edition) -> bool:
    newest = select(_deliveries).where(_deliveries.c.copy == target.name).order_by(_deliveries.c.id.desc()).limit(1)
    last = tx.execute(newest).first()
    if last is None:
        return any(product in edition.shelves for product in target.products)
    return last.state != _DONE or last.content != target.content(edition) or not target.path.exists()


def _deliver(context: Context, target: Target) -> int | None:
    """Return the release that was delivered, or None if there was nothing to do."""
    delivered = None
    while True:
        edition = read_edition(context)
        with context.ledger.read() as tx:
            if not _is_behind(tx, target, edition):
                return delivered
        context.progress(f"Writing {context.home.shown(target.path)}")
        target.path.parent.mkdir(parents=True, exist_ok=True)
        staged = target.path.with_name(f"{_staging_prefix(target)}{uuid.uuid4().hex}")
        try:
            with scratch(context.home.settings.memory_limit) as space:
                target.write(space, context.store, edition, staged)
            flush(staged)
            if _swap(context, target, edition, staged):
                delivered = edition.release
        finally:
            staged.unlink(missing_ok=True)


def _staging_prefix(target: Target) -> str:
    return f".{target.path.name}.tidegate-"


def _swap(context: Context, target: Target, edition: Edition, staged: Path) -> bool:
    content = target.content(edition)
    with context.ledger.write() as tx:
        now = Edition(releases.latest_number(tx), edition.project, releases.published(tx))
        if target.content(now) != content or not _is_behind(tx, target, now):
            return False
        older = tx.execute(select(_deliveries.c.id, _deliveries.c.staged).where(*_of(target, _CLAIMED))).all()
        claim = add(
            tx,
            _deliveries,
            copy=target.name,
            content=content,
            staged=str(staged),
            state=_CLAIMED,
            run=context.run,
            release_id=edition.release,
            claimed_at=clock.now(),
        )
    for other in older:
        Path(other.staged).unlink(missing_ok=True)
    try:
        # A log left by someone who wrote to the old database would be replayed into the new one.
        target.path.with_name(target.path.name + ".wal").unlink(missing_ok=True)
        staged.replace(target.path)
    except FileNotFoundError:
        return False
    flush(target.path.parent)
    with context.ledger.write() as tx:
        finish = update(_deliveries).values(finished_at=clock.now())
        tx.execute(finish.where(*_of(target, _CLAIMED), _deliveries.c.id < claim).values(state=_OVERTAKEN))
        tx.execute(finish.where(_deliveries.c.id == claim).values(state=_DONE))
    _remove_abandoned(target)
    return True


def _remove_abandoned(target: Target) -> None:
    for path in target.path.parent.iterdir():
        with suppress(OSError):
            left = path.name.startswith(_staging_prefix(target))
            if left and clock.machine_seconds() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
