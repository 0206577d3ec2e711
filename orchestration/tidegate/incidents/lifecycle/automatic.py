"""Opens incidents for blocking breaches and scan findings, keeps them true, and closes those that a check caught."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date

from sqlalchemy import Connection, select

from tidegate import clock
from tidegate.alerts.levels import Cause
from tidegate.alerts.links import incident_page
from tidegate.alerts.notices import queue_notice
from tidegate.incidents.facts import shared_input
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.facts.correction import keys_of
from tidegate.incidents.lifecycle import closing, opening, relapses
from tidegate.incidents.lifecycle.opening import BadData, Declaration
from tidegate.incidents.lifecycle.tracking import bring_up_to_date
from tidegate.incidents.review import schedule
from tidegate.next_action import NextAction, Placeholder
from tidegate.pipeline.alerting.causes import current_causes
from tidegate.pipeline.delivery.deliver import drain
from tidegate.pipeline.gate.timeliness import is_excused
from tidegate.pipeline.labels import derivation
from tidegate.project.settings.incidents import Detection, IncidentClass
from tidegate.project.settings.routes import AlertKind
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.incidents import entries, pins
from tidegate.storage.ledger.schema.incidents import incidents as table
from tidegate.storage.ledger.schema.policy import raised
from tidegate.storage.ledger.types import Batch, BatchState, Label, Version
from tidegate.storage.records import batches, incidents, outbox, versions
from tidegate.storage.records.incidents import EntryKind, Incident, IncidentState, PinKind, Topic


@dataclass
class Watched:
    # For each thing that is new.
    lines: list[str] = field(default_factory=list)
    # What could not be done, with its error.
    failures: list[tuple[str, Exception]] = field(default_factory=list)

    @contextmanager
    def alone(self, what: str) -> Iterator[None]:
        """One incident's trouble must not keep the others from being followed."""
        try:
            yield
        except Exception as error:
            self.failures.append((what, error))


def watch(context: Context) -> Watched:
    before, done = _open_numbers(context), Watched()
    for incident in relapses.watched(context):
        with done.alone(f"Incident {incident.id} could not be checked for a relapse"):
            done.lines += relapses.reopen_if_relapsed(context, incident.id)
    causes = current_causes(context) if context.home.settings.mode != "observe" else []
    exposures = [(_raise_exposure, cause) for cause in causes if cause.kind is AlertKind.EXPOSURE]
    for record, cause in [*exposures, *((_take_up, cause) for cause in causes if cause.blocking)]:
        with done.alone(f"No incident could be opened for {cause.table}"):
            done.lines += record(context, cause)
    for number in (numbers := _open_numbers(context)):
        with done.alone(f"Incident {number} could not be brought up to date"):
            done.lines += bring_up_to_date(context, case := read_case(context, number))
            if case.was_caught and case.correction.done and case.incident.failure is not IncidentClass.EXPOSURE:
                done.lines += _close_unaided(context, number)
    if not before == numbers == _open_numbers(context):
        # Labels follow what incidents call bad, and closing one lifts its holds.
        done.lines += _deliver_what_is_queued(context)
    _chase_unknowns(context)
    schedule.remind(context)
    return done


def _open_numbers(context: Context) -> list[int]:
    with context.ledger.read() as tx:
        return [incident.id for incident in incidents.still_open(tx)]


def _deliver_what_is_queued(context: Context) -> list[str]:
    derivation.catch_up(context)
    with context.ledger.read() as tx:
        untried = any(not message.attempts for message in outbox.pending(tx, outbox.OutboxTopic.DELIVER))
    return [line for delivery in drain(context) for line in delivery.lines()] if untried else []


def _close_unaided(context: Context, number: int) -> list[str]:
    case = read_case(context, number)
    if not case.was_caught or closing.obstacles(context, case):
        return []
    return closing.finish(context, case, " ".join(_how_it_ended(context, case)))


def _how_it_ended(context: Context, case: Case) -> Iterator[str]:
    incident, release, state = case.incident, case.correction.release, case.state
    if release <= case.timeline[0].facts["release"]:
        yield "Nothing is stopped any more, and no new rows were published."
    elif all(state.published[each.product][each.partition].label is Label.GOOD for each in case.correction.versions):
        yield f"Good data is published, as of release {release}."
    else:
        yield f"New rows are published, as of release {release}, and not all of them are labelled good."
    yield from (f"Batch {each.id} was rejected." for each in case.bad_batches if each.state is BatchState.REJECTED)
    stopped = {each.partition for each in case.bad_batches} | {each.partition for each in case.bad_versions}
    tables = context.project.tables
    for key in sorted(stopped) if incident.subject in tables else ():
        if key and is_excused(context.project, state, incident.subject, key):
            yield f"Nothing is expected of {incident.subject} {key}."
    if case.beside:
        beside = shared_input.named(case.beside)
        yield f"The blocked rows were never published, but {beside} went out from the same input, and readers had that."
    elif stopped:
        yield "The ledger shows that no reader had the bad rows."
    else:
        yield "What was stopped has passed its rules since."


