"""A day's run with monitors, against the same run without them."""

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import duckdb
from ruamel.yaml import YAML

from benchmarks.measuring import TIDEGATE, Bench, Row, Timing, in_turns, once, timed
from benchmarks.monitors.faults import DAY
from benchmarks.monitors.series import DATABASE, FEED, write_project
from benchmarks.pipeline import with_history
from benchmarks.shops import Guarded, day

_COLUMNS, _ROWS, _DAYS, _MEMORY_LIMIT = 500, 1_000, 60, 1_000
_MOST_RATIO = 1.1


def _with_and_without(bench: Bench, root: Path, run: Callable[[Path], Timing]) -> tuple[Timing, Timing]:
    copies = {each: bench.folder / f"{root.name}-monitors-{each}" for each in ("normal", "off")}
    for sensitivity, copy in copies.items():
        shutil.rmtree(copy, ignore_errors=True)
        settings = shutil.copytree(root, copy) / "tidegate.yaml"
        changed = {"monitors": {"sensitivity": sensitivity}, "memory_limit": f"{_MEMORY_LIMIT}MB"}
        YAML().dump({**YAML(typ="safe").load(settings), **changed}, settings)
    took = in_turns(bench.repeats, {name: lambda copy=copy: run(copy) for name, copy in copies.items()})  # type: ignore[misc]
    return took["normal"], took["off"]


def _add_wide_day(root: Path) -> None:
    kinds = (
        "round(exp(4 * random()), 2)",
        "(100 * random())::int",
        "'code ' || chr(65 + (7 * random())::int)",
        "md5(random()::varchar)[:10]",
    )
    columns = ", ".join(f"{kinds[n % len(kinds)]} as c{n}" for n in range(_COLUMNS - 1))
    with duckdb.connect(root / DATABASE) as db:
        db.execute(f"create table if not exists {FEED} as select current_date as {DAY}, {columns} where false")
        days = db.execute(f"select count(distinct {DAY}) from {FEED}").fetchall()[0][0]
        db.execute(f"insert into {FEED} select date '{day(days)}', {columns} from range({_ROWS})")


def _wide_history(root: Path) -> None:
    write_project(root)
    for _ in range(_DAYS):
        _add_wide_day(root)
    timed(root, TIDEGATE, "init", "--partition", f"{FEED}.{DAY}")
    timed(root, TIDEGATE, "run", "--to", day(_DAYS - 1))


def _run_a_wide_day(root: Path) -> Timing:
    _add_wide_day(root)
    with duckdb.connect(root / DATABASE) as db:
        newest = db.execute(f"select max({DAY}) from {FEED}").fetchall()[0][0]
    return timed(root, TIDEGATE, "run", "--from", newest, "--to", newest)


def added_time(bench: Bench) -> Iterator[Row]:
    own, plain = _with_and_without(bench, with_history(bench).root, lambda root: Guarded(bench, root).run_a_new_day())
    yield Row("`run` of a new day, with monitors", own, "without", plain, _MOST_RATIO, _MEMORY_LIMIT)
    own, plain = _with_and_without(bench, once(bench.folder / "wide", _wide_history), _run_a_wide_day)
    yield Row(f"The same for {_COLUMNS} columns of {_ROWS:,} rows", own, "without", plain, _MOST_RATIO, _MEMORY_LIMIT)
