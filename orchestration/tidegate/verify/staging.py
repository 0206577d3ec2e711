"""A verification that was asked for by itself, as a stage in the logs, metrics and costs."""

from collections.abc import Collection

from tidegate.ledger import releases
from tidegate.ledger.context import Context
from tidegate.ledger.stages import Stage, Status, measured
from tidegate.project.partitions import Period
from tidegate.verify.findings import Verification
from tidegate.verify.verifying import verify


def verify_as_a_stage(context: Context, products: Collection[str], period: Period, *, rebuild: bool) -> Verification:
    project = context.project
    named = [project.product(name).name for name in products] or list(project.products)
    with measured(context, Stage.VERIFY, named) as tally:
        made = verify(context, products, period, rebuild=rebuild)
        with context.ledger.read() as tx:
            shelves = releases.published(tx)
        for name in named:
            keys = project.calendar.overlapping(project.tables[name].grain, period)
            tally.records += sum(each.version.row_count for key, each in shelves.get(name, {}).items() if key in keys)
        tally.status = Status.OK if made.passed else Status.REFUSED
    return made
