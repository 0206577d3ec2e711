"""`plan` tries a change on another environment's data, and only reads it."""

import shutil

import pytest

from tests.harness import Shop, day
from tidegate.operations.adoption.preview.markdown import markdown
from tidegate.operations.adoption.preview.results import ChangePreview, Consumer

MODEL = "dbt_project/models/takings.sql"


@pytest.fixture
def branch(shop, tmp_path):
    """A checkout without data, whose environment `production` is the published shop."""
    skipped = shutil.ignore_patterns("ledger.sqlite*", "store", "landing", "exports", "published.duckdb")
    checkout = Shop(shutil.copytree(shop.root, tmp_path / "branch", ignore=skipped))
    checkout.append("tidegate.yaml", f'environments:\n  production: {{state: "{shop.root}/.tidegate"}}\n')
    return checkout


def contents(shop):
    # SQLite folds its log into the file whenever the last reader leaves.
    files = {p: p.read_bytes() for p in shop.root.rglob("*") if p.is_file() and not p.name.startswith("ledger.sqlite")}
    with shop.context().ledger.read() as tx:
        return files, list(tx.connection.driver_connection.iterdump())


def test_a_changed_model_shows_its_rules_rows_totals_and_consumers(shop, branch):
    before = contents(shop)
    assert branch.cli("plan", "--against", "production").out.endswith("No model, test or contract has changed.\n")
    branch.edit(MODEL, "sum(amount)", "sum(amount) - 18")
    ran = branch.cli("plan", "--against", "production")
    assert ran.status == 1
    lines = ran.out.splitlines()
    assert lines[:3] == [
        "## Tidegate plan against `production`, release 1",
        "",
        "**1 rule would block.** 2 products would change, and 1 consumer would notice.",
    ]
    assert f"| blocks | {day(1)} | 1 |" in ran.out
    assert f"| `takings` | changed | {day(1)} to {day(3)} | 3 | 3 | 0 | 0 | 3 | changed `total` |" in lines
    assert "| `takings` | `total` | 65 | 11 | -54 (-83.08%) |" in lines
    assert any(line.startswith("| `two_day_takings` | downstream |") for line in lines)
    assert contents(shop) == before
    assert not any((branch.root / name).exists() for name in ("exports", "published.duckdb", ".tidegate/store"))


def test_a_column_that_keeps_its_values_is_renamed_and_another_is_replaced(shop):
    shop.edit(MODEL, "day, town,", "day, town as place,")
    shop.edit("contracts/takings.odcs.yaml", "name: town", "name: place")
    shop.edit("dbt_project/models/two_day_takings.sql", "current row) as total", "current row) + 1 as takings")
    shop.edit("contracts/two_day_takings.odcs.yaml", "name: total", "name: takings")
    lines, days = shop.cli("plan").out.splitlines(), f"changed | {day(1)} to {day(3)} | 3 | 3 | 0 | 0 | 0"
    assert f"| `takings` | {days} | renamed `town` to `place` |" in lines
    assert f"| `two_day_takings` | {days} | added `takings`; removed `total` |" in lines
    assert any(line.startswith("| `ledger_sheet` | finance |") for line in lines)


def test_a_stricter_feed_contract_and_a_broken_model_are_named(shop):
    shop.edit("contracts/receipts.odcs.yaml", "name: amount,", "name: amount, logicalTypeOptions: {minimum: 10},")
    shop.edit(MODEL, "sum(amount)", "sum(amout)")
    found = shop.json("plan", "--to", day(2))
    failures = {(each["table"], each["rule"]): each for each in found["failures"]}
    assert failures["receipts", "amount.minimum"]["partitions"] == [day(1)]
    assert "amout" in failures["takings", "dbt.takings"]["message"]
    assert (found["effects"], len(found["consumers"])) == ([], 1)
    assert f"two_day_takings {day(1)} to {day(2)} could not be built." in found["notes"]


def test_an_environment_without_a_ledger_gets_none(branch):
    ran = branch.cli("plan")
    assert (ran.status, "--against" in ran.err) == (2, True)
    assert not (branch.root / ".tidegate/ledger.sqlite").exists()


def test_names_stay_text():
    consumer = Consumer("a|`b`", "@everyone <b>*x*_", ("daily_sales",))
    lines = list(markdown(ChangePreview(None, 1, feeds=["f"], consumers=[consumer])))
    assert lines[-1] == r"| `` a\|`b` `` | @&#8203;everyone \<b\>\*x\*\_ | `daily_sales` |  |"
