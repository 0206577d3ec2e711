"""Holds rows to the counts and sums that the source system gives for them."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from tidegate import sql
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.databases.extract import extract
from tidegate.engines.readers.files import read_file
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.readers.source_access import feed_database
from tidegate.engines.relations import stored_rows
from tidegate.engines.workspace import Workspace, open_workspace
from tidegate.errors import TidegateError
from tidegate.pipeline.intake.batch_context import received_files
from tidegate.pipeline.intake.control_files import control_path
from tidegate.pipeline.intake.extracts import parameters
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.rules import Reconcile, Rule
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.quality.rules.results import RowsUnderTest, RuleFinding, number
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Outcome, Result
from tidegate.storage.records import batches

ROWS = "rows"
# Floats that are added in another order differ in their last digits.
_FLOAT_NOISE = Decimal("1e-9")


def reconcile(context: Context, runner: RuleRunner, own: RowsUnderTest, rule: Rule, received: Sequence[str]) -> Result:
    """Judge the rows `own`, together with the stored files `received` unless the totals are those of one file."""
    assert isinstance(rule.test, Reconcile)
    files = context.store.paths(() if rule.test.per_file else received)
    rest = stored_rows(replace(own.table, load=Load.APPEND), files)
    rows = f"(select {sql.names(own.table.column_names)} from {own.relation} union all from {rest})"
    return runner.result(rule, partial(_compare, context, runner.workspace, own, rows))


def against_source(context: Context, feed: str, partition: str) -> list[Result]:
    """Ask the source again about one partition's accepted batches."""
    table = context.project.table(feed)
    controls = [(rule, rule.test) for rule in table.rules if isinstance(rule.test, Reconcile)]
    with context.ledger.read() as tx:
        held = [batch for batch in batches.accepted(tx, feed) if batch.partition == partition]
    if not controls or not held or any(batch.expired for batch in held):
        return []
    results = []
    with open_workspace(context.home.settings.memory_limit) as space:
        for rule, test in controls:
            for group in [[batch] for batch in held] if test.per_file else [held]:
                rows = stored_rows(replace(table, load=Load.APPEND), context.store.paths(received_files(group)))
                own = RowsUnderTest(table, TypedRelation(rows), group[0].name, partition)
                results.append(reconcile(context, RuleRunner(space), own, rule, ()))
    return results


def _compare(context: Context, space: Workspace, own: RowsUnderTest, rows: str, rule: Rule) -> RuleFinding:
    table, test = own.table, rule.test
    assert isinstance(test, Reconcile)
    try:
        theirs = _ask(context, space.driver, own, test)
    except TidegateError as error:
        return RuleFinding(Outcome.ERRORED, f"{rule.id} could not ask the source: {str(error).rstrip('.')}")
    sums = "".join(f", coalesce(sum({sql.name(column)}), 0)" for column in test.sums)
    totals = space.row(f"select count(*){sums} from {rows}")
    ours = {key: Decimal(str(value)) for key, value in zip(theirs, totals, strict=True)}
    allowed = {ROWS: Decimal(0)} | {
        column: test.tolerance + (abs(theirs[column]) * _FLOAT_NOISE if table.column(column).type == "DOUBLE" else 0)
        for column in test.sums
    }
    gaps = [
        f"{'the row count' if key == ROWS else f'the sum of {key}'} is {number(ours[key])}, "
        f"and the source says {number(theirs[key])}"
        for key in theirs
        if abs(ours[key] - theirs[key]) > allowed[key]
    ]
    expected, actual = (", ".join(f"{key} {number(value)}" for key, value in side.items()) for side in (theirs, ours))
    return RuleFinding(Outcome.FAILED if gaps else Outcome.PASSED, "; ".join(gaps), expected, actual)


def _ask(context: Context, space: Workspace, own: RowsUnderTest, test: Reconcile) -> dict[str, Decimal]:
    table, partition, name = own.table, own.partition or "", own.file or ""
    columns = [Column(ROWS, "BIGINT", aliases=("row_count", "count", "records"))]
    for column in map(table.column, test.sums):
        # As many places as the column has, so that the source's own floats and separators are read as the feed's are.
        kind = "DOUBLE" if column.type == "DOUBLE" else f"DECIMAL(38,{column.type.partition(',')[2].rstrip(')') or 0})"
        columns.append(Column(column.name, kind, aliases=(f"sum_{column.name}", f"total_{column.name}")))
    totals = Table("the totals", tuple(columns), dialect=Dialect(decimal_separator=table.dialect.decimal_separator))
    if test.query and test.database:
        bounds = parameters(table, context.project.calendar, partition, partition)
        answer = extract(space, feed_database(context, table, test.database), test.query, bounds)
        where, typed = "its query", conform(space, sql.read_parquet([answer]), totals)
    else:
        path = control_path(context.home, table, test, partition, name)
        where = context.home.shown(path)
        if not path.exists():
            raise TidegateError(f"{where} has not landed")
        typed = read_file(space, path, totals, name=where)
    found = space.rows(f"select {sql.MISTYPED}, {sql.names(totals.column_names)} from {typed.relation} limit 2")
    if typed.absent or len(found) != 1 or found[0][0] or found[0][1] is None:
        raise TidegateError(f"{where} must give one row, with a number under each of: {', '.join(totals.column_names)}")
    return {key: Decimal(str(value or 0)) for key, value in zip(totals.column_names, found[0][1:], strict=True)}
