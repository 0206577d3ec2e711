"""What people put on an incident's record."""

from datetime import date

from tidegate import clock
from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.incidents.breaches.check import check_in
from tidegate.incidents.facts import items
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.lifecycle.opening import check_figure
from tidegate.next_action import NextAction
from tidegate.project.settings.incidents import IncidentRole
from tidegate.storage.context import Context
from tidegate.storage.records import incidents, journal
from tidegate.storage.records.incidents import EntryKind, Topic


def _said(text: str, what: str) -> str:
    if not text.strip():
        raise TidegateError(f"The {what} is empty. Give some text.")
    return text.strip()


def _write(
    context: Context, number: int, kind: EntryKind, topic: Topic, text: str, about: str = "", **facts: object
) -> None:
    """Saying the same thing twice in a row changes nothing."""
    with context.ledger.write() as tx:
        incidents.get(tx, number)
        earlier = [entry for entry in incidents.timeline(tx, number, topic) if entry.about == about]
        if not earlier or (earlier[-1].kind, earlier[-1].text, earlier[-1].facts) != (kind, text, facts):
            incidents.write(tx, context, number, kind, topic, text, about, **facts)


def note(context: Context, number: int, kind: EntryKind, text: str, reported_by: str = "") -> None:
    _write(context, number, kind, Topic.REPORTED if reported_by else Topic.NOTE, _said(text, "note"), reported_by)


def root_cause(context: Context, number: int, text: str) -> None:
    _write(context, number, EntryKind.OBSERVATION, Topic.ROOT_CAUSE, _said(text, "cause"))


def assign(context: Context, number: int, role: IncidentRole, holder: str) -> None:
    holder = _said(holder, "name")
    _write(context, number, EntryKind.DECISION, Topic.ROLE, f"{holder} has {role}.", role, holder=holder)


def set_severity(context: Context, number: int, level: int, reason: str) -> None:
    with context.ledger.write() as tx:
        incident = incidents.check_open(tx, number)
        if level == incident.severity:
            return
        if (check := check_in(incidents.timeline(tx, number, Topic.BREACH))) and check.is_breach:
            assess = NextAction("breach assess", number, help=True)
            raise Refusal(f"A breach of personal data is SEV1. If this incident is not a breach: {assess}")
        if level > incident.severity and not reason.strip():
            raise TidegateError(
                f"Incident {number} is SEV{incident.severity}, and is lowered only with a reason. Add --reason."
            )
        text = f"{'Lowered' if level > incident.severity else 'Raised'} to SEV{level}. {reason.strip()}".strip()
        incidents.write(tx, context, number, EntryKind.DECISION, Topic.SEVERITY, text, level=level)
        incidents.change(tx, incident, severity=level, peak_severity=min(level, incident.peak_severity))


def amend(context: Context, number: int, reason: str, **values: object) -> None:
    """Change what was declared. The timeline keeps what it was before."""
    with context.ledger.write() as tx:
        incident = incidents.get(tx, number)
        check_figure(context.project, incident.subject, str(values.get("figure", "")))
        new = {name: value for name, value in values.items() if value != getattr(incident, name)}
        if any(value is False for value in new.values()):
            journal.required_reason(reason)
        for name, value in new.items():
            text = f"{name.replace('_', ' ').capitalize()}: {value}, and was {getattr(incident, name)!s:.200}."
            incidents.write(tx, context, number, EntryKind.DECISION, Topic.CHANGED, f"{text} {reason}".strip(), name)
        incidents.change(tx, incident, **new)


def sign_off(context: Context, number: int, reader: str, *, retried: bool, agreed: bool, reason: str) -> None:
    sign_off_on(context, _open_case(context, number), reader, retried=retried, agreed=agreed, reason=reason)


def sign_off_on(context: Context, case: Case, reader: str, *, retried: bool, agreed: bool, reason: str) -> None:
    """Record an owner's word. It counts for the correction that the case has, and for no later one."""
    number = case.incident.id
    if reader not in (known := [each.name for each in case.reach.readers]):
        missed = f"If lineage missed this reader, see: {NextAction('lineage add-reader', help=True)}"
        raise TidegateError(
            f"{reader} is not a consumer that incident {number} reached. {suggest(reader, known)} {missed}"
        )
    if not case.correction.done:
        raise Refusal("\n".join(["There is no correction to agree to yet:", *case.correction.lines()]))
    release = case.correction.release
    # Where rows stay withdrawn, no release marks the correction.
    named = release or case.release
    said = {
        Topic.RETRIED: (retried, EntryKind.OBSERVATION, f"The task of {reader} was tried again on release {named}."),
        Topic.AGREED: (agreed, EntryKind.DECISION, f"The owner of {reader} agrees that release {named} is right."),
    }
    for topic, (meant, kind, text) in said.items():
        if meant:
            _write(context, number, kind, topic, f"{text} {reason}".strip(), reader, release=release, round=case.round)


def irreversible(context: Context, number: int, text: str, owner: str) -> str:
    case, text = _open_case(context, number), _said(text, "action")
    key = items.key_for(case, Topic.IRREVERSIBLE, text)
    _write(context, number, EntryKind.OBSERVATION, Topic.IRREVERSIBLE, text, key, owner=_said(owner, "owner"))
    return key


def unknown(context: Context, number: int, what: str | None, owner: str | None, next_check: date | None) -> list[str]:
    """`what` is an item's key, or a new question. Without it, every unknown that lacks an owner gets this one."""
    case = read_case(context, number)
    if next_check and next_check < clock.now().date():
        raise TidegateError(f"{next_check} has passed. Name the day of the next check.")
    if not what and not (owner and next_check):
        raise TidegateError("Say what is unknown, or give --owner and --next-check to all that lack them.")
    known = {item.key: item for item in items.unknowns(case)}
    if what and what not in known:
        text = _said(what, "question")
        key = items.key_for(case, Topic.UNKNOWN, text)
        chosen = [known.get(key) or items.Item(key, text)]
    else:
        chosen = [known[what]] if what else [item for item in known.values() if not item.is_looked_after]
    for item in chosen:
        due = next_check or item.next_check
        facts = {"owner": owner or item.owner, "next_check": due and due.isoformat()}
        _write(context, number, EntryKind.OBSERVATION, Topic.UNKNOWN, item.text, item.key, **facts)
    return [item.key for item in chosen]


def review(context: Context, number: int, key: str, reason: str) -> None:
    """Record what was done about an irreversible action, or the answer to an unknown."""
    case, reason = read_case(context, number), journal.required_reason(reason)
    topics = {item.key: Topic.REVIEWED for item in items.irreversibles(context, case)}
    topics |= {item.key: Topic.ANSWERED for item in items.unknowns(case)}
    if key not in topics:
        raise TidegateError(f"Incident {number} has no item {key}. {suggest(key, topics)}")
    _write(context, number, EntryKind.DECISION, Topic.ROOT_CAUSE if key == items.CAUSE else topics[key], reason, key)


def _open_case(context: Context, number: int) -> Case:
    with context.ledger.read() as tx:
        incidents.check_open(tx, number)
    return read_case(context, number)
