"""What is said of each reader in an incident, the same in notices, on the timeline and at the command line."""

from collections.abc import Sequence

from tidegate.alerts.writer import local_time
from tidegate.incidents.consumers.copy_evidence import EvidenceKind
from tidegate.incidents.consumers.copy_exposure import CopyContent, CopyExposure
from tidegate.incidents.facts.case import Case
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.delivery.records import DeliveryState, last_attempt
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context

# In the present and in the past.
_WORDS = {
    CopyContent.BAD_ROWS: ("still has the bad rows", "still had the bad rows"),
    CopyContent.GAP: ("still goes without the data", "still went without the data"),
    CopyContent.NO_BAD_ROWS: ("has none of the bad rows", "had none of the bad rows"),
    CopyContent.CORRECTION: ("has the correction", "had the correction"),
}


def claims(exposure: CopyExposure) -> dict[str, object]:
    """Return what the words claim, for the facts of a timeline entry."""
    return {"has": exposure.has, "spread_stopped": bool(exposure.stopped_at), "evidence": exposure.evidence}


def holding(context: Context, case: Case, exposure: CopyExposure) -> str:
    if exposure.has is CopyContent.UNKNOWN:
        doubt = "still goes without the data" if case.is_absence else "has the bad rows"
        return f"Whether {exposure.name} {doubt} is not known."
    has, had = _WORDS[exposure.has]
    if exposure.evidence in (EvidenceKind.VERIFICATION, EvidenceKind.SNAPSHOT) and exposure.evidence_at:
        return f"{exposure.name} {had} when it was last read, at {local_time(context, exposure.evidence_at)}."
    basis = {EvidenceKind.OWNER: ", by its owner's word", EvidenceKind.LINEAGE: ", by its lineage"}
    return f"{exposure.name} {has}{basis.get(exposure.evidence, '') if exposure.evidence else ''}."


def state(context: Context, case: Case, exposure: CopyExposure) -> str:
    """Say what it has and, while that matters, whether more can reach it."""
    said = holding(context, case, exposure)
    if case.is_absence or exposure.is_clear:
        return said
    return f"{said} The spread of bad rows to this copy is {'stopped' if exposure.stopped_at else 'not stopped'}."


def remedy(context: Context, case: Case, exposure: CopyExposure) -> str:
    """Say what would rid it of the bad rows, or get it the correction. Empty if nothing has to be done for it."""
    name, number, corrected = exposure.name, case.incident.id, case.correction.done
    has_to_wait = not corrected and (exposure.is_clear or case.is_absence)
    if case.incident.closed_at or exposure.has is CopyContent.CORRECTION or has_to_wait:
        return ""
    if not corrected and any(bad.published[-1].until is None for bad in case.reach.wrong):
        withdraw = NextAction("incident contain", number, "withdraw")
        return f"To take the bad rows away: {withdraw}" if exposure.managed else ""
    if exposure.managed:
        return _for_a_managed(context, case, exposure)
    copy = with_added_copies(context).project.copies.get(exposure.name)
    if copy and copy.target:
        return f"Once its owner has refreshed it: {NextAction('verify', copy=name)}"
    sign_off = NextAction("incident sign-off", number, name, retried=True)
    return f"Its owner has to confirm the correction: {sign_off}" if corrected else ""


def _for_a_managed(context: Context, case: Case, exposure: CopyExposure) -> str:
    name, copy = exposure.name, context.project.copies.get(exposure.name)
    with context.ledger.read() as tx:
        last, asked = last_attempt(tx, exposure.name), resend_decisions.of_copies(tx, [exposure.name])
    choices = {each.choice for each in {each.partition: each for each in asked}.values()}
    if last and last.state is not DeliveryState.DONE:
        return f"The last delivery to this copy did not finish. Fix the cause, and run: {NextAction('deliver')}"
    if resend_decisions.ResendChoice.PENDING in choices:
        see = NextAction("resend", name)
        return f"This copy has side effects, so it gets new rows only when someone decides to send them. See: {see}"
    if resend_decisions.ResendChoice.KEEP in choices:
        send = NextAction("resend", name, send=True, reason=REASON)
        return f"Someone decided that this copy keeps its rows. To send the new ones: {send}"
    if any(hold.subject == exposure.name for hold in case.state.holds) and case.correction.done:
        return f"It is on hold. To lift the hold: {NextAction('resume', name, reason=REASON)}"
    by_partition = case.state.published.get(copy.product, {}) if copy and not copy.provisional else {}
    if any(entry.warned and entry.version in case.correction.versions for entry in by_partition.values()):
        return "The correction is provisional, and this copy has not opted in to provisional data."
    if exposure.evidence is EvidenceKind.DELIVERY:
        return f"Run: {NextAction('deliver')}"
    return f"Write the copy again with: {NextAction('deliver', again=name)}"


def open_lines(context: Context, case: Case, exposures: Sequence[CopyExposure]) -> list[str]:
    """Return a line for each reader that has the bad rows, may have them, or lacks a correction that is published."""
    settled = (CopyContent.CORRECTION,) if case.correction.done else (CopyContent.CORRECTION, CopyContent.NO_BAD_ROWS)
    left = (each for each in exposures if each.has not in settled)
    return [f"{state(context, case, each)} {remedy(context, case, each)}".strip() for each in left]


def tally(exposures: Sequence[CopyExposure]) -> str:
    """Sum the readers up in a few words, for a list."""
    words = {CopyContent.BAD_ROWS: "with bad rows", CopyContent.GAP: "without the data", CopyContent.UNKNOWN: "unknown"}
    counts = {said: sum(each.has is has for each in exposures) for has, said in words.items()}
    left = ", ".join(f"{number:,} {said}" for said, number in counts.items() if number)
    return left or ("all clear" if exposures else "none known")
