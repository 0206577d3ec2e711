"""Nothing that is done in a drill's copy reaches anything real."""

import shutil
import sqlite3
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import duckdb
import pytest
from sqlalchemy import select

from tests.harness import Shop, day, tidegate
from tidegate import digests, sql
from tidegate.operations.drills.project_copy import settings_of_copy
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.database import Ledger


@pytest.fixture
def listener():
    heard = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.append(self.path)
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(201)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def files_in(folder):
    return {path: digests.of_file(path) for path in folder.rglob("*") if path.is_file()}


def rows_in(ledger):
    with Ledger(ledger).read() as tx:
        return {name: tx.execute(select(table)).all() for name, table in schema.every_table().tables.items()}


def wire_up(shop, real, ledger, url):
    """Put all that the shop reads and writes outside its folder, by absolute path or URL."""
    real.mkdir()
    with duckdb.connect(real / "tills.duckdb") as db:
        db.execute(
            "create table receipts as select 'R' || n as receipt, date '2026-05-01' + (n % 2)::int as day, "
            "'01' as branch, 'paid' as state, 10.5::decimal(10,2) as amount from range(8) t(n)"
        )
    shutil.move(shop.root / "landing/branches.csv", real)
    shop.edit("contracts/branches.odcs.yaml", "landing/branches.csv", f"{real}/branches.csv")
    landing = 'type: local, format: csv, path: "landing/receipts/{partition}*.csv"'
    shop.edit("contracts/receipts.odcs.yaml", landing, f"type: duckdb, database: {real}/tills.duckdb")
    totals = "select count(*) as rows from receipts where day >= :start and day < :end"
    rule = f"{{type: custom, engine: tidegate, implementation: {{reconcile: {{query: '{totals}'}}}}}}"
    shop.append("contracts/receipts.odcs.yaml", f"    quality: [{rule}]\n")
    script = f"open(r'{real}/hook.log', 'a').write('x')"
    command = f'{{command: ["{sys.executable}", "-c", "{script}"]}}'
    shop.edit("dbt_project/models/schema.yml", "exports/takings.csv", f"{real}/takings.csv, after_delivery: {command}")
    shop.append(
        "dbt_project/models/schema.yml",
        "  - {name: board, type: dashboard, owner: {name: finance}, depends_on: [ref('takings')], config: {meta: "
        f'{{tidegate: {{copy: "{real}/board.duckdb#takings", after_delivery: {{url: "{url}/hook"}}}}}}}}}}\n',
    )
    shop.append(
        "tidegate.yaml",
        f"ledger: {ledger}\nstore: {real}/store\nwarehouse: {real}/warehouse.duckdb\nlineage:\n  transports:\n"
        f"    web: {{type: http, url: '{url}'}}\n    log: {{type: file, log_file_path: {real}/lineage.jsonl}}\n"
        "environments: {live: {}}\n",
    )


@pytest.mark.long
def test_hunting_in_the_copy_touches_nothing_real(empty_shop, tmp_path, listener, postgres_url, monkeypatch):
    shop, real, (url, heard) = empty_shop, tmp_path / "real", listener
    wire_up(shop, real, postgres_url, url)
    assert not shop.run(day(1), day(2)).data_said_no
    assert {"/hook", "/api/v1/lineage"} <= set(heard)
    assert {"hook.log", "takings.csv", "board.duckdb", "lineage.jsonl"} <= {path.name for path in real.iterdir()}
    (real / "dagster").mkdir()
    for name, value in {
        "DAGSTER_HOME": real / "dagster",
        "TIDEGATE_PROJECT": shop.root,
        "TIDEGATE_ENV": "live",
    }.items():
        monkeypatch.setenv(name, str(value))
    heard.clear()
    before = files_in(real)

    copy = Shop(Path(shop.json("drill", "--feed", "receipts", "--fault", "unit")["folder"]))
    # The real ledger records that a drill was prepared, which moves its mark.
    (added,) = (each for each in files_in(real).items() - before.items() if each[0].parent.name != ".ledger")
    assert added[0].parent.parent == real / "store/evidence"
    before, ledger = files_in(real), rows_in(postgres_url)
    stored = next((real / "store/batches").glob("*/*"))
    assert stored.samefile(copy.root / ".tidegate" / stored.relative_to(real))

    monkeypatch.chdir(copy.root)
    cell = ("takings", "total", "--where", f"day={day(2)}")
    late = {
        f"landing/receipts/{day(1)}-late.parquet": "'late' as receipt, '01' as branch, 'paid' as state, 1 as amount",
        f"totals/receipts/{day(1)}.reconcile.parquet": "5 as rows",
    }
    for name, row in late.items():
        duckdb.execute(f"copy (select {row}) to {sql.text(name)}")
    for status, *command in (
        (0, "run"),
        (0, "status"),
        (0, "impact", "receipts"),
        (0, "explain", *cell, "--since", 1),
        (1, "diff", "takings@1", "takings@published"),
        (0, "verify", "--rebuild"),
        (0, "quarantine", "add", "receipts", day(2), "--reason", "cents"),
        (0, "withdraw", "takings", "--from", day(1), "--to", day(1), "--reason", "cents"),
        (0, "deliver"),
    ):
        ran = tidegate(*command)
        assert ran.status == status, (command, ran.out, ran.err)

    assert (heard, files_in(real), rows_in(postgres_url)) == ([], before, ledger)
    assert f"{day(2)},Ely,4200.00" in copy.read("copies/ledger_sheet.csv")
    with closing(sqlite3.connect(copy.root / ".tidegate/ledger.sqlite")) as own:
        assert own.execute("select count(*) from holds").fetchone() == (1,)


def test_only_listed_settings_reach_the_copy(empty_shop):
    empty_shop.append("tidegate.yaml", "timezone: Asia/Tokyo\nstate: /real\nrun_at: '07:00'\ncontracts: ../contracts\n")
    assert settings_of_copy(find_project(empty_shop.root)) == {
        "start": "2026-05-01",
        "timezone": "Asia/Tokyo",
        "engine": "duckdb",
        "contracts": "contracts",
        "dbt_project": "dbt_project",
        "settle_seconds": 0,
        "teams": {"tills": {"notify": ["console"]}, "finance": {"notify": ["console"]}},
        "drills": {"is_copy": True},
        "access": {"scan": True},
        "dbt_vars": {},
        "select": [],
        "exclude": [],
        "history": [],
        "monitors": {"sensitivity": "off", "overrides": {}},
        "environments": {},
    }
