"""What each affected consumer's owner is told, whenever things change for that consumer's own copy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from sqlalchemy import Connection

from tidegate import prose
from tidegate.alerts import links
from tidegate.alerts.notices import find_notice
from tidegate.alerts.writer import local_time
from tidegate.incidents.consumers import copy_wording, incident_messages
from tidegate.incidents.consumers.copy_exposure import CopyContent, CopyExposure
from tidegate.incidents.facts import figures, shared_input
from tidegate.incidents.facts.case import Case
from tidegate.next_action import NextAction, recording
from tidegate.project.settings.incidents import IncidentClass
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.impact.results import Reader
from tidegate.storage.context import Context
from tidegate.storage.records import incidents
from tidegate.storage.records.incidents import EntryKind, Incident, IncidentState, TimelineEntry, Topic


class NoticeKind(StrEnum):
    # The spread is stopped, which takes nothing away.
    CONTAINMENT = "containment"
    REMOVAL = "removal"
    # It was rid of the bad rows, and may have them again.
    RELAPSE = "relapse"
    # A correction is published, and this reader is not known to have it.
    PENDING = "pending correction"
    CORRECTION = "correction"
    CLOSURE = "closure"
    REOPENING = "reopening"


@dataclass(frozen=True)
class NoticeDraft:
    key: str
    moment: NoticeKind
    exposure: CopyExposure
    title: str
    lines: list[str]


@dataclass(frozen=True)
class ReaderAccount:
    headline: str
    had: list[str]
    changed: list[str]
    to_do: list[str]


def due(context: Context, case: Case, exposures: Sequence[CopyExposure]) -> list[NoticeDraft]:
    """A reader that is found late is told where things stand now, and not what it has missed."""
    incident, readers, drafts = case.incident, {reader.name: reader for reader in case.reach.readers}, []
    for exposure in (each for each in exposures if each.owner and each.name in readers):
        reader, last = readers[exposure.name], case.latest(Topic.NOTICE).get(exposure.name)
        if (moment := _moment(case, exposure, last)) and _is_news(context, case, exposure, moment, last):
            key = f"incident/{incident.id}/{case.round}/{moment}/{reader.name}/after-{last.id if last else 0}"
            title = f"{reader.name}: incident {incident.id} {_headline(exposure, moment)} ({incident.title})"
            had, error = _received(context, case, reader, exposure), _error(context, case, reader)
            lines = [
                # Once it is measured, the error is the news.
                *(had if not exposure.got_at else (*error, *had) if case.correction.done else (*had, *error)),
                *_advice(context, case, exposure, moment),
            ]
            drafts.append(NoticeDraft(key, moment, exposure, title, lines))
    return drafts


def _moment(case: Case, exposure: CopyExposure, last: TimelineEntry | None) -> NoticeKind | None:
    if case.incident.state is IncidentState.CLOSED:
        return NoticeKind.CLOSURE
    if last and _is_as_when_reopened(case, exposure):
        return NoticeKind.REOPENING
    if case.correction.done:
        return NoticeKind.CORRECTION if exposure.has is CopyContent.CORRECTION else NoticeKind.PENDING
    if exposure.is_clear:
        return NoticeKind.REMOVAL if exposure.got_at else None
    if last and last.facts["moment"] != NoticeKind.CONTAINMENT and not exposure.stopped_at:
        return NoticeKind.RELAPSE
    return NoticeKind.CONTAINMENT if exposure.stopped_at or case.incident.contained_at else None


def _is_as_when_reopened(case: Case, exposure: CopyExposure) -> bool:
    """What was proof before a reopening is in doubt, so it takes something new to call a copy corrected again."""
    opening = case.entries(Topic.OPENED, Topic.REOPENED)[-1]
    if opening.topic is not Topic.REOPENED:
        return False
    told = [entry for entry in case.entries(Topic.NOTICE) if entry.about == exposure.name and entry.id > opening.id]
    if not told:
        return True
    said, since = told[-1].facts, exposure.evidence_at and exposure.evidence_at > opening.at
    unchanged = (said.get("has"), said.get("correction")) == (exposure.has, _correction(case))
    return said["moment"] == NoticeKind.REOPENING and unchanged and not (since and exposure.is_clear)


def _correction(case: Case) -> int | None:
    return case.correction.release if case.correction.done else None


def _is_news(
    context: Context, case: Case, exposure: CopyExposure, moment: NoticeKind, last: TimelineEntry | None
) -> bool:
    if not last or last.id < case.round or last.facts["moment"] != moment:
        return True
    if case.correction.done and moment is not NoticeKind.CLOSURE:
        # A sign-off counts for one correction, and a link to give it lasts only so long.
        is_awaited = exposure.name not in case.said_since_correction(Topic.AGREED)
        has_expired = context.home.settings.console.address and case.state.now >= last.at + links.LIFETIME
        if is_awaited and (has_expired or last.facts.get("correction", _correction(case)) != _correction(case)):
            return True
    return exposure.has is CopyContent.BAD_ROWS and last.facts.get("has") == CopyContent.NO_BAD_ROWS


def link_claims(case: Case, reader: str, owner: str | None) -> list[object]:
    """What a reader's link vouches for. After a restore another incident can get the same number, hence the time."""
    incident = case.incident
    return [incident.id, int(incident.opened_at.timestamp()), reader, owner, case.round, _correction(case)]


