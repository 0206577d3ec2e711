"""People are named only as the owners of actions. This finds a known name where a cause is given."""

import re
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, select

from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.incidents import entries
from tidegate.storage.records import findings
from tidegate.storage.records.incidents import Topic

_ACCOUNTS = {"root", "admin", "unknown", "dagster", "tidegate", "on-call", "runner", "ubuntu", "user"}


def known_people(tx: Connection, context: Context) -> set[str]:
    """Return whoever has acted, held a role or owns an action, and is no team or machine."""
    names: set[str | None] = {each.action_owner for each in findings.find(tx)}
    names.update(tx.scalars(select(schema.events.c.actor).distinct()), tx.scalars(select(entries.c.actor).distinct()))
    names.update(row.facts["holder"] for row in tx.execute(select(entries).where(entries.c.topic == Topic.ROLE)))
    owners = [table.owner or "" for table in context.project.tables.values()]
    owners += [copy.owner or "" for copy in context.project.copies.values()]
    teams = {name.casefold() for name in (*_ACCOUNTS, *context.home.settings.teams, *owners) if "@" not in name}
    return {name for name in names if name and name.casefold() not in teams}


def named_in(text: str, people: Iterable[str]) -> Iterator[str]:
    for person in sorted(people):
        # A part of a name counts only with its capital: "mark" and "bill" are words too.
        parts = [part.capitalize() for part in re.findall(r"[^\W\d_]{3,}", person.partition("@")[0])]
        whole = [f"(?i:{re.escape(person)})"] if len(parts) != 1 or not person.isalpha() else []
        if re.search(rf"(?<!\w)({'|'.join([*whole, *map(re.escape, parts)])})(?!\w)", text):
            yield person


def warnings(context: Context, texts: Iterable[str]) -> list[str]:
    with context.ledger.read() as tx:
        people = known_people(tx, context)
    return [
        f"Warning: a cause names {person}. Name the control that failed; people appear only as owners of actions."
        for person in named_in("\n".join(texts), people)
    ]
