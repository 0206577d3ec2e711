"""A ledger that is missing, foreign or older than its store is refused, and good pairs are not."""

import os
import shutil
import sqlite3
from contextlib import closing

import dagster as dg
import pytest

import tidegate
from tests import ledgers
from tests.conftest import copy_of
from tests.harness import Shop, day
from tests.servers import administer
from tests.upgrades.test_upgrades import unpacked
from tidegate import digests
from tidegate.errors import TidegateError
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.operations.runs import requests
from tidegate.pipeline.intake.new_files import take_in

LEDGER = ledgers.FILE
_NEWEST = (("batches", "original"), ("versions", "rows"))
COMMANDS = (["status"], ["run"], ["retention"], ["deliver"], ["hold", "takings", "--reason", "x"], ["doctor"])


def lose(shop):
    if url := ledgers.url_of(shop):
        server, _, database = url.rpartition("/")
        administer(server, f"drop database {database} with (force)")
        administer(server, f"create database {database}")
    for path in shop.root.glob(f"{LEDGER}*"):
        path.unlink()


def copy_ledger(shop, to):
    if url := ledgers.url_of(shop):
        ledgers.copy_ledger(url, to)
        return to
    with closing(sqlite3.connect(shop.root / LEDGER)) as ledger, closing(sqlite3.connect(to)) as copy:
        ledger.backup(copy)
    return to


def put_in_place(shop, file):
    lose(shop)
    ledgers.copy_ledger(file, url) if (url := ledgers.url_of(shop)) else shutil.copyfile(file, shop.root / LEDGER)


def withdraw(shop, number):
    ran = shop.cli("withdraw", "takings", "--from", day(number), "--to", day(number), "--reason", "doubled")
    assert ran.status == 0, ran.err


