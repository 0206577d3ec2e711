"""The things that can be compared, and how users spell them."""

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.databases.extract import extract
from tidegate.engines.readers.databases.locations import file_kind, is_url, without_password
from tidegate.errors import TidegateError
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Table

if TYPE_CHECKING:
    from tidegate.storage.context import Context

_RELEASE = re.compile(r"([^/\\@]+)@([0-9]{1,18}|published|candidate)")
_TABLE_PART = re.compile(r'"((?:[^"]|"")+)"|([^.]+)')


@dataclass(frozen=True)
class FileSide:
    name: str
    path: Path
    dialect: Dialect = field(default_factory=Dialect)


@dataclass(frozen=True)
class RelationSide:
    """Rows that have types of their own."""

    name: str
    relation: str
    # For a release or a candidate: its product's contract, and the project's time zone.
    table: Table | None = None
    timezone: str | None = None
    # What a reader of the result should know about these rows.
    notes: tuple[str, ...] = ()


Side = FileSide | RelationSide


def names_a_release(spelling: str) -> bool:
    return _RELEASE.fullmatch(spelling) is not None and not _exists(spelling)


def open_side(workspace: LocalWorkspace, spelling: str, query: str | None, context: "Context | None") -> Side:
    """Open `FILE`, `DATABASE#TABLE`, a database with a query, or `PRODUCT@N`, `@published` or `@candidate`.

    A file that exists under the whole spelling comes first. Only a product needs `context`.
    """
    shown = without_password(spelling)
    if query is not None:
        return RelationSide(shown, sql.read_parquet([extract(workspace, spelling, query)]))
    if context and names_a_release(spelling):
        from tidegate.quality.compare.release_sides import open_release

        product, _, which = spelling.partition("@")
        return RelationSide(shown, *open_release(context, product, which))
    if _exists(spelling):
        if Path(spelling).is_dir():
            raise TidegateError(f"{spelling or '.'} is a folder. Name one file in it.")
        path = _rereadable(workspace, Path(spelling))
        if file_kind(path) is None:
            return FileSide(spelling, path)
    else:
        location, _, table = spelling.rpartition("#")
        # A # before an @ is part of a password.
        if table and ("@" not in table if is_url(location) else location and _exists(location)):
            parts = [quoted.replace('""', '"') or plain for quoted, plain in _TABLE_PART.findall(table)]
            rows = extract(workspace, location, f"select * from {sql.name(*parts)}")
            return RelationSide(f"{without_password(location)}#{table}", sql.read_parquet([rows]))
        if not is_url(spelling):
            raise TidegateError(
                f"There is no file {shown}. Name a file, a table as in sales.duckdb#orders, or a product as in "
                "sales@published, sales@candidate or sales@3."
            )
    raise TidegateError(f"Say which rows of {shown} to compare: add #TABLE to a database, or give its query.")


def _exists(spelling: str) -> bool:
    try:
        return Path(spelling).exists()
    except OSError:
        return False


def _rereadable(workspace: LocalWorkspace, path: Path) -> Path:
    """A pipe can be read only once."""
    if path.is_file():
        return path.absolute()
    copy = workspace.new_file(".piped")
    with path.open("rb") as pipe, copy.open("wb") as out:
        shutil.copyfileobj(pipe, out)
    return copy
