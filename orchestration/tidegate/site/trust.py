"""Whether a table can be trusted now, and the state of each of its partitions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tidegate.ledger.incidents import Incident
from tidegate.ledger.misses import STALING
from tidegate.ledger.records import Label, Miss
from tidegate.pipeline.wording import spans
from tidegate.project.project import Project
from tidegate.publishing import timeliness
from tidegate.publishing.survey import Survey
from tidegate.site.standing import Standing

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
_SENTENCES = {
    "withdrawn": "Some partitions are withdrawn.",
    "suspect": "Some of this data may be wrong.",
    "quarantined": "A batch is in quarantine, and nothing new is built from it.",
    "missing": "A partition is missing.",
    "stale": "The data is older than promised.",
    "provisional": "Usable, with a caveat.",
    "good": "Everything published has passed its rules.",
    "accepted": "Every batch in use has passed its rules.",
    "empty": "There is no data yet.",
}


class Cell(NamedTuple):
    key: str
    state: str
    rows: int | None = None
    note: str = ""


@dataclass(frozen=True)
class Trust:
    state: str
    cells: dict[str, Cell]
    remarks: list[str]
    held: bool
    incidents: list[Incident]

    @property
    def sentence(self) -> str:
        if self._is_in_doubt:
            return "It passed its rules, but an incident is open. Use it with care."
        return _SENTENCES[self.state]

    @property
    def tone(self) -> str:
        return "warn" if self._is_in_doubt else TONES[self.state]

    @property
    def _is_in_doubt(self) -> bool:
        """What the gate stopped casts no doubt on what it let through."""
        return TONES[self.state] == "good" and any(each.published_at or not each.automatic for each in self.incidents)

    @property
    def is_clear(self) -> bool:
        return not self.incidents and not self.remarks and TONES[self.state] == "good"


def trust_of(
    project: Project, found: Survey, standing: Standing, misses: Sequence[Miss], incidents: Sequence[Incident]
) -> Trust:
    name = standing.table.name
    sources = {name, *project.ancestors(name)}
    # Worked out here too, since labels in the ledger are only as recent as the last run or sensor tick.
    behind = [miss.message for miss in misses if miss.subject in sources and miss.kind in STALING]
    cells = dict.fromkeys(standing.record.missing, "missing") | dict.fromkeys(_skipped(project, found, name), "skipped")
    known = {key: Cell(key, state) for key, state in cells.items()}
    own = list(_of_product(found, name, behind) if standing.is_product else _of_feed(found, name))
    known |= {cell.key: cell for cell in own if standing.table.can_hold(cell.key)}
    known = dict(sorted(known.items()))
    # A product is judged by what readers get. What the gate is keeping from them is a remark.
    counted = {cell.state for cell in known.values()} & (set(Label) if standing.is_product else _SENTENCES.keys())
    state = next((each for each in TONES if each in counted | ({"stale"} if behind and counted else set())), "empty")
    holds = [hold for hold in found.state.holds if hold.subject in sources]
    remarks = [
        *_remarks(known),
        *(f"{said}." for said in behind[:1] if "stale" not in counted),
        *(f"{hold.subject} is on hold ({hold.actor}: {hold.reason})." for hold in holds),
    ]
    return Trust(state, known, remarks, bool(holds), [each for each in incidents if name in each.tables])


def _skipped(project: Project, found: Survey, name: str) -> Iterator[str]:
    if grain := project.tables[name].grain:
        ended = grain.keys(project.first_key(grain), project.calendar.last_whole(grain, found.state.now))
        yield from (key for key in ended if timeliness.is_excused(project, found.state, name, key))


def _of_feed(found: Survey, name: str) -> Iterator[Cell]:
    """A later cell replaces an earlier one."""
    rows: dict[str, int] = {}
    doubted: dict[str, str] = {}
    for batch in found.state.accepted.get(name, ()):
        rows[batch.partition] = rows.get(batch.partition, 0) + (batch.row_count or 0)
        if batch.caveat:
            doubted[batch.partition] = f"batch {batch.id} was accepted under a {batch.caveat}"
    for key, count in rows.items():
        yield Cell(key, "provisional" if key in doubted else "accepted", count, doubted.get(key, ""))
    for batch in found.state.quarantined.get(name, ()):
        how = "was found bad" if batch.found_bad else "broke a rule"
        yield Cell(batch.partition, "quarantined", rows.get(batch.partition), f"batch {batch.id} {how}")


def _of_product(found: Survey, name: str, behind: Sequence[str]) -> Iterator[Cell]:
    """A later cell replaces an earlier one."""
    due, stopped = set(found.due), {}
    yield from (Cell(key, "due") for product, key in due if product == name)
    for (product, key), verdict in found.decision.verdicts.items():
        if product == name and (product, key) not in due:
            stopped[key] = verdict.objections[0].message
            yield Cell(key, "blocked" if verdict.version else "waiting", note=stopped[key])
    shelf = found.state.published.get(name, {})
    newest = max(shelf, default=None)
    for key, entry in shelf.items():
        label, note = entry.label, entry.label_reason
        if behind and key == newest and label in (Label.GOOD, Label.PROVISIONAL):
            label, note = Label.STALE, behind[0]
        newer = f"a newer version is stopped: {stopped[key]}" if key in stopped else ""
        yield Cell(key, label, entry.version.row_count, "; ".join(filter(None, (note, newer))))
    for (product, key), gone in found.state.withdrawn.items():
        if product == name:
            yield Cell(key, Label.WITHDRAWN, note=gone.reason)


def _remarks(cells: dict[str, Cell]) -> Iterator[str]:
    for state in (state for state, tone in TONES.items() if tone not in ("good", "idle") and state != "due"):
        own = [cell for cell in cells.values() if cell.state == state]
        if len(own) == 1:
            yield f"{own[0].key or 'The table'} is {state}{own[0].note and ': '}{own[0].note}."
        elif own:
            example = f" On {own[-1].key}, {own[-1].note}." if own[-1].note else ""
            yield f"{len(own):,} partitions are {state}: {spans(cell.key for cell in own)}.{example}"
