"""What a message must not say: secrets, and values of classified columns."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from tidegate import prose
from tidegate.alerts.letters import one_line
from tidegate.alerts.levels import Detail
from tidegate.alerts.routing import all_routes
from tidegate.ledger.records import Outcome, Result
from tidegate.project import rules
from tidegate.project.copies import VARIABLE
from tidegate.project.project import Project
from tidegate.project.routes import Channel
from tidegate.project.rules import Group, Rule
from tidegate.project.settings import FILE_NAME, Home

WITHHELD = "withheld, since it may quote classified data"
# Companies name their classes freely, so it is the harmless ones that are listed.
_OPEN_CLASSES = ("", "public", "open", "internal", "general", "none", "unclassified")
_SECRET_NAME = re.compile(r"SECRET|TOKEN|PASSWORD|PASSWD|CREDENTIAL|(^|_)KEY($|_)", re.IGNORECASE)
_PASSWORD = re.compile(r"(?<=://)[^/\s:]*:[^/\s]*(?=@)|(?<=password=)[^&\s]+", re.IGNORECASE)
_SHORTEST_SECRET = 6


def classified_columns(project: Project, table: str) -> set[str]:
    """Return the folded names that are classified in a table, or in any that it is built from."""
    return {
        column.name.casefold()
        for name in (table, *project.ancestors(table))
        if name in project.tables
        for column in project.tables[name].columns
        if (column.classification or "").strip().casefold() not in _OPEN_CLASSES
    }


def free_text(project: Project, tables: Iterable[str], text: str) -> str:
    """An error's own words can quote any value that passed through these tables."""
    return f"The message is {WITHHELD}" if any(classified_columns(project, name) for name in tables) else text


def detail_of(project: Project, table: str, result: Result, beside: Sequence[Result] = ()) -> Detail:
    """`beside` are the other results for the same rows."""
    rule = next((rule for rule in project.tables[table].rules if rule.id == result.rule), None)
    read = (table, *(rule.other_tables if rule else ()))
    hidden = {column for name in read for column in classified_columns(project, name)}
    if not hidden or not _may_quote(result, rule, hidden, beside):
        return Detail(result.message, result.rule, result.column, result.expected, result.actual)
    how = "failed" if result.outcome is Outcome.FAILED else "could not be run"
    rows = f" on {prose.count(result.failed_rows, 'row')}" if result.failed_rows else ""
    test = rule.test if rule else None
    counted = isinstance(test, rules.RowTest | rules.Unique | rules.Reference)
    expected = result.expected if counted or isinstance(test, rules.Query | rules.Drift) else ""
    message = f"{result.rule} {how}{rows}. The rest is {WITHHELD}"
    return Detail(message, result.rule, result.column, expected, result.actual if counted else "")


def _may_quote(result: Result, rule: Rule | None, hidden: set[str], beside: Sequence[Result]) -> bool:
    if result.outcome is not Outcome.FAILED:
        return result.outcome is Outcome.ERRORED
    if rule is None:
        # A failed dbt test gives only a count. A reader quotes the line that it stopped at.
        return result.group is not Group.DBT
    match rule.test:
        case rules.Present() | rules.SameTypes() | rules.RowCount():
            return False
        case rules.NoNewColumns():
            # In a file that has lost its header, the new columns' names are its first row.
            return any(other.rule.endswith(".present") and other.outcome is Outcome.FAILED for other in beside)
        case rules.Query(statement):
            # A count of rows is no value. `columns(...)` reads columns without naming them.
            return not result.failed_rows and any(name in statement.casefold() for name in (*hidden, "columns"))
        case rules.Unique(columns) | rules.Reconcile(columns):
            quoted: Sequence[str] = columns
        case rules.Reference(columns, _, to_columns):
            quoted = (*columns, *to_columns)
        case _:
            quoted = (rule.column or "",)
    return not hidden.isdisjoint(name.casefold() for name in quoted)


def fit_to_send(home: Home, value: Any) -> Any:
    """Take secrets and control characters out of every text in a JSON value."""
    secrets = sorted(_secrets(home), key=len, reverse=True)

    def clean(part: Any) -> Any:
        if isinstance(part, dict):
            return {key: clean(item) for key, item in part.items()}
        if isinstance(part, list | tuple):
            return [clean(item) for item in part]
        # An enum is one of our own words.
        if type(part) is not str:
            return part
        for secret in secrets:
            part = part.replace(secret, "***")
        return one_line(_PASSWORD.sub("***", part))

    return clean(value)


def _secrets(home: Home) -> set[str]:
    settings = home.settings
    names = {name for name in os.environ if _SECRET_NAME.search(name)}
    with suppress(OSError):
        names.update(VARIABLE.findall((home.root / FILE_NAME).read_text(encoding="utf-8", errors="replace")))
    found = {os.environ.get(name, "") for name in names}
    for route in all_routes(settings).values():
        if route.channel is not Channel.EMAIL:
            found.update((route.target, *route.headers.values()))
    found.update((settings.alerts.heartbeat or "", settings.alerts.smtp.password if settings.alerts.smtp else ""))
    found = {secret for secret in found if len(secret) >= _SHORTEST_SECRET and not VARIABLE.fullmatch(secret)}
    return found | {quote(secret, safe="", errors="replace") for secret in found}
