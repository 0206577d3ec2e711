"""Published rows, as readers see them."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.file_parts import files_in
from tidegate.pipeline.gate.breaking_changes import as_published
from tidegate.pipeline.labels.derivation import Labels, read_labels, without_any_rows
from tidegate.project.contracts.tables import ADJUSTMENT, Table, VersionPolicy
from tidegate.project.contracts.types import as_native
from tidegate.project.project import Project
from tidegate.quality.rules.rule_context import files_of
from tidegate.spool import Spool
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger.types import Label, Withdrawn
from tidegate.storage.records import published_contracts, releases, revisions
from tidegate.storage.records.published_contracts import PublishedContract
from tidegate.storage.records.releases import PartitionId, PublishedPartitions
from tidegate.storage.records.revisions import Revision
from tidegate.storage.store.files import Store

if TYPE_CHECKING:
    from tidegate.engines.local.workspace import LocalWorkspace

LABELS_TABLE = "tidegate_labels"
LABEL_COLUMNS = {"product": "text", "partition": "text", "label": "text", "reason": "text", "release": "integer"}
REVISIONS_TABLE = "tidegate_revisions"
_REVISION_COLUMNS = {
    "product": "text",
    "partition": "text",
    "revision": "integer",
    "release": "integer",
    "reason": "text",
    "notice": "text",
}


def rows_as_read(table: Table, files: Sequence[Path]) -> str:
    rows, number = stored_rows(table.as_read, files), sql.name(ADJUSTMENT)
    if table.policy is not VersionPolicy.COMPENSATE:
        return rows
    return f"(select * replace (coalesce({number}, 0) as {number}) from {rows})"


@dataclass(frozen=True)
class ReleaseSnapshot:
    """All that is published at one release."""

    release: int
    project: Project
    by_product: PublishedPartitions
    withdrawn: Mapping[PartitionId, Withdrawn] = field(default_factory=dict)
    revisions: Sequence[Revision] = ()
    # Why a partition has never been published.
    unpublished: Mapping[PartitionId, str] = field(default_factory=dict, kw_only=True)

    def files(self, product: str) -> tuple[str, ...]:
        held = [entry.version for entry in self.by_product.get(product, {}).values()]
        if self.project.tables[product].policy is VersionPolicy.COMPENSATE:
            return tuple(file for version in held if (file := version.adjusted or version.rows))
        return files_of(held)

    def rows(self, store: Store, product: str) -> str:
        return rows_as_read(self.project.tables[product], store.paths(self.files(product)))

    def native_rows(self, store: Store, product: str) -> str:
        """The same, in the types that dbt gave them."""
        return as_native(self.project.tables[product], self.rows(store, product))

    def labels(self) -> list[tuple[str, str, str, str, int]]:
        by_product = {name: self.by_product.get(name, {}) for name in self.project.products}
        rows = {
            name: [(name, key, e.label.value, e.label_reason, e.release) for key, e in by_partition.items()]
            for name, by_partition in by_product.items()
        }
        without_rows = [
            *(
                (*partition_id, Label.WITHDRAWN.value, each.reason, each.release)
                for partition_id, each in self.withdrawn.items()
            ),
            *((*partition_id, Label.STALE.value, why, 0) for partition_id, why in self.unpublished.items()),
        ]
        for row in without_rows:
            rows.get(row[0], []).append(row)
        return [row for own in rows.values() for row in sorted(own)]


def current_snapshot(
    tx: Connection,
    project: Project,
    labels: Labels | None = None,
    contracts: Mapping[str, PublishedContract] | None = None,
) -> ReleaseSnapshot:
    """`labels` and `contracts` are for a caller that has read them already."""
    labels, number = labels or read_labels(tx, project), releases.latest_number(tx)
    withdrawn, revised = releases.withdrawn(tx), revisions.find(tx)
    project = as_published(project, contracts or published_contracts.read(tx))
    return ReleaseSnapshot(number, project, labels.by_product, withdrawn, revised, unpublished=labels.unpublished)


def read_snapshot(context: Context, number: int | None = None) -> ReleaseSnapshot:
    with context.ledger.read() as tx:
        if number is None:
            return current_snapshot(tx, context.project)
        project, by_product = project_named(tx, releases.get(tx, number).project), releases.published_at(tx, number)
        withdrawn = releases.withdrawn(tx, number)
        project = as_published(project, published_contracts.read(tx, number))
        unpublished = without_any_rows(project, {*by_product, *(name for name, _ in withdrawn)})
        return ReleaseSnapshot(
            number, project, by_product, withdrawn, revisions.find(tx, number), unpublished=unpublished
        )


def create_tables(space: "LocalWorkspace", store: Store, snapshot: ReleaseSnapshot, kind: str, *database: str) -> None:
    """Create each product as a `table` or a `view` under its dbt name, and the labels beside them."""
    for name, product in snapshot.project.products.items():
        space.run(f"create schema if not exists {sql.name(*database, product.relation.schema)}")
        target = sql.name(*database, product.relation.schema, product.relation.identifier)
        space.run(f"create {kind} {target} as from {snapshot.native_rows(store, name)}")
    create_lists(space, snapshot, *database)


def create_lists(space: "LocalWorkspace", snapshot: ReleaseSnapshot, *database: str) -> None:
    _create_list(space, sql.name(*database, "main", LABELS_TABLE), LABEL_COLUMNS, snapshot.labels())
    if snapshot.revisions or any(table.policy is VersionPolicy.REVISE for table in snapshot.project.tables.values()):
        revised = [
            (each.product, changed.partition, each.number, each.release, each.reason, each.notice)
            for each in snapshot.revisions
            for changed in each.differences
        ]
        _create_list(space, sql.name(*database, "main", REVISIONS_TABLE), _REVISION_COLUMNS, revised)


def _create_list(
    space: "LocalWorkspace", target: str, columns: Mapping[str, str], listed: Sequence[Sequence[object]]
) -> None:
    # As one JSON text, because thousands of VALUES take seconds to parse.
    rows = f"select unnest(from_json({sql.text(json.dumps(listed))}, '[[\"text\"]]')) as cells"
    typed = (f"cells[{place}]::{type} as {sql.name(name)}" for place, (name, type) in enumerate(columns.items(), 1))
    space.run(f"create or replace table {target} as select {', '.join(typed)} from ({rows})")


def query(
    space: "LocalWorkspace", store: Store, snapshot: ReleaseSnapshot, statement: str
) -> tuple[list[str], Spool[tuple[object, ...]]]:
    """Run one SELECT that can reach the snapshot's rows and nothing else. Return its columns and its rows."""
    from tidegate.engines.local import syntax

    create_tables(space, store, snapshot, "view")
    for name in snapshot.project.products:
        # A product can always be asked for by its contract's name, whatever schema and alias dbt gives it.
        space.run(f"create view if not exists {sql.name('main', name)} as from {snapshot.native_rows(store, name)}")
    files = [str(path) for name in snapshot.project.products for path in files_in(store.paths(snapshot.files(name)))]
    allowed = sql.texts({*files, *map(sql.escape_pattern, files)})
    space.run(f"set TimeZone = {sql.text(snapshot.project.calendar.timezone)}; set allowed_paths = [{allowed}]")
    space.run("set enable_external_access = false; set lock_configuration = true")
    try:
        if syntax.selects(statement) != [True]:
            raise TidegateError("A query can only read: write one SELECT statement.")
        names, rows = space.stream(statement)
        return names, Spool(rows)
    except EngineError as error:
        tables = ", ".join([*snapshot.project.products, LABELS_TABLE])
        message = f"The query failed: {error}\nIt can read these tables, and no file: {tables}."
        raise TidegateError(message) from None
    except OverflowError as error:
        raise TidegateError(f"A value of the result is out of range ({error}). Cast it to text.") from None
