"""Carries out an operation for any front end: the project, the actor, the lease, previews, delivery and follow-up."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Protocol

from tidegate.operations.operation import Effect, Input
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.project import documents
from tidegate.project.settings.settings_file import FILE_NAME, PROJECT_VARIABLE, ProjectPaths, find_project

if TYPE_CHECKING:
    from tidegate.operations.runs.report import RunReport
    from tidegate.project.partitions import Period
    from tidegate.storage.context import Context

UNCHANGED = "Nothing was changed."


class Orchestrator(Protocol):
    """Where a caller wants its runs to show."""

    def launch(self, context: "Context", given: Input, period: "Period | None") -> "RunReport": ...

    def catch_up(self, context: "Context") -> list[str]: ...


@dataclass(frozen=True)
class Caller:
    """Who asks for an operation, and how it can talk back to them."""

    # Default: the one that the environment or the working folder names.
    project: Path | None = None
    # Default: whoever is logged in.
    actor: str | None = None
    # The Dagster run that asks, and whether a timer started it.
    run: str | None = None
    unattended: bool = False
    progress: Callable[[str], None] = lambda message: None
    # Asks a question that is answered with yes or no. None where nobody is there to answer.
    confirm: Callable[[str], bool] | None = None
    # Shows a result at once, for an operation that goes on serving.
    announce: Callable[[OperationResult], None] = lambda result: None
    orchestrator: Orchestrator | None = None
    # How the actor's name was proved, if it was.
    verified: str = ""


class Call:
    """What a handler works with. The project is opened on first use, and stays leased until the call ends."""

    def __init__(self, caller: Caller, endings: ExitStack, context: "Context | None" = None) -> None:
        self.caller, self._endings, self._context = caller, endings, context

    @cached_property
    def folder(self) -> Path | None:
        return self.caller.project or (_enclosing_drill() if os.environ.get(PROJECT_VARIABLE) else None)

    @property
    def home(self) -> ProjectPaths:
        return self._context.home if self._context else find_project(self.folder)

    @property
    def context(self) -> "Context":
        """The last valid project, so that it works at once, even while a contract is half edited."""
        from tidegate.storage.context import open_context

        return self._context or self.begin(open_context(self.home), is_run=False)

    def load(self, *, is_run: bool = False) -> "Context":
        """Read the project from today's files. For a run, a project that is invalid is a failure in lineage too."""
        from tidegate.quality.lineage.parent_run import load_for_run
        from tidegate.storage.context import load_context

        if opened := self._context:
            if not opened.dbt:
                opened = replace(
                    load_context(opened.home), actor=opened.actor, run=opened.run, verified=opened.verified
                )
            self._context = replace(opened, progress=self.caller.progress)
            return self._context
        self.caller.progress("Reading the project")
        run = self.caller.run
        return self.begin(load_for_run(self.home, run) if is_run or run else load_context(self.home), bool(run))

    def begin(self, context: "Context", is_run: bool) -> "Context":
        from tidegate.quality.lineage.parent_run import ending
        from tidegate.storage import leases

        actor, run = self.caller.actor or context.actor, self.caller.run or context.run
        progress, verified = self.caller.progress, self.caller.verified
        self._context = context = replace(context, actor=actor, run=run, progress=progress, verified=verified)
        # A process that serves would otherwise keep its files open until they are collected.
        self._endings.callback(context.ledger.close)
        self._endings.enter_context(leases.reading(context))
        self._endings.enter_context(ending(context, report_any_failure=is_run))
        return context

    def execute(self, given: Input) -> OperationResult:
        result: OperationResult = resolve_name(given.operation.handler_path)(self, given)
        if result.is_preview:
            return replace(result, lines=[*result.lines, UNCHANGED])
        if (effect := result.effect or given.operation.effect) not in (Effect.READS, Effect.WRITES):
            from tidegate.operations.follow_up import follow_up

            result = replace(result, lines=list(result.lines))
            result = result if effect is Effect.NOTIFIES else _delivered(self.context, result, effect)
            result = replace(result, lines=[*result.lines, *follow_up(self.context)])
        if result.afterwards:
            result = replace(result, value={**result.afterwards(), **result.value}, afterwards=None)
        return replace(result, status=ExitStatus.FAILED) if any(each.error for each in result.deliveries) else result

    def step(self, given: Input) -> OperationResult:
        """Execute an operation as a part of this one. It asks no question, and starts no run of its own."""
        return Call(replace(self.caller, confirm=None, orchestrator=None), self._endings, self.context).execute(given)


@contextmanager
def calling(caller: Caller, opened: "Context | None" = None) -> Iterator[Call]:
    """A server passes the project that it has `opened`, since reading a large one takes long."""
    with ExitStack() as endings:
        call = Call(caller, endings)
        if opened:
            call.begin(opened, is_run=False)
        yield call


def execute(given: Input, caller: Caller) -> OperationResult:
    with calling(caller) as call:
        return call.execute(given)


def _delivered(context: "Context", result: OperationResult, effect: Effect) -> OperationResult:
    from tidegate.operations.runs import restatement_wording, wording
    from tidegate.pipeline.delivery import resend_decisions
    from tidegate.pipeline.delivery.deliver import drain

    made = drain(context)
    with context.ledger.read() as tx:
        pending = list(restatement_wording.pending_lines(resend_decisions.pending(tx, context.project.copies)))
    return replace(
        result,
        value=result.value | {"deliveries": list(map(asdict, made))},
        lines=[*result.lines, *wording.delivery_lines(made), *pending],
        deliveries=made if effect is Effect.DELIVERS else (),
    )


def _enclosing_drill() -> Path | None:
    """In a drill's folder, a command means the drill, even in a shell whose `TIDEGATE_PROJECT` is the real one."""
    with suppress(OSError):
        for folder in (Path.cwd(), *Path.cwd().parents):
            if (folder / FILE_NAME).is_file():
                written = (folder / FILE_NAME).read_bytes()
                # A mistake in a drill's settings is raised, or the command would go to the real project.
                is_copy = b"is_copy" in written and documents.parse(written, FILE_NAME)["drills"]["is_copy"].value
                return folder if is_copy else None
    return None
