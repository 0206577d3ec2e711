"""The figures that monitors watch, and how each is read off a series of profiles. Pure."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from math import inf, log, sqrt
from typing import NamedTuple

from tidegate.engines.profiles.profile import SKETCH, ColumnProfile, Kind, Profile
from tidegate.quality.monitors import definitions as kinds
from tidegate.quality.monitors.definitions import Monitor, Scale

_TRAITS = {
    Kind.NUMBER: (kinds.ZERO, kinds.NEGATIVE, kinds.NINES, kinds.FRACTION),
    Kind.TEXT: (kinds.LOWER, kinds.UPPER, kinds.PADDED),
    Kind.TIME: (kinds.MIDNIGHT,),
}
# The usual sizes are those of the last loads, less this share at each end, and a value is far out from four times that.
_SIZES_OF, _TAIL, _FAR_OUT = 7, 0.01, 2
# A number of rows that has not moved in so many loads is fixed.
_FIXED_FOR = 14


class Reading(NamedTuple):
    # On the monitor's scale.
    value: float
    noise: float
    # How many rows it was read from.
    rows: int


@dataclass(frozen=True)
class Figure:
    monitor: Monitor
    # Gives the reading of the load at some place in the series, if it has one.
    read: Callable[[int], Reading | None]
    column: str | None = None
    code: str | None = None
    # For empty values alone: the column that is usually empty in the same rows.
    beside: str | None = None
    # For values that are far out: the size from which they count.
    beyond: float | None = None


def share(count: float, rows: int) -> Reading | None:
    return Reading(Scale.SHARE.forward(count / rows), 0.5 / sqrt(rows), rows) if rows else None


def of_table(series: Sequence[Profile], learned_after: int, *, whole: bool) -> Iterator[Figure]:
    """`series` is in time order, and ends with the load under judgement."""
    counts = [load.rows for load in series[-1 - _FIXED_FOR : -1]]
    is_fixed = len(counts) >= learned_after and max(counts) <= min(counts) * 1.01 and min(counts) > 1

    def rows(n: int) -> Reading:
        count = series[n].rows or 0.5
        return Reading(log(count), 0 if is_fixed else 1 / sqrt(count), series[n].rows)

    yield Figure(kinds.STEADY_ROWS if whole else kinds.FIXED_ROWS if is_fixed else kinds.ROWS, rows)
    yield Figure(kinds.REPEATS, lambda n: share(series[n].repeats, series[n].rows))


def of_changes(series: Sequence[Profile]) -> Iterator[Figure]:
    """A whole table's figures that a small load would not move, if they were taken over all of its rows."""

    def removed(n: int) -> Reading | None:
        change = series[n].change
        return share(change.removed, series[n].rows - change.added + change.removed) if change else None

    def repeated(n: int) -> Reading | None:
        if not n:
            return share(series[n].repeats, series[n].rows)
        return share(series[n].repeats - series[n - 1].repeats, max(series[n].rows - series[n - 1].rows, 0))

    yield Figure(kinds.REMOVED, removed)
    yield Figure(kinds.RELOADED, repeated)


def of_replay(series: Sequence[Profile]) -> Figure:
    def read(n: int) -> Reading | None:
        return share(most_alike(series, n)[1] * len(series[n].sketch), len(series[n].sketch)) if n else None

    return Figure(kinds.REPLAY, read)


def most_alike(series: Sequence[Profile], n: int) -> tuple[int, float]:
    """Return the earlier load that holds most of one load's rows, and that share of them."""
    return max(((other, _held_by(series[other], series[n])) for other in range(n)), key=lambda pair: pair[::-1])


def _held_by(earlier: Profile, load: Profile) -> float:
    if _same_measures(earlier, load):
        return 1
    # A full sketch says nothing about hashes above its last.
    limit = earlier.sketch[-1] if len(earlier.sketch) == SKETCH else inf
    known = [each for each in load.sketch if each <= limit]
    return len(set(known).intersection(earlier.sketch)) / max(len(known), min(len(load.sketch), 16), 1)


def _same_measures(one: Profile, other: Profile) -> bool:
    """A file that is sent again can have new ids and times, and still not differ in its amounts."""
    if one.rows != other.rows:
        return False
    amounts = [
        (name, each) for name, each in other.columns.items() if each.traits.get("fraction") and each.distinct > 9
    ]
    same = [each == one.columns.get(name) for name, each in amounts]
    return bool(same) and all(same) and other.repeats == one.repeats and not _are_fixed(one, other)


def _are_fixed(one: Profile, other: Profile) -> bool:
    """Fractions such as coordinates are the same every day, while most other numbers move."""
    numbers = [name for name, each in other.columns.items() if each.kind == Kind.NUMBER and each.distinct > 1]
    return sum(other.columns[name] != one.columns.get(name) for name in numbers) > 1


