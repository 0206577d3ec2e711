"""Automatic backups, and what a restore says, keeps and leaves alone."""

import shutil

import pytest

from tests.conftest import copy_of
from tests.governance.support import ANN, erase, ours, traces
from tests.harness import at, day
from tests.servers import new_database
from tests.storage.test_pairing import LOSSES, age_the_store, copy_ledger, files_of, lose, put_in_place, withdraw
from tests.upgrades.test_upgrades import unpacked
from tidegate.storage.recovery import backups

pytestmark = pytest.mark.long


@pytest.fixture
def shop(published_shop, tmp_path):
    return copy_of(published_shop, tmp_path)


def holds(shop):
    with shop.context().ledger.read() as tx:
        return set(tx.exec_driver_sql("select subject from holds where lifted_at is null").scalars())


def delivered(shop):
    return [(shop.root / name).read_bytes() for name in ("published.duckdb", "exports/takings.csv")]


@pytest.mark.parametrize("loss", LOSSES)
def test_the_automatic_backup_brings_all_back_and_only_on_a_go_ahead(shop, loss):
    withdraw(shop, 2)
    shop.cli("hold", "receipts", "--reason", "after the backup")
    history, written = shop.json("history")["releases"], delivered(shop)
    LOSSES[loss][0](shop)
    before, ran = files_of(shop), shop.cli("state", "restore")
    assert (ran.status, files_of(shop)) == (1, before)
    assert "the hold on receipts by on-call: after the backup" in ran.out
    assert shop.cli("state", "restore", "--yes").status == 0
    assert (shop.json("history")["releases"], holds(shop)) == (history, {"takings", "receipts"})
    assert (shop.cli("deliver").status, delivered(shop), shop.totals()) == (0, written, {1: 15, 3: 30})
    assert shop.cli("audit", "verify").status == 0


@pytest.mark.parametrize("source", ["a folder", "the older ledger", "nothing"])
def test_a_restore_undoes_no_protection_and_overwrites_nothing(shop, tmp_path, source):
    shop.cli("state", "backup", tmp_path / "backup")
    older = copy_ledger(shop, tmp_path / "older")
    shop.land(4, 40)
    shop.run()
    withdraw(shop, 2)
    written, stored = delivered(shop), {each.key for each in shop.context().store.listing()}
    put_in_place(shop, older) if source == "the older ledger" else lose(shop)
    restore = ["state", "restore", tmp_path / "backup" if source == "a folder" else "--no-backup"]

    ran = shop.cli(*restore)
    for said in ("release 2, a publication", "release 3, a withdrawal", f"of takings {day(2)}", "the hold on takings"):
        assert said in ran.out
    assert (ran.status, shop.cli("status").status) == (1, 2)
    assert shop.cli(*restore, "--yes").status == 0

    assert all(each.release == 0 for each in shop.run().deliveries)
    assert (2 in shop.totals(), delivered(shop)) == (False, written)
    kinds = {release["release"]: release["kind"] for release in shop.json("history")["releases"]}
    assert (kinds.get(2), kinds.get(3), kinds[4]) == (None, None, "restore")
    assert "was undone" in shop.cli("query", "select 1", "--release", 2).err
    assert "state overwrite ledger_sheet" in shop.cli("status").out
    age_the_store(shop)
    assert shop.cli("retention").status == 0
    assert stored <= {each.key for each in shop.context().store.listing()}

    shop.cli("state", "overwrite", "ledger_sheet", "--reason", "agreed")
    assert [now == then for now, then in zip(delivered(shop), written, strict=True)] == [True, False]
    assert shop.cli("state", "overwrite", "--warehouse", "--reason", "agreed").status == 0
    assert shop.cli("verify").status == 0


