"""The Python API, as a notebook or another scheduler uses it."""

import json
from decimal import Decimal

import pytest

import tidegate
from tests.harness import day
from tidegate import Partition, extras


def test_every_public_name_resolves():
    assert all(getattr(tidegate, name).__name__ == name for name in tidegate.__all__)
    assert not hasattr(tidegate, "no_such_name")


def test_check_and_diff_need_no_project(shop):
    good, bad = shop.land(4, 1, 2), shop.land(5, 1, state="lost")
    checked = tidegate.check(shop.root / "contracts/receipts.odcs.yaml", good, str(bad))
    assert (checked.passed, checked.rows) == (False, 3)
    assert [(r.file, r.rule, r.failed_rows) for r in checked.results if r.outcome == "failed"] == [
        (str(bad), "state.enum", 1)
    ]
    other = shop.write("other.csv", good.read_text().replace("paid,2", "paid,2.25"))
    assert tidegate.diff(good, other, "receipt").changed == 1
    assert tidegate.diff(good, other, ["receipt"], tolerance=0.5).equal


def test_a_hold_stops_a_run_and_a_read_gives_what_is_published(shop):
    assert tidegate.hold("two_day_takings", "looks high", project=shop.root).also_stops == ()
    shop.land(4, 40)
    shop.land(5, 50, state="lost")
    ran = tidegate.run(shop.root)
    assert (ran.passed, ran.release, ran.published) == (False, 2, (Partition("takings", day(4)),))
    assert Partition("two_day_takings", day(4)) in ran.refused
    assert ran.quarantined == (Partition("receipts", day(5)),)
    assert f"receipts {day(5)} is quarantined" in ran.summary

    table = tidegate.read("takings", first=day(3), project=shop.root)
    assert table["total"].to_pylist() == [Decimal(30), Decimal(40)]
    assert json.loads(table.schema.metadata[b"labels"]) == {day(3): "good", day(4): "good", day(5): "stale"}
    assert tidegate.read("takings", release=1, project=shop.root).num_rows == 3
    assert tidegate.diff("takings@1", "takings@published", project=shop.root).extra == 1
    with pytest.raises(tidegate.TidegateError, match="Did you mean takings"):
        tidegate.read("taking", project=shop.root)


def test_a_missing_extra_is_named(shop, monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(tidegate.TidegateError, match=r"tidegate\[arrow\]"):
        tidegate.read("takings", project=shop.root)
    shop.append("tidegate.yaml", f"ledger: postgresql:///none?host={tmp_path}\n")
    assert "tidegate[postgres]" in shop.cli("status").err
