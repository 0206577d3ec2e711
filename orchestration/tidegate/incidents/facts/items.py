"""What an incident leaves to people: actions that data cannot undo, and what is still unknown."""

from dataclasses import dataclass, replace
from datetime import date

from tidegate.incidents.facts.case import Case
from tidegate.quality.lineage.impact.results import Basis
from tidegate.storage.context import Context
from tidegate.storage.records.incidents import TimelineEntry, Topic

COVERAGE, CAUSE = "coverage", "cause"


@dataclass(frozen=True)
class Item:
    key: str
    text: str
    owner: str | None = None
    next_check: date | None = None
    # Its review, or its answer.
    outcome: str | None = None

    @property
    def is_looked_after(self) -> bool:
        return self.outcome is not None or bool(self.owner and self.next_check)


def key_for(case: Case, topic: Topic, text: str) -> str:
    known = case.latest(topic)
    new = f"{topic}-{sum(key.startswith(f'{topic}-') for key in known) + 1}"
    return next((key for key, entry in known.items() if entry.text == text), new)


def irreversibles(context: Context, case: Case) -> list[Item]:
    wrong = {bad.version for bad in case.reach.wrong}
    copies = (context.project.copies.get(each.name) for each in case.reach.readers if wrong.intersection(each.versions))
    acted = [
        Item(f"effects-of-{copy.name}", f"{copy.name} has side effects, and {did} on the bad rows.", copy.owner)
        for copy in copies
        if copy and copy.side_effects and (did := "acted" if copy.managed else "may have acted")
    ]
    return _with_the_record(case, acted, Topic.IRREVERSIBLE, case.latest(Topic.REVIEWED))


def unknowns(case: Case) -> list[Item]:
    found = [
        Item(f"reader-{reader.name}", f"Whether {reader.name} took the bad data.")
        for reader in case.reach.readers
        if reader.basis is Basis.UNKNOWN and reader.answer is None
    ]
    if case.reach.published:
        found.append(Item(COVERAGE, "Who else read it. Lineage cannot see a reader that sends no events."))
    answers = case.latest(Topic.ANSWERED)
    if causes := case.entries(Topic.ROOT_CAUSE):
        answers[CAUSE] = causes[-1]
    elif not case.was_caught:
        found.append(Item(CAUSE, "The root cause."))
    return _with_the_record(case, found, Topic.UNKNOWN, answers)


def _with_the_record(case: Case, found: list[Item], topic: Topic, outcomes: dict[str, TimelineEntry]) -> list[Item]:
    known = {item.key: item for item in found}
    for key, entry in case.latest(topic).items():
        due = entry.facts.get("next_check")
        known[key] = Item(key, entry.text, entry.facts["owner"], date.fromisoformat(due) if due else None)
    return [replace(item, outcome=outcomes[key].text) if key in outcomes else item for key, item in known.items()]
