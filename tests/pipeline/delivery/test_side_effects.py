import json
import sys

import pytest

from tests.harness import day
from tests.pipeline.release.restated import exported


@pytest.fixture
def billing(shop):
    """The shop, with side effects on its copy, and a hook that counts its calls."""
    hook = json.dumps([sys.executable, "-c", "open('calls', 'a').write('x')"])
    options = f"takings.csv, side_effects: true, after_delivery: {{command: {hook}}}}}"
    shop.edit("dbt_project/models/schema.yml", "takings.csv}", options)
    shop.write("calls", "")
    return shop


def decisions(shop):
    return [(each["partition"], each["choice"]) for each in shop.json("resend")["decisions"]]


def test_changed_rows_wait_for_a_decision_while_new_ones_go_on(billing):
    billing.land(2, 25)
    billing.land(3, 7, suffix="b", branch="02")
    assert [(each.partition, each.rows) for each in billing.run().pending] == [(day(2), 1)]
    had = [f"{day(1)},Ely,15.00", f"{day(2)},Ely,20.00", f"{day(3)},Ely,30.00", f"{day(3)},Rye,7.00"]
    assert (exported(billing), billing.read("calls")) == (had, "x")
    assert billing.run().deliveries == []
    assert "tidegate resend ledger_sheet" in billing.cli("status").out
    assert billing.cli("verify", "--copy", "ledger_sheet").status == 1

    assert billing.cli("resend", "ledger_sheet", "--keep").status == 2
    billing.cli("resend", "ledger_sheet", "--keep", "--reason", "it is invoiced")
    billing.cli("deliver", "--again", "ledger_sheet")
    assert (exported(billing), billing.read("calls"), decisions(billing)) == (had, "x", [(day(2), "keep")])
    billing.cli("resend", "ledger_sheet", "--send", "--reason", "credit notes are ready")
    assert (exported(billing)[1], billing.read("calls")) == (f"{day(2)},Ely,25.00", "xx")


def test_rows_are_not_taken_back_without_a_decision_even_on_hold(billing):
    billing.context()
    billing.cli("hold", "ledger_sheet", "--reason", "x")
    billing.cli("withdraw", "takings", "--from", day(3), "--reason", "x")
    billing.cli("deliver")
    assert (len(exported(billing)), billing.read("calls"), decisions(billing)) == (3, "", [(day(3), "pending")])
    billing.cli("resend", "ledger_sheet", "--send", "--reason", "x")
    assert (len(exported(billing)), billing.read("calls")) == (2, "x")


def test_observing_writes_no_copy_and_runs_no_hook(billing):
    settings, had = billing.read("tidegate.yaml"), exported(billing)
    billing.append("tidegate.yaml", "mode: observe\n")
    billing.land(4, 40)
    billing.land(5, -1)
    billing.run()
    ran = billing.cli("run")
    assert "Tidegate only observes" in ran.out and f"takings {day(5)} is blocked" in ran.out
    assert billing.cli("deliver", "--again", "ledger_sheet").status == 2
    assert (exported(billing), billing.read("calls"), billing.totals()[4]) == (had, "", 40)
    billing.write("tidegate.yaml", settings)
    billing.cli("deliver")
    assert (len(exported(billing)), billing.read("calls")) == (4, "x")