def test_with_the_whole_state_gone_the_warehouse_says_what_was_withdrawn(shop, tmp_path):
    shop.cli("state", "backup", tmp_path / "backup")
    withdraw(shop, 2)
    written = delivered(shop)
    shutil.rmtree(shop.root / ".tidegate/store")
    lose(shop)
    assert "--no-backup" in shop.cli("state", "restore").err
    assert shop.cli("state", "restore", tmp_path / "backup").status == 0
    assert (shop.totals(), "takings" in holds(shop)) == ({1: 15, 3: 30}, True)
    assert (shop.cli("deliver").status, delivered(shop)) == (2, written)
    shown = "".join(shop.cli("alert", "show", each["id"]).out for each in shop.json("alert", "list"))
    assert "Next: tidegate deliver" not in shown
    assert all(f"Next: tidegate state overwrite {each}" in shown for each in ("--warehouse", "ledger_sheet")), shown


def test_released_state_without_a_backup_can_go_on_and_keeps_its_files(tmp_path):
    shop = unpacked("0.1", tmp_path)
    lose(shop)
    stored = set((shop.root / ".tidegate/store").glob("*/??/*"))
    assert "has no backup" in shop.cli("state", "restore", "--yes").err
    assert shop.cli("state", "restore", "--no-backup", "--yes").status == 0
    age_the_store(shop)
    assert shop.cli("retention").status == 0
    assert all(path.exists() for path in stored)


def test_backups_are_few_and_a_damaged_one_gives_way_to_the_one_before(shop):
    for number in range(6):
        shop.cli("hold", "takings", "--reason", f"turn {number}")
        shop.cli("resume", "takings", "--reason", "done")
    store = shop.context().store
    made = backups.listed(store)
    assert len(made) == 5
    before = files_of(shop)
    shop.run()
    assert [path for path in files_of(shop).keys() ^ before.keys() if "store" in path.parts] == []
    store.write_note(made[-1].note, b"cut short")
    lose(shop)
    assert "lifted since: turn 5" in shop.cli("state", "restore", "--yes").out


def test_after_retention_no_backup_names_a_removed_file(shop):
    shop.land(2, 21)
    shop.run()
    shop.edit(
        "contracts/takings.odcs.yaml",
        "\nschema:",
        "\nslaProperties: [{property: retention, value: 1, unit: d}]\nschema:",
    )
    assert shop.json("retention")["files"]
    assert len(backups.listed(shop.context().store)) == 1
    lose(shop)
    assert shop.json("state", "restore", "--yes")["missing_files"] == []


def test_no_restore_brings_an_erased_person_back(club, tmp_path):
    club.cli("hold", "sheet", "--reason", "M00001 complained")
    club.cli("resume", "sheet", "--reason", "Ann Lee-Orr was answered")
    club.cli("state", "backup", tmp_path / "before")
    assert traces(ANN, club.root / ".tidegate/store/.backups")
    assert str(tmp_path / "before") in {task["place"] for task in erase(club).json["tasks"]}
    assert traces(ANN, *ours(club)) == []
    lose(club)
    ran = club.cli("state", "restore", tmp_path / "before", "--yes")
    assert (ran.status, "would bring the person back" in ran.err) == (2, True)
    assert club.cli("state", "restore", "--yes").status == 0
    assert traces(ANN, *ours(club)) == []

    # Even from nothing: the landed files still name her.
    lose(club)
    assert club.cli("state", "restore", "--no-backup", "--yes").status == 0
    club.cli("resume", "visits", "--reason", "its incident is known")
    with at("03 06:00"):
        club.run()
    assert len(club.rows("from member_visits")) == 4
    assert traces(ANN, *ours(club)) == []


def test_a_lost_postgresql_ledger_is_refused_and_restored(shop, postgres_server):
    first, second = new_database(postgres_server), new_database(postgres_server)
    assert shop.cli("state", "move", "--ledger", first).status == 0
    shop.append("tidegate.yaml", f"ledger: {first}\n")
    withdraw(shop, 2)
    shop.edit("tidegate.yaml", first, second)
    for command in ("status", "run"):
        assert "is empty, but the store" in shop.cli(command).err
    assert shop.cli("state", "restore", "--yes").status == 0
    assert (shop.totals(), holds(shop)) == ({1: 15, 3: 30}, {"takings"})
    shop.edit("tidegate.yaml", second, first)
    assert "is older than the store" in shop.cli("status").err
    assert shop.cli("state", "restore", "--no-backup", "--yes").status == 0
    assert shop.totals() == {1: 15, 3: 30}
