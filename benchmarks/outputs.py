"""What Tidegate writes, at one and ten times the size: a query's rows, copies on servers, and the store."""

import json
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name

import duckdb

from benchmarks.measuring import TIDEGATE, Bench, Row, Timing, Void, agree, timed
from tidegate import sql

_START, _ROWS_A_DAY = date(2024, 1, 1), 20_000
_COLUMNS = {
    "id": ("integer", "bigint", "id"),
    "name": ("string", "varchar", "'Shop ' || hash(id) % 90000"),
    "code": ("string", "varchar", "md5(id::text)[:24]"),
    "country": ("string", "varchar", "['DE', 'FR', 'US', 'GB', 'NL'][(hash(id + 1) % 5 + 1)::int]"),
    "opened": ("date", "date", "date '2020-01-01' + (hash(id + 2) % 1400)::int"),
    "amount": ("number", "decimal(12,2)", "(hash(id + 3) % 999999 / 100)::decimal(12, 2)"),
}
_SOURCE = "select * from {{ source('landed', 'accounts') }}"
_HISTORY = "{{ config(unique_key='id', strategy='check', check_cols='all', target_schema='main') }}"
_OF_A_HISTORY = {"dbt_scd_id": "string"} | dict.fromkeys(
    ("dbt_updated_at", "dbt_valid_from", "dbt_valid_to"), "timestamp"
)


class _Growth(Row):
    """Its megabytes are what the store grew by, and the ratio is theirs."""

    @property
    def ratio(self) -> float:
        return self.own.megabytes / self.theirs.megabytes


@dataclass(frozen=True)
class _Project:
    """One feed, `accounts`, and one product of the same rows, `book`."""

    root: Path

    def create(self, *, daily: bool, copies: Mapping[str, str], history: bool = False) -> "_Project":
        shutil.rmtree(self.root, ignore_errors=True)
        columns: list[dict[str, object]] = [
            {"name": name, "logicalType": logical, "physicalType": physical, "primaryKey": name == "id"}
            for name, (logical, physical, _) in _COLUMNS.items()
        ]
        columns += [{"name": "day", "logicalType": "date", "partitioned": True}] if daily else []
        own = [{"property": "inputWindow", "value": {"before": 0, "after": 0}}] if daily else []
        path = "landing/{partition}.csv" if daily else "landing/accounts.csv"
        self._contract(
            "accounts", columns, [], servers=[{"server": "landing", "type": "local", "format": "csv", "path": path}]
        )
        if history:
            columns = [each | {"primaryKey": False} for each in columns]
            columns += [{"name": name, "logicalType": kind} for name, kind in _OF_A_HISTORY.items()]
            self._write(
                "dbt_project/snapshots/book.sql", f"{{% snapshot book %}}{_HISTORY}{_SOURCE}{{% endsnapshot %}}"
            )
        else:
            self._write("dbt_project/models/book.sql", _SOURCE)
        self._contract("book", columns, own)
        exposures = [
            {"name": name, "type": "application", "owner": {"name": "finance"}, "depends_on": ["ref('book')"]}
            | {"config": {"meta": {"tidegate": {"copy": place}}}}
            for name, place in copies.items()
        ]
        sources = [{"name": "landed", "tables": [{"name": "accounts"}]}]
        self._write("dbt_project/models/schema.yml", {"sources": sources, "exposures": exposures})
        self._write("dbt_project/dbt_project.yml", {"name": "outputs", "profile": "outputs"})
        lake = {"type": "sql", "uri": f"sqlite:///{self.root}/lake.sqlite", "warehouse": f"file://{self.root}/lake"}
        teams = {"teams": {"finance": {"notify": ["console"]}}, "alerts": {"default_team": "finance"}}
        self._write("tidegate.yaml", {"start": str(_START), "settle_seconds": 0, "catalogs": {"lake": lake}, **teams})
        (self.root / "landing").mkdir()
        return self

    def _contract(self, name: str, columns: object, custom: object, **more: object) -> None:
        about = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": name, "version": "1.0.0", "status": "active"}
        schema = [{"name": name, "properties": columns, "customProperties": custom}]
        self._write(f"contracts/{name}.odcs.yaml", {**about, **more, "schema": schema})

    def _write(self, name: str, content: object) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(content if isinstance(content, str) else json.dumps(content))

    def land(self, name: object, first: int, count: int, without: int = -1) -> None:
        values = ", ".join(f"{value} as {column}" for column, (_, _, value) in _COLUMNS.items())
        rows = f"select {values} from range({first}, {first + count}) as t(id) where id <> {without}"
        duckdb.execute(f"copy ({rows}) to {sql.text(str(self.root / f'landing/{name}.csv'))}")

    def land_days(self, days: range) -> None:
        for number in days:
            self.land(_START + timedelta(days=number), number * _ROWS_A_DAY, _ROWS_A_DAY)

    def tidegate(self, *arguments: object) -> Timing:
        return timed(self.root, TIDEGATE, *arguments, "--json")

    def run(self) -> Timing:
        """Without Dagster, which adds nothing that is measured here. The megabytes are what the store grew by."""
        before = self._stored()
        took = timed(self.root, sys.executable, "-c", "import tidegate; run = tidegate.run(); assert run.release, run")
        return replace(took, megabytes=(self._stored() - before) / 1e6)

    def _stored(self) -> int:
        return sum(path.stat().st_size for path in self.root.glob(".tidegate/store/**/*") if path.is_file())


