"""Storing rows from the executors. Spark sorts them, and DuckDB writes each file and takes its fingerprint."""

from collections.abc import Sequence
from functools import partial
from typing import cast

from tidegate import sql
from tidegate.engines.duckdb_engine import DuckDBWorkspace
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.spark.session import SparkSqlSession
from tidegate.engines.spark.slices import Slice, write_rows
from tidegate.engines.spark.tasks import run_tasks
from tidegate.engines.workspace import Frozen
from tidegate.project.contracts.tables import Table
from tidegate.storage.store.files import Store, StoreFolder


def freeze(
    spark: SparkSqlSession,
    rows: str,
    store: Store,
    folder: StoreFolder,
    order: Sequence[str],
    series: str,
    fingerprint: Table | None,
) -> Frozen:
    # Few rows are spared Spark's sort, which takes two more jobs: their one task sorts them.
    written = write_rows(spark, f"select * from {rows}")
    if len(slices := written.slices()) == 1:
        (frozen,) = run_tasks(spark, partial(_freeze, store, folder, order, series, fingerprint), slices)
        return frozen
    if order:
        by = ", ".join(f"{sql.name(column)} nulls last" for column in order)
        slices = write_rows(spark, f"select * from {spark.files(list(written.counts))} order by {by}").slices()
    # In no series, because the driver would have to unpack each delta for the executors.
    parts = list(run_tasks(spark, partial(_freeze, store, folder, (), "", fingerprint), slices))
    # No part is empty, so no sum is NULL.
    sums = [sum(cast(Sequence[int], each)) for each in zip(*(part.sums for part in parts), strict=True)]
    key = store.put_parts(folder, [(part.key, part.count) for part in parts])
    return Frozen(key, sum(part.count for part in parts), sums)


def _freeze(
    store: Store,
    folder: StoreFolder,
    order: Sequence[str],
    series: str,
    fingerprint: Table | None,
    space: LocalWorkspace,
    own: Slice,
) -> Frozen:
    engine = DuckDBWorkspace(space)
    # A file's bytes depend on which columns DuckDB knows to have no NULL. Of its own tables it knows that.
    rows = engine.local.kept(f"from {own.rows}") if own.count else own.rows
    return engine.freeze(rows, store, folder, order=order, series=series, fingerprint=fingerprint)
