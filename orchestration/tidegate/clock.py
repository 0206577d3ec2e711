"""The one place that reads the time.

`TIDEGATE_NOW` replaces it, so that a story or a test can play days in seconds. It is an environment variable because
it has to reach Dagster's workers and other child processes.
"""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from tidegate.errors import TidegateError

VARIABLE = "TIDEGATE_NOW"


def now() -> datetime:
    simulated = os.environ.get(VARIABLE)
    if not simulated:
        return datetime.now(UTC)
    try:
        moment = datetime.fromisoformat(simulated)
    except ValueError:
        raise TidegateError(
            f"{VARIABLE} is {simulated!r}, which is no time. Unset it, or write it like 2026-10-14T06:00:00Z."
        ) from None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


@contextmanager
def fixed_at(moment: datetime) -> Iterator[None]:
    before = os.environ.get(VARIABLE)
    os.environ[VARIABLE] = moment.isoformat()
    try:
        yield
    finally:
        if before is None:
            del os.environ[VARIABLE]
        else:
            os.environ[VARIABLE] = before


def machine_seconds() -> float:
    """Return the machine's own time, never simulated: to compare with a file's timestamps, or another process's."""
    return time.time()


def dbt_seconds() -> float:
    """Return the time as dbt reads it for its own timings, to compare with those."""
    return datetime.now(UTC).timestamp()


def steady_seconds() -> float:
    """Return a time that never steps back, for waits and durations."""
    return time.monotonic()


def cpu_seconds() -> float:
    """Return the processor time that this process's threads have used."""
    return time.process_time()
