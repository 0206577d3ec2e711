"""Says what a monitor found: what moved, what is usual, and what the pattern points to. Pure.

Values of a column stand only in double quotes, or in brackets that begin with "typically", so that masks find them.
"""

from collections.abc import Iterator, Sequence
from math import floor, log10

from tidegate import prose
from tidegate.quality.monitors import definitions as kinds
from tidegate.quality.monitors.definitions import Scale
from tidegate.quality.monitors.deviations import Deviation, Load, Measured
from tidegate.quality.monitors.figures import most_alike
from tidegate.quality.monitors.verdict import Finding

# The usual range reaches this many spreads from what was expected.
_USUAL_SPREADS = 3
_MOST_NAMED = 3
# By how much a size changes when one unit is taken for another, what that may be, and the same for a fall.
_UNITS = (
    (100, "cents for euros?", "euros for cents?"),
    (1000, "metres for kilometres?", "kilometres for metres?"),
    (60, "seconds for minutes?", "minutes for seconds?"),
    (10, "a decimal point moved?", "a decimal point moved?"),
    (1.609, "kilometres for miles?", "miles for kilometres?"),
)
_CAUSES = {
    kinds.REPEATS: "loaded twice, or a join that multiplies rows?",
    kinds.RELOADED: "the same rows loaded again?",
    kinds.ZERO: "zeros in place of missing values?",
    kinds.NINES: "a stand-in for missing values?",
    kinds.NEGATIVE: "a sign turned?",
    kinds.CONSTANT: "a default in place of the real values?",
    kinds.MIDNIGHT: "the time of day lost?",
}
_CAUSES_OF_A_FALL = {
    kinds.FRACTION: "decimals cut off?",
    kinds.LENGTH: "text cut short?",
    kinds.LAST_HOUR: "a file that ends early?",
}


def usual_range(deviation: Deviation) -> tuple[float, float]:
    band, back = deviation.band, deviation.monitor.scale.back
    return back(band.low - _USUAL_SPREADS * band.spread), back(band.high + _USUAL_SPREADS * band.spread)


def value_of(deviation: Deviation) -> float:
    is_count = deviation.monitor.name == kinds.ROWS.name
    return deviation.now.rows if is_count else deviation.monitor.scale.back(deviation.now.value)


def shown(deviation: Deviation, value: float) -> str:
    if deviation.monitor.scale is Scale.SHARE:
        return f"{value:.0%}" if value >= 0.095 or value < 0.0005 else f"{value:.1%}"
    return f"{value:,.0f}" if deviation.monitor.name == kinds.ROWS.name else _rounded(value)


def _rounded(value: float, digits: int = 3) -> str:
    places = digits - 1 - floor(log10(abs(value))) if value else 0
    return f"{round(value, places):,.12g}"


def actual(deviation: Deviation) -> str:
    return shown(deviation, value_of(deviation))


def expected(deviation: Deviation) -> str:
    return prose.span(*(shown(deviation, end) for end in usual_range(deviation)))


def title(deviation: Deviation) -> str:
    figure = deviation.figure
    about = figure.column if figure.code is None else f"{figure.column} is {prose.quoted(figure.code)}"
    return figure.monitor.title.format(about) + (" in its new rows" if deviation.of_new_rows else "")


def message(found: Sequence[Finding], measured: Measured, loads: Sequence[Load], segment: str | None) -> str:
    """Word the first finding, and name the others. `loads` are those that it was measured on."""
    first, deviation = found[0], found[0].deviation
    parts = [_what_moved(deviation, len(measured.loads) > 2)]
    if cause := _cause(first, loads):
        parts[0] += f": {cause}"
    if segment := segment or _segment_of_volume(deviation, loads):
        parts.append(segment)
    others = [
        each for each in dict.fromkeys(_in_short(each.deviation) for each in found) if each != _in_short(deviation)
    ]
    if others:
        more = f" and {len(others) - _MOST_NAMED} more" if len(others) > _MOST_NAMED else ""
        parts.append(f"Also unusual: {', '.join(others[:_MOST_NAMED])}{more}")
    return " ".join([*map(prose.ended, parts[:-1]), parts[-1]])


def _in_short(deviation: Deviation) -> str:
    return deviation.figure.column or (
        "the row count" if deviation.monitor.name == kinds.ROWS.name else title(deviation)
    )


