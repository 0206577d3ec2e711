"""The `access` settings: roles, and the scan for personal data."""

from enum import StrEnum
from typing import Self

from pydantic import Field, field_validator, model_validator

from tidegate.errors import TidegateError, suggest
from tidegate.project.data_classes import Clearance, DataClass
from tidegate.project.documents import Section


class Mask(StrEnum):
    REDACT = "redact"
    HASH = "hash"


class Grant(Section):
    """What a role gets of one product."""

    # A condition that the rows which it sees meet.
    rows: str | None = Field(default=None, min_length=1)
    masks: dict[str, Mask] = {}


class AccessRole(Section):
    description: str = ""
    # Columns above it are redacted, unless a grant names another mask.
    clearance: Clearance = DataClass.INTERNAL
    # Without it, every product.
    tables: dict[str, Grant] | None = None
    # Its name in PostgreSQL, where that is not its own.
    database_role: str | None = Field(default=None, min_length=1)

    @field_validator("tables", mode="before")
    @classmethod
    def _named_or_described(cls, value: object) -> object:
        if value is None:
            raise ValueError("List its products, or remove `tables` to give it all of them")
        if isinstance(value, list):
            return {str(name): {} for name in value}
        return {name: grant or {} for name, grant in value.items()} if isinstance(value, dict) else value

    def grant(self, product: str) -> Grant | None:
        return Grant() if self.tables is None else self.tables.get(product)

    @property
    def hashes(self) -> bool:
        return any(Mask.HASH in grant.masks.values() for grant in (self.tables or {}).values())


class AccessSettings(Section):
    roles: dict[str, AccessRole] = {}
    # For a `query` that names none.
    default_role: str | None = None
    hash_key: str | None = Field(default=None, repr=False)
    scan: bool = True

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.default_role is not None and self.default_role not in self.roles:
            raise ValueError(f"Its default_role is no role. {suggest(self.default_role, self.roles).rstrip('?')}")
        if not self.hash_key and (hashing := [name for name, role in self.roles.items() if role.hashes]):
            raise ValueError(f"The role {hashing[0]} hashes a column. Add `hash_key: ${{NAME}}` beside `roles`")
        return self

    def role(self, name: str) -> AccessRole:
        if name not in self.roles:
            raise TidegateError(f"{name} is no role under `access.roles` in tidegate.yaml. {suggest(name, self.roles)}")
        return self.roles[name]