def _take_up(context: Context, cause: Cause) -> list[str]:
    with context.ledger.read() as tx:
        if not any(_unclaimed(tx, cause)):
            return []
    with context.ledger.write() as tx:
        landed, built = _unclaimed(tx, cause)
        if not (partitions := sorted(each.partition for each in (*landed, *built))):  # type: ignore[attr-defined]
            return []
        ends = partitions[0], partitions[-1]
        if incident := next((each for each in incidents.still_open(tx) if _repeats(context, each, cause)), None):
            incidents.write(tx, context, incident.id, EntryKind.OBSERVATION, Topic.REPEAT, cause.title)
            lines = [f"Incident {incident.id} is still open, and the same failure has happened again."]
        else:
            declared = Declaration(BadData(cause.table), _class_of(cause), cause.title, Detection.CHECK)
            incident = opening.create(tx, context, declared, *ends, automatic=True)
            broken = f"These rules did not pass: {', '.join(cause.rules)}. See: {cause.next_action}"
            incidents.write(tx, context, incident.id, EntryKind.OBSERVATION, Topic.SYMPTOM, broken)
            lines = [f"Incident {incident.id} is open, and closes itself when good data is published."]
        opening.include(tx, context, incident, cause.table, ends, landed, built)
    return lines


def _unclaimed(tx: Connection, cause: Cause) -> tuple[list[Batch], list[Version]]:
    """A batch that a person found bad broke no rule, and its incident is that person's to open.

    One that came early has not been read, and holds nothing up.
    """
    in_force = select(pins.c.kind, pins.c.ref).join(table).where(pins.c.bad, table.c.state != IncidentState.CLOSED)
    claimed = {(row.kind, row.ref) for row in tx.execute(in_force.where(pins.c.name == cause.table))}
    landed = batches.by_id(tx, [each for each in cause.batch_ids if (PinKind.BATCH, str(each)) not in claimed])
    built = versions.by_id(tx, (each for each in cause.version_ids if (PinKind.VERSION, str(each)) not in claimed))
    return [batch for batch in landed if not (batch.found_bad or batch.is_early)], list(built.values())


def _repeats(context: Context, incident: Incident, cause: Cause) -> bool:
    """A correction that is stopped in its turn belongs to the incident that it was meant to end."""
    if incident.automatic:
        return incident.subject == cause.table
    keys = keys_of(context.project, incident, cause.table)
    way = {*incident.tables, *context.project.ancestors(incident.subject)}
    return cause.table in way and all(partition in keys for partition in cause.partitions)


def _class_of(cause: Cause) -> IncidentClass:
    repeats = (
        rule == "primary_key" or rule.endswith(".unique") or rule.startswith("dbt.unique_") for rule in cause.rules
    )
    return IncidentClass.DUPLICATE if any(repeats) else IncidentClass.WRONG_VALUE


def _unraised(tx: Connection, cause: Cause) -> dict[str, list[int]]:
    """Each batch and version is raised once, so an incident that was dismissed stays so until new data comes."""
    parts = (cause, *cause.effects)
    known = select(raised).where(raised.c.name.in_([part.table for part in parts]))
    seen = {(row.name, row.ref) for row in tx.execute(known)}
    new = {p.table: [ref for ref in (*p.batch_ids, *p.version_ids) if (p.table, ref) not in seen] for p in parts}
    return {name: refs for name, refs in new.items() if refs}


def _raise_exposure(context: Context, cause: Cause) -> list[str]:
    with context.ledger.read() as tx:
        if not _unraised(tx, cause):
            return []
    with context.ledger.write() as tx:
        if not (new := _unraised(tx, cause)):
            return []
        add_all(tx, raised, [{"name": name, "ref": ref} for name, refs in new.items() for ref in refs])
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
            suspect = BadData(cause.table)
            declared = Declaration(suspect, IncidentClass.EXPOSURE, cause.title, how, personal_data=bool(built))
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


def _chase_unknowns(context: Context) -> None:
    """Remind each unknown's owner once, on the day of its next check, however long ago the incident closed."""
    topics = (Topic.UNKNOWN, Topic.ANSWERED, Topic.ROOT_CAUSE)
    with context.ledger.read() as tx:
        said = tx.execute(select(entries).where(entries.c.topic.in_(topics)).order_by(entries.c.id))
        latest = {(row.incident_id, "cause" if row.topic == Topic.ROOT_CAUSE else row.about): row for row in said}
    due = {
        key: row
        for key, row in latest.items()
        if row.facts.get("owner") and date.fromisoformat(row.facts["next_check"] or "9999-12-31") <= clock.now().date()
    }
    if not due:
        return
    with context.ledger.write() as tx:
        for (number, item), row in due.items():
            answer = NextAction("incident review", number, item, reason=Placeholder("ANSWER"))
            title = f"Incident {number}: an open question is due to be checked"
            lines = [row.text, f"If you know the answer: {answer}"]
            key, link = f"incident/{number}/unknown/{row.id}", incident_page(number)
            queue_notice(tx, context, key, row.facts["owner"], title, lines, link=link)