def _tell(
    tx: Connection,
    context: Context,
    case: Case,
    reader: str,
    owner: str | None,
    key: str,
    title: str,
    lines: Sequence[str],
    *,
    is_over: bool,
) -> bool:
    claims = link_claims(case, reader, owner)
    return incident_messages.tell(
        tx, context, case.incident, key, title, lines, team=owner, about=reader, is_over=is_over, claims=claims
    )


def account(context: Context, case: Case, reader: Reader, exposure: CopyExposure) -> ReaderAccount:
    """Say what a notice would say now, for someone who has no command line."""
    moment = _moment(case, exposure, case.latest(Topic.NOTICE).get(reader.name)) or NoticeKind.CONTAINMENT
    with recording() as commands:
        advice = list(_advice(context, case, exposure, moment))
    return ReaderAccount(
        f"Incident {case.incident.id} {_headline(exposure, moment)}",
        list(_received(context, case, reader, exposure)),
        list(_error(context, case, reader)) if exposure.got_at else [],
        [line for line in advice if not any(command in line for command in commands)],
    )


def queue(tx: Connection, context: Context, case: Case, drafts: Sequence[NoticeDraft]) -> list[str]:
    lines = []
    for draft in drafts:
        name, owner = draft.exposure.name, draft.exposure.owner
        said, is_over = (draft.key, draft.title, draft.lines), draft.moment is NoticeKind.CLOSURE
        if _tell(tx, context, case, name, owner, *said, is_over=is_over):
            lines.append(f"Notice of {draft.moment} to {owner}, for {name}.")
            facts = copy_wording.claims(draft.exposure)
            facts |= {"key": draft.key, "moment": draft.moment, "owner": owner, "correction": _correction(case)}
            incidents.write(tx, context, case.incident.id, EntryKind.DECISION, Topic.NOTICE, lines[-1], name, **facts)
    return lines


def told_of_the_correction(tx: Connection, case: Case) -> frozenset[str]:
    """Return the consumers to whom word of it has really been sent, since the incident was last opened."""
    return frozenset(
        entry.about
        for entry in case.entries(Topic.NOTICE)
        if entry.id > case.round
        if entry.facts["moment"] == NoticeKind.CORRECTION or entry.facts.get("correction") is not None
        if (sent := find_notice(tx, entry.facts["key"])) and sent.sent_at and not sent.unrouted
    )


def call_off(tx: Connection, context: Context, case: Case, reason: str) -> None:
    """Whoever was warned has to hear that it was a false alarm."""
    incident = case.incident
    for name, entry in case.latest(Topic.NOTICE).items():
        key = f"incident/{incident.id}/{case.round}/{NoticeKind.CLOSURE}/{name}"
        title = f"{name}: incident {incident.id} is dismissed ({incident.title})"
        _tell(tx, context, case, name, entry.facts["owner"], key, title, [reason], is_over=True)


def tell_of_reopening(tx: Connection, context: Context, incident: Incident, reason: str) -> None:
    key = f"incident/{incident.id}/{incidents.timeline(tx, incident.id)[-1].id}/reopened"
    title = f"Incident {incident.id} is reopened: {incident.title}"
    lines = [reason, f"Next: {NextAction('incident next', incident.id)}"]
    incident_messages.tell(tx, context, incident, key, title, lines, page=incident.severity == 1)


def _headline(exposure: CopyExposure, moment: NoticeKind) -> str:
    own = {
        CopyContent.BAD_ROWS: "you still have the bad rows",
        CopyContent.GAP: "you still go without the data",
        CopyContent.UNKNOWN: "your data is unverified",
        CopyContent.NO_BAD_ROWS: "you have none of the bad rows",
    }.get(exposure.has)
    if moment is NoticeKind.CORRECTION:
        return "is corrected"
    if moment is NoticeKind.CLOSURE:
        return "is closed" if exposure.is_clear else f"is closed, and {own}"
    if moment is NoticeKind.REOPENING:
        return "is reopened" if exposure.is_clear else f"is reopened, and {own}"
    if moment is NoticeKind.PENDING:
        return "has a correction that you lack" if exposure.is_clear else f"has a correction, and {own}"
    if moment is NoticeKind.CONTAINMENT and exposure.stopped_at and exposure.has is not CopyContent.GAP:
        return f"has stopped spreading, and {own}"
    return f"is open, and {own}"