def _what_moved(deviation: Deviation, has_history: bool) -> str:
    monitor, now = deviation.monitor, actual(deviation)
    # One earlier load gives no range to speak of.
    usual = f"where {expected(deviation)} is usual"
    if not has_history or deviation.history < 2:
        usual = f"where the last load had {shown(deviation, monitor.scale.back(deviation.usual))}"
    if monitor.name == kinds.ROWS.name:
        change = _times(deviation) if deviation.rose else f"{1 - 1 / deviation.effect:.0%} fewer than usual"
        return f"it has {prose.count(deviation.now.rows, 'row')}, {usual}" + (
            f", {change}" if deviation.now.rows else ""
        )
    if monitor is kinds.LEVEL:
        where = " in its new rows" if deviation.of_new_rows else ""
        return f"{deviation.figure.column}{where} is {_times(deviation)} (typically {now}, {usual})"
    if monitor.scale is Scale.SHARE:
        return f"{title(deviation)} make up {now}, {usual}"
    return f"the {title(deviation)} is {now}, {usual}"


def _times(deviation: Deviation) -> str:
    factor = deviation.effect
    if deviation.rose:
        return f"about {_rounded(factor, 2)} times the usual"
    return f"about 1/{_rounded(factor, 2)} of the usual" if factor > 3 else f"about {1 / factor:.0%} of the usual"


def _cause(finding: Finding, loads: Sequence[Load]) -> str | None:
    deviation, monitor = finding.deviation, finding.deviation.monitor
    if finding.swapped_with:
        return f"it looks as {finding.swapped_with} did, and the other way round: swapped columns?"
    if finding.follows:
        return f"{title(finding.follows)} moved by as much"
    if monitor is kinds.REPLAY:
        alike, _ = most_alike([load.profile for load in loads], len(loads) - 1)
        return f"{loads[alike].name} sent again?"
    if monitor is kinds.LEVEL:
        for factor, of_a_rise, of_a_fall in _UNITS:
            # A small factor is worth naming only where the figure hardly wanders.
            is_clear = factor > 2 or deviation.band.spread < 0.04
            if is_clear and abs(deviation.effect / factor - 1) < (0.25 if factor > 2 else 0.06):
                return of_a_rise if deviation.rose else of_a_fall
    if monitor in (kinds.LARGE, kinds.SMALL):
        return "another unit, or a stand-in value, in part of the rows?"
    if monitor in (kinds.VANISHED, kinds.NEW_CODES):
        return _cause_in_codes(deviation, loads)
    return (_CAUSES if deviation.rose else _CAUSES_OF_A_FALL).get(monitor)


def _cause_in_codes(deviation: Deviation, loads: Sequence[Load]) -> str | None:
    column, code = deviation.figure.column or "", deviation.figure.code
    *earlier, now = (each.codes or {} for load in loads if (each := load.profile.columns.get(column)))
    new = sorted(now.keys() - set[str]().union(*earlier), key=lambda each: -now[each])
    if code is None:
        return f"such as {', '.join(map(prose.quoted, new[:_MOST_NAMED]))}" if new else None
    gains = {
        each: rows / sum(now.values()) - earlier[-1].get(each, 0) / sum(earlier[-1].values())
        for each, rows in now.items()
    }
    heir, lost = max(gains, key=gains.__getitem__, default=""), earlier[-1][code] / sum(earlier[-1].values())
    # Where rows went missing, each of the other codes gains in proportion.
    by_proportion = lost * earlier[-1].get(heir, 0) / max(sum(earlier[-1].values()) - earlier[-1][code], 1)
    if heir and gains[heir] > 0.7 * lost and by_proportion < 0.5 * lost:
        return f"{'renamed to' if heir in new else 'merged into'} {prose.quoted(heir)}?"
    return None


def _segment_of_volume(deviation: Deviation, loads: Sequence[Load]) -> str | None:
    if deviation.monitor.name != kinds.ROWS.name or not deviation.now.rows:
        return None
    part, column, code = max(_parts_of_the_change(deviation, loads), default=(0, "", ""))
    return f"Rows where {column} is {prose.quoted(code)} account for {min(part, 1):.0%} of that" if part > 0.7 else None


def _parts_of_the_change(deviation: Deviation, loads: Sequence[Load]) -> Iterator[tuple[float, str, str]]:
    """A code that holds most rows accounts for most of any change, and says nothing."""
    before, now = (load.profile for load in loads[-2:])
    usual = Scale.RATIO.back(deviation.usual)
    for name, column in now.columns.items():
        earlier = before.columns[name].codes if name in before.columns else None
        for code in {*earlier, *column.codes} if earlier and column.codes else ():
            assert earlier and column.codes
            was, is_now = earlier.get(code, 0) / before.sampled, column.codes.get(code, 0) / now.sampled
            part = (is_now * now.rows - was * usual) / (now.rows - usual)
            if 2 * was < min(part, 1.2) and part < 1.3:
                yield part, name, code