def outputs(bench: Bench) -> Iterator[Row]:
    if not find_spec("pyiceberg"):
        raise Void("The group `outputs` needs PostgreSQL and Iceberg. Run: make install-cluster")
    with resolve_name("tests.servers:running_postgres")() as server:
        for days in (5, 50):
            copies = {"PostgreSQL": f"{server.url}/postgres#book_{days}", "Iceberg": "iceberg://lake#finance.book"}
            project = _Project(bench.folder / "outputs").create(daily=True, copies=copies)
            yield from _deliveries(project, list(copies), days)
            yield _query(project, days * _ROWS_A_DAY)
    for rows, history in ((25_000, False), (250_000, False), (25_000, True)):
        yield _one_more_row(_Project(bench.folder / "outputs").create(daily=False, copies={}, history=history), rows)


def _deliveries(project: _Project, copies: list[str], days: int) -> Iterator[Row]:
    """A copy is on hold during the run, so that `resume` is its delivery and little else."""
    project.tidegate("validate")
    took: dict[str, list[Timing]] = {name: [] for name in copies}
    for landed in (range(days - 1), range(days - 1, days)):
        for name in copies:
            project.tidegate("hold", name, "--reason", "measuring")
        project.land_days(landed)
        project.run()
        for name in copies:
            took[name].append(resumed := project.tidegate("resume", name, "--reason", "measured"))
            agree(
                "the deliveries", made=[(d["copy"], d["error"]) for d in resumed.json["deliveries"]], due=[(name, None)]
            )
    project.tidegate("verify", *(f"--copy={name}" for name in copies))
    for name, (whole, new_day) in took.items():
        yield Row(f"A new day to {name}, of {days} days", new_day, "the days before it", whole)


def _query(project: _Project, rows: int) -> Row:
    counted, listed = (project.tidegate("query", each) for each in ("select count(*) as n from book", "from book"))
    agree("the rows", listed=listed.output.count('"id":'), counted=counted.json[0]["n"], landed=rows)
    return Row(f"`query --json`, {rows:,} rows", listed, "their count", counted, most_megabytes=400)


def _one_more_row(project: _Project, rows: int) -> Row:
    """In the middle, which moves every later row."""
    project.land("accounts", 0, rows, without=rows // 2)
    first = project.run()
    project.land("accounts", 0, rows)
    second = project.run()
    agree("the rows", published=project.tidegate("query", "select count(*) as n from book").json[0]["n"], landed=rows)
    kind = "history" if (project.root / "dbt_project/snapshots").exists() else "table"
    size = (project.root / "landing/accounts.csv").stat().st_size / 1e6
    work = f"The store's growth by one more row in a {kind} of {size:.2g} MB ({second.megabytes * 1000:,.0f} kB)"
    return _Growth(work, second, "the first load", first, 0.15)
