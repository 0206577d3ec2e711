"""Published rows, as readers see them."""

from dataclasses import dataclass

import duckdb
from sqlalchemy import Connection

from tidegate import sql
from tidegate.engine.database import Scratch, cause
from tidegate.engine.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.ledger import releases
from tidegate.ledger.context import Context, project_named
from tidegate.ledger.releases import Shelves
from tidegate.project.project import Project
from tidegate.rules.surroundings import files_of
from tidegate.store.files import Store

LABELS_TABLE = "tidegate_labels"
LABEL_COLUMNS = {"product": "text", "partition": "text", "label": "text", "reason": "text", "release": "integer"}


@dataclass(frozen=True)
class Edition:
    """All that is published at one release."""

    release: int
    project: Project
    shelves: Shelves

    def files(self, product: str) -> tuple[str, ...]:
        return files_of(entry.version for entry in self.shelves.get(product, {}).values())

    def rows(self, store: Store, product: str) -> str:
        return stored_rows(self.project.tables[product], store.paths(self.files(product)))

    def labels(self) -> list[tuple[str, str, str, str, int]]:
        return [
            (product, partition, entry.label, entry.label_reason, entry.release)
            for product in self.project.products
            for partition, entry in self.shelves.get(product, {}).items()
        ]


def current_edition(tx: Connection, project: Project) -> Edition:
    return Edition(releases.latest_number(tx), project, releases.published(tx))


def read_edition(context: Context, number: int | None = None) -> Edition:
    with context.ledger.read() as tx:
        if number is None:
            return current_edition(tx, context.project)
        return Edition(number, project_named(tx, releases.get(tx, number).project), releases.published_at(tx, number))


def create_tables(space: Scratch, store: Store, edition: Edition, kind: str, *database: str) -> None:
    """Create each product as a `table` or a `view` under its dbt name, and the labels beside them."""
    for name, product in edition.project.products.items():
        space.run(f"create schema if not exists {sql.name(*database, product.relation.schema)}")
        target = sql.name(*database, product.relation.schema, product.relation.identifier)
        space.run(f"create {kind} {target} as from {edition.rows(store, name)}")
    target = sql.name(*database, "main", LABELS_TABLE)
    space.run(
        f"create table {target} ({', '.join(f'{sql.name(name)} {type}' for name, type in LABEL_COLUMNS.items())})"
    )
    if rows := [f"({sql.texts(map(str, row))})" for row in edition.labels()]:
        space.run(f"insert into {target} values {', '.join(rows)}")


def query(space: Scratch, store: Store, edition: Edition, statement: str) -> tuple[list[str], list[tuple[object, ...]]]:
    """Run one SELECT that can reach the edition's rows and nothing else. Return its columns and its rows."""
    create_tables(space, store, edition, "view")
    for name in edition.project.products:
        # A product can always be asked for by its contract's name, whatever schema and alias dbt gives it.
        space.run(f"create view if not exists {sql.name('main', name)} as from {edition.rows(store, name)}")
    files = [str(path) for name in edition.project.products for path in store.paths(edition.files(name))]
    allowed = sql.texts({*files, *map(sql.escape_pattern, files)})
    space.run(f"set TimeZone = {sql.text(edition.project.calendar.timezone)}; set allowed_paths = [{allowed}]")
    space.run("set enable_external_access = false; set lock_configuration = true")
    try:
        parsed = space.db.extract_statements(statement)
        if [each.type for each in parsed] != [duckdb.StatementType.SELECT]:
            raise TidegateError("A query can only read: write one SELECT statement.")
        cursor = space.db.execute(statement)
        return [column[0] for column in cursor.description], cursor.fetchall()
    except duckdb.Error as error:
        tables = ", ".join([*edition.project.products, LABELS_TABLE])
        raise TidegateError(
            f"The query failed: {cause(error)}\nIt can read these tables, and no file: {tables}."
        ) from None
