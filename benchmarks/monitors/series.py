"""Plays a real series day by day, with and without faults, through the rules that `init` drafts and the monitors."""

import random
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from pathlib import Path

from benchmarks.measuring import TIDEGATE, timed
from benchmarks.monitors.faults import DAY, DRAW, PLACE, TODAY, YESTERDAY, Injected, every_fault, survey
from tidegate import sql
from tidegate.engines.factory import in_process
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.profiles.profiling import Profiled, take_profile
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.files import read_file
from tidegate.project.contracts.tables import Table
from tidegate.quality.monitors.deviations import Load
from tidegate.quality.rules.file_check import read_tables
from tidegate.quality.rules.parts import Files, Part, Parts
from tidegate.quality.rules.rule_context import rule_context_for
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.ledger.types import Result
from tidegate.storage.records.allowances import Allowances
from tidegate.storage.store.files import Store

FIRST_DAYS = 60
# So many days, evenly spread, get faults. Each gets every sixth of the list, so each fault is tried on ten days.
_FAULTY_DAYS, _EVERY = 60, 6
FEED, DATABASE = "feed", "series.duckdb"
_PROJECT = {
    "dbt_project.yml": "name: series\nprofile: series\n",
    "profiles.yml": "series: {target: dev, outputs: {dev: {type: duckdb, path: series.duckdb}}}\n",
    "models/sources.yml": f"sources: [{{name: raw, schema: main, tables: [{{name: {FEED}}}]}}]\n",
    "models/daily.sql": f"select {DAY}, count(*) as n from {{{{ source('raw', '{FEED}') }}}} group by 1\n",
}


@dataclass(frozen=True)
class Arrival:
    """One day's rows, as they came or with a fault."""

    # How many days came before it.
    position: int
    load: Load
    broken_rules: list[Result]
    # What the z-score looks at.
    metrics: dict[str, float]
    fault: Injected | None = None


def write_project(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for name, text in _PROJECT.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def drafted(file: Path, folder: Path) -> Table:
    """Run `init` on a dbt project whose source holds the first days, and return the contract that it drafts."""
    write_project(folder)
    rows = sql.read_parquet([file])
    with open_workspace() as space:
        space.run(f"attach {sql.text(str(folder / DATABASE))} as source")
        first = f"select distinct {DAY} from {rows} order by 1 limit {FIRST_DAYS}"
        space.run(f"create table source.{FEED} as from {rows} where {DAY} in ({first})")
    timed(folder, TIDEGATE, "init", "--partition", f"{FEED}.{DAY}")
    contracts = (read_tables(contract) for contract in (folder / "contracts").rglob("*.yaml"))
    return next(tables[FEED] for tables in contracts if FEED in tables)


def arrivals(file: Path, table: Table, *, with_rules: bool = True) -> Iterator[Arrival]:
    """Every untouched day joins the history, as it would once a person had let it through."""
    with open_workspace() as space:
        runner, parts, chance = (
            RuleRunner(in_process(space), Store(space.folder / "store")),
            list[Part](),
            random.Random(file.stem),
        )
        space.run(f"create table series as from {sql.read_parquet([file])}")
        days = [day for (day,) in space.rows(f"select distinct {DAY} from series order by 1")]
        spread = (
            FIRST_DAYS + (2 * n + 1) * (len(days) - FIRST_DAYS) // (2 * _FAULTY_DAYS) for n in range(_FAULTY_DAYS)
        )
        turns = {position: turn % _EVERY for turn, position in enumerate(spread)}

        def arrive(position: int, fault: Injected | None) -> Arrival:
            day, query = days[position], fault.query if fault else f"from {TODAY}"
            landed = space.write_parquet(f"select * exclude ({DRAW}, {PLACE}) from ({query})")
            rows, broken = sql.read_parquet([landed]), []
            if with_rules:
                typed = read_file(space, landed, table, name=landed.name, partition=str(day), timezone="UTC")
                around = rule_context_for(table, str(day), Parts.of(parts), lambda _: (table, Files()), Allowances())
                results = runner.results(RowsUnderTest(table, typed, landed.name, str(day)), None, around)
                rows, broken = typed.relation, [result for result in results if result.blocks or result.warns]
                if not fault:
                    parts.append(Part(str(day), runner.keep(f"(select * exclude ({sql.MISTYPED}) from {rows})"), ""))
            load = Load(take_profile(space, Profiled(table), rows), str(day), datetime.combine(day, time()))
            return Arrival(position, load, broken, _metrics(space, table, rows), fault)

        for position, day in enumerate(days):
            _set_day(space, TODAY, day)
            if position in turns:
                _set_day(space, YESTERDAY, days[position - 1])
                for fault in list(every_fault(survey(space.db), chance))[turns[position] :: _EVERY]:
                    with space.tidied():
                        if _changes_rows(space, fault):
                            yield arrive(position, fault)
            with space.tidied():
                yield arrive(position, None)


def _set_day(space: LocalWorkspace, name: str, day: date) -> None:
    draw = f"md5_number_lower({DAY}::varchar || row_number() over ()) % 1000000 / 1000000 as {DRAW}"
    place = f"row_number() over () / count(*) over () as {PLACE}"
    space.run(f"create or replace table {name} as select *, {draw}, {place} from series where {DAY} = '{day}'")


def _changes_rows(space: LocalWorkspace, fault: Injected) -> bool:
    differing = (
        f"((from ({fault.query}) except all from {TODAY}) union all (from {TODAY} except all from ({fault.query})))"
    )
    return bool(space.value(f"select count(*) from {differing}"))


def _metrics(space: LocalWorkspace, table: Table, rows: str) -> dict[str, float]:
    """Return the row count, and each column's share of nulls and its mean, deviation, least and greatest."""
    asked = ["count(*)"]
    for column in table.columns:
        name = sql.name(column.name)
        asked.append(f"avg(({name} is null)::int)")
        if not column.is_temporal:
            value = f"{name}::double" if column.is_numeric else f"length({name}::varchar)"
            asked += [f"{each}({value})" for each in ("avg", "stddev_pop", "min", "max")]
    found = zip(asked, space.row(f"select {', '.join(asked)} from {rows}"), strict=True)
    return {name: float(value) for name, value in found if value is not None}
