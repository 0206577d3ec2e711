"""Watches closed incidents, and reopens one whose proof no longer holds."""

from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import select

from tidegate import clock, digests
from tidegate.incidents.consumers.copy_exposure import CopyContent, copy_exposures
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.lifecycle.closing import reopen
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.copies import verification_findings, verifications
from tidegate.storage.ledger.schema.incidents import incidents as table
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import Incident, IncidentState, Topic


def watched(context: Context) -> list[Incident]:
    since = clock.now() - timedelta(days=context.home.settings.incidents.watch_days)
    with context.ledger.read() as tx:
        closed = incidents.find(tx, table.c.state == IncidentState.CLOSED, table.c.closed_at > since)
    return [incident for incident in closed if incident.published_at or not incident.automatic]


def read_copies(context: Context) -> None:
    """Verify the copies of the watched incidents. The findings go to the ledger, where a relapse is looked for."""
    if copies := _watched_copies(context):
        from tidegate.pipeline.verify.verification import verify_copies

        verify_copies(context, [copy.name for copy in copies])


def copies_state(context: Context) -> str | None:
    """Return a key that changes when a watched file does, and each hour for a copy on a server."""

    def state(copy: Copy) -> object:
        if copy.address.kind is CopyFormat.POSTGRESQL or copy.address.is_remote:
            return f"{clock.now():%F %H}"
        path = context.home.path(copy.address.location)
        return path.exists() and (path.stat().st_ctime_ns, path.stat().st_size)

    states = {copy.name: state(copy) for copy in _watched_copies(context)}
    return digests.of(states)[:16] if states else None


def _watched_copies(context: Context) -> list[Copy]:
    incident_ids = [incident.id for incident in watched(context)]
    with context.ledger.read() as tx:
        names = {entry.about for number in incident_ids for entry in incidents.timeline(tx, number, Topic.READER)}
    return [copy for copy in with_added_copies(context).project.copies.values() if copy.name in names and copy.target]


def reopen_if_relapsed(context: Context, number: int) -> list[str]:
    if not (reasons := " ".join(dict.fromkeys(_relapses(context, read_case(context, number))))):
        return []
    reopen(context, number, reasons)
    return [f"Incident {number} is reopened. {reasons}"]


def _relapses(context: Context, case: Case) -> Iterator[str]:
    closing, known = case.entries(Topic.CLOSED)[-1], case.latest(Topic.READER)
    for bad in case.reach.wrong:
        if bad.published[-1].until is None:
            yield f"{bad.product} has the bad rows again."
    # A reader that is declared later never went without anything.
    for reader in case.reach.readers if case.reach.published else ():
        if reader.name not in known and (reader.kind == "added" or reader.basis != "declared"):
            yield f"{reader.name} was affected too."
    found = verification_findings.c
    since = select(verification_findings).join(verifications).where(verifications.c.at >= closing.at)
    since = since.where(found.verification_id > (closing.facts["verification"] or 0), found.outcome == "gap")
    with context.ledger.read() as tx:
        gaps = tx.execute(since.where(found.table.in_(case.incident.tables))).all()
    for gap in (gap for gap in gaps if gap.subject in known or gap.subject not in context.project.copies):
        if gap.matches_release is None:
            yield f"Verification {gap.verification_id} found a gap in {gap.subject}."
        elif gap.matches_release < closing.facts["release"]:
            yield f"{gap.subject} has gone back to release {gap.matches_release}."
        elif any(
            each.name == gap.subject and each.has is CopyContent.BAD_ROWS for each in copy_exposures(context, case)
        ):
            # Where rows stay withdrawn, no release marks the correction.
            yield f"{gap.subject} has the bad rows again."
