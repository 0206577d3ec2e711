"""No kill, and no race of first runs, leaves a store that refuses its own ledger."""

import signal

from tests.conftest import copy_of
from tests.faults.processes import Command, Fate
from tests.storage.test_pairing import lose, withdraw


def never_run(parsed_shop, folder):
    shop = copy_of(parsed_shop, folder)
    lose(shop)
    for mark in shop.root.glob(".tidegate/store/.ledger/*"):
        mark.unlink()
    shop.land(1, 10)
    return shop


def test_a_first_run_that_is_killed_locks_nothing_out(parsed_shop, tmp_path, sized, tally):
    for boundary in sized([7], range(20)):
        shop = never_run(parsed_shop, tmp_path / str(boundary))
        Command(shop, "run", fate=Fate(boundary)).ends_with(-signal.SIGKILL)
        ran = shop.cli("status")
        assert ran.status == 0, (boundary, ran.err)
        tally("kills at a boundary of a first run")


def test_first_runs_at_once_share_one_ledger(parsed_shop, tmp_path):
    shop = never_run(parsed_shop, tmp_path)
    for command in [Command(shop, "run") for _ in range(2)]:
        command.ends_with(0)
    assert (shop.releases(), shop.totals()) == (["publication"], {1: 10})


def test_a_restore_that_is_killed_is_done_or_can_be_done_again(published_shop, tmp_path, sized, tally):
    lost = copy_of(published_shop, tmp_path)
    lost.cli("state", "backup", tmp_path / "backup")
    withdraw(lost, 2)
    lose(lost)
    restore = ["state", "restore", tmp_path / "backup", "--yes"]
    every = range(len(Command(copy_of(lost.root, tmp_path / "whole"), *restore).ends_with(0).boundaries))
    for boundary in sized(every[-4:-2], every):
        shop = copy_of(lost.root, tmp_path / str(boundary))
        Command(shop, *restore, fate=Fate(boundary)).ends_with(-signal.SIGKILL)
        if shop.cli("status").status:
            assert shop.cli(*restore).status == 0, boundary
        assert shop.totals() == {1: 15, 3: 30}, boundary
        tally("kills at a boundary of a restore")
