"""What a role sees of a product, as SQL: its rows, and its columns under their masks."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from tidegate import digests, sql
from tidegate.errors import TidegateError, suggest
from tidegate.project.contracts.copies import VARIABLE
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.data_classes import DataClass
from tidegate.project.documents import YamlNode
from tidegate.project.settings.access import AccessSettings, Mask
from tidegate.project.settings.settings_file import FILE_NAME
from tidegate.quality.classification.patterns import REDACTED
from tidegate.quality.classification.propagation import Classification

_SHORTEST_KEY = 16
_BLOCK = 64


@dataclass(frozen=True)
class RoleView:
    role: str
    table: Table
    where: str | None
    masks: Mapping[str, Mask]
    key: str = field(default="", repr=False)

    @property
    def digest(self) -> str:
        return digests.of(self.role, self.where, sorted(self.masks.items()), self.key)

    @cached_property
    def condition(self) -> str:
        """Raises unless the role's filter is one expression that reads nothing but the table."""
        if not self.where:
            return "true"
        from tidegate.project.reconciliation import check_select, expression

        place = YamlNode(FILE_NAME, 1)
        condition = f"coalesce({expression(place, self.where)}, false)"
        statement = f"select * from {sql.name(self.table.name)} where {condition}"
        check_select(place, f"`rows` of the role {self.role}", statement, [self.table])
        return condition

    @property
    def columns(self) -> tuple[Column, ...]:
        """The table's columns, in the types that they have under their masks."""
        return tuple(
            Column(column.name, "VARCHAR" if mask is Mask.HASH else column.type)
            if (mask := self.masks.get(column.name))
            else column
            for column in self.table.columns
        )

    def value(self, column: Column) -> str:
        name = sql.name(column.name)
        match self.masks.get(column.name):
            case Mask.HASH:
                return _hmac(self.key, name)
            case Mask.REDACT:
                return sql.text(REDACTED) if column.type == "VARCHAR" else f"null::{column.type}"
        return name

    def over(self, rows: str) -> str:
        """The condition reads the real values."""
        values = ", ".join(f"{self.value(column)} as {sql.name(column.name)}" for column in self.table.columns)
        return f"(select {values} from (from {rows} where {self.condition}))"


def above(classes: Mapping[str, Classification], clearance: DataClass) -> dict[str, Mask]:
    return {column: Mask.REDACT for column, each in classes.items() if each.level.exceeds(clearance)}


def view_for(access: AccessSettings, name: str, table: Table, classes: Mapping[str, Classification]) -> RoleView | None:
    """Return None if the role may not read the table."""
    role, table = access.role(name), table.as_read
    if (grant := role.grant(table.name)) is None:
        return None
    for column in grant.masks:
        # Guessing could leave the column that was meant unmasked.
        if column not in table.column_names:
            remedy = suggest(column, table.column_names)
            raise TidegateError(f"The role {name} masks {column}, which is not a column of {table.name}. {remedy}")
    masks = above(classes, role.clearance) | grant.masks
    return RoleView(name, table, grant.rows, masks, _key(access) if Mask.HASH in masks.values() else "")


def _key(access: AccessSettings) -> str:
    key = access.hash_key or ""
    if unset := VARIABLE.search(key):
        raise TidegateError(f"The environment variable {unset[1]}, for access.hash_key, is not set. Export it.")
    if len(key) < _SHORTEST_KEY:
        raise TidegateError(f"access.hash_key is short enough to be guessed. Use {_SHORTEST_KEY} characters or more.")
    return key


def _hmac(key: str, value: str) -> str:
    """HMAC-SHA-256 of the value as text, cut to 128 bits."""
    secret = key.encode(errors="surrogateescape")
    padded = (hashlib.sha256(secret).digest() if len(secret) > _BLOCK else secret).ljust(_BLOCK, b"\0")
    inner, outer = (f"unhex('{bytes(byte ^ pad for byte in padded).hex()}')" for pad in (0x36, 0x5C))
    return f"left(sha256({outer} || unhex(sha256({inner} || encode({value}::varchar)))), 32)"
