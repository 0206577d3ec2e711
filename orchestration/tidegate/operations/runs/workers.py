"""With `workers` in the settings: a run holds its work on a lease, and calls the workers to a long build."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pydantic import TypeAdapter

from tidegate import extras
from tidegate.operations.runs.requests import RunRequest
from tidegate.pipeline.gate.plan import BuildPlan
from tidegate.project.settings.cluster import WorkerSettings
from tidegate.storage.context import Context
from tidegate.storage.records import work
from tidegate.storage.records.state import LedgerState

HELP = "tidegate.help"
# The one that dagster-celery sends runs to.
QUEUE = "dagster"


def celery_options(settings: WorkerSettings) -> dict[str, Any]:
    extras.require("celery", "The `workers` setting")
    return {"broker": settings.broker, "backend": settings.broker}


@dataclass
class SharedRun:
    context: Context
    assignment: str
    notes: list[str] = field(default_factory=list)
    _broker_is_down: bool = False

    def build(self, state: LedgerState, plan: BuildPlan) -> None:
        from tidegate.pipeline.build.chunks import build_in_chunks

        if note := build_in_chunks(self.context, state, plan, self.assignment, self._call):
            self.notes.append(note)

    def _call(self, workers: int) -> None:
        """A call carries no work, only where to look for some. A lost or repeated one does no harm."""
        assert self.context.home.settings.workers
        broker = celery_options(self.context.home.settings.workers)["broker"]
        from celery import Celery
        from celery.exceptions import OperationalError

        with Celery(broker=broker, set_as_current=False) as app:
            app.conf.broker_transport_options = {"max_retries": 1, "socket_connect_timeout": 5, "socket_timeout": 5}
            try:
                for _ in range(0 if self._broker_is_down else workers):
                    app.send_task(HELP, [self.assignment], queue=QUEUE, ignore_result=True, retry=False)
            except OperationalError:
                self._broker_is_down = True
                self.notes.append("The broker could not be reached, so no worker helped. Check `workers.broker`.")


@contextmanager
def shared(context: Context, request: RunRequest, assignment: str | None) -> Iterator[SharedRun]:
    """`assignment` is one that this run has taken over."""
    assignment = assignment or work.begin(context, TypeAdapter(RunRequest).dump_python(request, mode="json")).id
    with work.holding(context, assignment):
        yield SharedRun(context, assignment)


def request_of(assignment: work.Assignment) -> RunRequest:
    return TypeAdapter(RunRequest).validate_python(assignment.request)
