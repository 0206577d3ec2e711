"""Ends the run that intakes, models, publications and deliveries name as their parent."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy import delete, select

from tidegate import clock
from tidegate.errors import InvalidProject, TidegateError
from tidegate.next_action import NextAction
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context, load_context, recorded_context
from tidegate.storage.ledger.schema import lineage


@contextmanager
def ending(context: Context, *, report_any_failure: bool = False) -> Iterator[None]:
    """A run that did no work gets no event, unless it failed and `report_any_failure` is set."""
    try:
        yield
    except BaseException as error:
        # The ledger may be what failed, and the first error is the one to show.
        with suppress(TidegateError, OSError):
            _end(context, error, report_any_failure)
        raise
    _end(context, None, False)


def load_for_run(home: ProjectPaths, run: str | None = None) -> Context:
    """Load the project from its files. If that fails, so has the run, and receivers are told."""
    try:
        return load_context(home)
    except InvalidProject as error:
        with suppress(TidegateError, OSError):
            if context := recorded_context(home):
                _end(context, error, True, run)
        raise


def _end(context: Context, error: BaseException | None, even_unstarted: bool, run: str | None = None) -> None:
    run = run or context.run
    own = lineage.open_runs.c.run == run
    with context.ledger.read() as tx:
        started = tx.scalar(select(lineage.open_runs.c.run).where(own))
    if not started and not even_unstarted:
        return
    from tidegate.quality.lineage.emitting import record
    from tidegate.quality.lineage.events import of_parent
    from tidegate.quality.lineage.sending import send_queued

    namespace, now = context.home.settings.lineage.namespace, clock.now()
    state = "COMPLETE" if error is None else "FAIL" if isinstance(error, Exception) else "ABORT"
    with context.ledger.write() as tx:
        if not started:
            record(tx, context, of_parent(namespace, run, "START", now))
        record(tx, context, of_parent(namespace, run, state, now, _cause(error) if error else None))
        tx.execute(delete(lineage.open_runs).where(own))
    send_queued(context, only_due=True)


def _cause(error: BaseException) -> str:
    """An error's own words can quote data or a secret."""
    if isinstance(error, InvalidProject):
        places = dict.fromkeys(f"{problem.file}:{problem.line}" for problem in error.problems if not problem.warning)
        return f"The project is invalid at {', '.join(places)}. See: {NextAction('validate')}"
    return f"The run stopped on {type(error).__name__}."
