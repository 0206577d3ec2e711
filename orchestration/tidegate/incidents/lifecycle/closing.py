"""Closing on proof, dismissing, and reopening."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, update

from tidegate import clock
from tidegate.errors import Refusal
from tidegate.incidents.breaches.check import BreachCheck, check_in
from tidegate.incidents.breaches.scope import why_check
from tidegate.incidents.consumers import copy_wording, incident_messages, notices
from tidegate.incidents.consumers.copy_exposure import CopyContent, CopyExposure, copy_exposures
from tidegate.incidents.facts import items
from tidegate.incidents.facts.case import Case, read_case
from tidegate.incidents.lifecycle.tracking import bring_up_to_date, has_moved_on, note_copies
from tidegate.incidents.review import findings, schedule
from tidegate.incidents.review.proposals import upstream_gap
from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.delivery.resend_decisions import ResendChoice
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.verify.findings import Verification, VerificationFinding
from tidegate.project.project import Project
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.restatements import suspicions
from tidegate.storage.ledger.types import BatchState, Hold
from tidegate.storage.records import incidents, journal, outbox
from tidegate.storage.records.incidents import EntryKind, Incident, IncidentState, Topic
from tidegate.storage.records.state import active_holds


@dataclass(frozen=True)
class Obstacle:
    condition: str
    subject: str
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()


@dataclass(frozen=True)
class ClosingFacts:
    context: Context
    case: Case
    # Empty while only the ledger has been asked.
    findings: Sequence[VerificationFinding]
    # The consumers whose notice of the correction has really been sent.
    told: frozenset[str]
    # Copies with side effects that wait for a decision, and those that it was decided to leave as they are.
    undecided: tuple[str, ...]
    kept: tuple[str, ...]
    exposures: Sequence[CopyExposure]

    @property
    def number(self) -> int:
        return self.case.incident.id


def _uncorrected(facts: ClosingFacts) -> Iterator[Obstacle]:
    for line in facts.case.correction.lines():
        yield Obstacle("correction", facts.case.incident.subject, line, "")


def _unproven(facts: ClosingFacts) -> Iterator[Obstacle]:
    affected = {reader.name for reader in facts.case.reach.readers}
    context, case, failed = facts.context, facts.case, set()
    for finding in facts.findings:
        bystander = finding.subject in context.project.copies and finding.subject not in affected
        # A copy that only lags behind a later release is none of this incident's business.
        has_correction = finding.matches_release is not None and finding.matches_release >= case.correction.release
        if finding.fails and not bystander and not has_correction:
            failed.add(finding.subject)
            yield Obstacle("proof", finding.subject, f"{finding.subject}: {finding.message}", "")
    # A copy can match what it is due, or an earlier release, and have the bad rows all the same.
    for each in facts.exposures if case.correction.done else ():
        copy, said = context.project.copies.get(each.name), each.name in {*failed, *facts.kept, *facts.undecided}
        is_readable = each.managed or (copy and copy.target)
        if each.has in (CopyContent.BAD_ROWS, CopyContent.GAP) and is_readable and not said:
            message = copy_wording.holding(context, case, each)
            yield Obstacle("proof", each.name, message, copy_wording.remedy(context, case, each))


def _untried(facts: ClosingFacts) -> Iterator[Obstacle]:
    retried = facts.case.said_since_correction(Topic.RETRIED)
    for reader in facts.case.reach.readers:
        copy = facts.context.project.copies.get(reader.name)
        if reader.name not in retried and not (copy and copy.query):
            remedy = f"Once it has, record that with: {NextAction('incident retried', facts.number, reader.name)}"
            message = f"{reader.name} has not repeated its task on the corrected data."
            yield Obstacle("task", reader.name, message, remedy)


def _unagreed(facts: ClosingFacts) -> Iterator[Obstacle]:
    agreed = set(facts.case.said_since_correction(Topic.AGREED))
    if facts.context.home.settings.incidents.notice_is_enough and facts.case.incident.severity > 2:
        agreed |= facts.told
    for reader in (reader for reader in facts.case.reach.readers if reader.name not in agreed):
        message = f"{reader.owner or 'The owner'} has not signed off for {reader.name}."
        remedy = f"To record it: {NextAction('incident sign-off', facts.number, reader.name)}"
        yield Obstacle("agreement", reader.name, message, remedy)


def _unreviewed(facts: ClosingFacts) -> Iterator[Obstacle]:
    for item in items.irreversibles(facts.context, facts.case):
        if item.outcome is None:
            message = f"{item.owner or 'Its owner'} has not reviewed what cannot be undone ({item.text})."
            remedy = f"To record it: {NextAction('incident review', facts.number, item.key, reason=REASON)}"
            yield Obstacle("irreversible", item.key, message, remedy)


def _undecided(facts: ClosingFacts) -> Iterator[Obstacle]:
    for name in facts.undecided:
        message = f"{name} has side effects, and nobody has decided whether it gets the correction."
        yield Obstacle("decision", name, message, f"See: {NextAction('resend', name, help=True)}")
    agreed = facts.case.said_since_correction(Topic.AGREED)
    # It verifies against what it was left with, so only its owner's own word can settle it.
    for name in (name for name in facts.kept if name not in agreed):
        message = f"{name} keeps the bad rows, by a decision that its owner has to agree to."
        yield Obstacle(
            "decision", name, message, f"To record it: {NextAction('incident sign-off', facts.number, name)}"
        )


def _unowned(facts: ClosingFacts) -> Iterator[Obstacle]:
    for item in items.unknowns(facts.case):
        if not item.is_looked_after:
            team, day = Placeholder("TEAM"), Placeholder("DAY")
            answer = NextAction("incident review", facts.number, item.key, reason=Placeholder("ANSWER"))
            later = NextAction("incident unknown", facts.number, item.key, owner=team, next_check=day)
            remedy = f"Answer it with `{answer}`, or leave it for later with `{later}`."
            message = f"This open question has no owner and no date for its next check: {item.text}"
            yield Obstacle("unknown", item.key, message, remedy)


def _unassessed(facts: ClosingFacts) -> Iterator[Obstacle]:
    case, number = facts.case, facts.case.incident.id
    check = check_in(case.timeline) or (BreachCheck(case.state.now) if why_check(facts.context, case) else None)
    for what, command in check.lacking(number) if check else ():
        yield Obstacle("personal data", what, f"The personal data check does not say {what}.", f"See: {command}")
    for conflict in check.conflicts() if check else ():
        yield Obstacle("personal data", "risk", conflict, f"See: {NextAction('breach show', number)}")


CONDITIONS = (_uncorrected, _unproven, _untried, _unagreed, _undecided, _unreviewed, _unowned, _unassessed)


def obstacles(context: Context, case: Case, findings: Sequence[VerificationFinding] = ()) -> list[Obstacle]:
    """Return all that keeps an incident open. Without `findings`, no copy has been looked at."""
    with context.ledger.read() as tx:
        keys, told = [reader.name for reader in case.reach.readers], notices.told_of_the_correction(tx, case)
        undecided = tuple(dict.fromkeys(each.copy for each in resend_decisions.pending(tx, keys)))
        wrong = {bad.version for bad in case.reach.wrong}
        last = {(each.copy, each.partition): each for each in resend_decisions.of_copies(tx, keys) if each.had in wrong}
    kept = tuple(dict.fromkeys(each.copy for each in last.values() if each.choice is ResendChoice.KEEP))
    with_copies, exposures = with_added_copies(context), copy_exposures(context, case)
    facts = ClosingFacts(with_copies, case, findings, told, undecided, kept, exposures)
    return [obstacle for condition in CONDITIONS for obstacle in condition(facts)]


def prove(context: Context, case: Case) -> Verification:
    from tidegate.pipeline.verify.verification import verify

    project, incident = context.project, case.incident
    period = project.calendar.between(incident.first or None, incident.last or None)
    return verify(context, [name for name in incident.tables if name in project.products], period)


def close(context: Context, number: int) -> tuple[list[Obstacle], list[str]]:
    """Verify afresh. Return what is left, or else what closing did."""
    with context.ledger.read() as tx:
        if incidents.get(tx, number).state is IncidentState.CLOSED:
            return [], [f"Incident {number} is closed already."]
        incidents.check_open(tx, number)
    bring_up_to_date(context, read_case(context, number))
    case = read_case(context, number)
    proof = prove(context, case) if any(name in context.project.products for name in case.incident.tables) else None
    if left := obstacles(context, case, proof.findings if proof else ()):
        text = f"Closure was refused: {', '.join(dict.fromkeys(f'{o.condition} ({o.subject})' for o in left))}."
        with context.ledger.write() as tx:
            if incidents.timeline(tx, number)[-1].text != text:
                incidents.write(tx, context, number, EntryKind.OBSERVATION, Topic.REFUSED, text)
        return left, []
    text = f"Closed on release {case.release}" + (f", as verification {proof.id} proved it." if proof else ".")
    lines = finish(context, case, text, proof.id if proof else None)
    if not lines:
        raise Refusal(
            f"Something was released or recorded while incident {number} was being verified. "
            "Try to close the incident again."
        )
    return [], lines


def finish(context: Context, case: Case, text: str, verification: int | None = None) -> list[str]:
    """Close it, unless the ledger has moved on since the case was read."""
    number = case.incident.id
    closed = replace(case, incident=replace(case.incident, state=IncidentState.CLOSED, closed_at=clock.now()))
    exposures, review = copy_exposures(context, closed), schedule.review_of(context, closed)
    drafts = notices.due(with_added_copies(context), closed, exposures)
    with context.ledger.write() as tx:
        if has_moved_on(tx, case):
            return []
        note_copies(tx, context, case, exposures)
        facts = {"release": case.correction.release, "verification": verification}
        due = None if review.excused else str(review.due)
        incidents.write(tx, context, number, EntryKind.DECISION, Topic.CLOSED, text, "", review_due=due, **facts)
        lines = _end(tx, context, case, IncidentState.CLOSED)
        schedule.announce(tx, context, case, review)
        if case.was_caught:
            gap = upstream_gap(context, case)
            findings.keep(tx, number, gap.control, gap.failure_mode, gap.text, gap.key)
        return [f"Incident {number} is closed.", *lines, *notices.queue(tx, context, case, drafts)]


def dismiss(context: Context, number: int, reason: str) -> list[str]:
    """Nothing was wrong after all. It does not count as closed, and is left out of reviews."""
    reason, case = journal.required_reason(reason), read_case(context, number)
    if case.entries(Topic.MEASURED):
        raise Refusal(
            f"Rows were corrected, so incident {number} was real and cannot be dismissed. "
            f"It closes on proof: {NextAction('incident close', number)}"
        )
    if (check := check_in(case.timeline)) and (check.kinds is None or check.is_breach):
        raise Refusal(
            f"Incident {number} can be dismissed only once its personal data check says that there was no breach. "
            f"See: {NextAction('breach show', number)}"
        )
    with context.ledger.write() as tx:
        incidents.check_open(tx, number)
        incidents.write(tx, context, number, EntryKind.DECISION, Topic.DISMISSED, reason)
        notices.call_off(tx, context, case, reason)
        own = suspicions.c.incident == number, suspicions.c.lifted_at.is_(None)
        tx.execute(update(suspicions).where(*own).values(lifted_at=clock.now()))
        lines = _end(tx, context, case, IncidentState.DISMISSED)
        return [f"Incident {number} is dismissed.", *lines, *_not_undone(case)]


def _not_undone(case: Case) -> Iterator[str]:
    for batch in (batch for batch in case.bad_batches if batch.state is BatchState.QUARANTINED):
        release = NextAction("quarantine release", batch.id, reason=REASON)
        yield f"Batch {batch.id} stays in quarantine. To accept it: {release}"
    taken = (bad for bad in case.reach.published if (bad.product, bad.partition) in case.state.withdrawn)
    for product in dict.fromkeys(bad.product for bad in taken):
        yield f"The withdrawn partitions of {product} stay withdrawn until a run publishes them again."


def _end(tx: Connection, context: Context, case: Case, state: IncidentState) -> list[str]:
    """Lift the holds that the incident placed. One that a person placed may have another reason too."""
    incident, now = case.incident, clock.now()
    incidents.change(tx, incident, state=state, closed_at=now)
    journal.note(tx, context, f"incident {state}", incident.subject, reason=f"{incident.id}: {incident.title}")
    incident_messages.resolve(tx, context, incident)
    own = incidents.holds_placed_by(tx, incident.id)
    lifted = [hold for hold in active_holds(tx) if hold.id in own]
    for hold in lifted:
        tx.execute(update(schema.holds).where(schema.holds.c.id == hold.id).values(lifted_at=now))
        journal.note(tx, context, "resumed", hold.subject, reason=f"incident {incident.id} is {state}")
        if copy := context.project.copies.get(hold.subject):
            outbox.queue(tx, outbox.OutboxTopic.DELIVER, copy.product)
    derivation.refresh(tx, context)
    subjects = dict.fromkeys(hold.subject for hold in (*lifted, *case.adopted))
    return list(dict.fromkeys(_hold_lines(context.project, subjects, active_holds(tx))))


def _hold_lines(project: Project, subjects: Iterable[str], in_force: Sequence[Hold]) -> Iterator[str]:
    for subject in subjects:
        covering = [hold for hold in in_force if hold.subject in (subject, *project.ancestors(subject))]
        if not covering:
            yield f"{subject} is resumed."
        for hold in covering:
            how = "on hold" if hold.subject == subject else f"stopped by the hold on {hold.subject}"
            lift = NextAction("resume", hold.subject, reason=REASON)
            yield f"{subject} is still {how} ({hold.actor}: {hold.reason}). To lift it: {lift}"


def reopen(context: Context, number: int, reason: str) -> Incident:
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        incident = incidents.get(tx, number)
        if incident.state is not IncidentState.OPEN:
            incidents.write(tx, context, number, EntryKind.DECISION, Topic.REOPENED, reason)
            journal.note(tx, context, "incident reopened", incident.subject, reason=f"{number}: {reason}")
            notices.tell_of_reopening(tx, context, incident, reason)
        incident = incidents.change(tx, incident, state=IncidentState.OPEN, closed_at=None)
        derivation.refresh(tx, context)
        return incident
