"""How a step reaches its project, and how it tells its outcome."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from importlib import import_module
from pathlib import Path

import dagster as dg

from tidegate.errors import InvalidProject, Refusal, TidegateError
from tidegate.frontends.dagster.catalog.asset_keys import Keys
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.names import in_dagster_terms
from tidegate.frontends.dagster.sync.view import DagsterView
from tidegate.operations.execution import Call, Caller, calling
from tidegate.operations.runs import wording
from tidegate.operations.runs.report import RunReport
from tidegate.pipeline.delivery.deliver import Delivery
from tidegate.storage.context import Context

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
    verified: str = ""
    keys: Keys = field(default_factory=dict)
    outcomes: list[RunReport | Exception] = field(default_factory=list)
    # Missing while the project's files are invalid.
    catalog: Catalog | None = None
    # By run, the partitions that passed its gate, also with the same rows as before.
    rebuilt: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    # What the last step left Dagster showing.
    shown: DagsterView | None = None

    @contextmanager
    def calling(self, step: Step, actor: str | None = None) -> Iterator[Call]:
        """Each call reads the project afresh, so that a run never acts on what the code location loaded hours ago."""

        def progress(message: str) -> None:
            if self.progress:
                self.progress(message)
            # Each log line is an event in Dagster's storage, so only the long steps get one.
            if message.startswith("Building"):
                step.log.info(message)

        # Slow, and the first event would otherwise pay for it inside a transaction.
        import_module("tidegate.quality.lineage.events")
        caller = Caller(self.root, actor or self.actor, step.run.run_id, is_unattended(step.run), progress)
        caller = caller if actor else replace(caller, verified=self.verified)
        try:
            with calling(caller) as call:
                yield call
        except Exception as error:
            self.outcomes.append(error)
            if isinstance(error, TidegateError):
                raise failure([str(error)], alarming=not isinstance(error, Refusal | InvalidProject)) from None
            raise

    def record(self, context: Context, report: RunReport) -> None:
        self.outcomes.append(report)
        if report.request.publish:
            self.rebuilt[context.run] = [(each.product, each.partition) for each in report.decision.passing]


def log(step: Step, lines: Iterable[str], *, is_fine: bool = True) -> None:
    (step.log.info if is_fine else step.log.warning)(in_dagster_terms("\n".join(lines)))


def failure(lines: Iterable[str], *, alarming: bool = False, may_retry: bool = False) -> dg.Failure:
    said = in_dagster_terms("\n".join(lines))
    return dg.Failure(said, {COULD_NOT: True} if alarming else {}, allow_retries=may_retry)


def skip_reason(lines: Iterable[str], otherwise: str = "Nothing has changed.") -> dg.SkipReason:
    return dg.SkipReason(in_dagster_terms(" ".join(lines)) or otherwise)


def is_unattended(run: dg.DagsterRun) -> bool:
    return not {"dagster/sensor_name", "dagster/schedule_name", "dagster/auto_materialize"}.isdisjoint(run.tags)


def access(step: Step) -> Access:
    found: Access = step.resources.tidegate
    return found


def fail_if_undelivered(deliveries: Iterable[Delivery]) -> None:
    if failed := [delivery for delivery in deliveries if delivery.error]:
        raise failure(wording.delivery_lines(failed), may_retry=True)
