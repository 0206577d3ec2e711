"""The columns of a feed's newest file, or of its query."""

from dataclasses import replace
from pathlib import Path

from tidegate import clock, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.databases.dlt_tables import variants
from tidegate.engines.readers.databases.extract import extract
from tidegate.engines.readers.files import outline, read_file
from tidegate.engines.readers.headers import UNNAMED
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.readers.source_access import source_database
from tidegate.engines.readers.source_columns import SourceColumn, match
from tidegate.errors import TidegateError
from tidegate.operations.adoption.drafts import DraftColumn, DraftContract
from tidegate.operations.adoption.guesses import guess_personal
from tidegate.operations.adoption.samples import take
from tidegate.operations.adoption.single_file.column_types import TextRows, guessed_columns, proven
from tidegate.operations.adoption.updates.column_changes import Observed
from tidegate.pipeline.intake.extracts import parameters
from tidegate.pipeline.intake.landing import copy_landed, landed_files
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.contracts.types import column_of
from tidegate.project.partitions import Calendar, KeyRange
from tidegate.project.settings.settings_file import ProjectPaths

_ROWS_OF_A_QUERY = 10_000


def observe_feed(space: LocalWorkspace, home: ProjectPaths, table: Table, extensions: tuple[str, ...]) -> Observed:
    """Raises `TidegateError` if there is nothing to read."""
    assert table.landing
    attached: dict[str, str] = {}
    if table.is_extracted:
        (path, attached), name, partition = _extract(space, home, table, extensions), "extract.parquet", None
    else:
        path, name, partition = _newest_file(space, home, table)
    how = {"name": name, "format": table.landing.format, "partition": partition, "timezone": home.settings.timezone}

    def read(more: tuple[Column, ...]) -> TypedRelation:
        return read_file(space, path, replace(table, columns=table.columns + more), **how)  # type: ignore[arg-type]

    typed, found = read(()), outline(space, path, table, name=name)
    # To dlt, a column such as amount__v_text is a wrong value of amount.
    drifted = variants(typed.unexpected, table.column_names) if table.landing.dlt else ()
    names = [each for each in typed.unexpected if not UNNAMED.fullmatch(each) and each not in drifted]
    draft = DraftContract(table.name, [], [])
    if names:
        types = space.columns(found.relation) | attached if found.relation else {}
        columns = tuple(column_of(each, types.get(each, "VARCHAR")) for each in names)
        rows, draft.columns = read(columns).relation, list(map(DraftColumn, columns))
        if not types:
            draft.columns = guessed_columns(TextRows(space, rows, names, found.has_nulls, table.dialect).stripped())
            proven(space, draft.columns, read)
        for each in draft.columns if not types else ():
            # One file cannot tell how many decimal places are to come.
            each.column = replace(each.column, type="DOUBLE") if "DECIMAL" in each.column.type else each.column
        guess_personal(space, draft, take(space, rows, columns))
    own = {
        field.header: column
        for column, field in match([SourceColumn(h, "") for h in found.headers], table, name).items()
    }
    order = [own.get(header, header) for header in found.headers]
    order += [each for each in names if each not in order]
    widened = [
        replace(column, native=now)
        for column in table.columns
        if _has_gained_labels(space, column.native or "", now := attached.get(column.name, ""))
    ]
    return Observed(order, {each.column.name: each for each in draft.columns}, typed.absent, widened)


def _has_gained_labels(space: LocalWorkspace, old: str, new: str) -> bool:
    """Stored rows still need every label that they had."""
    if not (old.startswith("ENUM") and new.startswith("ENUM") and old[-1] == new[-1]):
        return False
    before, now = (set(space.value(f"select enum_range(null::{each.removesuffix('[]')})")) for each in (old, new))
    return before < now


def _newest_file(space: LocalWorkspace, home: ProjectPaths, table: Table) -> tuple[Path, str, str | None]:
    if not (files := list(landed_files(home, table, KeyRange(), []))):
        raise TidegateError("No file of it has landed.")
    file = max(files, key=lambda f: (f.partition, f.path.stat().st_mtime if isinstance(f.path, Path) else f.written_at))
    if not copy_landed(file, copy := space.new_file(".landed")):
        raise TidegateError(f"{file.name} is still being written.")
    return copy, file.name, file.partition or None


def _extract(
    space: LocalWorkspace, home: ProjectPaths, table: Table, extensions: tuple[str, ...]
) -> tuple[Path, dict[str, str]]:
    """Also return the types that dbt gets from an attached PostgreSQL database. The file has plainer ones."""
    assert table.landing and table.landing.query
    landing, calendar, bounds = table.landing, Calendar(home.settings.timezone), {}
    if grain := table.grain:
        first, last = (calendar.key_at(grain, at) for at in (calendar.begins_on(home.settings.start), clock.now()))
        bounds = parameters(table, calendar, first, last)
    query = table.landing.query.strip().rstrip(";")
    query = f"select * from {sql.name(landing.dlt.dataset, landing.dlt.table)}" if landing.dlt else query
    database = source_database(home, landing.path, extensions, dbt_secrets=landing.dbt_secrets)
    path = extract(space, database, f"select * from (\n{query}\n) q limit {_ROWS_OF_A_QUERY}", bounds)
    if not database.as_attached:
        return path, {}
    from tidegate.engines.readers.databases.postgres import attached_types

    return path, dict(attached_types(database, query, bounds))
