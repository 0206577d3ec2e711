"""Feeds that are read from a database. Each partition's extract becomes a Parquet file, which then lands like any."""

from datetime import date, datetime
from pathlib import Path
from shutil import move

from tidegate import clock, digests, prose, sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.engines.readers.source_access import feed_database
from tidegate.errors import TidegateError
from tidegate.pipeline.intake.landing import Arrivals, LandedFile, signature
from tidegate.project.contracts.tables import DltTable, Table
from tidegate.project.dbt.command import working_in
from tidegate.project.partitions import WHOLE, Calendar, Grain, KeyRange
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState
from tidegate.storage.records import batches
from tidegate.storage.records.allowances import read_allowances


def parameters(table: Table, calendar: Calendar, first: str, last: str) -> dict[str, date | datetime | str]:
    """Return `:start` and `:end` for some partitions, in the partition column's type. The end is excluded."""
    if table.grain is None:
        return {}
    kind = table.column(table.partition_column).type if table.partition_column else None
    bounds: dict[str, date | datetime | str] = {}
    for name, key in (("start", first), ("end", table.grain.shift(last, 1))):
        wall = table.grain.start(key)
        by_type: dict[str, date | str] = {
            "VARCHAR": key,
            "TIMESTAMPTZ": calendar.begins(table.grain, key),
            "TIMESTAMP": wall,
        }
        bounds[name] = by_type.get(kind or "", wall if table.grain is Grain.HOUR else wall.date())
    return bounds


def _name(partition: str) -> str:
    return f"{partition or 'extract'}.parquet"


def partitions_due(context: Context, feed: str, keys: KeyRange, *, again: bool = True) -> list[str]:
    """Return the ended partitions that have no batch, and with `again` those that may have changed at the source."""
    project, table = context.project, context.project.tables[feed]
    assert table.landing
    with context.ledger.read() as tx:
        latest, allowances = batches.latest_by_name(tx, feed), read_allowances(tx)
    if table.grain is None:
        return [WHOLE] if again or not latest else []
    last = min(keys.last, project.calendar.last_whole(table.grain, clock.now()))
    ended = list(table.grain.keys(max(keys.first, project.first_key(table.grain)), last))
    taken = [key for key in ended if _name(key) in latest]
    # A range that was asked for by name is read again in full.
    repeated = set(taken if keys.last != KeyRange.last else taken[max(len(taken) - table.landing.lookback, 0) :])
    repeated.update(key for key in taken if latest[_name(key)].state is BatchState.QUARANTINED)
    missing = {key for key in ended if _name(key) not in latest and (again or not allowances.excuses(table, key))}
    return sorted(missing | repeated if again else missing)


def extract_due(context: Context, wanted: dict[str, KeyRange], folder: Path, arrivals: Arrivals) -> None:
    """Add the extracts that differ from their latest batch. A source that is down stops no other feed."""
    for feed, keys in wanted.items():
        if (landing := context.project.tables[feed].landing) and landing.query is not None:
            try:
                if landing.dlt:
                    _extract_loads(context, feed, landing.dlt, folder, arrivals)
                elif partitions := partitions_due(context, feed, keys):
                    _extract(context, feed, partitions, folder, arrivals)
            except TidegateError as error:
                arrivals.errors.append(f"{feed} could not be extracted: {error}")


def _arrive(arrivals: Arrivals, folder: Path, feed: str, key: str, name: str, file: Path) -> None:
    path = Path(move(file, folder / f"{len(arrivals.files)}.parquet"))
    arrivals.files.append(LandedFile(feed, key, name, path, signature(path)))


def _extract_loads(context: Context, feed: str, dlt: DltTable, folder: Path, arrivals: Arrivals) -> None:
    from tidegate.engines.readers.databases.dlt_tables import DltDataset
    from tidegate.pipeline.intake.dlt_loads import DltFeed

    table = context.project.tables[feed]
    assert table.landing
    context.progress(f"Extracting {feed}")
    with context.ledger.read() as tx:
        latest, in_force = batches.latest_by_name(tx, feed), batches.in_force(tx, feed)
    with open_workspace(context.home.settings.memory_limit) as space:
        dataset = DltDataset(space, feed_database(context, table, table.landing.path), dlt.dataset)
        loads = DltFeed(table, dlt, dataset, dataset.completed_loads(), latest, in_force, arrivals.notes)
        for name, file in loads.new_batches():
            _arrive(arrivals, folder, feed, WHOLE, name, file)


def _extract(context: Context, feed: str, partitions: list[str], folder: Path, arrivals: Arrivals) -> None:
    from tidegate.engines.readers.databases.extract import extract

    home, table, calendar = context.home, context.project.tables[feed], context.project.calendar
    assert table.landing and table.landing.query
    database, query = feed_database(context, table, table.landing.path), table.landing.query.strip().rstrip(";")
    with context.ledger.read() as tx:
        latest: dict[str, Batch] = batches.latest_by_name(tx, feed)
    newest = max((batch.partition for batch in latest.values()), default="")
    # A view in the source may read files, by paths that start where dbt is run.
    with open_workspace(home.settings.memory_limit) as space, working_in(home.path(home.settings.dbt_project)):

        def has_rows(path: Path) -> bool:
            return bool(space.rows(f"from {sql.read_parquet([path])} limit 1"))

        for position, key in enumerate(partitions, 1):
            context.progress(f"Extracting {prose.subject(feed, key)} ({position} of {len(partitions)})")
            with space.tidied():
                raw = extract(space, database, query, parameters(table, calendar, key, key))
                if key > newest and not has_rows(raw):
                    # With no rows from here on, the source has not got this far: that is absence, not an empty day.
                    onward = parameters(table, calendar, key, partitions[-1])
                    any_row = f"select 1 as found from (\n{query}\n) q limit 1"
                    if not has_rows(extract(space, database, any_row, onward)):
                        return
                # In a fixed order, so that unchanged rows give the same bytes.
                ordered = space.write_parquet(f"from {sql.read_parquet([raw])} order by all")
                if _name(key) not in latest or latest[_name(key)].sha256 != digests.of_file(ordered):
                    _arrive(arrivals, folder, feed, key, _name(key), ordered)
