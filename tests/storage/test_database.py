import subprocess
import sys
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select, text

from tests.harness import day
from tests.ledgers import url_of
from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.pipeline.release import holds
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.records.state import active_holds

COUNT_UP = """
import sys
from pathlib import Path
from sqlalchemy import func, insert, select
from tidegate import clock
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.schema import holds

ledger = Ledger(sys.argv[1] if "://" in sys.argv[1] else Path(sys.argv[1]))
for _ in range(25):
    with ledger.write() as tx:
        seen = tx.scalar(select(func.count()).select_from(holds))
        tx.execute(insert(holds).values(subject="x", reason=str(seen), actor="x", placed_at=clock.now()))
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    return tmp_path / "ledger.sqlite" if request.param == "sqlite" else request.getfixturevalue("postgres_url")


def test_the_migrations_give_the_schema(location):
    with Ledger(location).read() as tx:
        assert compare_metadata(MigrationContext.configure(tx), schema.every_table()) == []


def test_processes_that_create_and_write_it_at_once_take_turns(location):
    processes = [subprocess.Popen([sys.executable, "-c", COUNT_UP, str(location)]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    with Ledger(location).read() as tx:
        assert sorted(map(int, tx.scalars(select(schema.holds.c.reason)))) == list(range(75))


def test_a_newer_ledger_is_refused(tmp_path):
    with Ledger(tmp_path / "ledger").write() as tx:
        tx.execute(text("update alembic_version set version_num = '9999'"))
    with pytest.raises(TidegateError, match=r"format 9999.*Upgrade"):
        Ledger(tmp_path / "ledger")


def test_a_file_that_is_no_ledger_is_named(tmp_path):
    (tmp_path / "ledger").write_text("notes " * 100)
    with pytest.raises(TidegateError, match="not a database"):
        Ledger(tmp_path / "ledger")


@pytest.mark.long
def test_the_main_job_runs_on_postgresql_and_on_the_simulated_clock(empty_shop, postgres_url):
    if not url_of(empty_shop):
        empty_shop.append("tidegate.yaml", f"ledger: {postgres_url}\n")
    empty_shop.land(1, 10)
    empty_shop.land(2, -2)
    with clock.fixed_at(datetime(2026, 5, 3, 6, tzinfo=UTC)):
        empty_shop.run()
    assert empty_shop.cli("waive", "takings", "not-negative", "--from", day(2), "--reason", "x").status == 0
    empty_shop.run()
    assert empty_shop.totals() == {1: 10, 2: -2}
    assert empty_shop.cli("rollback", "takings", "--reason", "x").status == 0
    assert empty_shop.totals() == {1: 10}
    assert empty_shop.json("history")["releases"][0]["at"] == "2026-05-03T06:00:00+00:00"


def test_a_remembered_answer_ends_with_any_write(shop):
    context = shop.context()
    with context.ledger.read() as tx:
        assert active_holds(tx) == []
        active_holds(tx).append("a caller's own")
        assert active_holds(tx) == []
    shop.cli("hold", "takings", "--reason", "by another process")
    with context.ledger.write() as tx:
        assert len(active_holds(tx)) == 1
        holds.place(tx, context, "receipts", "in the same transaction")
        assert len(active_holds(tx)) == 2
    with context.ledger.read() as tx:
        assert len(active_holds(tx)) == 2
