"""Looks in a load's own rows for what shows a finding: example rows, and the segment that holds them."""

from functools import partial
from pathlib import Path
from typing import Any

from tidegate import prose, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.profiles.profile import Kind
from tidegate.engines.profiles.profiling import MEASURES, Profiled, new_rows, shape_of
from tidegate.engines.profiles.stored_rows import StoredRows
from tidegate.engines.workspace import Workspace
from tidegate.quality.monitors import definitions as kinds
from tidegate.quality.monitors.deviations import Deviation, Load

_EXAMPLES, _MOST_SEGMENTING = 20, 20
# What the queries call the rows that they look in.
_ROWS = f"{sql.RESERVED_PREFIX}rows"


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


def examples(deviation: Deviation, profiled: Profiled, condition: str | None) -> str | None:
    """Return a query for a few rows that show it. Rows that are missing cannot be shown."""
    monitor = deviation.monitor
    if monitor in (kinds.REPEATS, kinds.RELOADED):
        content = ", ".join(profiled.content)
        return f"from {_ROWS} qualify count(*) over (partition by {content}) > 1 order by {content} limit {_EXAMPLES}"
    if monitor.name in (kinds.ROWS.name, kinds.REMOVED.name) or (deviation.figure.code is not None and not condition):
        return None
    return f"from {_ROWS} where {condition or 'true'} limit {_EXAMPLES}"


def segment(deviation: Deviation, load: Load, condition: str) -> str | None:
    """Return a query for a value of another column that nearly all the odd rows have, and nearly no other row."""
    coded = [name for name, each in load.profile.columns.items() if len(each.codes or ()) > 1]
    if not (names := [name for name in coded if name != deviation.figure.column][:_MOST_SEGMENTING]):
        return None
    values = ", ".join(f"{sql.name(name)}::varchar" for name in names)
    cells = (
        f"select unnest([{sql.texts(names)}]) as name, unnest([{values}]) as code, ({condition}) as odd from {_ROWS}"
    )
    counted = f"select name, code, count(*) as n, count(*) filter (odd) as odd from ({cells}) group by 1, 2"
    shares = (
        "odd / sum(odd) over (partition by name) as held, odd / n as pure, n / sum(n) over (partition by name) as size"
    )
    best = (
        "where held >= 0.85 and pure >= 0.7 and size < 0.8 and code is not null order by held * pure desc, name limit 1"
    )
    return f"select name, code, held from (select *, {shares} from ({counted})) {best}"


def look_up(
    space: Workspace, profiled: Profiled, load: StoredRows, segment: str | None, examples: str | None
) -> tuple[str | None, Path | None]:
    """Run those two queries in one task, on a load's rows or its new ones. Return words, and a file of examples."""
    if not segment and not examples:
        return None, None
    [(best, parquet)] = space.near_the_files(partial(_run, profiled, segment, examples), [load])
    said = [f"Rows where {name} is {prose.quoted(code)} account for {held:.0%} of them" for name, code, held in best]
    file = space.local.new_file(".parquet")
    if parquet:
        file.write_bytes(parquet)
    return next(iter(said), None), file if parquet else None


def _run(
    profiled: Profiled, segment: str | None, examples: str | None, local: LocalWorkspace, load: StoredRows
) -> tuple[list[tuple[Any, ...]], bytes | None]:
    rows, previous = local.files([load[0]]), load[1]
    named = f"with {_ROWS} as (from {new_rows(profiled, rows, local.files([previous])) if previous else rows})"
    best = local.rows(f"{named} {segment}") if segment else []
    return best, local.write_parquet(f"{named} {examples}").read_bytes() if examples else None
