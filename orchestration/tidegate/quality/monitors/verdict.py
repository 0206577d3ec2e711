"""Decides which deviations are findings, and which of those block. Pure.

A figure must be out by many spreads, so that it is not chance, and by a margin that matters. What real life also does,
such as a quiet holiday or a day of cancellations, only ever warns.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from math import floor, hypot, inf

from tidegate.engines.profiles.profile import ColumnProfile, Kind
from tidegate.project.settings.monitors import Sensitivity
from tidegate.quality.monitors import definitions as kinds
from tidegate.quality.monitors.definitions import Scale
from tidegate.quality.monitors.deviations import Deviation, Measured

_USUAL_FIGURES = 100
# The tails of real figures fall about as fast as this power of the distance.
_TAIL_POWER = 8
# One or two odd rows are no pattern, and fewer than ten tell little of a table that is hardly known.
_FEWEST_ROWS, _FEWEST_ROWS_WHILE_YOUNG = 3, 10
# Even one row counts, if it has one of these traits and no earlier row had: of so many, or of a table with one a day.
_CLEAR_CUT, _MANY_ROWS = (kinds.REPEATS, kinds.EMPTY, kinds.ZERO, kinds.NEGATIVE, kinds.LARGE), 500
# Until a whole table has had so many loads, nothing is known of how its new rows differ from its old ones.
_NEW_ROWS_KNOWN_AFTER = 3
_OF_SIZE = (kinds.LEVEL, kinds.LARGE, kinds.SMALL)
# What one fault shows as, with the monitor that says it best first.
_OF_ROWS = (
    kinds.REPLAY,
    kinds.RELOADED,
    kinds.REPEATS,
    kinds.VANISHED,
    kinds.STEADY_ROWS,
    kinds.FIXED_ROWS,
    kinds.ROWS,
)
_TELLING = (*_OF_ROWS, kinds.EMPTY, kinds.EMPTY_ALONE, kinds.ZERO, kinds.NINES, kinds.NEGATIVE, kinds.MIDNIGHT)


@dataclass(frozen=True)
class Thresholds:
    """In spreads, for a table of a hundred figures."""

    unusual: float
    broken: float

    def among(self, count: int, caution: float) -> "Thresholds":
        """Raise them with the number of figures, so that a wide table gets no more false alarms than a narrow one."""
        factor = caution * (max(count, _USUAL_FIGURES // 4) / _USUAL_FIGURES) ** (1 / _TAIL_POWER)
        return Thresholds(self.unusual * factor, self.broken * factor)


THRESHOLDS = {
    Sensitivity.LOW: Thresholds(9, 14),
    Sensitivity.NORMAL: Thresholds(6, 9),
    Sensitivity.RECORD: Thresholds(6, 9),
    Sensitivity.HIGH: Thresholds(4, 6),
}


@dataclass(frozen=True)
class Finding:
    deviation: Deviation
    blocks: bool
    # The column that it seems to have traded places with.
    swapped_with: str | None = None
    # A change in the mix of rows that accounts for it.
    follows: Deviation | None = None

    @property
    def is_gross(self) -> bool:
        return self.blocks and self.deviation.effect >= self.deviation.limits.gross


def findings(measured: Measured, thresholds_for: Callable[[str | None], Thresholds | None]) -> list[Finding]:
    """Return them with the likeliest cause first. A column without thresholds is not watched."""
    found: list[Finding] = []
    for deviation in measured.deviations:
        if (thresholds := thresholds_for(deviation.figure.column)) and _counts(deviation, measured):
            found += filter(None, [_judged(deviation, measured, thresholds)])
    return sorted(found, key=lambda each: (not each.blocks, *_rank(each, found)))


def _rank(finding: Finding, found: list[Finding]) -> tuple[bool, int, float]:
    deviation = finding.deviation
    place = _TELLING.index(deviation.monitor) if deviation.monitor in _TELLING else len(_TELLING) + 1
    if deviation.monitor is kinds.VANISHED and deviation.now.rows and _column_is_gone(deviation, found):
        place = len(_TELLING) + 2
    if deviation.monitor is kinds.LEVEL and not any(_is_partial(each.deviation, deviation) for each in found):
        place = len(_TELLING)
    return not finding.swapped_with, place, -deviation.score


def _column_is_gone(vanished: Deviation, found: list[Finding]) -> bool:
    """A code also vanishes when its whole column is emptied, rescaled or rewritten."""
    own = (each.deviation.monitor for each in found if each.deviation.figure.column == vanished.figure.column)
    return any(monitor in (kinds.EMPTY, kinds.LOWER, kinds.UPPER, kinds.PADDED, *_OF_SIZE) for monitor in own)


def _is_partial(other: Deviation, level: Deviation) -> bool:
    is_far_out = other.monitor in (kinds.LARGE, kinds.SMALL) and other.figure.column == level.figure.column
    return is_far_out and other.effect < 0.75 and level.effect < level.limits.gross


def _counts(deviation: Deviation, measured: Measured) -> bool:
    """Tell whether enough rows are behind it, and whether a table that simply grows would show it too."""
    monitor, now = deviation.monitor, deviation.now
    is_young = deviation.history < measured.watched.learned_after
    if monitor.name == kinds.ROWS.name:
        moved = abs(now.rows - Scale.RATIO.back(deviation.usual))
        if deviation.rose and measured.watched.whole:
            return moved >= _FEWEST_ROWS_WHILE_YOUNG and _beyond_growth(measured) >= deviation.limits.unusual * 1.2
        return round(moved) >= (_FEWEST_ROWS if is_young or monitor is kinds.ROWS else 1)
    is_share = monitor.scale is Scale.SHARE and monitor is not kinds.VANISHED
    if is_share and _rows_behind(deviation) < _fewest_rows(deviation, measured):
        return False
    if monitor is kinds.REPEATS and _is_emptied_by(deviation.effect, measured):
        return False
    # A column that is nearly always empty has no level to speak of.
    is_nearly_empty = now.rows < min(_FEWEST_ROWS, measured.loads[-1].profile.rows)
    if is_nearly_empty and monitor is not kinds.VANISHED and not (monitor.scale is Scale.SHARE and deviation.rose):
        return False
    if monitor in (kinds.LEVEL, kinds.LARGE) and deviation.rose and measured.watched.whole:
        # Totals over many more days than before are larger.
        longer = measured.loads[-1].extent / measured.loads[-2].extent
        if longer > 1.2 and deviation.effect < 2 * longer:
            return False
    if monitor is kinds.LENGTH and _gained_a_digit(deviation, measured):
        return False
    if deviation.of_new_rows and deviation.history < _NEW_ROWS_KNOWN_AFTER and monitor not in _OF_SIZE:
        return monitor is not kinds.CONSTANT and monitor.scale.back(deviation.usual) in (0, 1)
    return True


def _gained_a_digit(deviation: Deviation, measured: Measured) -> bool:
    """After order A-999 comes A-1000."""
    shapes = measured.loads[-1].profile.columns[deviation.figure.column or ""].shapes
    gained = Scale.RATIO.back(deviation.now.value) - Scale.RATIO.back(deviation.usual)
    return 0 < gained < 1.2 and "9" in next(iter(shapes), "")


def _rows_behind(deviation: Deviation) -> int:
    return round(deviation.effect * deviation.now.rows)


def _fewest_rows(deviation: Deviation, measured: Measured) -> int:
    """Return how many rows must be behind a change in a share."""
    monitor, is_young = deviation.monitor, deviation.history < measured.watched.learned_after
    if monitor in _CLEAR_CUT and deviation.absent_from and not is_young:
        is_all_there_is = deviation.now.rows == measured.loads[-1].profile.rows == _rows_behind(deviation)
        if deviation.absent_from >= _MANY_ROWS or (is_all_there_is and monitor is not kinds.LARGE):
            return 1
    if monitor is kinds.RELOADED:
        return min(_FEWEST_ROWS, deviation.now.rows)
    is_of_all_rows = monitor is kinds.REPEATS or (measured.watched.whole and not deviation.of_new_rows)
    return _FEWEST_ROWS_WHILE_YOUNG if is_young and not is_of_all_rows else _FEWEST_ROWS


def _is_emptied_by(share: float, measured: Measured) -> bool:
    """Rows that are mostly empty look alike, as cancelled flights do."""
    return any(each.monitor is kinds.EMPTY and each.rose and each.effect >= share for each in measured.deviations)


def _beyond_growth(measured: Measured) -> float:
    """A whole table that covers two days in place of one is expected to double."""
    before, now = measured.loads[-2:]
    spans = [
        (floor(column.span) + 1) / (floor(earlier.span) + 1)
        for name, column in now.profile.columns.items()
        if column.kind == Kind.TIME and (earlier := before.profile.columns.get(name))
    ]
    return now.profile.rows / max(before.profile.rows, 1) / max(1, now.extent / before.extent, *spans)


def _judged(deviation: Deviation, measured: Measured, thresholds: Thresholds) -> Finding | None:
    score, effect, limits = _score(deviation, measured), deviation.effect, deviation.limits
    thresholds = thresholds.among(measured.figures, deviation.monitor.caution)
    is_gross = effect >= limits.gross
    if _is_sent_again(deviation, measured):
        return Finding(deviation, True)
    if score < thresholds.unusual or not (
        is_gross or (deviation.history >= measured.watched.learned_after and effect >= limits.unusual)
    ):
        return None
    if partner := _swapped_with(deviation, measured):
        return Finding(deviation, True, swapped_with=partner)
    finding = Finding(deviation, is_gross or (effect >= limits.broken and score >= thresholds.broken))
    if _may_be_real(deviation, measured):
        return Finding(deviation, False)
    if follows := _mix_behind(deviation, measured):
        return replace(finding, blocks=False, follows=follows)
    return finding


def _is_sent_again(deviation: Deviation, measured: Measured) -> bool:
    """In a report of running totals many rows stay the same, however that share wanders. All of them never have."""
    if deviation.monitor is not kinds.REPLAY or deviation.history < measured.watched.learned_after:
        return False
    now, highest = Scale.SHARE.back(deviation.now.value), Scale.SHARE.back(deviation.highest)
    return deviation.now.rows >= _FEWEST_ROWS_WHILE_YOUNG and now > 0.999 and highest < 0.95


def _may_be_real(deviation: Deviation, measured: Measured) -> bool:
    # A source may begin a new range of ids.
    if deviation.monitor in (*_OF_SIZE, kinds.SPREAD) and deviation.figure.column in measured.watched.identifying:
        return True
    is_of_values = deviation.monitor in _CLEAR_CUT and deviation.monitor is not kinds.REPEATS
    return is_of_values and _rows_behind(deviation) < _FEWEST_ROWS


def _score(deviation: Deviation, measured: Measured) -> float:
    """A day that ends early and also has fewer rows is less likely than either alone."""
    if deviation.monitor is not kinds.LAST_HOUR:
        return deviation.score
    fewer = (each.score for each in measured.deviations if each.monitor is kinds.ROWS and not each.rose)
    return hypot(deviation.score, *fewer)


def _mix_behind(deviation: Deviation, measured: Measured) -> Deviation | None:
    """Cancelled flights have no departure time. More of them is weather, where empty times alone are a fault."""
    if deviation.monitor not in (kinds.EMPTY, kinds.ZERO) or not deviation.rose or deviation.effect > 0.9:
        return None
    of_codes = (each for each in measured.deviations if each.monitor is kinds.CODE_SHARE)
    others = (each for each in of_codes if each.figure.column != deviation.figure.column)
    return next((each for each in others if abs(each.effect - deviation.effect) < 0.2 * deviation.effect), None)


def _swapped_with(deviation: Deviation, measured: Measured) -> str | None:
    """Return a column that now looks as this one did, while this one looks as that one did."""
    before, now = (load.profile.columns for load in measured.loads[-2:])
    if (name := deviation.figure.column) not in before or name is None:
        return None
    moved = {each.figure.column for each in measured.deviations}

    def misfit(other: str) -> float:
        as_it_is = min(_distance(now[name], before[name]), _distance(now[other], before[other]))
        swapped = max(_distance(now[name], before[other]), _distance(now[other], before[name]))
        return swapped / as_it_is if as_it_is else inf

    partner = min(
        (other for other in now if other != name and other in before and other in moved), key=misfit, default=None
    )
    return partner if partner and misfit(partner) < 0.25 else None


def _distance(one: ColumnProfile, other: ColumnProfile) -> float:
    if one.kind != other.kind or one.mean is None or other.mean is None:
        return inf if one.kind != other.kind else float(one.mean != other.mean)

    def apart(ones: Mapping[str, int], others: Mapping[str, int]) -> float:
        return sum(abs(ones.get(key, 0) / one.filled - others.get(key, 0) / other.filled) for key in {*ones, *others})

    codes = apart(one.codes, other.codes) if one.codes and other.codes and one.kind == Kind.TEXT else 0
    return abs(one.mean - other.mean) + apart(one.traits, other.traits) + apart(one.shapes, other.shapes) + codes
