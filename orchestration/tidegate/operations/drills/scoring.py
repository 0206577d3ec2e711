"""Whether an answer is right, and how long drills take. Pure."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from math import inf
from statistics import median

from tidegate.operations.drills.faults import Fault
from tidegate.operations.drills.verdicts import Trial
from tidegate.project.project import Project

# Until the partition comes, nobody can tell these apart.
_ALIKE = {Fault.MISSING, Fault.LATE}


@dataclass(frozen=True)
class Drill:
    id: int
    folder: str
    secret: str
    actor: str
    prepared_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    solved: bool
    wrong_answers: int

    def taken(self, now: datetime) -> timedelta:
        return max((self.ended_at or now) - (self.started_at or self.ended_at or now), timedelta())


@dataclass(frozen=True)
class HiddenFault:
    trial: Trial
    # The feed that was altered. For an incident of code, the models: any one of them will do.
    culprits: tuple[str, ...]
    # As PRODUCT.COLUMN, what an answer has to name.
    figures: tuple[str, ...]


@dataclass(frozen=True)
class DrillAnswer:
    culprit: str
    fault: Fault | None = None
    column: str | None = None
    moved: tuple[str, ...] = ()


@dataclass(frozen=True)
class Marks:
    change: bool
    figures: bool


def figures_to_name(project: Project, trial: Trial) -> tuple[str, ...]:
    """They are the numbers that moved at the end of the line or in a copy; without any, whatever else moved there."""
    moved, copied = {move.product for move in trial.moves}, {copy.product for copy in project.copies.values()}
    read = [m for m in trial.moves if m.product in copied or moved.isdisjoint(project.descendants(m.product))]
    return tuple(move.name for move in [move for move in read if move.clean is not None] or read)


def mark(answer: DrillAnswer, secret: HiddenFault) -> Marks:
    trial, named = secret.trial, set(answer.moved)
    change = answer.culprit in secret.culprits
    if trial.fault in list(Fault):
        same_fault = answer.fault == trial.fault or {answer.fault, trial.fault} == _ALIKE
        change &= same_fault and (answer.column in trial.columns or not trial.columns)
    return Marks(change, set(secret.figures) <= named <= {move.name for move in trial.moves})


def counted(drills: Iterable[Drill]) -> list[Drill]:
    return [drill for drill in drills if drill.started_at and drill.ended_at]


def median_minutes(drills: Collection[Drill]) -> float | None:
    """One that was given up counts as endless, or giving up would improve the median."""
    minutes = [d.taken(d.prepared_at).total_seconds() / 60 if d.solved else inf for d in counted(drills)]
    return median(minutes) if minutes else None
