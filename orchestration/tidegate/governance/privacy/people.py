"""From one value that was given to all that identifies a person."""

import re
import secrets
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tidegate import prose
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.file_parts import files_in
from tidegate.governance.privacy.stored_files import FileContent, FileForm
from tidegate.pipeline.intake.erased import files
from tidegate.pipeline.intake.erased.personal_columns import PersonalColumns, is_personal, references
from tidegate.pipeline.intake.erased.replacement import Editor, Matches, Person, Swap, as_key, replacement_for
from tidegate.pipeline.intake.erased.words import is_distinctive, is_email, normal
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Project
from tidegate.project.settings.governance import TOKEN_PATTERN
from tidegate.storage.context import Context

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


@dataclass(frozen=True)
class PersonQuery:
    """The feed that has one row for each person, its key, and a value of one of its columns."""

    feed: str
    key: str
    column: str
    value: str


def read_person_query(project: Project, feed: str, written: str) -> PersonQuery:
    """`written` is a value of the feed's key, or COLUMN=VALUE."""
    if feed not in project.feeds:
        kind = "a product. Name the feed that lists the people" if feed in project.products else "no feed"
        raise TidegateError(f"{feed} is {kind}. {suggest(feed, project.feeds)}")
    table = project.tables[feed]
    keys = [name for name in table.key if name != table.partition_column]
    column, equals, value = written.partition("=")
    if not equals or not re.fullmatch(r"[\w .-]+", column):
        if len(keys) != 1:
            raise TidegateError(f"{feed} has no key of one column. Say which column names the person: COLUMN=VALUE")
        column, value = keys[0], written
    if column not in table.column_names:
        raise TidegateError(f"{feed} has no column {column}. {suggest(column, table.column_names)}")
    if not value.strip() or re.match(TOKEN_PATTERN, value.strip()):
        raise TidegateError(f"{prose.quoted(value)} names nobody. Give the person's own {column}.")
    for source, (other, target) in references(project):
        if source == (feed, column) and other != feed and other in project.feeds:
            return read_person_query(project, other, f"{target}={value}")
    return PersonQuery(feed, keys[0] if len(keys) == 1 else column, column, as_key(table.column(column), value))


