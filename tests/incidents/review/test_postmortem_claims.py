"""Promise 9: a postmortem states only what the ledger shows."""

import pytest

from tests.harness import at, day
from tests.incidents.support import MODEL, declare, do
from tests.incidents.test_copy_exposure import add_own_sheet, refresh

pytestmark = pytest.mark.long


def written(shop):
    assert shop.cli("postmortem", 1, "--full").status == 0
    return shop.read("postmortems/incident-1.md")


def correct(shop, last=2):
    shop.restate("takings", day(2), day(last), incident=1)
    assert shop.cli("publish", "--incident", 1).status == 0


@pytest.fixture
def dated(empty_shop):
    """Release 1 is of 4 May at 06:00."""
    with at("04 06:00"):
        for number in (1, 2, 3):
            empty_shop.land(number, 10 * number)
        empty_shop.run()
    return empty_shop


def test_exposure_ends_for_each_reader_when_the_rows_are_seen_to_be_gone(dated):
    with at("04 07:00"):
        add_own_sheet(dated)
        dated.cli("hold", "takings", "--reason", "looks odd")
        declare(dated)
        text = written(dated)
    assert "**Detected to taken from readers:** not yet for the warehouse, ledger_sheet, own_sheet" in text
    assert ("** 0 min" in text, "Contained:" in text) == (False, False)
    with at("04 08:00"):
        do(dated, "contain", 1, "withdraw")
    with at("04 11:00"):
        dated.cli("verify", "--copy", "own_sheet")
        text = written(dated)
    assert "ledger_sheet (2 h), own_sheet (since 2026-05-04 06:00, not ended)" in text
    assert "Not yet. Last seen there 2026-05-04 11:00." in text
    with at("04 12:00"):
        refresh(dated)
        dated.cli("verify", "--copy", "own_sheet")
        text = written(dated)
    assert ("own_sheet (at most 6 h)" in text, "**Detected to taken from readers:** 5 h" in text) == (True, True)


def test_a_classified_total_is_said_to_have_moved_and_a_replaced_batch_is_the_origin(shop):
    shop.edit("contracts/takings.odcs.yaml", "{name: total,", "{name: total, classification: confidential,")
    shop.edit("dbt_project/models/schema.yml", "takings.csv}", "takings.csv, clearance: confidential}")
    shop.land(2, 73.51)
    shop.run()
    declare(shop)
    assert "**Began in:** takings or upstream of it: the record does not show which" in written(shop)
    shop.land(2, 16)
    correct(shop)
    text = written(shop)
    assert "The figures of total in takings moved. The column is classified" in text
    assert [said for said in ("No total is known", "73.51", "began in takings") if said in text] == []
    assert "**Began in:** receipts\n" in text
    assert "| source_contract | missing | The fault began in receipts" in text


@pytest.mark.parametrize(
    ("relanded", "origin"), [(False, "takings\n"), (True, "receipts or takings, which the correction changed together")]
)
def test_a_corrected_model_is_the_origin_unless_its_input_changed_too(shop, relanded, origin):
    declare(shop)
    shop.edit(MODEL, "sum(amount)", "2 * sum(amount)")
    if relanded:
        shop.land(2, 16)
    correct(shop)
    assert f"**Began in:** {origin}" in written(shop)


def test_sums_that_cancel_out_have_moved(shop):
    declare(shop, "wrong-value", "takings", 2, 3)
    shop.edit("contracts/two_day_takings.odcs.yaml", "{name: total,", "{name: total, classification: confidential,")
    shop.land(2, 30)
    shop.land(3, 20)
    correct(shop, 3)
    assert f"| {day(2)} | takings | total | 20 | 30 |" in written(shop)


def test_a_sev1_needs_a_review_and_a_dismissed_incident_was_not_corrected(shop):
    declare(shop, "wrong-value", "takings", 2, 2, "--severity", "SEV1", "--detected-by", "check")
    text = written(shop)
    assert ("Its review is due" in text, "before any reader had it" in text) == (True, False)
    do(shop, "dismiss", 1, "--reason", "the report was misread")
    text = written(shop)
    assert "It was dismissed: the report was misread" in text
    assert [said for said in ("not corrected yet", "It reached", "still has the bad rows.\n") if said in text] == []


def test_a_warning_downstream_does_not_excuse_the_table_that_it_was_traced_to(shop):
    rule = '{id: small, type: sql, query: "select max(total) from {object}", mustBeLessThan: 60, severity: major}'
    shop.append("contracts/two_day_takings.odcs.yaml", f"    quality: [{rule}]\n")
    shop.land(4, 40)
    shop.run()
    declare(shop, "wrong-value", "two_day_takings", 4)
    do(shop, "widen", 1, "--product", "takings", "--from", day(4), "--to", day(4), "--reason", "it began there")
    assert "no-rule-takings" in [each["key"] for each in shop.json("finding", "list", 1)["proposed"]]
