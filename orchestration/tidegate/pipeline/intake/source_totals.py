"""Holds rows to the counts and sums that the source system gives for them."""

from collections.abc import Sequence
from dataclasses import replace
from decimal import Decimal
from functools import partial

from tidegate import sql
from tidegate.engines.factory import workspace_for
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.databases.extract import extract
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.readers.source_access import feed_database
from tidegate.engines.workspace import Workspace
from tidegate.errors import TidegateError
from tidegate.pipeline.intake.batch_context import received_files
from tidegate.pipeline.intake.control_files import control_path
from tidegate.pipeline.intake.control_totals import ROWS, Totals, read_control_file, read_totals
from tidegate.pipeline.intake.extracts import parameters
from tidegate.project.contracts.rules import Reconcile, Rule
from tidegate.project.contracts.tables import Load
from tidegate.quality.rules.results import RuleFinding, number
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Outcome, Result
from tidegate.storage.records import batches

# Floats that are added in another order differ in their last digits.
_FLOAT_NOISE = Decimal("1e-9")


def reconcile(context: Context, runner: RuleRunner, own: RowsUnderTest, rule: Rule, received: Sequence[str]) -> Result:
    """Judge the rows `own`, together with the stored files `received` unless the totals are those of one file."""
    assert isinstance(rule.test, Reconcile)
    files = context.store.paths(() if rule.test.per_file else received)
    space = runner.workspace
    rows = space.union(own.table, own.relation, space.relation(replace(own.table, load=Load.APPEND), files))
    return runner.result(rule, partial(_compare, context, space, own, rows))


def against_source(context: Context, feed: str, partition: str) -> list[Result]:
    """Ask the source again about one partition's accepted batches."""
    table = context.project.table(feed)
    controls = [(rule, rule.test) for rule in table.rules if isinstance(rule.test, Reconcile)]
    with context.ledger.read() as tx:
        held = [batch for batch in batches.accepted(tx, feed) if batch.partition == partition]
    if not controls or not held or any(batch.expired for batch in held):
        return []
    results = []
    with workspace_for(context.home) as space:
        for rule, test in controls:
            for group in [[batch] for batch in held] if test.per_file else [held]:
                rows = space.relation(replace(table, load=Load.APPEND), context.store.paths(received_files(group)))
                own = RowsUnderTest(table, TypedRelation(rows), group[0].name, partition)
                results.append(reconcile(context, RuleRunner(space), own, rule, ()))
    return results


def _compare(context: Context, space: Workspace, own: RowsUnderTest, rows: str, rule: Rule) -> RuleFinding:
    table, test = own.table, rule.test
    assert isinstance(test, Reconcile)
    try:
        theirs = _ask(context, space.local, own, test)
    except TidegateError as error:
        return RuleFinding(Outcome.ERRORED, f"{rule.id} could not ask the source: {str(error).rstrip('.')}")
    ours = dict(zip(theirs, space.totals(rows, test.sums), strict=True))
    gaps, unsaid = [], []
    for key, total in theirs.items():
        what, own_total = "the row count" if key == ROWS else f"the sum of {key}", Decimal(str(ours[key] or 0))
        if total is None:
            if own_total:
                unsaid.append(f"{what} is {number(own_total)}, and the source gives none")
            continue
        noise = abs(total) * _FLOAT_NOISE if key != ROWS and table.column(key).type == "DOUBLE" else 0
        if abs(own_total - total) > (0 if key == ROWS else test.tolerance + noise):
            gaps.append(f"{what} is {number(own_total)}, and the source says {number(total)}")
    expected, actual = (
        ", ".join(f"{key} {'none' if value is None else number(Decimal(str(value)))}" for key, value in side.items())
        for side in (theirs, {key: value or 0 for key, value in ours.items()})
    )
    # A query's empty sum says that the source has no values. A file's says nothing.
    outcome = Outcome.FAILED if gaps or (unsaid and test.query) else Outcome.ERRORED if unsaid else Outcome.PASSED
    return RuleFinding(outcome, "; ".join(gaps + unsaid), expected, actual)


def _ask(context: Context, space: LocalWorkspace, own: RowsUnderTest, test: Reconcile) -> Totals:
    table, partition, name = own.table, own.partition or "", own.file or ""
    if test.query and test.database:
        bounds = parameters(table, context.project.calendar, partition, partition)
        answer = sql.read_parquet([extract(space, feed_database(context, table, test.database), test.query, bounds)])
        return read_totals(space, partial(conform, space, answer), table, test.sums, "its query")
    path = control_path(context.home, table, test, partition, name)
    if not path.exists():
        raise TidegateError(f"{context.home.shown(path)} has not landed")
    return read_control_file(space, path, table, test.sums, context.home.shown(path))
