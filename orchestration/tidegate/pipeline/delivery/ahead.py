"""After a restore, the warehouse or a copy may hold more than the ledger knows. It stays until a person decides."""

from collections.abc import Collection, Mapping
from contextlib import suppress

from sqlalchemy import Connection, delete, select

from tidegate import clock
from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.delivery.records import DeliveryState
from tidegate.pipeline.delivery.targets import WAREHOUSE, Target, delivered_to, targets_of
from tidegate.project.contracts.copies import CopyFormat
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add, add_all
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.ledger.schema.recovery import copies_ahead
from tidegate.storage.records import journal, outbox, releases
from tidegate.storage.recovery import delivered_releases, pairing

RESTORED = "restored"


def overwrite_action(name: str) -> NextAction:
    if name == WAREHOUSE:
        return NextAction("state overwrite", warehouse=True, reason=REASON)
    return NextAction("state overwrite", name, reason=REASON)


def reason(release: int) -> str:
    holds = f"holds release {release}," if release else "may hold rows"
    return f"{holds} from after the backup that the ledger was restored from"


def read(tx: Connection) -> dict[str, int]:
    return {row.copy: row.release for row in tx.execute(select(copies_ahead).order_by(copies_ahead.c.copy))}


def record(tx: Connection, context: Context, ahead: Mapping[str, int]) -> None:
    """Each also gets a broken delivery, so that nothing takes it to hold what the backup last sent it."""
    tx.execute(delete(copies_ahead).where(copies_ahead.c.copy.in_(list(ahead))))
    add_all(tx, copies_ahead, [{"copy": name, "release": release} for name, release in ahead.items()])
    for target in targets_of(context):
        if target.name in ahead and (release := releases.latest_number(tx)):
            empty = {"content": "", "rows": "", "staged": "", "portions": [], "provisional": False, "hook_due": False}
            made = {"run": context.run, "release_id": release, "claimed_at": clock.now(), **empty}
            where = {"copy": target.name, "location": str(target.path)}
            add(tx, deliveries, **where, **made, state=DeliveryState.BROKEN)


def refuse(context: Context, target: Target) -> None:
    """Call it before a delivery is staged."""
    if context.ledger.marker and not context.ledger.marker.may_write:
        # The store did not answer when the ledger was opened, so this may be an older one.
        pairing.require_matching_store(context.home, context.ledger, context.store)
    with context.ledger.read() as tx:
        release = read(tx).get(target.name)
    if release is not None:
        raise Refusal(f"This copy {reason(release)}. To replace those rows: {overwrite_action(target.name)}")


def refuse_if_delivered_by_another(context: Context) -> None:
    """Before the first release: what is on a server may be all that is left of a lost state folder."""
    with context.ledger.read() as tx:
        if not context.ledger.marker or releases.latest_number(tx):
            return
        if journal.events(tx, schema.events.c.kind == RESTORED):
            return
    for target in delivered_to(context):
        setting = ("copies", target.name) if target.copy else ("warehouse",)
        if _was_delivered(context, target) and not delivered_releases.is_shared(context.home, *setting):
            with context.ledger.read() as tx:
                # Another first run may have delivered it meanwhile.
                if releases.latest_number(tx):
                    return
            raise TidegateError(
                f"The ledger has no release, but {target.shown} was written from one that had. Nothing was changed. "
                "If `ledger`, `store` or `state` names the wrong place, correct it. "
                f"Otherwise: {NextAction('state restore')}"
            )


def _was_delivered(context: Context, target: Target) -> bool:
    """A server that does not answer must not stop the other copies' first release. Its delivery will say so."""
    from tidegate.storage.store.buckets import Buckets

    with suppress(TidegateError, ImportError):
        if target.copy and target.kind is CopyFormat.POSTGRESQL:
            from tidegate.pipeline.delivery.writers import postgres

            return postgres.has_labels(target.copy)
        if target.url and target.kind is not CopyFormat.ICEBERG:
            entry = Buckets(context.home.settings.s3).entry(target.url)
            return entry is not None and "tidegate-content" in entry.metadata
    return False


def allow(context: Context, names: Collection[str], why: str) -> None:
    why = journal.required_reason(why)
    with context.ledger.write() as tx:
        ahead = read(tx)
        for name in names:
            if name not in ahead:
                raise TidegateError(f"{name} is not ahead of the ledger. {suggest(name, ahead.keys() - {WAREHOUSE})}")
            journal.note(tx, context, "allowed to be overwritten", name, reason=why)
        tx.execute(delete(copies_ahead).where(copies_ahead.c.copy.in_(list(names))))
        allowed = [target for target in targets_of(context) if target.name in names]
        for product in sorted({product for target in allowed for product in target.products}):
            outbox.queue(tx, outbox.OutboxTopic.DELIVER, product)
