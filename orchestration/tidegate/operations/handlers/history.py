"""`history`: the releases, and the decisions that people took."""

from dataclasses import asdict
from datetime import datetime

from sqlalchemy import select

from tidegate import prose
from tidegate.operations.definitions.daily import History
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.operations.runs import wording
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import BatchState, Change, ReleaseKind
from tidegate.storage.records import journal, releases, revisions

# What happens to every file is no part of the story of the releases.
_ROUTINE = (BatchState.ACCEPTED, BatchState.SUPERSEDED)


def history(call: Call, given: History) -> OperationResult:
    context, product = call.context, given.product
    concerned = {context.project.product(product).name, *context.project.ancestors(product)} if product else None
    changes: dict[int, list[Change]] = {}
    with context.ledger.read() as tx:
        for change in releases.changes(tx, *([schema.changes.c.product == product] if product else [])):
            changes.setdefault(change.release_id, []).append(change)
        made = [
            release for release in releases.find(tx) if release.id in changes or release.kind is ReleaseKind.RESTORE
        ]
        revised = revisions.find(tx)
        events = journal.events(tx, schema.events.c.kind.not_in(_ROUTINE))
        used = tx.execute(select(schema.waivers, schema.waiver_uses.c.version_id).join(schema.waiver_uses)).all()
        members, built, held = schema.input_members, schema.versions, schema.batches
        thinned = select(built.c.id.label("version_id"), held).join(members, members.c.inputs == built.c.inputs)
        rejecting = tx.execute(
            thinned.join(held, held.c.id == members.c.batch_id).where(held.c.rejected_count > 0)
        ).all()
    events = [event for event in events if not concerned or event.subject in concerned]
    rows: list[tuple[datetime, str, str, str, str]] = []
    views = []
    for release in made:
        own = changes.get(release.id, [])
        versions = {change.version_id for change in own}
        waivers = {row.id: row for row in used if row.version_id in versions}.values()
        remarks = [release.reason, *(f"{row.rule} waived by {row.actor}: {row.reason}" for row in waivers)]
        rejected = {row.id: row.rejected_count for row in rejecting if row.version_id in versions}
        remarks += [
            f"without {prose.count(count, 'rejected row')} of batch {batch}" for batch, count in rejected.items()
        ]
        listed = "; ".join(wording.by_table((change.product, change.partition) for change in own))
        what, why = f"release {release.id}, {release.kind}", "; ".join(filter(None, remarks))
        rows.append((release.made_at, what, listed, release.actor, why))
        views.append(
            {
                "release": release.id,
                "kind": release.kind,
                "at": release.made_at,
                "actor": release.actor,
                "reason": release.reason,
                "run": release.run,
                "changes": [
                    {"product": c.product, "partition": c.partition or None, "label": c.label if c.version_id else None}
                    for c in own
                ],
                "revisions": [
                    {"product": each.product, "revision": each.number, "notice": each.notice}
                    for each in revised
                    if each.release == release.id
                ],
                "rejected": [{"batch": batch, "rows": count} for batch, count in rejected.items()],
                "waivers": [{"id": w.id, "rule": w.rule, "actor": w.actor, "reason": w.reason} for w in waivers],
            }
        )
    rows += [(e.at, e.kind, prose.subject(e.subject, e.partition), e.actor, e.reason) for e in events]
    ordered = ((f"{at:%Y-%m-%d %H:%M}", *rest) for at, *rest in sorted(rows, key=lambda row: row[0]))
    lines = table(("when (UTC)", "what", "to", "by", "why"), ordered) if rows else ["Nothing has happened yet."]
    return OperationResult({"releases": views, "events": list(map(asdict, events))}, lines)