@dataclass(frozen=True)
class Search:
    context: Context
    space: LocalWorkspace
    holdings: Mapping[str, FileContent]
    places: PersonalColumns
    secret: bytes

    def person(self, who: PersonQuery) -> Person | None:
        key = who.value if who.column == who.key else self._key_of(who)
        if key is None:
            return None
        token = f"erased-{secrets.token_hex(6)}"
        named = Person(token, {who.key: {key: token}})
        if not (rows := list(self._rows(named))):
            return None
        identifiers: dict[str, set[str]] = {who.key: {key}}
        details: set[str] = set()
        for table, name, value in _values(rows, self.places):
            if table.name == who.feed and name in self.places.identifying:
                identifiers.setdefault(name, set()).add(as_key(table.column(name), value))
            else:
                details.add(normal(value))
        shared = self._shared(named, {*details, *(v for own in identifiers.values() for v in own)}, details)
        known = {
            name: {v: self._stand_in(token, name, v) for v in own if name == who.key or (name, v) not in shared}
            for name, own in identifiers.items()
        }
        details |= {value for name, own in identifiers.items() for value in own if value not in known[name]}
        described = {value: replacement_for(self.secret, token, value) for value in details}
        every = described | {value: new for own in known.values() for value, new in own.items()}
        alone = {v: new for v, new in every.items() if is_distinctive(v) and all(v != other for _, other in shared)}
        return Person(token, known, alone, described)

    def _rows(
        self, person: Person, places: PersonalColumns | None = None, only: str | None = None
    ) -> Iterator[tuple[Table, Matches]]:
        """Yield the feeds' rows that an erasure of this much would change."""
        swap = Swap([person], places or self.places, self.secret)
        for key, holding in self.holdings.items():
            if holding.table.landing and holding.form is not FileForm.SNAPSHOT and only in (None, holding.table.name):
                editor = Editor(swap, holding.table, only_looks=True)
                if editor.needles():
                    for path in files_in([self.context.store.path(key)]):
                        with self.space.tidied():
                            files.rewrite(self.space, path, editor)
                yield from ((holding.table, row) for row in editor.met)

    def _key_of(self, who: PersonQuery) -> str | None:
        asked = {**self.places.identifying, who.column: frozenset({(who.feed, who.column)})}
        rows = self._rows(Person("", {who.column: {who.value: "?"}}), replace(self.places, identifying=asked), who.feed)
        keys = {as_key(table.column(who.key), key) for table, row in rows if (key := row.cells.get(who.key))}
        if len(keys) > 1:
            raise Refusal(f"{len(keys):,} people have had that {who.column}. Name each by their {who.key}.")
        return next(iter(keys), None)

    def _shared(self, named: Person, values: set[str], details: set[str]) -> set[tuple[str, str]]:
        """Return the values that somebody else has too, each with a column where they do."""
        key, feed = self.places.key, self.places.feed
        others = {name: dict.fromkeys(values, "?") for name in self.places.identifying if name != key}
        everywhere = {value: "?" for value in values if is_distinctive(value)}
        probe = replace(named, identifiers=named.identifiers | others, everywhere=everywhere)
        shared = set()
        for table, row in self._rows(probe):
            for name in row.changed if not row.own else ():
                value = normal(row.cells[name] or "")
                is_personal_there = (table.name, name) in self.places.details or (table.name == feed and name in others)
                if table.name == feed and name == key:
                    # Another person's key holds one of the values, as CUST-12-3 holds CUST-12.
                    shared |= {(name, each) for each in values if each in value}
                elif (row.foreign and is_personal_there) or (value in details and not is_email(value)):
                    shared.add((name, value))
        return shared

    def _stand_in(self, token: str, column: str, value: str) -> str:
        """It has to fit every type that the value fits, and to be nobody's."""
        if _UUID.fullmatch(value):
            return str(uuid.uuid4())
        if not value.lstrip("-").isdecimal():
            plain = column == self.places.key and not is_email(value)
            return token if plain else replacement_for(self.secret, token, value)
        tables, held = self.context.project.tables, self.places.identifying[column]
        types = {c.type for name, table in tables.items() for c in table.columns if (name, c.name) in held}
        low, high = (20_000, 2**15) if "SMALLINT" in types else (11 * 10**8, 2**31)
        if len(value) > 10 and not types & {"SMALLINT", "INTEGER"}:
            low, high = 10 ** (len(value) - 1), 9 * 10 ** (len(value) - 1)
        for _ in range(100):
            number = str(low + secrets.randbelow(high - low))
            if not any(self._rows(Person("", {column: {number: "?"}}))):
                return number
        raise TidegateError(f"No free number was found to replace the {column}. Widen its type.")


def _values(rows: list[tuple[Table, Matches]], places: PersonalColumns) -> Iterator[tuple[Table, str, str]]:
    """Where a row names two people, its details could be the other's."""
    for table, row in rows:
        for name in row.changed if row.own and len(places.owners(table.name)) == 1 else ():
            is_identifier = table.name == places.feed and name in places.identifying
            if (is_identifier or (table.name, name) in places.details) and name in table.column_names:
                yield table, name, row.cells[name] or ""
        # A second identifier that is a number changes only once it is known.
        for name in places.identifying if row.own and table.name == places.feed else ():
            if name in table.column_names and table.column(name).is_numeric and (cell := row.cells.get(name)):
                yield table, name, cell


def left_as_they_are(project: Project, places: PersonalColumns) -> list[str]:
    """Return the personal columns of a person's rows that no token fits: numbers, dates and codes."""
    swapped = places.details.union(*places.identifying.values())
    return [
        f"{name}.{column.name}"
        for name, feed in project.feeds.items()
        for column in feed.table.columns
        if places.owners(name) and is_personal(column) and (name, column.name) not in swapped
    ]
