"""A verification that was asked for by itself, as a stage in the logs, metrics and costs."""

from collections.abc import Collection

from tidegate.pipeline.verify.findings import Verification
from tidegate.pipeline.verify.verification import verify
from tidegate.project.partitions import Period
from tidegate.storage.context import Context
from tidegate.storage.records import releases
from tidegate.storage.records.stages import RunStage, StageStatus, measured


def verify_as_a_stage(context: Context, products: Collection[str], period: Period, *, rebuild: bool) -> Verification:
    project = context.project
    named = [project.product(name).name for name in products] or list(project.products)
    with measured(context, RunStage.VERIFY, named) as tally:
        made = verify(context, products, period, rebuild=rebuild)
        with context.ledger.read() as tx:
            shelves = releases.published(tx)
        for name in named:
            keys = project.calendar.overlapping(project.tables[name].grain, period)
            tally.records += sum(each.version.row_count for key, each in shelves.get(name, {}).items() if key in keys)
        tally.status = StageStatus.OK if made.passed else StageStatus.REFUSED
    return made
