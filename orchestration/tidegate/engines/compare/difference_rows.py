"""Samples of the differences, and the file that holds them all."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from itertools import compress
from pathlib import Path

from tidegate import sql
from tidegate.engines.compare.plan import ComparePlan
from tidegate.engines.compare.results import DifferenceKind, DifferenceSample, ValueChange
from tidegate.engines.export_text import with_text_replaced, without_formulas
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.session import SqlSession
from tidegate.errors import TidegateError

ColumnMask = Callable[[str], str | None] | None
_FORMATS = {".csv": "format csv, header", ".parquet": "format parquet"}
_OWN_HEADERS = ("difference", "column", "left", "right", "left_rows", "right_rows")


def samples(
    session: SqlSession, plan: ComparePlan, differences: str, wanted: Mapping[DifferenceKind, int]
) -> Iterator[DifferenceSample]:
    """Give so many of the first differences of each kind, in order of key."""
    keys, as_text, names = _keys(plan), session.dialect.as_text, [pair.name for pair in plan.naming]
    order = ", ".join(f"found.{key} nulls last" for key in keys)
    for kind, most in wanted.items():
        values = plan.values if kind is DifferenceKind.CHANGED else ()
        shown = [*map(as_text, keys), *(f"d{n}, {as_text(f'l{n}')}, {as_text(f'r{n}')}" for n in range(len(values)))]
        first = f"(select * from {differences} found where kind = '{kind}' order by {order} limit {most})"
        query = f"select nl, nr, {', '.join(shown)} from {first} found order by {order}"
        for left_rows, right_rows, *texts in session.rows(query):
            key, cells = dict(zip(names, texts, strict=False)), texts[len(keys) :]
            found = (ValueChange(pair.name, *cells[3 * n + 1 : 3 * n + 3]) for n, pair in enumerate(values))
            yield DifferenceSample(kind, key, left_rows, right_rows, tuple(compress(found, cells[::3])))


def check_export(path: Path) -> None:
    """Fail before the work is done, and not after."""
    if path.suffix.lower() not in _FORMATS:
        raise TidegateError(f"The differences cannot be written to {path}. Name a .csv or .parquet file.")
    if not path.parent.is_dir():
        raise TidegateError(f"The differences cannot be written to {path}: its folder does not exist. Create it.")


def export(workspace: LocalWorkspace, plan: ComparePlan, differences: str, path: Path, mask: ColumnMask = None) -> None:
    """Write one row for each changed value, and one for each other difference."""
    keys = _keys(plan)
    named = ", ".join(
        f"{_masked(f'found.{key}::VARCHAR', pair.name, mask)} as "
        + sql.name(f"key_{pair.name}" if pair.name.lower() in _OWN_HEADERS else pair.name)
        for key, pair in zip(keys, plan.naming, strict=True)
    )
    changes = f"case when kind = 'changed' then {_changes(plan, mask)} else [null] end"
    query = (
        f'select kind as difference, {named}, found.change.name as "column", found.change.l as "left", '
        f'found.change.r as "right", nl as left_rows, nr as right_rows '
        f"from (select kind, {', '.join(keys)}, nl, nr, unnest({changes}) as change from {differences}) as found "
        f"order by found.kind, {', '.join(f'found.{key}' for key in keys)}, found.change.name"
    )
    if path.suffix.lower() == ".csv":
        query = f"from {with_text_replaced(workspace, f'({query})', without_formulas)}"
    # DuckDB would take some names for a URL or for a request to compress.
    written = workspace.new_file(".export")
    workspace.run(f"copy ({query}) to {sql.text(str(written))} ({_FORMATS[path.suffix.lower()]})")
    shutil.copyfile(written, path)
    written.unlink()


def _keys(plan: ComparePlan) -> list[str]:
    return [f"k{index}" for index in range(len(plan.naming))]


def _masked(value: str, column: str, mask: ColumnMask) -> str:
    return f"if({value} is null, null, {sql.text(text)})" if mask and (text := mask(column)) else value


def _changes(plan: ComparePlan, mask: ColumnMask) -> str:
    entries = ", ".join(
        f"case when d{index} then {{name: {sql.text(pair.name)}, "
        f"l: {_masked(f'l{index}::VARCHAR', pair.name, mask)}, "
        f"r: {_masked(f'r{index}::VARCHAR', pair.name, mask)}}} end"
        for index, pair in enumerate(plan.values if plan.keys else ())
    )
    return f"list_filter([{entries}]::STRUCT(name VARCHAR, l VARCHAR, r VARCHAR)[], lambda entry: entry is not null)"