def _received(context: Context, case: Case, reader: Reader, exposure: CopyExposure) -> Iterator[str]:
    incident, since, until = case.incident, exposure.got_at, exposure.taken_at
    if since is None:
        yield f"{reader.name} got rows that were built from the bad data, and they proved to be right."
        return
    when = f"from {local_time(context, since)}"
    # Of a copy that its owner writes, it is known only when it was first seen without them.
    if exposure.managed and until:
        when += f" until {local_time(context, until)} ({prose.hours(until - since)})"
    if case.is_absence:
        lacking = prose.subject(incident.subject, prose.span(incident.first, incident.last))
        yield f"{reader.name} went without {'current ' * (incident.failure is IncidentClass.STALE)}{lacking} {when}."
    else:
        what = shared_input.named((bad for bad in case.reach.wrong if bad.version in reader.versions), "; ")
        rows = "rows that should not have been shown" if incident.failure is IncidentClass.EXPOSURE else "wrong rows"
        verb = "had" if reader.basis == "observed" else "could take"
        yield f"{reader.name} {verb} {rows} of {what or ', '.join(reader.reads)}, {when}."
    yield copy_wording.state(context, case, exposure)


def _error(context: Context, case: Case, reader: Reader) -> Iterator[str]:
    incident = case.incident
    if not case.reach.wrong or incident.failure is IncidentClass.EXPOSURE:
        return
    if not case.correction.done:
        estimate = incident.error_percent and f"about {float(incident.error_percent):.2f}%, by the latest estimate"
        yield f"The bad figures are off by {estimate}." if estimate else "How far the figures are off is not known yet."
        return
    # Where it is not known which versions it read, it still gets no figure of a table that it does not read.
    read = reader.versions or tuple(bad.version for bad in case.reach.wrong if bad.product in reader.reads)
    if not (reader := replace(reader, versions=read)).versions:
        return
    copy = context.project.copies.get(reader.name)
    offsets = figures.ranked(incident, figures.measure(context, case, reader.versions or None, copy))
    own = (bad for bad in case.reach.wrong if not reader.versions or bad.version in reader.versions)
    notable = [each for each in offsets if each.column == incident.figure or not each.is_negligible] or offsets
    for each in notable[:4]:
        if each.column != figures.ROWS and masker_for(context, each.product).hides(each.column):
            yield f"{each.product}: {each.column} was off. It is classified, so its figures are not quoted."
        else:
            yield f"{each.product}: {each.worded(incident.unit if each.column == incident.figure else '')}."
    if any(bad.partition not in case.state.published.get(bad.product, ()) for bad in own):
        yield "Some of the bad rows were taken away with nothing in their place. No figure here counts those."
    elif not offsets:
        yield "No total has moved, though single rows may have."


def _advice(context: Context, case: Case, exposure: CopyExposure, moment: NoticeKind) -> Iterator[str]:
    if moment is NoticeKind.REOPENING:
        yield f"The incident was reopened because: {case.entries(Topic.REOPENED)[-1].text}"
    if moment is NoticeKind.CLOSURE and exposure.is_clear:
        yield "There is nothing more to do. If you still see the problem, tell whoever is on call."
    elif moment is NoticeKind.CLOSURE:
        yield "Do not rely on those rows until they are replaced. To have that done, tell whoever is on call."
    elif case.correction.done:
        yield from _taking_the_correction(context, case, exposure, moment)
    elif case.is_absence:
        yield "Treat these figures as incomplete until the data has come."
    elif case.incident.failure is IncidentClass.EXPOSURE:
        yield "Do not open or pass on what you took from this data, and list where it has gone."
    else:
        yield "Do not use these figures until the correction, and list what was decided or sent on them."


def _taking_the_correction(context: Context, case: Case, exposure: CopyExposure, moment: NoticeKind) -> Iterator[str]:
    has_it = exposure.has is CopyContent.CORRECTION
    is_named = case.correction.versions and moment is not NoticeKind.REOPENING
    if is_named:
        yield f"Release {case.correction.release} has the correction."
    if not has_it and not exposure.managed:
        yield "Refresh your data from it." if is_named else "Refresh your data."
    agree = NextAction("incident sign-off", case.incident.id, exposure.name, retried=True)
    if (remedy := copy_wording.remedy(context, case, exposure)) and not remedy.endswith(str(agree)):
        yield remedy
    yield f"{'Repeat' if has_it else 'Then repeat'} your task, and if it comes out right: {agree}"
