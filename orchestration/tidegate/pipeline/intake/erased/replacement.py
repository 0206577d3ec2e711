"""What becomes of each cell. Pure: the same rule for original bytes, typed rows and versions keeps them in step."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tidegate.engines.readers.source_columns import fold
from tidegate.pipeline.intake.erased.personal_columns import PersonalColumns
from tidegate.pipeline.intake.erased.words import Replacer, is_distinctive, is_email, needle, normal
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.settings.governance import TOKEN_PATTERN

# dbt makes it from a snapshot's key, and no later build works it out again.
_SNAPSHOT_HASH = "dbt_scd_id"


@dataclass(frozen=True)
class Person:
    """Each value is in its normal form, and comes with the one that stands in for it."""

    token: str
    # By identifying column. They are swapped in the columns that hold them.
    identifiers: dict[str, dict[str, str]] = field(default_factory=dict)
    # Those that nobody else has, and that are swapped in any text.
    everywhere: dict[str, str] = field(default_factory=dict)
    # Those that are swapped only in the person's own rows.
    details: dict[str, str] = field(default_factory=dict)


def keyed_hash(secret: bytes, text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), key=secret, digest_size=16).hexdigest()


def replacement_for(secret: bytes, token: str, value: str) -> str:
    """Values that differed still do, so that no join, count or history changes."""
    text = f"{token}-{keyed_hash(secret, token + normal(value))[:6]}"
    # Rows have to stay on their lines.
    return f"{text}@erased.invalid" if is_email(value.strip()) else "\n".join([text] * (value.strip().count("\n") + 1))


@dataclass(frozen=True)
class Swap:
    """Some people of one feed, and where their values are."""

    people: Sequence[Person]
    places: PersonalColumns
    secret: bytes = field(repr=False)

    @cached_property
    def text(self) -> Replacer:
        return Replacer({value: new for person in self.people for value, new in person.everywhere.items()})

    @cached_property
    def identifiers(self) -> dict[str, dict[str, str]]:
        return {
            column: {value: new for person in self.people for value, new in person.identifiers.get(column, {}).items()}
            for column in self.places.identifying
        }

    @cached_property
    def by_key(self) -> dict[str, Person]:
        return {value: person for person in self.people for value in person.identifiers.get(self.places.key, ())}

    @cached_property
    def needles(self) -> set[str]:
        return {needle(value) for person in self.people for value in person.everywhere}


@dataclass(frozen=True)
class Matches:
    """A row in which something was swapped, as it was."""

    # By column, or by header where the contract has no such column.
    cells: dict[str, str | None]
    changed: frozenset[str]
    # It is the person's; or else somebody else's. In a table that names nobody, it is neither.
    own: bool
    foreign: bool


@dataclass
class Editor:
    """Applies a swap to one file. Without a `table`, nothing is known of its columns."""

    swap: Swap
    table: Table | None = None
    # Then it only gathers `met`.
    only_looks: bool = False
    met: list[Matches] = field(default_factory=list)
    # False once it meets something that it cannot look into.
    searched: bool = True

    @cached_property
    def _columns(self) -> dict[str, Column]:
        tables = (*self.table.earlier, self.table) if self.table else ()
        columns = [column for table in tables for column in table.columns]
        folded = {fold(header): column for column in columns for header in (*column.aliases, column.name)}
        return folded | {column.name: column for column in columns}

    def column(self, header: str) -> Column | None:
        return self._columns.get(header) or self._columns.get(fold(header))

    def _identifiers_in(self, column: Column | None) -> list[dict[str, str]]:
        here = self.table and column and (self.table.name, column.name)
        return [self.swap.identifiers[name] for name, held in self.swap.places.identifying.items() if here in held]

    def identifies(self, header: str) -> bool:
        return bool(self._identifiers_in(self.column(header)))

    def needles(self, header: str | None = None, *, is_text: bool = True) -> set[str]:
        """A row can change only if one of its cells holds one of these, for its own header."""
        columns = self._columns.values() if header is None else [self.column(header)]
        keys = {needle(value) for column in columns for known in self._identifiers_in(column) for value in known}
        return keys | self.swap.needles if is_text else keys

    def may_change(self, text: str) -> bool:
        return self._any_needle is None or bool(self._any_needle.search(text))

    @cached_property
    def _any_needle(self) -> re.Pattern[str] | None:
        needles = self.needles()
        return re.compile("|".join(map(re.escape, needles)) or "(?!)", re.IGNORECASE) if len(needles) < 20 else None

    def row(self, headers: Sequence[str], cells: Sequence[str | None]) -> dict[int, str]:
        """Return the cells that change, by position."""
        headers = [*headers, *(f"(column {n})" for n in range(len(headers) + 1, len(cells) + 1))][: len(cells)]
        columns = [self.column(header) for header in headers]
        owners = self.swap.places.owners(self.table.name) if self.table else []
        keys = [as_key(c, cell) for c, cell in zip(columns, cells, strict=True) if c and cell and c.name in owners]
        person = next((self.swap.by_key[key] for key in keys if key in self.swap.by_key), None)
        changes = {
            position: new
            for position, (column, cell) in enumerate(zip(columns, cells, strict=True))
            if cell and (new := self._cell(column, cell, person, len(owners) == 1)) != cell
        }
        if changes:
            names = [column.name if column else header for column, header in zip(columns, headers, strict=True)]
            changed = frozenset(names[position] for position in changes)
            by_name = dict(zip(names, cells, strict=True))
            self.met.append(Matches(by_name, changed, bool(person), bool(keys) and not person))
        return {} if self.only_looks else changes

    def _cell(self, column: Column | None, cell: str, person: Person | None, only_theirs: bool) -> str:
        for known in self._identifiers_in(column):
            if column and (new := known.get(as_key(column, cell))):
                return cell.replace(cell.strip(), new)
        if not (person and self.table):
            return self.swap.text(cell)
        if column and column.name.lower() == _SNAPSHOT_HASH:
            return keyed_hash(self.swap.secret, cell)
        places, value = self.swap.places, normal(cell)
        if column is None:
            # What a person's own record has beyond its contract is nobody's input, and may well be personal.
            is_detail = self.table.name == places.feed and not cell.startswith(("{", "["))
        else:
            is_new_identifier = self.table.name == places.feed and column.name in places.identifying
            is_classified = (self.table.name, column.name) in places.details
            is_detail = column.type == "VARCHAR" and (is_new_identifier or is_classified)
        is_blank = not value or cell.strip() in self.table.dialect.null_values or re.match(TOKEN_PATTERN, value)
        if is_detail and not is_blank and (value in person.details or (only_theirs and self.table.landing)):
            return cell.replace(cell.strip(), replacement_for(self.swap.secret, person.token, cell))
        if column and column.type not in ("VARCHAR", "JSON"):
            return cell
        findable = {detail: new for detail, new in person.details.items() if is_distinctive(detail)}
        return Replacer(findable)(self.swap.text(cell))


def as_key(column: Column, cell: str) -> str:
    if column.is_numeric:
        return re.sub(r"[.,]0{1,2}$|[\s,.'+]", "", cell.strip()).lstrip("0") or "0"
    return normal(cell)
