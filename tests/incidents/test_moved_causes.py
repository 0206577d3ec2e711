"""An incident that a check opened closes when its cause is gone, not when it has moved, and says truly how it ended."""

import pytest

from tests.harness import Shop, day
from tests.incidents.support import MODEL, do, record
from tests.ledgers import on_the_chosen_ledger
from tidegate.alerts.records import AlertStep, find_alerts

pytestmark = pytest.mark.long

IN_ORDER = ("detected_at", "contained_at", "corrected_at", "closed_at")


def resolved_alerts(shop):
    """Those that were merged into another are not over."""
    with shop.context().ledger.read() as tx:
        return [alert.id for alert in find_alerts(tx) if alert.steps(AlertStep.RESOLVED)]


def last_words(shop):
    shown = record(shop)
    times = [shown[name] for name in IN_ORDER]
    assert (shown["state"], times) == ("closed", sorted(times))
    return shown["timeline"][-1]["text"]


def test_a_block_that_moves_into_a_quarantine_and_then_a_hold_stays_open(shop):
    shop.land(2, -20)
    shop.run()
    shop.land(2, -20, state="lost")
    shop.run()
    assert (record(shop)["state"], resolved_alerts(shop)) == ("open", [])
    shop.cli("hold", "takings", "--reason", "month end")
    shop.land(2, 21)
    shop.run()
    assert [each["state"] for each in shop.json("incident", "list", "--all")] == ["open", "open"]
    assert record(shop)["uncorrected"] == [f"takings {day(2)} is waiting: takings is on hold."]
    assert 1 not in resolved_alerts(shop)
    shop.cli("resume", "takings", "--reason", "x")
    shop.run()
    assert (
        last_words(shop) == "Good data is published, as of release 2. The ledger shows that no reader had the bad rows."
    )
    assert 1 in resolved_alerts(shop)


def test_a_rejected_batch_is_not_called_good_data(shop):
    shop.land(2, 21, state="lost")
    [batch] = shop.run().quarantined
    shop.cli("quarantine", "reject", batch.id, "--reason", "sent by mistake")
    assert last_words(shop).startswith(
        f"Nothing is stopped any more, and no new rows were published. Batch {batch.id} was"
    )


def test_a_reverted_model_is_not_called_good_data(shop):
    shop.edit(MODEL, "sum(amount)", "-sum(amount)")
    shop.backfill("takings", day(2), day(2))
    shop.edit(MODEL, "-sum(amount)", "sum(amount)")
    shop.run()
    assert "no new rows were published" in last_words(shop)


def test_a_batch_that_is_let_through_is_not_corrected_before_the_next_run(shop):
    shop.land(2, 21, state="lost")
    [batch] = shop.run().quarantined
    shop.cli("quarantine", "release", batch.id, "--reason", "in a hurry")
    assert (record(shop)["state"], record(shop)["corrected_at"]) == ("open", None)


@pytest.mark.parametrize("siblings_wait", [False, True])
def test_worse_data_does_not_close_it_and_siblings_count_as_read(tmp_path, siblings_wait):
    fees = Shop(tmp_path)
    fees.write("dbt_project.yml", "name: fees\n")
    fees.write("models/loans.sql", "select * from {{ ref('desk') }}")
    fees.write("models/fines.sql", "{{ config(materialized='table') }} select loan, fee from {{ ref('loans') }}")
    fees.write("models/owed.sql", "{{ config(materialized='table') }} select count(*) as n from {{ ref('loans') }}")
    fees.write(
        "models/schema.yml",
        "models:\n  - {name: loans, columns: [{name: loan, data_tests: [unique]}]}\n"
        "  - {name: fines, columns: [{name: fee, data_tests: [not_null]}]}\n",
    )

    def load(rows):
        fees.write("seeds/desk.csv", f"loan,fee\n{rows}")
        fees.run()

    fees.write("seeds/desk.csv", "loan,fee\n1,3\n")
    assert fees.cli("init").status == 0
    settings = [line for line in fees.read("tidegate.yaml").splitlines() if not line.startswith("siblings_wait")]
    fees.write("tidegate.yaml", "\n".join([*settings, "siblings_wait: true\n" * siblings_wait]))
    on_the_chosen_ledger(fees)
    fees.run()
    load("1,3\n2,\n")
    went_out = fees.rows("select n from owed") == [(2,)]
    assert went_out is not siblings_wait
    assert ("before any reader had it" in do(fees, "next", 1).out) is not went_out
    load("1,3\n2,\n2,\n")
    assert (record(fees)["state"], record(fees)["corrected_at"], resolved_alerts(fees)) == ("open", None, [])
    load("1,3\n2,4\n3,5\n")
    words = last_words(fees)
    assert ("no reader had" in words, "owed went out from the same input" in words) == (not went_out, went_out)
