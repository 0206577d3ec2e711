"""Personal data in columns that are not marked for it, in what is accepted or published now."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate import prose
from tidegate.project.data_classes import PersonalPattern
from tidegate.project.project import Project
from tidegate.quality.classification.classes import Found, findings, read_classes, versions_on
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records.state import LedgerState

_WORDS = {
    PersonalPattern.EMAIL: "an email address",
    PersonalPattern.PHONE: "a phone number",
    PersonalPattern.CARD: "a card number",
}


@dataclass(frozen=True)
class UnmarkedPersonalData:
    table: str
    found: tuple[tuple[Batch | Version, Found], ...]

    @property
    def partitions(self) -> list[str]:
        return sorted({item.partition for item, _ in self.found})

    @property
    def columns(self) -> dict[str, dict[str, int]]:
        rows: dict[str, Counter[str]] = {}
        for column, kinds in (pair for _, each in self.found for pair in each.items()):
            rows.setdefault(column, Counter()).update(kinds)
        return {column: dict(kinds) for column, kinds in rows.items()}

    @property
    def title(self) -> str:
        return f"{self.table} holds personal data in {', '.join(self.columns)}, which is not marked for it"

    def lines(self) -> list[str]:
        """They quote no data."""
        lines = []
        for column, kinds in self.columns.items():
            held = (f"{_WORDS[PersonalPattern(kind)]} in {prose.count(rows, 'row')}" for kind, rows in kinds.items())
            lines.append(f"{column} holds {' and '.join(held)}")
        return lines


def read_exposures(tx: Connection, project: Project, state: LedgerState) -> list[UnmarkedPersonalData]:
    """Return them with feeds first, and each product after those that it reads."""
    if not (scanned := findings(tx)):
        return []
    classes, exposures = read_classes(tx, project, versions_on(state.published)), []
    for name in project.tables:
        held: list[tuple[Batch | Version, str | None]] = [(batch, batch.rows) for batch in state.accepted.get(name, ())]
        held += [(e.version, e.version.adjusted or e.version.rows) for e in state.published.get(name, {}).values()]
        found = [(item, own) for item, file in held if (own := classes.unmarked(name, scanned.get(file or "", {})))]
        exposures += [UnmarkedPersonalData(name, tuple(found))] if found else []
    return exposures
