"""The personal data check of an incident, as its timeline has it. It documents, and gives no legal advice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime, timedelta

from tidegate import prose
from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.project.settings.incidents import Risk
from tidegate.storage.records.incidents import TimelineEntry, Topic

# GDPR Art. 33(1).
DEADLINE = timedelta(hours=72)
DISCLAIMER = "Tidegate documents these decisions. It gives no legal advice, and notifies no authority."
# In a timeline, `authority_at` is the time of typing: version 0.1.0 wrote it so.
STORED_AS = {"authority_recorded_at": "authority_at", "authority_at": "authority_notified_at"}

_TIME, _TEXT = Placeholder("TIME"), Placeholder("TEXT")


@dataclass(frozen=True)
class BreachCheck:
    """None stands for what is not decided yet."""

    aware_at: datetime
    started_because: str = ""
    # Empty if it is no breach.
    kinds: Sequence[str] | None = None
    reason: str = ""
    # Counted from the data: the columns as `table.column`, and the people.
    columns: Sequence[str] = ()
    people: int | None = None
    counted_by: str = ""
    risk: str | None = None
    risk_reason: str = ""
    notify_authority: bool | None = None
    authority_reason: str = ""
    # When it was really notified, as a person has said.
    authority_at: datetime | None = None
    tell_people: bool | None = None
    people_reason: str = ""
    exemption: str | None = None
    processor_notice: str | None = None
    record_outdated: bool | None = None
    # When the decision on the authority was typed in. A notification was no later than that.
    authority_recorded_at: datetime | None = None
    delay_reason: str = ""
    people_at: datetime | None = None
    remedial_action: str = ""

    @property
    def is_breach(self) -> bool:
        return bool(self.kinds)

    @property
    def deadline(self) -> datetime:
        return self.aware_at + DEADLINE

    @property
    def clock_runs(self) -> bool:
        return self.kinds is None or (self.is_breach and self.notify_authority is None)

    @property
    def is_late(self) -> bool | None:
        """Whether the authority was notified after the 72 hours. None if it was not, or the record cannot tell."""
        if not self.notify_authority:
            return None
        if self.authority_at:
            return self.authority_at > self.deadline
        return False if self.authority_recorded_at and self.authority_recorded_at <= self.deadline else None

    def unrecorded(self, incident_id: int) -> Iterator[tuple[str, str]]:
        """Yield what the register is short of, though the incident can close, and the command that adds it."""
        if not self.is_breach:
            return
        if self.notify_authority and not self.authority_at:
            yield "when the authority was notified", str(NextAction("breach decide", incident_id, authority_at=_TIME))
        if self.tell_people and not self.people_at:
            yield "when the people were told", str(NextAction("breach decide", incident_id, people_at=_TIME))
        if not self.remedial_action:
            yield "what remedial action was taken", str(NextAction("breach decide", incident_id, remedial_action=_TEXT))

    def lacking(self, number: int) -> Iterator[tuple[str, str]]:
        """Yield each open question, and the command that answers it."""
        if self.kinds is None:
            yes = NextAction("breach assess", number, kind=Placeholder("KIND"), reason=REASON)
            no = NextAction("breach assess", number, not_a_breach=True, reason=REASON)
            yield "whether it is a breach", f"{yes} or {no}"
        if not self.is_breach:
            return
        if self.risk is None:
            risks = Placeholder("|".join(Risk))
            yield "what the risk is", str(NextAction("breach decide", number, risk=risks, reason=REASON))
        if self.notify_authority is None:
            yes = NextAction("breach decide", number, authority=True, reason=REASON)
            no = NextAction("breach decide", number, no_authority=True, reason=REASON)
            yield "whether the authority is notified", f"{yes} or {no}"
        if self.tell_people is None:
            yes = NextAction("breach decide", number, people=True, reason=REASON)
            no = NextAction("breach decide", number, no_people=True, reason=REASON)
            yield "whether the people are told", f"{yes} or {no}"
        if self.processor_notice is None:
            yield "what notice a processor gave", str(NextAction("breach decide", number, processor_notice=_TEXT))
        if self.record_outdated is None:
            yes = NextAction("breach decide", number, record_current=True)
            no = NextAction("breach decide", number, record_outdated=True)
            yield "whether the record of processing is current", f"{yes} or {no}"
        if self.is_late and not self.delay_reason:
            yield "why the authority was notified late", str(NextAction("breach decide", number, delay_reason=_TEXT))

    def conflicts(self) -> Iterator[str]:
        """Yield the decisions that do not fit the recorded risk."""
        if not self.is_breach:
            return
        if self.notify_authority is False and self.risk != Risk.UNLIKELY:
            yield "Art. 33 leaves the authority out only where a risk is unlikely."
        if self.tell_people is False and (self.risk is None or (self.risk == Risk.HIGH and not self.exemption)):
            yield "Art. 34 leaves the people out only below a high risk, or on a ground given with --exemption."

    def facts(self) -> dict[str, str]:
        """Return it in words, for people to read."""

        def decided(answer: bool | None, yes: str, no: str, why: str = "") -> str:
            return "not decided" if answer is None else f"{yes if answer else no}{f': {why}' if why else ''}"

        def when(moment: datetime | None) -> str:
            return f"at {prose.utc(moment)}" if moment else "at a time that is not recorded"

        is_breach = None if self.kinds is None else self.is_breach
        told = {
            "Started because": self.started_because,
            "Aware since": prose.utc(self.aware_at),
            "Breach (Art. 4(12))": decided(is_breach, f"of {' and '.join(self.kinds or ())}", "none", self.reason),
            "Columns": ", ".join(self.columns) or "none is classified or named",
            "People": "not counted" if self.people is None else f"{self.people:,}, by distinct {self.counted_by}",
        }
        if not self.is_breach:
            return told
        late = {True: ", after the 72 hours", False: ", within the 72 hours", None: ""}[self.is_late]
        ground = f" ({self.exemption})" if self.exemption else ""
        notified = f"notified {when(self.authority_at)}{late}"
        people = decided(self.tell_people, f"told {when(self.people_at)}", f"not told{ground}", self.people_reason)
        return told | {
            "72 hours end": prose.utc(self.deadline),
            "Risk": f"{self.risk}: {self.risk_reason}" if self.risk else "not decided",
            "Authority (Art. 33)": decided(self.notify_authority, notified, "not notified", self.authority_reason),
            **({"Reason for the delay (Art. 33(1))": self.delay_reason or "not recorded"} if self.is_late else {}),
            "People concerned (Art. 34)": people,
            "Remedial action (Art. 33(5))": self.remedial_action or "not recorded",
            "Processor's notice (Art. 33(2))": self.processor_notice or "not recorded",
            "Record of processing (Art. 30)": decided(self.record_outdated, "out of date", "current"),
        }


def check_in(timeline: Sequence[TimelineEntry]) -> BreachCheck | None:
    """The last word on each point stands."""
    said = {name: value for entry in timeline if entry.topic is Topic.BREACH for name, value in entry.facts.items()}
    stored = {field.name: STORED_AS.get(field.name, field.name) for field in fields(BreachCheck)}
    known = {name: said[key] for name, key in stored.items() if key in said}
    written = {name: value for name, value in known.items() if name.endswith("_at") and value}
    times = {name: datetime.fromisoformat(value).astimezone(UTC) for name, value in written.items()}
    return BreachCheck(**known | times) if said else None
