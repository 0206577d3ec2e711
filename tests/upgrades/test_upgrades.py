"""What each released version stored still opens, and programs written against it still run."""

import json
import sqlite3
import tarfile
from contextlib import closing

import pytest

from tests.harness import Shop
from tests.upgrades.keep import HERE, public_names, run_program
from tidegate import digests
from tidegate.pipeline.verify.stored import damaged_files

RELEASES = sorted(path.parent.name for path in HERE.glob("*/calls.py"))


def unpacked(version, folder):
    with tarfile.open(HERE / version / "project.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Shop(folder)


def as_far_as_known(now, then):
    """A later version may add fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        return {name: as_far_as_known(now[name], then[name]) for name in then if name in now}
    if isinstance(then, list) and isinstance(now, list) and len(now) == len(then):
        return list(map(as_far_as_known, now, then))
    return now


@pytest.mark.long
@pytest.mark.parametrize("version", RELEASES)
def test_its_state_opens_and_its_program_runs(version, tmp_path):
    shop, printed = unpacked(version, tmp_path), json.loads((HERE / version / "printed.json").read_text())
    assert as_far_as_known(run_program(HERE / version / "calls.py", shop.root), printed) == printed
    assert not damaged_files(shop.context())
    assert set((HERE / version / "names.txt").read_text().splitlines()) <= set(public_names(shop.root))


@pytest.mark.parametrize("command", [["status"], ["hold", "takings", "--reason", "x"], ["query", "select 1"]])
def test_a_ledger_of_a_later_version_is_refused_and_left_as_it_is(command, tmp_path):
    shop, ledger = unpacked(RELEASES[-1], tmp_path), tmp_path / ".tidegate/ledger.sqlite"
    with closing(sqlite3.connect(ledger)) as database, database:
        database.execute("update alembic_version set version_num = '9999'")
    before, ran = digests.of_file(ledger), shop.cli(*command)
    assert (ran.status, "format 9999" in ran.err, "Upgrade Tidegate" in ran.err) == (2, True, True)
    assert digests.of_file(ledger) == before
