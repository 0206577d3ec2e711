"""`explain_cell`: from one published cell to its steps, columns, batches and source rows."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tidegate import prose, sql
from tidegate.engines.errors import EngineError, FileError
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.contracts.tables import Table
from tidegate.quality.lineage.explain.code_shifts import code_shifts
from tidegate.quality.lineage.explain.results import Explanation, Figure, SourceBatch, SourceRows, StepRun
from tidegate.quality.lineage.explain.tracing import HOLDER, PLACE, Ran, Reached, Trace, numbered_rows
from tidegate.storage.context import Context
from tidegate.storage.records import releases

# By feed and column: the text that an export has in place of its values, if any.
FeedColumnMask = Callable[[str, str], str | None]


def explain_figure(
    context: Context,
    cell: Figure,
    release: int | None = None,
    limit: int = 20,
    export: Path | None = None,
    mask: FeedColumnMask = lambda feed, column: None,
) -> Explanation:
    """`limit` is the number of rows to show for each feed. All of them go to a CSV file for each, in `export`."""
    with open_workspace(context.home.settings.memory_limit) as space:
        found, trace = traced(context, space, cell, release, limit)
        if found is None:
            raise no_such_row(cell)
        if export:
            write_rows(trace, found, export, mask)
        return replace(found, shifts=tuple(code_shifts(trace, found.sources)))


def no_such_row(cell: Figure) -> TidegateError:
    wanted = " and ".join(f"{name} {prose.quoted(value)}" for name, value in cell.where)
    which = f" with {wanted}" if wanted else ""
    query = NextAction("query", f"from {cell.product}")
    return TidegateError(f"{cell.product} has no published row{which}. See: {query}")


def traced(
    context: Context, space: LocalWorkspace, cell: Figure, release: int | None, limit: int
) -> tuple[Explanation | None, Trace]:
    trace = Trace(context, space)
    with context.ledger.read() as tx:
        if release is None and not releases.latest_number(tx):
            raise TidegateError(f"Nothing has been published yet. Start with: {NextAction('run')}")
        made = releases.get(tx, releases.latest_number(tx) if release is None else release)
        by_partition = releases.published_at(tx, made.id).get(cell.product, {})
    then = trace.project(made.project)
    table = (then if cell.product in then.products else context.project).product(cell.product).table
    held = {entry.version.id: entry.version for entry in by_partition.values()}
    rows = numbered_rows(context, table, list(held.values()))
    chosen = _condition(space, table, cell)
    matches = space.rows(f"select {HOLDER}, {PLACE}, {sql.name(cell.column)} from {rows} where {chosen} limit 2")
    if len(matches) > 1:
        more = [name for name in table.key or table.column_names if name not in dict(cell.where)]
        raise TidegateError(f"More than one row of {table.name} fits. Add --where COLUMN=VALUE for: {', '.join(more)}.")
    if not matches:
        return None, trace
    number, place, value = matches[0]
    trace.follow(held[number], place, cell.column)
    steps = tuple(map(_step_run, reversed(trace.ran.values())))
    sources = tuple(_source(trace, feed, limit) for _, feed in sorted(trace.reached.items()) if feed.batches)
    return Explanation(cell, made.id, held[number].partition, number, value, steps, sources, trace.recomputed), trace


def _step_run(ran: Ran) -> StepRun:
    step, columns, versions = ran.step, tuple(sorted(ran.columns)), tuple(sorted(ran.versions))
    return StepRun(step.name, step.file, step.code, ran.project, step.sql, columns, versions, step.unknown)


def _condition(space: LocalWorkspace, table: Table, cell: Figure) -> str:
    types = {name: table.column(name).type for name in (cell.column, *dict(cell.where))}
    tests = ["true"]
    for name, value in cell.where:
        kind = types[name]
        typed = f"{sql.text(value)}::{kind}" if value else "null"
        try:
            space.value(f"select {typed} is null")
        except EngineError:
            message = f"{prose.quoted(value)} is no {kind}, which is the type of {name}. Correct --where."
            raise TidegateError(message) from None
        tests.append(f"{sql.name(name)} = {typed}" if value else f"coalesce({sql.name(name)}::varchar, '') = ''")
    return " and ".join(tests)


def all_rows(trace: Trace, feed: Reached) -> str:
    read = sorted(feed.batches.values(), key=lambda batch: (batch.partition, batch.name, batch.id))
    return numbered_rows(trace.context, feed.table, read, replaced_too=True)


def wanted_rows(trace: Trace, feed: Reached) -> str:
    return f"(from {all_rows(trace, feed)} r semi join {feed.wanted} using ({HOLDER}, {PLACE}))"


def _source(trace: Trace, feed: Reached, limit: int) -> SourceRows:
    by_batch = f"select {HOLDER}, count(distinct {PLACE}) from {feed.wanted} group by 1 order by 1"
    counts = dict(trace.space.rows(by_batch))
    shown = [name for name in feed.table.column_names if name in feed.columns or name in feed.table.key]
    listing = f"select {sql.names([HOLDER, PLACE, *shown])} from {wanted_rows(trace, feed)} order by 1, 2 limit {limit}"
    return SourceRows(
        feed.table.name,
        tuple(name for name in shown if feed.columns.get(name) is True),
        tuple(name for name in shown if feed.columns.get(name) is False),
        tuple(SourceBatch(n, feed.batches[n].partition, feed.batches[n].name, count) for n, count in counts.items()),
        sum(counts.values()),
        not feed.wider,
        tuple(sorted(feed.wider)),
        tuple(
            {"batch": batch, "line": line, "values": dict(zip(shown, values, strict=True))}
            for batch, line, *values in trace.space.rows(listing)
        ),
    )


def write_rows(trace: Trace, found: Explanation, folder: Path, mask: FeedColumnMask) -> None:
    files = {source.feed: folder / f"{source.feed.replace('/', '_')}.csv" for source in found.sources}
    if taken := [path for path in files.values() if path.exists()]:
        raise TidegateError(f"{taken[0]} is there already, and nothing was written. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for name, path in files.items():
        feed = trace.reached[name]
        values = (
            f"{sql.text(text) if (text := mask(name, column)) else sql.name(column)} as {sql.name(column)}"
            for column in feed.table.column_names
        )
        columns = f"{HOLDER} as _tidegate_batch, {PLACE} as {sql.LINE}, {', '.join(values)}"
        rows = f"select {columns} from {wanted_rows(trace, feed)} order by 1, 2"
        try:
            trace.space.run(f"copy ({rows}) to {sql.text(str(path.absolute()))} (format csv, header)")
        except FileError:
            raise TidegateError(f"{path} cannot be written. Check its folder's permissions and disk.") from None