def files_of(shop):
    """All but caches, and the empty files that SQLite keeps beside a database while it is open."""
    files = (path for path in shop.root.rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm")))
    return {path: digests.of_file(path) for path in files if "cache" not in path.parts}


def age_the_store(shop):
    for path in (shop.root / ".tidegate/store").rglob("*"):
        os.utime(path, (0, path.stat().st_mtime - 7200))


def assert_refused(shop, said, commands=COMMANDS):
    age_the_store(shop)
    before = files_of(shop)
    for command in commands:
        ran = shop.cli(*command)
        assert (ran.status, said in ran.err, "tidegate state restore" in ran.err) == (2, True, True), ran.out + ran.err
    with pytest.raises(TidegateError, match=said):
        tidegate.read("takings", project=shop.root)
    assert files_of(shop) == before


def _delete_every_row(shop):
    file = copy_ledger(shop, shop.root.parent / "emptied")
    with closing(sqlite3.connect(file)) as ledger, ledger:
        for (table,) in ledger.execute("select name from sqlite_master where type = 'table'").fetchall():
            if table != "alembic_version":
                ledger.execute(f'delete from "{table}"')
    put_in_place(shop, file)


LOSSES = {
    "deleted": (lose, "is missing"),
    "no bytes": (lambda shop: (lose(shop), shop.write(LEDGER, b"")), "is empty"),
    "no rows": (_delete_every_row, "is empty"),
    "corrupt": (lambda shop: (lose(shop), shop.write(LEDGER, b"x" * 5000)), "is damaged"),
}


@pytest.fixture
def on_a_file(shop):
    if ledgers.url_of(shop):
        pytest.skip("It is about the ledger's own file.")
    return shop


@pytest.fixture
def released(tmp_path):
    """As 0.1.0 wrote it."""
    return unpacked("0.1", tmp_path / "released")


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("state", ["on_a_file", "released"])
def test_without_its_ledger_nothing_is_done(state, loss, request):
    shop, (cause, said) = request.getfixturevalue(state), LOSSES[loss]
    cause(shop)
    assert_refused(shop, said)


def test_a_ledger_without_its_rows_is_refused_on_either_database(shop):
    lose(shop) if ledgers.url_of(shop) else _delete_every_row(shop)
    assert_refused(shop, "is empty", COMMANDS[:3])


@pytest.mark.parametrize(
    "later",
    [
        ["withdraw", "takings", "--from", day(2), "--to", day(2), "--reason", "doubled"],
        ["hold", "takings", "--reason", "looking"],
        ["incident", "open", "--product", "takings", "--class", "duplicate", "--from", day(2), "--title", "Doubled"],
    ],
    ids=lambda command: command[0],
)
def test_an_older_ledger_is_refused(shop, tmp_path, later):
    older = copy_ledger(shop, tmp_path / "older")
    assert shop.cli(*later).status == 0
    put_in_place(shop, older)
    assert_refused(shop, "is older than the store", COMMANDS[:3])


def test_a_ledger_that_went_on_in_a_copy_of_the_project_is_refused(shop, tmp_path):
    twin = copy_of(shop.root, tmp_path / "twin")
    shop.cli("hold", "takings", "--reason", "here")
    for reason in ("there", "and again"):
        assert twin.cli("hold", "receipts", "--reason", reason).status == 0
    put_in_place(shop, copy_ledger(twin, tmp_path / "other"))
    assert_refused(shop, "it lacks holds", COMMANDS[:1])


@pytest.mark.parametrize("state", ["shop", "released"])
def test_another_projects_ledger_is_refused_and_never_replaced(state, parsed_shop, tmp_path, request):
    shop, other = request.getfixturevalue(state), copy_of(parsed_shop, tmp_path / "other")
    other.write("landing/branches.csv", "branch,town\n07,Deal\n")
    other.land(9, 1, branch="07")
    context = other.context()
    take_in(context, requests.wanted_keys(context.project, requests.everything(context.project)))
    put_in_place(shop, copy_ledger(other, tmp_path / "foreign"))
    assert_refused(shop, "belongs to another store", [*COMMANDS[:3], ["state", "restore", "--no-backup", "--yes"]])


def test_an_older_ledger_of_the_released_version_is_refused_and_not_migrated(released):
    # Its last batch and what was built from it, as if they had come after this ledger was copied.
    with closing(sqlite3.connect(released.root / LEDGER)) as ledger, ledger:
        later = [ledger.execute(f"select {key} from {table} order by id desc").fetchone()[0] for table, key in _NEWEST]
        for (table, key), file in zip(_NEWEST, later, strict=True):
            ledger.execute(f"delete from {table} where {key} = ?", [file])
            (released.root / ".tidegate/store" / file).touch()
        ledger.execute("delete from incident_pins")
        ledger.execute("delete from lineage_events")
    assert_refused(released, "is older than the store", COMMANDS[:3])


def test_state_of_the_released_version_is_marked_and_backed_up_and_keeps_its_unnamed_files(released):
    stray = released.write(f".tidegate/store/versions/ab/{'ab' * 32}.parquet", "left by a kill")
    age_the_store(released)
    history = released.json("history")
    assert "Kept 1 file" in released.cli("retention", "--plan").out
    lose(released)
    assert released.cli("state", "restore", "--yes").status == 0
    assert released.json("history")["releases"] == history["releases"]
    assert (released.json("retention")["orphans"], stray.exists()) == (0, True)
    assert (released.json("retention", "--unnamed")["orphans"], stray.exists()) == (1, False)


@pytest.mark.parametrize("left", ["published.duckdb", "exports/takings.csv"])
def test_what_was_published_shows_that_the_whole_state_is_gone(shop, left):
    shutil.rmtree(shop.root / ".tidegate/store")
    lose(shop)
    if left != "published.duckdb":
        (shop.root / "published.duckdb").unlink()
    assert_refused(shop, left, COMMANDS[:3])


@pytest.mark.long
def test_a_copy_on_a_server_shows_that_the_whole_state_is_gone(empty_shop, postgres_url):
    shop = empty_shop
    shop.append("tidegate.yaml", f"copies: {{ledger_sheet: '{postgres_url}#takings'}}\n")
    shop.land(1, 10)
    assert [each.error for each in shop.run().deliveries] == [None, None]
    shutil.rmtree(shop.root / ".tidegate/store")
    lose(shop)
    (shop.root / "published.duckdb").unlink()
    with pytest.raises(TidegateError, match="was written from one"):
        shop.run()
    assert shop.cli("state", "restore", "--no-backup", "--yes").status == 0
    assert {each.copy: each.release for each in shop.run().deliveries}["ledger_sheet"] == 0


def test_a_copy_shows_that_a_ledger_of_the_released_version_is_older(released):
    labels = released.read("exports/takings.csv.labels.json")
    released.write("exports/takings.csv.labels.json", labels.replace('"release": ', '"release": 9'))
    assert_refused(released, "is older than a copy", COMMANDS[:1])


def test_the_warehouse_shows_that_the_whole_state_is_older(on_a_file, tmp_path):
    on_a_file.context().ledger.close()
    older = shutil.copytree(on_a_file.root / ".tidegate", tmp_path / "older")
    withdraw(on_a_file, 2)
    shutil.rmtree(on_a_file.root / ".tidegate")
    older.rename(on_a_file.root / ".tidegate")
    assert_refused(on_a_file, "is older than the warehouse", COMMANDS[:3])


@pytest.mark.parametrize("with_its_notes", [True, False])
def test_a_missing_store_is_said_stops_runs_and_lets_a_hold_through(shop, tmp_path, with_its_notes):
    shop.cli("state", "backup", tmp_path / "backup")
    for path in (shop.root / ".tidegate/store").glob("*" if with_its_notes else "[!.]*"):
        shutil.rmtree(path)
    assert shop.cli("hold", "takings", "--reason", "the disk is gone").status == 0
    for command in ("status", "run", "retention"):
        ran = shop.cli(command)
        assert (ran.status, "is missing or empty" in ran.out + ran.err) == (2, True)
    assert shop.cli("state", "restore", tmp_path / "backup", "--files-only").status == 0
    assert (shop.cli("status").status, shop.totals()) == (0, {1: 15, 2: 20, 3: 30})


def test_dagsters_retention_and_sensors_fail_once_the_ledger_is_lost(on_a_file):
    definitions = build_definitions(on_a_file.root)
    lose(on_a_file)
    age_the_store(on_a_file)
    before = files_of(on_a_file)
    assert not definitions.resolve_job_def("retention").execute_in_process(raise_on_error=False).success
    for name in ("outbox_messages", "service_levels", "alerts"):
        with pytest.raises(TidegateError, match="is missing"):
            definitions.resolve_sensor_def(name)(dg.build_sensor_context())
    assert files_of(on_a_file) == before


def test_a_mark_that_a_kill_left_behind_catches_up(shop, tmp_path):
    marks, older = shop.root / ".tidegate/store/.ledger", copy_ledger(shop, tmp_path / "older")
    before = shutil.copytree(marks, tmp_path / "marks")
    shop.cli("hold", "takings", "--reason", "looking")
    shutil.rmtree(marks)
    before.rename(marks)
    assert shop.cli("status").status == 0
    put_in_place(shop, older)
    assert shop.cli("status").status == 2


def test_a_first_run_that_died_after_storing_a_file_locks_nothing_out(empty_shop):
    empty_shop.context().store.put("originals", empty_shop.land(1, 10))
    lose(empty_shop)
    assert empty_shop.cli("status").status == 0


def test_a_project_that_is_moved_whole_goes_on(shop, tmp_path):
    moved = Shop(shop.root.rename(tmp_path / "elsewhere"))
    assert moved.cli("hold", "takings", "--reason", "x").status == 0
    assert moved.totals() == {1: 15, 2: 20, 3: 30}


def test_a_ledger_that_is_replaced_under_a_running_process_takes_no_write(shop, tmp_path):
    older = copy_ledger(shop, tmp_path / "older")
    shop.cli("hold", "takings", "--reason", "looking")
    running = shop.context()
    running.ledger.close()
    put_in_place(shop, older)
    with pytest.raises(TidegateError, match="was replaced"), running.ledger.write():
        pass


def test_the_state_is_not_moved_into_another_ledgers_store(shop, released):
    released.cli("status")
    ran = shop.cli("state", "move", "--store", released.root / ".tidegate/store")
    assert (ran.status, "belongs to another ledger" in ran.err) == (1, True)
