"""Keeps the rows of people who do not agree to a copy's purpose out of it."""

from dataclasses import dataclass

from tidegate import sql
from tidegate.engines.relations import stored_rows
from tidegate.project.contracts.copies import Consent, Copy
from tidegate.project.project import Project
from tidegate.quality.rules.rule_context import files_of
from tidegate.storage.records.releases import PublishedPartitions
from tidegate.storage.store.files import Store


@dataclass(frozen=True)
class Consents:
    """The consent table as it is published now, whichever release's rows the copy has."""

    asked: Consent
    files: tuple[str, ...]

    def over(self, rows: str, project: Project, store: Store) -> str:
        """Silence is no consent, and neither is a row without an answer."""
        asked, given = self.asked, stored_rows(project.tables[self.asked.table], store.paths(self.files))
        agreeing = (
            f"select {sql.name(asked.key)}::varchar from {given} where purpose::varchar = {sql.text(asked.purpose)} "
            "group by all having bool_and(coalesce(granted, false))"
        )
        return f"(from {rows} where {sql.name(asked.column)}::varchar in ({agreeing}))"


def consents_for(copy: Copy, published: PublishedPartitions) -> Consents | None:
    if not copy.consent:
        return None
    return Consents(copy.consent, files_of(entry.version for entry in published.get(copy.consent.table, {}).values()))
