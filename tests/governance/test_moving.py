"""`state move`, `state backup` and `state restore`."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.harness import day
from tests.servers import administer, new_database
from tidegate.errors import TidegateError
from tidegate.governance.recovery import moving
from tidegate.storage.ledger import ledger_copy
from tidegate.storage.records import batches

TOTALS = {1: 15, 2: 20, 3: 30}


@pytest.mark.long
def test_a_move_to_postgresql_keeps_everything_and_closes_the_old_ledger(shop, postgres_server, monkeypatch):
    # A server whose own order of text, and whose own isolation level, are not the ones that the ledger needs.
    url = new_database(postgres_server, "template template0 locale_provider icu icu_locale 'en'")
    administer(
        postgres_server, f"alter database {url.rpartition('/')[2]} set default_transaction_isolation = serializable"
    )
    shop.cli("hold", "two_day_takings", "--reason", "naïve 'quotes'")
    history, running = shop.json("history"), shop.context()
    shop.append("tidegate.yaml", f"environments: {{team: {{ledger: '{url}', store: elsewhere}}}}\n")

    moved = shop.json("state", "move", "--to", "team")
    assert (moved["release"], moved["tables"]["batches"]["rows"], moved["lost"]) == (1, 4, [])
    assert f"has moved to {url}" in shop.cli("status").err
    with pytest.raises(TidegateError, match="has moved"), running.ledger.write():
        pass

    shutil.rmtree(shop.root / ".tidegate/store")
    monkeypatch.setenv("TIDEGATE_ENV", "team")
    assert (shop.json("history"), shop.totals()) == (history, TOTALS)
    for suffix in ("a", "B", "_c"):
        shop.land(4, 1, suffix=suffix)
    shop.run()
    assert (shop.totals()[4], 4 in shop.totals("two_day_takings")) == (3, False)
    with shop.context().ledger.read() as tx:
        names = [batch.name for batch in batches.in_force(tx, "receipts") if batch.partition == day(4)]
        assert tx.exec_driver_sql(
            "select name from batches where partition > '2026-05-03' order by 1"
        ).scalars().all() == sorted(names)
    assert names == [f"{day(4)}{suffix}.csv" for suffix in ("_c", "a", "B")]
    assert (shop.cli("verify").status, shop.cli("audit", "verify").status) == (0, 0)


def test_a_copy_that_differs_is_not_kept_and_the_old_ledger_goes_on(shop):
    new = shop.root / "new.sqlite"
    moving.Ledger(new).close()
    with closing(sqlite3.connect(new)) as database:
        database.execute("create trigger lossy after insert on releases begin update releases set actor = ''; end")
    ran = shop.cli("state", "move", "--ledger", new)
    assert (ran.status, "differs in releases" in ran.err, shop.totals()) == (2, True, TOTALS)
    with moving.Ledger(new).read() as tx:
        assert not ledger_copy.is_in_use(tx)


def test_a_backup_is_of_one_instant_and_restores_only_into_an_unused_ledger(shop, tmp_path, monkeypatch):
    backup, copy = tmp_path / "backup", moving.Files.copy

    def while_a_release_is_made(self, names):
        monkeypatch.undo()
        shop.land(4, 40)
        shop.run()
        copy(self, names)

    monkeypatch.setattr(moving.Files, "copy", while_a_release_is_made)
    assert (shop.json("state", "backup", backup)["release"], shop.totals()[4]) == (1, 40)
    assert "is there already" in shop.cli("state", "backup", backup).err
    ran = shop.cli("state", "restore", backup)
    assert (ran.status, "is in use, and was left" in ran.err, shop.totals()[4]) == (1, True, 40)

    shop.append("tidegate.yaml", "ledger: new.sqlite\nstore: new\n")
    assert shop.cli("state", "restore", backup).status == 0
    assert (shop.totals(), shop.cli("audit", "verify").status) == (TOTALS, 0)


def test_lost_files_are_named_and_come_back_from_a_backup(shop, tmp_path):
    shop.cli("state", "backup", tmp_path / "good")
    changed, gone, *_ = sorted(shop.root.glob(".tidegate/store/versions/*/*"))
    changed.write_text("changed")
    gone.unlink()
    ran = shop.cli("state", "backup", tmp_path / "short")
    assert (ran.status, changed.stem in ran.out, gone.stem in ran.out) == (1, True, True)
    assert shop.cli("state", "restore", tmp_path / "short", "--files-only").status == 1
    assert shop.cli("state", "restore", tmp_path / "good", "--files-only").status == 0
    assert shop.cli("verify").status == 0


def test_a_damaged_backup_is_refused(shop, tmp_path):
    backup = tmp_path / "backup"
    shop.cli("state", "backup", backup)
    shop.append("tidegate.yaml", "ledger: new.sqlite\nstore: new\n")
    next(backup.glob("store/batches/*/*")).write_text("changed")
    assert "The backup has lost batches/" in shop.cli("state", "restore", backup).err
    with closing(sqlite3.connect(backup / "ledger.sqlite", isolation_level=None)) as database:
        database.execute("update releases set actor = 'other'")
    assert "has changed since it was written" in shop.cli("state", "restore", backup).err
    (backup / "backup.json").write_text("[]")
    assert "is no finished backup" in shop.cli("state", "restore", backup).err


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("store: gs://bucket/store", "s3://BUCKET/PATH"),
        ("store: s3://key:hunter2@bucket/store", "AWS_ACCESS_KEY_ID"),
        ("s3: {cache_limit: lots}", "a size like 10GB"),
        ("workers: {broker: 'redis://127.0.0.1:1', dagster: 'postgresql://127.0.0.1:1/d'}", "set `ledger`"),
    ],
)
def test_settings_that_cannot_work_are_refused(empty_shop, setting, said):
    empty_shop.append("tidegate.yaml", f"{setting}\n")
    ran = empty_shop.cli("status")
    assert (ran.status, said in ran.err) == (2, True), ran.err
