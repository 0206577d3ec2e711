"""A table's status in the site's words: its heading, its remarks and its calendar. Pure, and it decides no label."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from tidegate.frontends.web.redaction import ELSEWHERE, Redaction
from tidegate.operations.runs.wording import spans
from tidegate.pipeline.gate.decision import HOLD
from tidegate.pipeline.status.values import CopyState, CopyStatus, PartitionState, PartitionStatus, Status, TableStatus
from tidegate.storage.ledger.types import Hold, Label
from tidegate.storage.records.incidents import Incident

# From what readers most need to know, to what they least do.
TONES = {
    "withdrawn": "bad",
    "suspect": "bad",
    "quarantined": "bad",
    "blocked": "bad",
    "missing": "late",
    "stale": "late",
    "provisional": "warn",
    "waiting": "wait",
    "due": "wait",
    "good": "good",
    "accepted": "good",
    "skipped": "idle",
    "empty": "idle",
}
_LATEST = 21
_COPY_TONES = {CopyState.FAILED: "bad", CopyState.GAP: "bad", CopyState.HELD: "wait"}
_ORDER = ("bad", "late", "wait", "warn", "idle")
_SENTENCES = {
    "withdrawn": "Some partitions are withdrawn.",
    "suspect": "Some of this data may be wrong.",
    "quarantined": "A batch is in quarantine.",
    "stale": "Newer data is late, or has been stopped.",
    "provisional": "Usable, with a caveat.",
    "good": "Everything published has passed its rules.",
    "accepted": "Every batch in use has passed its rules.",
    "empty": "There is no data yet.",
}
# A label's own reason can quote any table upstream or beside, and whatever was said about it.
_NEUTRAL = {
    Label.PROVISIONAL: "it, or data that it depends on, went through with a caveat",
    Label.STALE: "newer data is late, or has been stopped",
    Label.SUSPECT: "it, or data that it is built from, may be wrong",
}
_NOTHING_HIDDEN = Redaction()


class CalendarCell(NamedTuple):
    key: str
    state: str
    rows: int | None = None
    note: str = ""
    # A hold or the gate stands against it, whatever its label.
    stopped: bool = False

    @property
    def tone(self) -> str:
        return "wait" if self.stopped and TONES[self.state] == "good" else TONES[self.state]


@dataclass(frozen=True)
class TableHeading:
    label: Label | None
    # The label, or a feed's word for it.
    state: str
    cells: dict[str, CalendarCell]
    remarks: list[str]
    # Those on the table, and those upstream.
    holds: list[Hold]
    incidents: list[Incident]
    # It, or a table upstream, misses a deadline or a freshness target at this moment.
    late: bool
    # The newest cells, which lists show.
    latest: tuple[CalendarCell, ...]
    has_suspect_rows: bool

    @property
    def held(self) -> bool:
        return bool(self.holds)

    @property
    def sentence(self) -> str:
        usable, own = TONES[self.state] in ("good", "warn"), _SENTENCES[self.state]
        if self.state == "stale" and all(cell.rows is None for cell in self.cells.values()):
            own = _SENTENCES["empty"]
        if self.incidents:
            opening = f"A SEV{min(each.severity for each in self.incidents)} incident is open."
            return f"{opening} {'Do not rely on this data unchecked.' if usable else own}"
        if self.holds:
            return f"It is on hold. {'Nothing new is released.' if usable else own}"
        return "Newer data is late." if self.late and usable else own

    @cached_property
    def tone(self) -> str:
        own = TONES[self.state]
        if self.incidents:
            return "bad"
        if own in ("good", "warn") and (self.holds or self.late):
            return "wait" if self.holds else "late"
        return "warn" if own == "good" and self.remarks else own

    @property
    def state_tone(self) -> str:
        """A good label is not drawn green while something else stands against the table."""
        return "idle" if TONES[self.state] == "good" and self.tone != "good" else TONES[self.state]

    @property
    def is_clear(self) -> bool:
        return self.tone == "good"

    @property
    def rank(self) -> tuple[int, ...]:
        """The worst is the lowest: by its colour, then by its open incidents' severity, then by its state."""
        if self.is_clear:
            return (len(_ORDER),)
        severity = min((each.severity for each in self.incidents), default=5)
        return _ORDER.index(self.tone), severity, list(TONES).index(self.state)


