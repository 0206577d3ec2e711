"""Whether cost grows faster than the job: the same work at one and at ten times the size."""

import json
import shutil
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import duckdb

from benchmarks.measuring import TIDEGATE, Bench, Row, Timing, agree, in_turns, timed
from tidegate import sql
from tidegate.project.partitions import Grain

_START = datetime(2024, 1, 1)
_HOURS, _DAYS, _COLUMNS, _INCIDENTS = 876, 10, 50, 1
_ROWS_A_DAY = 100_000


@dataclass(frozen=True)
class Sales:
    """A feed with a key across its partitions and a drift rule, a product of its rows, and a feed nothing reads."""

    root: Path
    grain: Grain

    def create(self, partitions: int, rows: int, texts: int = 1) -> "Sales":
        shutil.rmtree(self.root, ignore_errors=True)
        notes = [f"note_{number}" for number in range(texts)]
        columns = [
            {"name": "sale_id", "logicalType": "integer", "primaryKey": True},
            {"name": "sold_at", "logicalType": "timestamp", "partitioned": True},
            *({"name": name, "logicalType": "string"} for name in notes),
        ]
        grain, window = _property("grain", self.grain), _property("inputWindow", {"before": 0})
        drift = {
            "type": "custom",
            "engine": "tidegate",
            "implementation": {"drift": "rows", "tolerance": 0.5, "baseline": 7},
        }
        self._write("tidegate.yaml", {"start": str(_START.date()), "teams": {"sales": {"notify": ["console"]}}})
        self._contract(
            "sales", "sales/{partition}.parquet", properties=columns, customProperties=[grain], quality=[drift]
        )
        self._contract("sold", None, properties=columns, customProperties=[grain, window])
        self._contract("shops", "shops.parquet", properties=[{"name": "shop", "logicalType": "integer"}])
        self._write("dbt_project/dbt_project.yml", {"name": "growth", "profile": "growth"})
        tables = [{"name": "sales"}, {"name": "shops"}]
        self._write("dbt_project/models/sources.yml", {"sources": [{"name": "landed", "tables": tables}]})
        (self.root / "dbt_project/models/sold.sql").write_text("select * from {{ source('landed', 'sales') }}")
        (self.root / "landing/sales").mkdir(parents=True)
        values = ", ".join(f"md5((range + {number})::text)[:12] as {name}" for number, name in enumerate(notes))
        with duckdb.connect() as db:
            db.execute(f"copy (select 1 as shop) to {sql.text(str(self.root / 'landing/shops.parquet'))}")
            for number in range(partitions):
                key = self.key(number)
                sold = f"select range as sale_id, timestamp '{self.grain.start(key)}' as sold_at, {values}"
                path = sql.text(str(self.root / f"landing/sales/{key}.parquet"))
                db.execute(f"copy ({sold} from range({number * rows}, {(number + 1) * rows})) to {path}")
        return self

    def key(self, number: int) -> str:
        return self.grain.key(_START + number * timedelta(hours=1 if self.grain is Grain.HOUR else 24))

    def _write(self, name: str, document: Mapping[str, object]) -> None:
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(json.dumps(document))

    def _contract(self, name: str, landed: str | None, **table: object) -> None:
        head = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": name, "version": "1.0.0"}
        server = {"server": "landing", "type": "local", "format": "parquet", "path": f"landing/{landed}"}
        servers = {"servers": [server]} if landed else {}
        self._write(
            f"contracts/{name}.odcs.yaml",
            {**head, **servers, "team": {"name": "sales"}, "schema": [{"name": name, **table}]},
        )

    def tidegate(self, *arguments: object) -> Timing:
        return timed(self.root, TIDEGATE, *arguments, "--json")

    def first_load(self, rows: int) -> Timing:
        took = self.tidegate("run")
        agree(
            "the published rows",
            tidegate=self.tidegate("query", "select count(*) as n from sold").json,
            landed=[{"n": rows}],
        )
        return took


def _property(name: str, value: object) -> dict[str, object]:
    return {"property": name, "value": value}


def _hours(bench: Bench) -> Iterator[Row]:
    """Holds take processor time from a load, so both loads get them."""
    small, _, _ = _load_with_holds(bench, _HOURS)
    large, idle, holds = _load_with_holds(bench, 10 * _HOURS)
    yield Row(f"First load of {10 * _HOURS:,} hours, with holds meanwhile", large, f"{_HOURS} hours", small, 10, 2000)
    slowest = max(holds, key=lambda each: each.seconds)
    yield Row(f"The slowest of those {len(holds)} holds", slowest, "one before the load", idle, most_seconds=2)


def _load_with_holds(bench: Bench, hours: int) -> tuple[Timing, Timing, list[Timing]]:
    """Time the load, a hold before it, and the holds during it."""
    shop, holds = Sales(bench.folder / "growth", Grain.HOUR).create(hours, 20), []

    def hold() -> Timing:
        """Nothing is built from this feed, so the load goes on."""
        took = shop.tidegate("hold", "shops", "--reason", "measuring")
        shop.tidegate("resume", "shops", "--reason", "measured")
        return took

    # The first reads the project.
    idle = min(hold(), hold(), key=lambda each: each.seconds)
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(shop.first_load, hours * 20)
        while not wait([loading], timeout=5).done:
            holds.append(hold())
    return loading.result(), idle, holds


def _incidents(bench: Bench) -> Iterator[Row]:
    """They are opened on the hours that are loaded already."""
    few, many = (Sales(bench.folder / name, Grain.HOUR) for name in ("growth", "growth-incidents"))
    shutil.rmtree(many.root, ignore_errors=True)
    shutil.copytree(few.root, many.root)
    for shop, count in ((few, _INCIDENTS), (many, 10 * _INCIDENTS)):
        for key in map(shop.key, range(count)):
            about = ("--product", "sold", "--from", key, "--to", key, "--class", "wrong-value", "--title", "Too high")
            shop.tidegate("incident", "open", *about)
    took = in_turns(bench.repeats, {"few": lambda: few.tidegate("run"), "many": lambda: many.tidegate("run")})
    yield Row(
        f"`run` with nothing new, {10 * _INCIDENTS} open incidents", took["many"], f"{_INCIDENTS}", took["few"], 2
    )


def growth(bench: Bench) -> Iterator[Row]:
    yield from _hours(bench)
    yield from _incidents(bench)
    shop = Sales(bench.folder / "growth", Grain.DAY)
    narrow, wide = (shop.create(1, 100, count).first_load(100) for count in (_COLUMNS, 10 * _COLUMNS))
    yield Row(f"First load of {10 * _COLUMNS} text columns of 100 rows", wide, f"{_COLUMNS} columns", narrow, 10, 700)
    short, long = (shop.create(count, _ROWS_A_DAY).first_load(count * _ROWS_A_DAY) for count in (_DAYS, 10 * _DAYS))
    yield Row(f"First load of {10 * _DAYS} days of {_ROWS_A_DAY:,} rows", long, f"{_DAYS} days", short, 10, 2000)
