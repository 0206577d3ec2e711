"""An error is never taken for a pass, or for there being nothing."""

import errno
import os
import shutil
from pathlib import Path

import pytest

from tests.harness import day, refused, released, tidegate
from tidegate.engines.errors import OutOfMemory
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import InvalidProject, TidegateError
from tidegate.governance.privacy import side_files
from tidegate.quality.classification import scanning
from tidegate.quality.rules import key_index


@pytest.fixture
def forbid(monkeypatch):
    """Make a folder refuse to be listed, which its mode would not do to root."""

    def refuse(folder):
        for name in ("scandir", "listdir"):

            def listing(path=".", real=getattr(os, name)):  # noqa: B008
                if not isinstance(path, int) and Path(path) == folder:
                    raise PermissionError(errno.EACCES, "Permission denied", str(path))
                return real(path)

            monkeypatch.setattr(os, name, listing)

    return refuse


def test_what_the_scan_could_not_read_is_not_published_and_not_called_clean(shop, monkeypatch):
    def fail(*_):
        raise OutOfMemory("no room")

    shop.land(4, 40)
    with monkeypatch.context() as patch:
        patch.setattr(scanning, "_tally", fail)
        report, asked = shop.run(), shop.cli("access", "scan")
    assert (released(report), refused(report)["takings", 4]) == (set(), ["unaudited"])
    assert f"receipts {day(4)} could not be scanned" in report.notes[0]
    assert (asked.status, report.notes[0] in asked.err) == (2, True)
    assert (("takings", 4) in released(shop.run()), shop.cli("access", "scan").status) == (True, 0)


def test_a_lost_file_is_not_called_clean(empty_shop, intake):
    intake(empty_shop)
    shutil.rmtree(empty_shop.context().store.root / "batches")
    asked = empty_shop.cli("access", "scan")
    assert (asked.status, "branches could not be scanned" in asked.err) == (2, True)


def test_a_landing_folder_that_cannot_be_listed_is_not_an_empty_one(shop, forbid):
    link = shop.root / f"landing/receipts/{day(4)}.csv"
    link.symlink_to("gone.csv")
    assert "is a link to a file that is not there" in shop.cli("run").out
    forbid(link.parent)
    ran = shop.cli("run")
    assert (ran.status, "landing/receipts cannot be listed" in ran.out) == (2, True)


def test_a_test_or_contract_that_cannot_be_reached_is_not_passed_over(empty_shop, forbid):
    link = empty_shop.root / "contracts/more.odcs.yaml"
    link.symlink_to("gone.yaml")
    with pytest.raises(InvalidProject, match="links to a file that is not there"):
        empty_shop.context()
    link.unlink()
    forbid(empty_shop.write("dbt_project/tests/never.sql", "select 1").parent)
    with pytest.raises(InvalidProject, match="cannot be listed"):
        empty_shop.context()


def test_a_store_that_cannot_be_listed_whole_is_not_listed_in_part(shop, forbid):
    store = shop.context().store
    forbid((store.root / next(store.listing()).key).parent)
    with pytest.raises(PermissionError):
        list(store.listing())


def test_an_erasure_does_not_pass_over_what_it_cannot_search_or_remove(shop, forbid, monkeypatch):
    context = shop.context()
    forbid(folder := shop.write(".tidegate/logs/old/log", "").parent)
    with pytest.raises(TidegateError, match="cannot be searched"):
        list(side_files.files_below(folder.parent))
    (shop.root / ".published.duckdb.tidegate-1").mkdir()
    with open_workspace() as space, pytest.raises(TidegateError, match="cannot be removed"):
        side_files.erase_from(context, space, None)
    (context.store.derived / "a.keys").parent.mkdir(parents=True, exist_ok=True)
    (context.store.derived / "a.keys").touch()
    monkeypatch.setattr(os, "unlink", lambda *_, **__: None)
    with pytest.raises(OSError, match="not empty"):
        key_index.forget_all(context.store)


def test_a_drill_with_broken_settings_is_not_taken_for_the_real_project(shop, tmp_path, monkeypatch):
    (tmp_path / "drill").mkdir()
    (tmp_path / "drill/tidegate.yaml").write_text("drills: {is_copy: true}\nstart: [\n")
    monkeypatch.chdir(tmp_path / "drill")
    monkeypatch.setenv("TIDEGATE_PROJECT", str(shop.root))
    assert tidegate("hold", "takings", "--reason", "practice").status == 2
    assert shop.json("status")["holds"] == []
