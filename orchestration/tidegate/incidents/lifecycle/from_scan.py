"""Opens an incident for what the scan found."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from tidegate.alerts.levels import Cause
from tidegate.incidents.lifecycle import opening
from tidegate.incidents.lifecycle.opening import BadData, Declaration
from tidegate.next_action import NextAction
from tidegate.project.settings.incidents import Detection, IncidentClass
from tidegate.project.settings.routes import AlertKind
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.policy import raised
from tidegate.storage.records import batches, incidents, versions
from tidegate.storage.records.incidents import EntryKind, Topic


def raise_exposures(context: Context, causes: Sequence[Cause]) -> list[str]:
    """Each batch and version is raised once, so an incident that was dismissed stays so until new data comes."""
    return [line for cause in causes if cause.kind is AlertKind.EXPOSURE for line in _raise(context, cause)]


def _new(tx: Connection, cause: Cause) -> dict[str, list[int]]:
    parts = (cause, *cause.effects)
    known = select(raised).where(raised.c.name.in_([part.table for part in parts]))
    seen = {(row.name, row.ref) for row in tx.execute(known)}
    new = {p.table: [ref for ref in (*p.batch_ids, *p.version_ids) if (p.table, ref) not in seen] for p in parts}
    return {table: refs for table, refs in new.items() if refs}


def _raise(context: Context, cause: Cause) -> list[str]:
    with context.ledger.read() as tx:
        if not _new(tx, cause):
            return []
    with context.ledger.write() as tx:
        if not (new := _new(tx, cause)):
            return []
        add_all(tx, raised, [{"name": table, "ref": ref} for table, refs in new.items() for ref in refs])
        feeds = context.project.feeds
        built = {name: list(versions.by_id(tx, refs).values()) for name, refs in new.items() if name not in feeds}
        landed = batches.by_id(tx, new.get(cause.table, ()) if cause.table in feeds else ())
        keys = sorted(each.partition for each in landed) or sorted(cause.partitions)
        alike = (each for each in incidents.still_open(tx) if each.failure is IncidentClass.EXPOSURE)
        if incident := next((each for each in alike if each.subject == cause.table), None):
            incidents.write(tx, context, incident.id, EntryKind.OBSERVATION, Topic.REPEAT, cause.title)
            line = f"Incident {incident.id} is still open, and the same failure has happened again."
        else:
            how = Detection.ALERT if built else Detection.CHECK
            declared = Declaration(
                BadData(cause.table), IncidentClass.EXPOSURE, cause.title, how, personal_data=bool(built)
            )
            # Nothing was stopped, so it needs a person as one that was declared does.
            incident = opening.create(tx, context, declared, keys[0], keys[-1], automatic=False)
            line = f"Incident {incident.id} is open: {cause.title}. See: {NextAction('incident show', incident.id)}"
        for part in (part for part in (cause, *cause.effects) if part.table in new):
            found = f"The scan of {part.table}: {'; '.join(detail.message for detail in part.details)}."
            incidents.write(tx, context, incident.id, EntryKind.OBSERVATION, Topic.SYMPTOM, found)
        # A batch is not pinned: that would count all that is built from it as exposed, with or without the column.
        opening.include(tx, context, incident, cause.table, (keys[0], keys[-1]), (), ())
        for name, own in built.items():
            partitions = sorted(version.partition for version in own)
            opening.include(tx, context, incidents.get(tx, incident.id), name, (partitions[0], partitions[-1]), (), own)
        if built:
            incidents.change(tx, incidents.get(tx, incident.id), personal_data=True)
    return [line]
