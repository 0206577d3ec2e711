"""Timing a process, and holding the result to a target."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

REPOSITORY = Path(__file__).parent.parent
PEERS = Path(__file__).with_name("peers")
TIDEGATE, DBT = (Path(sys.executable).with_name(name) for name in ("tidegate", "dbt"))
_STOPWATCH = Path(__file__).with_name("stopwatch.py")
QUIET = {
    "DO_NOT_TRACK": "1",
    "DBT_SEND_ANONYMOUS_USAGE_STATS": "false",
    "DAGSTER_DISABLE_TELEMETRY": "1",
    "SODA_CORE_TELEMETRY_ENABLED": "false",
}
_UNSET = ("PYTHONDONTWRITEBYTECODE", "DAGSTER_HOME", "TIDEGATE_PROJECT", "TIDEGATE_ENV", "TIDEGATE_NOW")


class Void(Exception):
    """A process failed, or two gave different answers, so their times mean nothing."""


@dataclass(frozen=True)
class Bench:
    folder: Path
    workloads: Path
    repeats: int


@dataclass(frozen=True)
class Timing:
    seconds: float
    # Of the largest process, where it starts others.
    megabytes: float
    output: str

    @property
    def json(self) -> Any:
        return json.loads(self.output)


@dataclass(frozen=True)
class Row:
    work: str
    own: Timing
    peer: str
    theirs: Timing
    # A row without limits is there for comparison.
    most_ratio: float | None = None
    most_megabytes: int | None = None
    most_seconds: float | None = None

    @property
    def ratio(self) -> float:
        return self.own.seconds / self.theirs.seconds

    @property
    def holds(self) -> bool:
        quick = self.most_ratio is None or self.ratio <= self.most_ratio
        quick &= self.most_seconds is None or self.own.seconds <= self.most_seconds
        return quick and (self.most_megabytes is None or self.own.megabytes < self.most_megabytes)


def timed(folder: Path, *command: object, status: int = 0) -> Timing:
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET} | QUIET
    words = list(map(str, command))
    with tempfile.NamedTemporaryFile("r") as report:
        watched = [sys.executable, "-S", str(_STOPWATCH), report.name, *words]
        ran = subprocess.run(watched, cwd=folder, env=environment, capture_output=True, text=True, check=False)
        if ran.returncode:
            raise Void(f"`{words[0]}` did not start in {folder}:\n{ran.stderr[-2000:]}")
        seconds, kilobytes, code = report.read().split()
    if int(code) != status:
        raise Void(f"`{' '.join(words)}` exited with {code} in {folder}:\n{ran.stdout[-2000:]}{ran.stderr[-2000:]}")
    return Timing(float(seconds), int(kilobytes) * 1024 / 1e6, ran.stdout)


def typical(timings: Sequence[Timing]) -> Timing:
    """The median time, the highest peak, and the last answer."""
    return Timing(median(t.seconds for t in timings), max(t.megabytes for t in timings), timings[-1].output)


def in_turns(repeats: int, contenders: Mapping[str, Callable[[], Timing]]) -> dict[str, Timing]:
    """They take turns, so that a slow minute hits all alike. A first round fills the caches, and is not counted."""
    rounds = [{name: contender() for name, contender in contenders.items()} for _ in range(repeats + 1)]
    return {name: typical([each[name] for each in rounds[1:]]) for name in contenders}


def agree(what: str, **answers: object) -> None:
    first, *others = answers.values()
    if any(answer != first for answer in others):
        shown = "\n".join(f"  {name}: {str(answer)[:500]}" for name, answer in answers.items())
        raise Void(f"The answers on {what} differ:\n{shown}")


def once(folder: Path, make: Callable[[Path], object]) -> Path:
    """Prepare a folder, unless an earlier `make bench` has finished doing so."""
    if not (folder / ".ready").exists():
        print(f"Preparing {folder.name}", file=sys.stderr)
        folder.mkdir(parents=True, exist_ok=True)
        make(folder)
        (folder / ".ready").touch()
    return folder
