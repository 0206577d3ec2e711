"""Measures each stage of a run: a line in the JSON log for people, and a row in the ledger for metrics and costs."""

import json
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum
from pathlib import Path

from tidegate import clock
from tidegate.errors import Refusal, TidegateError
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.stages import stages


class RunStage(StrEnum):
    EXTRACT = "extract"
    INTAKE = "intake"
    BUILD = "build"
    GATE = "gate"
    DELIVER = "deliver"
    VERIFY = "verify"


class StageStatus(StrEnum):
    OK = "ok"
    # The data said no.
    REFUSED = "refused"
    FAILED = "failed"


@dataclass
class StageCounts:
    """What the stage itself reports."""

    records: int = 0
    status: StageStatus = StageStatus.OK
    # It only found what was known. That is logged, and leaves the ledger as it was.
    idle: bool = False


@contextmanager
def measured(context: Context, stage: RunStage, tables: Iterable[str]) -> Iterator[StageCounts]:
    """Use it outside any transaction, since it opens one."""
    tally, concerned, error = StageCounts(), sorted(set(tables)), None
    started, cpu_before = clock.steady_seconds(), clock.cpu_seconds()
    try:
        yield tally
    except BaseException as raised:
        tally.status = StageStatus.REFUSED if isinstance(raised, Refusal) else StageStatus.FAILED
        # An error's own words can quote data.
        error = type(raised).__name__
        raise
    finally:
        now, peak = clock.now(), _peak_memory()
        seconds, cpu = clock.steady_seconds() - started, clock.cpu_seconds() - cpu_before
        told = {"run": context.run, "stage": stage, "tables": concerned, "records": tally.records}
        took = {"duration_seconds": round(seconds, 3), "cpu_seconds": round(cpu, 3), "peak_memory_bytes": peak}
        _log(context.home, now, {**told, "status": tally.status, "error": error, **took})
        if not tally.idle:
            # The ledger may be what failed, and the first error is the one to show.
            with suppress(*([TidegateError] if error else [])), context.ledger.write() as tx:
                add(tx, stages, at=now, status=tally.status, seconds=seconds, cpu_seconds=cpu, peak_memory=peak, **told)


def pipeline_name(home: ProjectPaths) -> str:
    return home.settings.site.logs.pipeline or home.root.name


def _log(home: ProjectPaths, now: datetime, facts: dict[str, object]) -> None:
    settings = home.settings.site.logs
    # A drill's copy has the real project's settings, and must not write to its logs.
    folder = home.path(settings.folder) if settings.folder and not home.settings.drills.is_copy else home.state / "logs"
    path = folder / f"tidegate-{now:%Y-%m-%d}.jsonl"
    line = json.dumps({"time": now.isoformat(timespec="milliseconds"), "pipeline": pipeline_name(home), **facts})
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # One unbuffered append, so that the lines of several processes do not mix.
        with path.open("ab", buffering=0) as file:
            file.write(f"{line}\n".encode())
        _remove_before(folder, now.date() - timedelta(days=settings.keep_days))
    except OSError as error:
        print(f"The log {path} cannot be kept: {error.strerror}. Check `site.logs.folder`.", file=sys.stderr)


def _remove_before(folder: Path, oldest: date) -> None:
    for path in folder.glob("tidegate-[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9].jsonl"):
        if path.stem < f"tidegate-{oldest}":
            path.unlink(missing_ok=True)


def _peak_memory() -> int | None:
    """Return the most that this process has held so far, in bytes."""
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
