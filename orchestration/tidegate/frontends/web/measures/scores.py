"""Quality scores, from 0 to 100. Pure. None stands for unmeasured."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

from tidegate.frontends.web.measures.rule_results import PartitionResults
from tidegate.pipeline.service_levels.measuring import ServiceHistory, ServiceRecord
from tidegate.project.contracts.rules import Group
from tidegate.project.partitions import Calendar
from tidegate.project.settings.site import Dimension, ScoreSettings
from tidegate.storage.ledger.types import Outcome

TREND_POINTS = 30


class RuleScore(NamedTuple):
    """One result of one rule, or of one promise about time."""

    key: str
    dimension: Dimension
    rule: str
    passed: bool


@dataclass(frozen=True)
class Score:
    dimensions: dict[Dimension, float | None]
    composite: float | None
    # The share of the weights that the measured dimensions carry, from 0 to 1.
    measured: float

    @property
    def weakest(self) -> tuple[Dimension, float] | None:
        """A dimension without weight can be failing under a perfect composite."""
        short = [(name, value) for name, value in self.dimensions.items() if value is not None and value < 100]
        return min(short, key=lambda pair: pair[1], default=None)


@dataclass(frozen=True)
class Quality:
    score: Score
    # The composite's change against the window before.
    change: float | None
    # The composite of each partition by itself.
    trend: dict[str, float | None]
    # How many partitions are stopped or in doubt.
    unusable: int = 0


def rule_marks(judged: Iterable[PartitionResults], dimensions: Mapping[str, Dimension]) -> Iterator[RuleScore]:
    """A rule that was skipped, or had no baseline yet, has measured nothing. One that crashed has not passed."""
    for each in judged:
        for result in each.results:
            warming_up = result.group is Group.DRIFT and result.outcome is Outcome.PASSED and not result.actual
            if result.rule in dimensions and result.outcome is not Outcome.SKIPPED and not warming_up:
                yield RuleScore(each.key, dimensions[result.rule], result.rule, result.outcome is Outcome.PASSED)


def time_marks(
    calendar: Calendar, record: ServiceRecord, history: ServiceHistory, newest: str | None, wanted: Container[str]
) -> Iterator[RuleScore]:
    """A deadline is judged for each partition. Freshness and latency are judged now, and count with the `newest`.

    Only the `wanted` partitions can count in a score.
    """
    table, levels = record.table, record.table.service
    for key, ready in history.ready_at.items() if levels.deadlines else ():
        if (
            key in wanted
            and table.grain
            and table.can_hold(key)
            and (deadline := levels.deadline(calendar, table.grain, key))
        ):
            yield RuleScore(key, Dimension.TIMELINESS, "deadline", ready <= deadline)
    for key in record.overdue:
        yield RuleScore(key, Dimension.TIMELINESS, "deadline", False)
    if newest is None:
        return
    if levels.freshness:
        yield RuleScore(newest, Dimension.TIMELINESS, "freshness", record.age <= levels.freshness)
    for percentile, target in levels.latency.items():
        if (latency := record.latency(percentile)) is not None:
            yield RuleScore(newest, Dimension.TIMELINESS, f"latency p{percentile}", latency <= target)


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def weigh(dimensions: dict[Dimension, float | None], weights: Mapping[Dimension, float]) -> Score:
    """An unmeasured dimension gives up its weight, so it neither lifts nor lowers the composite."""
    known = [(value, weights.get(dimension, 0)) for dimension, value in dimensions.items() if value is not None]
    carried = sum(weight for _, weight in known)
    composite = round(sum(value * weight for value, weight in known) / carried, 9) if carried else None
    return Score(dimensions, composite, carried / sum(weights.values()))


def score(marks: Iterable[RuleScore], weights: Mapping[Dimension, float]) -> Score:
    """Each rule of a dimension counts the same, however often it ran."""
    by_rule: dict[Dimension, dict[str, list[bool]]] = {dimension: {} for dimension in Dimension}
    for mark in marks:
        by_rule[mark.dimension].setdefault(mark.rule, []).append(mark.passed)
    return weigh({name: mean(100 * fmean(runs) for runs in own.values()) for name, own in by_rule.items()}, weights)


def quality(marks: Iterable[RuleScore], settings: ScoreSettings, unusable: Collection[str] = ()) -> Quality:
    """An `unusable` partition counts however old it is, and as 0 if no dimension with a weight shows its fault."""
    by_key: dict[str, list[RuleScore]] = {key: [] for key in unusable}
    for mark in marks:
        by_key.setdefault(mark.key, []).append(mark)

    unmarked = {key for key in unusable if score(by_key[key], settings.weights).composite in (100, None)}

    def over(keys: Sequence[str]) -> Score:
        found = score((mark for key in keys for mark in by_key[key]), settings.weights)
        if lost := len(unmarked.intersection(keys)):
            return replace(found, composite=round((found.composite or 0) * (1 - lost / len(keys)), 9))
        return found

    keys, window = sorted(by_key), settings.window
    now = over(sorted({*keys[-window:], *unusable}))
    before = over([key for key in keys[-2 * window : -window] if key not in unusable])
    change = None if now.composite is None or before.composite is None else now.composite - before.composite
    return Quality(now, change, {key: over([key]).composite for key in keys[-TREND_POINTS:]}, len(unusable))


def shown(value: float | None) -> str:
    """Round, but never up to a perfect score."""
    return "unmeasured" if value is None else "100" if value >= 100 else f"{min(value, 99.9):.1f}"
