"""Looks in a load's own rows for what shows a finding: example rows, and the segment that holds them."""

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.quality.monitors import definitions as kinds
from tidegate.quality.monitors.deviations import Deviation, Load
from tidegate.quality.monitors.profile import Kind
from tidegate.quality.monitors.profiling import MEASURES, Profiled, shape_of

_EXAMPLES, _MOST_SEGMENTING = 20, 20


def condition_of(deviation: Deviation, loads: list[Load]) -> str | None:
    """Return SQL that holds for the rows that are odd, if it is not the load as a whole that is."""
    figure, monitor = deviation.figure, deviation.monitor
    if figure.column is None:
        return None
    *earlier, now = (each for load in loads if (each := load.profile.columns.get(figure.column)))
    measures = MEASURES[Kind(now.kind)]
    value = f"{sql.name(figure.column)}::{measures.type}"

    def holds(test: str) -> str:
        return f"coalesce(list_transform([{value}], lambda v: {test})[1], false)"

    if monitor.name in measures.traits:
        return holds(f"({measures.traits[monitor.name]}) = {deviation.rose}")
    if not deviation.rose:
        return None
    if monitor in (kinds.EMPTY, kinds.EMPTY_ALONE):
        return f"not {holds(measures.filled)}" + (
            f" and {sql.name(figure.beside)} is not null" if figure.beside else ""
        )
    if monitor in (kinds.LARGE, kinds.SMALL):
        return holds(f"v != 0 and abs(v) {'>=' if monitor is kinds.LARGE else '<'} {figure.beyond!r}")
    if monitor is kinds.SHAPE:
        return f"{shape_of(value)} not in ({sql.texts(sorted({shape for each in earlier for shape in each.shapes}))})"
    if monitor in (kinds.NEW_CODES, kinds.CODE_SHARE):
        known = {code for each in earlier for code in each.codes or ()}
        codes = [figure.code] if figure.code is not None else sorted(set(now.codes or ()) - known)
        return f"{value} in ({', '.join(f'{sql.text(code)}::{measures.type}' for code in codes)})"
    return None


def examples(deviation: Deviation, profiled: Profiled, rows: str, condition: str | None) -> str | None:
    """Return a query for a few rows that show it. Rows that are missing cannot be shown."""
    monitor = deviation.monitor
    if monitor in (kinds.REPEATS, kinds.RELOADED):
        content = ", ".join(profiled.content)
        return f"from {rows} qualify count(*) over (partition by {content}) > 1 order by {content} limit {_EXAMPLES}"
    if monitor.name in (kinds.ROWS.name, kinds.REMOVED.name) or (deviation.figure.code is not None and not condition):
        return None
    return f"from {rows} where {condition or 'true'} limit {_EXAMPLES}"


def segment_of(space: LocalWorkspace, deviation: Deviation, load: Load, rows: str, condition: str) -> str | None:
    """Name a value of another column that nearly all the odd rows have, and nearly no other row."""
    coded = [name for name, each in load.profile.columns.items() if len(each.codes or ()) > 1]
    if not (names := [name for name in coded if name != deviation.figure.column][:_MOST_SEGMENTING]):
        return None
    values = ", ".join(f"{sql.name(name)}::varchar" for name in names)
    cells = f"select unnest([{sql.texts(names)}]) as name, unnest([{values}]) as code, ({condition}) as odd from {rows}"
    counted = f"select name, code, count(*) as n, count(*) filter (odd) as odd from ({cells}) group by 1, 2"
    shares = (
        "odd / sum(odd) over (partition by name) as held, odd / n as pure, n / sum(n) over (partition by name) as size"
    )
    best = (
        "where held >= 0.85 and pure >= 0.7 and size < 0.8 and code is not null order by held * pure desc, name limit 1"
    )
    for name, code, held in space.rows(f"select name, code, held from (select *, {shares} from ({counted})) {best}"):
        return f"Rows where {name} is {prose.quoted(code)} account for {held:.0%} of them"
    return None
