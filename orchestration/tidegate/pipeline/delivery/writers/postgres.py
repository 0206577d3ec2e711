"""Replaces a PostgreSQL table's changed rows and its labels in one transaction, whose commit is the swap.

The table itself stays, with its grants, indexes and views, and its readers never wait unless its columns change.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.databases.locations import locate
from tidegate.engines.readers.databases.postgres import connect
from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.credentials import filled_url
from tidegate.pipeline.delivery.rows import rows_for
from tidegate.pipeline.delivery.targets import DueContent
from tidegate.pipeline.delivery.writers.files import not_ours
from tidegate.pipeline.delivery.writers.postgres_grants import Grants
from tidegate.pipeline.delivery.writers.postgres_rows import TableContent, TableRows
from tidegate.pipeline.delivery.writers.row_groups import GroupedRows, group_rows
from tidegate.pipeline.labels.snapshots import LABEL_COLUMNS, LABELS_TABLE
from tidegate.project.contracts.copies import Copy
from tidegate.storage.store.files import Store

_PATIENCE_SECONDS = 10
_LONGEST_NAME = 63
# As the server itself spells them. The others are named alike in both.
_TYPES = {
    "VARCHAR": "text",
    "DOUBLE": "double precision",
    "TIME": "time without time zone",
    "TIMESTAMP": "timestamp without time zone",
    "HUGEINT": "numeric",
}


@dataclass(frozen=True)
class StagedTable:
    connection: psycopg.Connection[Any]
    write_note: Callable[[], None]
    name: str = ""

    def swap(self, older: Sequence[str]) -> bool:
        """No older claim can be under way: this transaction had the lock before it claimed."""
        # While the lock is held, so that the next delivery finds it.
        self.write_note()
        self.connection.commit()
        return True


@contextmanager
def staged(space: LocalWorkspace, store: Store, due: DueContent, *, anew: bool) -> Iterator[StagedTable]:
    copy = due.target.copy
    assert copy
    place, rows = locate(filled_url(copy.address.location)), rows_for(space, store, due.snapshot, copy, due.terms)
    if place.kind != "postgresql":
        raise TidegateError(f"{copy.address.location} is not a postgresql:// URL. Correct the variable.")
    connection = connect(place)
    try:
        with closing(connection):
            last = TableContent if anew else partial(TableContent.read, store, copy.name)
            content = _replace(connection, space, group_rows(space, store, rows, due), copy.address.table, due, last)
            yield StagedTable(connection, partial(content.write, store, copy.name))
    except psycopg.Error as error:
        # The details that follow the first line quote rows.
        remedy = "Check that this user may write to the table, and that nothing else has it locked."
        raise place.failure("refused it", error.diag.message_primary or error, remedy) from None


def has_labels(copy: Copy) -> bool:
    """Whether any ledger has delivered to its table. False if the server does not say."""
    *schema, name = copy.address.table[-2:]
    address = locate(filled_url(copy.address.location)).address
    with suppress(psycopg.Error), psycopg.connect(address, connect_timeout=_PATIENCE_SECONDS) as connection:
        query = f"select from {sql.name(*schema, LABELS_TABLE)} where table_name = $1 limit 1"
        return bool(psycopg.RawCursor(connection).execute(query, [name]).fetchall())
    return False


def _replace(
    connection: psycopg.Connection[Any],
    space: LocalWorkspace,
    wanted: GroupedRows,
    named: Sequence[str],
    due: DueContent,
    read_last: Callable[[], TableContent],
) -> TableContent:
    found = space.columns(wanted.relation)
    types = {column: _TYPES.get(type, type.lower().replace("decimal", "numeric")) for column, type in found.items()}
    of_roles = [name for each in due.terms.grantees for name in (each.database_role, f"{named[-1]}_{each.view.role}")]
    if long := [each for each in (*named, *types, *of_roles) if len(each.encode()) > _LONGEST_NAME]:
        raise TidegateError(f"PostgreSQL would cut the name {long[0]} to {_LONGEST_NAME} bytes. Shorten it.")

    # Raw, so that a % in a name is no placeholder.
    run = psycopg.RawCursor(connection).execute
    run(f"set local lock_timeout = '{_PATIENCE_SECONDS}s'; set local datestyle = iso")
    # One lock for the database: two copies may both be about to create a schema, or its table of labels.
    run("select pg_advisory_xact_lock(hashtext('tidegate deliveries'))")
    schema, name = (run("select current_schema()").fetchall()[0][0] or "public", *named)[-2:]
    table, labels = sql.name(schema, name), sql.name(schema, LABELS_TABLE)
    # Even `if not exists` needs the right to create.
    if not run("select from pg_namespace where nspname = $1", [schema]).fetchall():
        run(f"create schema {sql.name(schema)}")
    for relation, columns in ((labels, {"table_name": "text", **LABEL_COLUMNS}), (table, types)):
        if not run("select to_regclass($1)", [relation]).fetchall()[0][0]:
            run(f"create table {relation} ({', '.join(f'{sql.name(c)} {type}' for c, type in columns.items())})")
    ours = run(f"delete from {labels} where table_name = $1", [name]).rowcount
    if not ours and run(f"select from {table} limit 1").fetchall():
        raise not_ours(name)
    shape = "select attname, format_type(atttypid, atttypmod) from pg_attribute where attrelid = $1::regclass"
    changes = list(_alterations(dict(run(f"{shape} and attnum > 0 and not attisdropped", [table])), types))
    own = TableRows(run, table, wanted, types)
    left, file = own.delete_changed(TableContent() if changes else read_last()), space.new_file(".csv")
    missing = wanted.only([key for key in wanted.groups if key not in left.groups])
    space.run(f"copy (from {missing}) to {sql.text(str(file))} (format csv, header false, force_quote *)")
    grants = Grants(run, schema, name, labels, types, due.terms.grantees)
    if changes or not grants.stand():
        grants.take_back()
        for change in changes:
            run(f"alter table {table} {change}")
        grants.give()
    with connection.cursor() as cursor:
        with cursor.copy(f"copy {table} ({sql.names(types)}) from stdin (format csv)") as sink, file.open("rb") as csv:
            while chunk := csv.read(2**20):
                sink.write(chunk)
        with cursor.copy(f"copy {labels} (table_name, {sql.names(LABEL_COLUMNS)}) from stdin") as sink:
            for row in due.labels:
                sink.write_row((name, *row))
    return own.once_filled(left)


def _alterations(found: dict[str, str], wanted: dict[str, str]) -> Iterator[str]:
    for column, type in wanted.items():
        if column not in found:
            yield f"add column {sql.name(column)} {type}"
        elif found[column] != type:
            yield f"alter column {sql.name(column)} type {type} using null"
    yield from (f"drop column {sql.name(column)}" for column in found if column not in wanted)
