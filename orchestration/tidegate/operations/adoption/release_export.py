"""`state export`: one release as a plain DuckDB file, which needs nothing of Tidegate."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery.writers import duckdb_files
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.labels.snapshots import read_snapshot
from tidegate.project.contracts.types import as_native
from tidegate.storage.context import Context
from tidegate.storage.records.state import read_state
from tidegate.storage.store.files import flush


@dataclass(frozen=True)
class ExportedRelease:
    release: int
    # Row counts, by schema and table.
    tables: dict[str, int]
    # The partitions of each product that are not labelled good. The file does not carry labels.
    not_good: dict[str, int]


def export(context: Context, path: Path, release: int | None, with_feeds: bool) -> ExportedRelease:
    # DuckDB would apply an earlier file's log to the new one.
    for taken in filter(Path.exists, (path, Path(f"{path}.wal"))):
        raise TidegateError(f"{taken} is there already, and an export overwrites nothing. Name a new file.")
    if with_feeds and release is not None:
        raise TidegateError("Feeds are exported as they are now, so they fit only the latest release. Drop --release.")
    snapshot = read_snapshot(context, release)
    if not snapshot.release:
        raise TidegateError(f"Nothing is published yet. First: {NextAction('run')}")
    project, store = snapshot.project, context.store
    rows = {
        product.relation: snapshot.native_rows(store, name)
        for name, product in project.products.items()
        if name in snapshot.by_product
    }
    if with_feeds:
        with context.ledger.read() as tx:
            projected = ProjectedState(project, read_state(tx))
        for name, feed in project.feeds.items():
            rows[feed.relation] = as_native(feed.table, stored_rows(feed.table, store.paths(projected.whole(name))))
    exported = project.tables if with_feeds else snapshot.by_product.keys() & project.products
    storage_version = duckdb_files.storage_version_for(project.tables[name] for name in exported)
    path.parent.mkdir(parents=True, exist_ok=True)
    counts: dict[str, int] = {}
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".tidegate-") as folder:
        with open_workspace(context.home.settings.memory_limit) as space:
            duckdb_files.create(space, Path(folder, "export.duckdb"), "_tidegate_export", storage_version)
            for relation, query in rows.items():
                # A feed of an attached database may be named like a table of the main one.
                schema = relation.schema
                if f"{schema}.{relation.identifier}".lower() in map(str.lower, counts):
                    schema = f"{relation.database or project.target.database}_{schema}"
                space.run(f"create schema if not exists {sql.name('_tidegate_export', schema)}")
                table = sql.name("_tidegate_export", schema, relation.identifier)
                counts[f"{schema}.{relation.identifier}"] = space.value(f"create table {table} as from {query}")
            space.run("detach _tidegate_export")
        flush(Path(folder, "export.duckdb"))
        Path(folder, "export.duckdb").replace(path)
    labels = [(product, label) for product, _, label, *_ in snapshot.labels() if label != "good"]
    return ExportedRelease(snapshot.release, counts, {name: sum(p == name for p, _ in labels) for name, _ in labels})