def of_column(name: str, series: Sequence[Profile], *, is_measure: bool, by_hour: bool) -> Iterator[Figure]:
    """Only a measure has a level."""
    now = series[-1].columns[name]
    columns = [each if (each := load.columns.get(name)) and each.kind == now.kind else None for load in series]

    def figure(
        monitor: Monitor, read: Callable[[ColumnProfile], Reading | None], beyond: float | None = None
    ) -> Figure:
        return Figure(monitor, lambda n: read(each) if (each := columns[n]) else None, name, beyond=beyond)

    def empty(n: int) -> Reading | None:
        return share(series[n].sampled - each.filled, series[n].sampled) if (each := columns[n]) else None

    yield Figure(kinds.EMPTY, empty, name)
    yield from _empty_alone(name, series)
    if now.kind == Kind.TIME and by_hour:
        return
    yield from (figure(monitor, partial(_trait, monitor)) for monitor in _TRAITS[Kind(now.kind)])
    yield figure(kinds.CONSTANT, _commonest)
    if now.kind == Kind.TIME:
        yield figure(kinds.HOUR, _mean)
        yield figure(kinds.LAST_HOUR, _last_hour)
    elif now.kind == Kind.TEXT:
        yield figure(kinds.LENGTH, _mean)
        yield Figure(kinds.SHAPE, _novelty([each.shapes if each else None for each in columns]), name)
    elif is_measure:
        yield figure(kinds.LEVEL, _mean)
        yield figure(kinds.SPREAD, _deviation)
        sizes = Counter[str]()
        for each in filter(None, columns[-1 - _SIZES_OF : -1]):
            sizes.update(each.sizes)
        if sizes:
            least, most = _usual_sizes(sizes)
            yield figure(
                kinds.LARGE, partial(_sized, most + _FAR_OUT + 1, inf), beyond=2.0 ** min(most + _FAR_OUT + 1, 1023)
            )
            yield figure(kinds.SMALL, partial(_sized, -inf, least - _FAR_OUT - 1), beyond=2.0 ** (least - _FAR_OUT))


def _empty_alone(name: str, series: Sequence[Profile]) -> Iterator[Figure]:
    """Some columns are empty together, in a share of rows that varies. Their difference does not."""
    now, earlier = series[-1], [load for load in series[:-1] if name in load.columns]
    rise = (
        now.sampled - now.columns[name].filled - min((e.sampled - e.columns[name].filled for e in earlier), default=0)
    )
    is_sparse = 2 * sum(load.columns[name].filled for load in earlier) < sum(load.sampled for load in earlier)
    if len(earlier) < _SIZES_OF or is_sparse or rise < kinds.EMPTY_ALONE.up.unusual * now.sampled:
        return

    def apart(other: str) -> float:
        counts = ((load.columns[name].filled, load.columns.get(other)) for load in earlier)
        return sum(abs(own - theirs.filled) if theirs else inf for own, theirs in counts)

    beside = min((other for other in now.columns if other != name), key=apart, default=None)
    if beside and apart(beside) < sum(load.sampled - load.columns[name].filled for load in earlier) / 2:

        def read(n: int) -> Reading | None:
            own, theirs = series[n].columns.get(name), series[n].columns.get(beside)
            return share(theirs.filled - own.filled, series[n].sampled) if own and theirs else None

        yield Figure(kinds.EMPTY_ALONE, read, name, beside=beside)


def of_codes(name: str, series: Sequence[Profile]) -> Iterator[Figure]:
    codes = [each.codes if (each := load.columns.get(name)) else None for load in series]
    if codes[-1] is None or any(each is None for each in codes[-_SIZES_OF:]):
        return
    yield Figure(kinds.NEW_CODES, _novelty(codes, [load.sampled for load in series]), name)

    def read(code: str, n: int) -> Reading | None:
        return None if (known := codes[n]) is None else share(known.get(code, 0), series[n].sampled)

    # Only a code that every load has had can be missed.
    usual = set(codes[-2] or ()).intersection(*filter(None, codes[:-1]))
    for code in sorted(usual):
        yield Figure(kinds.CODE_SHARE if code in codes[-1] else kinds.VANISHED, partial(read, code), name, code)


def _trait(monitor: Monitor, column: ColumnProfile) -> Reading | None:
    among = _averaged(column) if monitor is kinds.FRACTION else column.filled
    among = column.traits.get("cased", 0) if monitor in (kinds.LOWER, kinds.UPPER) else among
    return share(column.traits.get(monitor.name, 0), among)


def _commonest(column: ColumnProfile) -> Reading | None:
    return share(column.commonest - 1, column.filled - 1) if column.filled else None


def _averaged(column: ColumnProfile) -> int:
    return column.filled - column.traits.get(kinds.ZERO.name, 0)


def _mean(column: ColumnProfile) -> Reading | None:
    rows = _averaged(column)
    return None if column.mean is None else Reading(column.mean, column.deviation / sqrt(rows), rows)


def _last_hour(column: ColumnProfile) -> Reading | None:
    """The latest of a few times falls anywhere in the day."""
    return Reading(column.last_hour, 24 / column.distinct, column.filled) if column.last_hour else None


def _deviation(column: ColumnProfile) -> Reading | None:
    rows = _averaged(column)
    return Reading(column.deviation, column.deviation / sqrt(2 * rows), rows) if rows > 4 else None


def _usual_sizes(sizes: Counter[str]) -> tuple[int, int]:
    def end(ordered: list[str]) -> int:
        passed = 0
        return int(next(size for size in ordered if (passed := passed + sizes[size]) > _TAIL * sizes.total()))

    return end(sorted(sizes, key=int)), end(sorted(sizes, key=int, reverse=True))


def _sized(least: float, most: float, column: ColumnProfile) -> Reading | None:
    return share(sum(rows for size, rows in column.sizes.items() if least <= int(size) <= most), _averaged(column))


def _novelty(
    counts: Sequence[dict[str, int] | None], among: Sequence[int] | None = None
) -> Callable[[int], Reading | None]:
    """Read the share of rows whose value no earlier load had."""
    first_seen = {value: n for n in reversed(range(len(counts))) for value in counts[n] or ()}

    def read(n: int) -> Reading | None:
        if not (own := counts[n]) or not any(counts[:n]):
            return None
        new = sum(rows for value, rows in own.items() if first_seen[value] == n)
        return share(new, among[n] if among else sum(own.values()))

    return read
