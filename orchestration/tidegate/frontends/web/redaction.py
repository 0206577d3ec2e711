"""Keeps what concerns other tables off a role's site, without denying that it is there. Pure."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from tidegate.alerts.records import Alert
from tidegate.project.project import Project
from tidegate.quality.classification.patterns import REDACTED
from tidegate.storage.ledger.types import Hold
from tidegate.storage.records.incidents import Incident

ELSEWHERE = "data that this site does not show"


class Names:
    """Some names to mask in a text. A name inside a longer one that may be shown is left alone."""

    def __init__(self, hidden: Iterable[str] = (), shown: Iterable[str] = ()) -> None:
        allowed = {name.casefold() for name in shown}
        self._hidden = {name.casefold() for name in hidden if name} - allowed
        longest_first = sorted(filter(None, self._hidden | allowed), key=len, reverse=True)
        # An underscore is an edge too, since dbt joins the names of tables and columns into that of a test.
        self._pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])", re.I)

    def masked(self, text: str) -> str:
        if not self._hidden:
            return text
        return self._pattern.sub(lambda found: REDACTED if found[0].casefold() in self._hidden else found[0], text)


@dataclass(frozen=True)
class Redaction:
    # The feeds and products that are not listed.
    tables: frozenset[str] = frozenset()
    listed: frozenset[str] = frozenset()
    # Those that are not, and the copies of nothing else.
    subjects: frozenset[str] = frozenset()
    # The holds that an incident on them placed, whose reasons quote it.
    holds: frozenset[int] = frozenset()
    in_notes: Names = field(default_factory=Names)
    # A description may use a plain word that happens to be a column somewhere else.
    in_descriptions: Names = field(default_factory=Names)

    def hides(self, table: str) -> bool:
        """A table that has left the project cannot be told from one that the role never had."""
        return bool(self.tables) and table not in self.listed

    def hold(self, hold: Hold) -> Hold:
        if hold.subject in self.subjects:
            return replace(hold, subject="", reason="", actor="")
        return replace(hold, reason="" if hold.id in self.holds else self.in_notes.masked(hold.reason))

    def incident(self, incident: Incident) -> Incident:
        """One on a table that is not listed is left without a subject, and gets no page."""
        incident = replace(incident, tables=[name for name in incident.tables if not self.hides(name)])
        if self.hides(incident.subject):
            return replace(incident, title=f"An incident on {ELSEWHERE}", subject="", first="", last="", owner=None)
        return replace(incident, title=self.in_notes.masked(incident.title))

    def alert(self, alert: Alert) -> Alert:
        if self.hides(alert.table):
            return replace(alert, title=f"An alert on {ELSEWHERE}")
        return replace(alert, title=self.in_notes.masked(alert.title))


def redaction_of(project: Project, listed: Collection[str]) -> Redaction:
    tables = frozenset(project.tables.keys() - set(listed))
    if not tables:
        return Redaction()
    copies = {copy.name for copy in project.copies.values() if tables.issuperset(copy.products)}
    named = {*tables, *copies, *(node.name for node in project.nodes.values() if not node.is_test)}
    columns = {column for name in tables for column in project.tables[name].column_names}
    shown = {*listed, *(column for name in listed for column in project.tables[name].as_read.column_names)}
    unlike_words = {column for column in columns if not column.isalpha() or column[1:] != column[1:].lower()}
    names = Names(named | columns, shown), Names(named | unlike_words, shown)
    return Redaction(tables, frozenset(listed), tables | copies, frozenset(), *names)
