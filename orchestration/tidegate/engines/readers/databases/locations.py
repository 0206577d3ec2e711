"""Where a source database is, and how messages may speak of it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from tidegate.errors import TidegateError
from tidegate.storage.store.buckets import Buckets

DatabaseKind = Literal["duckdb", "sqlite", "postgresql"]

_URL = re.compile(r"([a-z][a-z0-9]+)(?:\+\w+)?://(.*)", re.IGNORECASE | re.DOTALL)
# Greedy, so that a password with a bare @ or / is hidden whole.
_PASSWORD = re.compile(r"(://[^:/]*:)(.*)(?=@)", re.DOTALL)
_PASSWORD_SETTING = re.compile(r"(password\s*=\s*)('[^']*'|[^&]*)", re.IGNORECASE)
_FORMS = "Give the path of a DuckDB or SQLite file, or a URL that starts duckdb:///, sqlite:/// or postgresql://."


class UnreachableSource(TidegateError):
    """A database could not be opened, or its query failed. The message holds no password."""


@dataclass(frozen=True)
class DatabaseLocation:
    kind: DatabaseKind
    # A file's path, or a server's URL.
    address: str = field(repr=False)
    shown: str
    # What no message may show, besides a password in the address.
    hidden: tuple[str, ...] = field(default=(), repr=False)
    # For PostgreSQL: whether columns get the types that they have when DuckDB attaches it.
    as_attached: bool = False
    # For DuckDB: what its queries may use.
    extensions: tuple[str, ...] = ()
    buckets: Buckets | None = None

    @property
    def is_folder(self) -> bool:
        """A folder stands for an empty DuckDB database, in which relative paths start there."""
        return self.kind == "duckdb" and Path(self.address).is_dir()

    def failure(self, what: str, reason: object, remedy: str) -> UnreachableSource:
        said = str(reason)
        passwords = [match[2] for pattern in (_PASSWORD, _PASSWORD_SETTING) for match in pattern.finditer(self.address)]
        for password in filter(None, (*passwords, *map(unquote, passwords), *self.hidden)):
            said = said.replace(password, "***")
        said = " ".join(said.split("\nLINE ")[0].split()).rstrip(".")
        return UnreachableSource(f"{self.shown} {what}: {said}. {remedy}")

    def unopened(self, reason: object, remedy: str) -> UnreachableSource:
        return self.failure("cannot be opened", reason, remedy)

    def unanswered(self, reason: object) -> UnreachableSource:
        remedy = "Check the table's name or the query, and that this user may read it."
        return self.failure("could not answer", reason, remedy)


def without_password(location: str) -> str:
    return _PASSWORD_SETTING.sub(r"\1***", _PASSWORD.sub(r"\1***", location))


def is_url(location: str) -> bool:
    return _URL.fullmatch(location) is not None


def file_kind(path: Path) -> DatabaseKind | None:
    """Tell a database file by its first bytes, since both kinds go by `.db`."""
    with path.open("rb") as file:
        start = file.read(16)
    return "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None


def database_or_folder(location: str | DatabaseLocation) -> DatabaseLocation:
    if isinstance(location, DatabaseLocation):
        return location
    is_folder = os.path.isdir(location)  # noqa: PTH112 (it answers no for a URL that is too long to be a path)
    return DatabaseLocation("duckdb", location, location) if is_folder else locate(location)


def locate(location: str) -> DatabaseLocation:
    shown, path = without_password(location), location
    if url := _URL.fullmatch(location):
        scheme, rest = url[1].lower(), url[2]
        if scheme in ("postgres", "postgresql"):
            # The driver would take part of such a password for the host, and quote it.
            if (password := _PASSWORD.search(location)) and re.search("[@/]", password[2]):
                raise UnreachableSource(f"{shown} has a bare @ or / in its password. Write them as %40 and %2F.")
            return DatabaseLocation("postgresql", f"postgresql://{rest}", shown)
        if scheme not in ("duckdb", "sqlite") or not rest.startswith("/"):
            raise UnreachableSource(f"{shown} is not a kind of database that Tidegate can read. {_FORMS}")
        path = rest[1:]
    try:
        kind = file_kind(Path(path))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise UnreachableSource(f"{shown} cannot be opened: {reason}. Check its path and permissions.") from None
    if kind is None:
        raise UnreachableSource(f"{shown} is no DuckDB or SQLite database. {_FORMS}")
    return DatabaseLocation(kind, path, shown)
