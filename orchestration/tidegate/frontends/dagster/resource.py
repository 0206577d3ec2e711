"""How a step reaches its project."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

import dagster as dg

from tidegate.errors import InvalidProject, Refusal, TidegateError
from tidegate.frontends.dagster.asset_keys import Keys
from tidegate.frontends.dagster.catalog import Catalog
from tidegate.frontends.dagster.sync.view import DagsterView
from tidegate.operations.runs import wording
from tidegate.operations.runs.pipeline_run import RunReport
from tidegate.pipeline.delivery.deliver import Delivery
from tidegate.project.settings.settings_file import find_project
from tidegate.quality.lineage import parent_run
from tidegate.storage import leases
from tidegate.storage.context import Context, open_context

KEY = "tidegate"
# Marks a failure that leaves no cause in the ledger, for the sensor that raises alerts on failed runs.
COULD_NOT = "could not do the job"
Step = dg.OpExecutionContext | dg.AssetExecutionContext


@dataclass
class Access:
    """The command line passes its own, to show progress and to learn how the run ended."""

    root: Path
    actor: str = "dagster"
    progress: Callable[[str], None] | None = None
    keys: Keys = field(default_factory=dict)
    outcomes: list[RunReport | Exception] = field(default_factory=list)
    # Missing while the project's files are invalid.
    catalog: Catalog | None = None
    # By run, the partitions that passed its gate, also with the same rows as before.
    rebuilt: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    # What the last step left Dagster showing.
    shown: DagsterView | None = None

    @contextmanager
    def open(self, step: Step, *, from_files: bool, actor: str | None = None) -> Iterator[Context]:
        """Read the project afresh, so that a run never acts on what the code location loaded hours ago."""

        def progress(message: str) -> None:
            if self.progress:
                self.progress(message)
            # Each log line is an event in Dagster's storage, so only the long steps get one.
            if message.startswith("Building"):
                step.log.info(message)

        try:
            home, run = find_project(self.root), step.run.run_id
            context = parent_run.load_for_run(home, run) if from_files else open_context(home)
            context = replace(context, actor=actor or self.actor, run=run, progress=progress)
            # Slow, and the first event would otherwise pay for it inside a transaction.
            import_module("tidegate.quality.lineage.events")
            with leases.reading(context), parent_run.ending(context, report_any_failure=from_files):
                yield context
        except Exception as error:
            self.outcomes.append(error)
            if isinstance(error, TidegateError):
                answered = isinstance(error, Refusal | InvalidProject)
                raise could_not(str(error), alarming=not answered) from None
            raise

    def tell(self, step: Step, context: Context, report: RunReport) -> None:
        self.outcomes.append(report)
        if report.request.publish:
            self.rebuilt[context.run] = [(each.product, each.partition) for each in report.decision.passing]
        (step.log.warning if report.data_said_no else step.log.info)("\n".join(wording.report_lines(context, report)))


def could_not(message: str, *, alarming: bool = True) -> dg.Failure:
    return dg.Failure(message, {COULD_NOT: True} if alarming else {}, allow_retries=False)


def is_unattended(run: dg.DagsterRun) -> bool:
    return not {"dagster/sensor_name", "dagster/schedule_name", "dagster/auto_materialize"}.isdisjoint(run.tags)


def access(step: Step) -> Access:
    found: Access = getattr(step.resources, KEY)
    return found


def fail_if_undelivered(deliveries: Iterable[Delivery]) -> None:
    if failed := [delivery for delivery in deliveries if delivery.error]:
        raise dg.Failure("\n".join(wording.delivery_lines(failed)))