def heading_of(status: Status, name: str) -> TableHeading:
    return with_copies(own_heading(status.tables[name]), (c for c in status.copies.values() if name in c.products))


def with_copies(heading: TableHeading, copies: Iterable[CopyStatus]) -> TableHeading:
    said = [f"The copy {each.name} {each.reason}." for each in copies if each.needs_attention]
    return replace(heading, remarks=[*heading.remarks, *said]) if said else heading


def own_heading(
    table: TableStatus,
    redaction: Redaction = _NOTHING_HIDDEN,
    gaps: Mapping[str, str] | None = None,
    late: Sequence[str] = (),
) -> TableHeading:
    """`gaps` are the partitions that are missing or skipped, and `late` the service levels that are being missed."""
    cells = {key: CalendarCell(key, state) for key, state in (gaps or {}).items()}
    cells |= {key: _cell(each, redaction) for key, each in table.partitions.items()}
    cells = dict(sorted(cells.items()))
    holds = [redaction.hold(hold) for hold in table.holds]
    remarks = [
        *dict.fromkeys(map(_held, holds)),
        *_remarks(cells),
        *(f"{said}." for said in late[:1] if not any(said in cell.note for cell in cells.values())),
    ]
    incidents = [redaction.incident(each) for each in table.incidents]
    latest, suspect = tuple(cells.values())[-_LATEST:], any(cell.state == Label.SUSPECT for cell in cells.values())
    return TableHeading(table.label, _state(table), cells, remarks, holds, incidents, bool(late), latest, suspect)


def copy_tone(copy: CopyStatus, of_suspect_rows: bool) -> str:
    if copy.is_sound and not of_suspect_rows:
        return "good"
    return _COPY_TONES.get(copy.state, "late" if copy.needs_attention else "idle")


def _state(table: TableStatus) -> str:
    states = {each.state for each in table.partitions.values()}
    if PartitionState.QUARANTINED in states and table.label is not Label.SUSPECT:
        return "quarantined"
    return "accepted" if table.label is Label.GOOD and not table.is_product else table.label or "empty"


def _held(hold: Hold) -> str:
    if not hold.subject:
        return f"It is held because of {ELSEWHERE}."
    return f"{hold.subject} is on hold ({hold.actor}{hold.reason and ': '}{hold.reason})."


def _cell(each: PartitionStatus, redaction: Redaction) -> CalendarCell:
    reason, stopped = each.label_reason, each.verdict.objections[0] if each.verdict else None
    why = redaction.in_notes.masked(stopped.message) if stopped else ""
    if redaction.tables:
        reason = _NEUTRAL.get(each.label, "") if each.label else ""
        if stopped and not stopped.is_rule:
            why = "it is on hold" if stopped.name == HOLD else "the gate has not let it through"
    if each.state is PartitionState.QUARANTINED:
        return CalendarCell(each.partition, each.state, each.rows, reason)
    if each.rows is None and each.label is not Label.WITHDRAWN:
        note = why or (reason if each.state is not PartitionState.DUE else "")
        return CalendarCell(each.partition, each.state, note=note)
    state = "accepted" if each.batches and each.label is Label.GOOD else each.label or each.state
    # A stale label's own reason says what stopped it.
    said = why in reason or (each.label is Label.STALE and not redaction.tables)
    newer = "" if said else f"a newer version is stopped: {why}"
    reason = "" if newer and each.label is Label.STALE else reason
    return CalendarCell(each.partition, state, each.rows, "; ".join(filter(None, (reason, newer))), not each.is_sound)


def _remarks(cells: dict[str, CalendarCell]) -> Iterator[str]:
    for state in (state for state, tone in TONES.items() if tone not in ("good", "idle") and state != "due"):
        own = [cell for cell in cells.values() if cell.state == state]
        if len(own) == 1:
            yield f"{own[0].key or 'The table'} is {state}{own[0].note and ': '}{own[0].note}."
        elif own:
            example = f" On {own[-1].key}, {own[-1].note}." if own[-1].note else ""
            yield f"{len(own):,} partitions are {state}: {spans(cell.key for cell in own)}.{example}"
