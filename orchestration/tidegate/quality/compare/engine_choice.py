"""Where a comparison runs. Without Spark there is only one place."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from tidegate import sql
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.comparison_settings import Tolerance
from tidegate.quality.compare import types
from tidegate.quality.compare.column_pairs import ColumnPair, SideName
from tidegate.quality.compare.options import CompareOptions
from tidegate.quality.compare.plan import ComparePlan

_ON_BOTH_ENGINES = ("VARCHAR", "BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "TIMESTAMPTZ")


@contextmanager
def placed(
    scratch: Workspace, plan: ComparePlan, options: CompareOptions, relations: Mapping[SideName, str]
) -> Iterator[tuple[Workspace, dict[SideName, str]]]:
    """Give the space to compare in, and the relations as it can read them."""
    exact = all(map(_is_exact, plan.pairs)) and not options.export
    chosen = scratch.executors if exact else scratch.driver
    if chosen is scratch:
        yield scratch, dict(relations)
        return
    columns = sql.names(pair.name for pair in plan.pairs)
    with scratch.executors.tidied():
        files = {hand: scratch.write_parquet(f"select {columns} from {rows}") for hand, rows in relations.items()}
        yield chosen, {hand: sql.read_parquet([file]) for hand, file in files.items()}


def _is_exact(pair: ColumnPair) -> bool:
    """Whether its values are compared as they are. Any conversion or tolerance is DuckDB's, on either engine."""
    return pair.leeway == Tolerance() and all(
        (type in _ON_BOTH_ENGINES or type.startswith("DECIMAL")) and types.always_fits(type, pair.column.type)
        for type in pair.own_types.values()
    )
