"""The commerce example at 50,000 orders a day: guarded, and as plain dbt on the same files."""

import json
import shutil
import sys
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

import duckdb

from benchmarks.measuring import DBT, PEERS, REPOSITORY, TIDEGATE, Bench, Timing, timed
from examples.commerce import generate
from tidegate import sql

START = date(2024, 1, 1)
_ORDERS_A_DAY = 50_000
_SOURCES = {
    "shop.customers": "read_csv({})",
    "shop.products": "read_csv({}, types = {{list_price: 'decimal(12,2)', unit_cost: 'decimal(12,2)'}})",
    "shop.orders": "read_parquet({})",
    "shop.order_lines": "read_parquet({})",
    "payments_api.payments": "read_csv({}, types = {{amount: 'decimal(12,2)'}})",
}
_REVENUE = "from daily_revenue where order_date >= ? order by order_date, country"


def day(number: int) -> date:
    return START + timedelta(days=number)


def _files(bench: Bench, days: range) -> list[Path]:
    """Each day is generated once, for all projects."""
    pool = bench.folder / "landing"
    if lacking := [n for n in days if not all(map(Path.exists, generate.files(pool, day(n), 1)))]:
        options = (
            "--start",
            day(lacking[0]),
            "--days",
            lacking[-1] - lacking[0] + 1,
            "--orders-per-day",
            _ORDERS_A_DAY,
        )
        timed(REPOSITORY, sys.executable, "-m", generate.__name__, "--folder", pool, *options)
    return generate.files(pool, day(days[0]), len(days))


@dataclass(frozen=True)
class Guarded:
    bench: Bench
    root: Path

    def create(self, days: int) -> "Guarded":
        shutil.rmtree(self.root, ignore_errors=True)
        for folder in ("contracts", "dbt_project"):
            shutil.copytree(REPOSITORY / folder, self.root / folder)
        settings = (REPOSITORY / "tidegate.yaml").read_text().replace(str(generate.START), str(START))
        (self.root / "tidegate.yaml").write_text(settings)
        if days:
            self.land(range(days))
        self.tidegate("validate")
        return self

    @property
    def days(self) -> int:
        return len(list(self.root.glob("landing/orders/*")))

    def land(self, days: range) -> None:
        for file in _files(self.bench, days):
            if not (landed := self.root / file.relative_to(self.bench.folder)).exists():
                landed.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, landed)

    def tidegate(self, *arguments: object) -> Timing:
        return timed(self.root, TIDEGATE, *arguments, "--json")

    def backfill(self) -> Timing:
        """Every product is built from this one."""
        return self.tidegate("backfill", "stg_payments_api__payments", "--from", START, "--to", day(self.days - 1))

    def run_a_new_day(self) -> Timing:
        self.land(range(self.days, self.days + 1))
        return self.tidegate("run")

    def revenue(self, first: int = 0) -> object:
        return _revenue(self.root / "published.duckdb", first)


@dataclass(frozen=True)
class Unguarded:
    """The same dbt project with a profile. Its sources are views of the landed files."""

    bench: Bench
    root: Path

    def create(self, like: Path) -> "Unguarded":
        shutil.rmtree(self.root, ignore_errors=True)
        shutil.copytree(like / "dbt_project", self.root / "dbt_project")
        output = {"type": "duckdb", "path": str(self.root / "built.duckdb"), "threads": 2}
        profile = {"commerce": {"target": "bench", "outputs": {"bench": output}}}
        (self.root / "dbt_project/profiles.yml").write_text(json.dumps(profile))
        timed(self.root / "dbt_project", DBT, "parse")
        return self

    def reading(self, days: range) -> "Unguarded":
        files = _files(self.bench, days)
        with duckdb.connect(self.root / "built.duckdb") as db:
            for source, reader in _SOURCES.items():
                schema, table = source.split(".")
                own = sql.texts(str(file) for file in files if table in (file.stem, file.parent.name))
                db.execute(f"create schema if not exists {schema}")
                db.execute(f"create or replace view {source} as from {reader.format(f'[{own}]')}")
        return self

    def dbt_build(self) -> Timing:
        return timed(self.root / "dbt_project", DBT, "build")

    def usual_wiring(self) -> Timing:
        return timed(self.root, sys.executable, PEERS / "usual_wiring.py", "run")

    def revenue(self, first: int = 0) -> object:
        return _revenue(self.root / "built.duckdb", first)


def _revenue(database: Path, first: int) -> object:
    with duckdb.connect(database, read_only=True) as db:
        return db.execute(_REVENUE, [day(first)]).fetchall()
