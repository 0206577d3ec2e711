"""Causes, as real runs leave them in the ledger."""

import pytest

from tests.alerts.services import make_tier_1
from tests.harness import at, day, refused
from tidegate.alerts.notices import find_notice, queue_notice
from tidegate.alerts.records import AlertStep, find_alerts
from tidegate.pipeline.alerting.causes import current_causes
from tidegate.pipeline.alerting.sweep import sweep
from tidegate.project.settings.routes import AlertKind


def alerts(shop):
    context = shop.context()
    sweep(context)
    with context.ledger.read() as tx:
        return find_alerts(tx)


def test_one_quarantine_alert_covers_its_partitions_and_ends_with_good_files(shop, capsys):
    shop.land(4, 1, state="voided")
    shop.land(5, 1, state="voided")
    shop.run()
    [alert] = alerts(shop)
    assert (alert.kind, alert.partitions, alert.level) == (AlertKind.QUARANTINE, [day(4), day(5)], "tell")
    said = capsys.readouterr().err
    for part in ("[to tills]", '"voided"', "Rule: state.enum. Column: state. Expected: 0. Actual: 1.", "Owner: tills"):
        assert said.count(part) == 1
    assert f"Last good load: {day(3)}" in said
    assert f"Next: tidegate quarantine show {alert.batch_ids[-1]}" in said
    assert sweep(shop.context()) == []
    assert capsys.readouterr().err == ""
    shop.land(4, 1)
    shop.land(5, 1)
    shop.run()
    assert [event.step for event in alerts(shop)[0].history] == [AlertStep.RAISED, AlertStep.RESOLVED]
    assert "Resolved alert 1" in capsys.readouterr().err


@pytest.mark.long
def test_a_warning_nobody_answers_is_on_record_and_pages_once_it_is_critical_on_tier_1(shop):
    shop.edit("contracts/takings.odcs.yaml", "mustBe: 0}", "mustBe: 0, severity: major}")
    for number in (4, 5):
        with at(f"0{number + 1} 06:00"):
            shop.land(number, -1)
            shop.run()
            [warning] = alerts(shop)
    assert [(event.step, event.at.day) for event in warning.history] == [
        (AlertStep.RAISED, 5),
        (AlertStep.FAILED_AGAIN, 6),
    ]
    assert (warning.first_answer, [send.route for send in warning.sends]) == (None, ["console"])
    shop.edit("contracts/takings.odcs.yaml", "severity: major", "severity: critical")
    shop.edit(
        "contracts/two_day_takings.odcs.yaml",
        "customProperties:",
        "customProperties:\n      - {property: tier, value: 1}",
    )
    shop.land(6, -1)
    shop.run()
    page = alerts(shop)[-1]
    assert (page.kind, page.table, page.tier, page.level) == (AlertKind.BLOCKED_RULE, "takings", 1, "page")
    shop.land(6, 1)
    shop.run()
    assert [cause.kind for cause in current_causes(shop.context())] == [AlertKind.WARNING_RULE]


def test_a_notice_goes_once_and_is_not_lost_without_a_route(shop, capsys):
    context = shop.context()
    with context.ledger.write() as tx:
        assert queue_notice(tx, context, "k", "marketing", "Figures were off", ["By 3%."])
        assert not queue_notice(tx, context, "k", "marketing", "Figures were off", ["By 3%."])
        assert find_notice(tx, "k").sent_at is None
    sweep(context)
    with context.ledger.read() as tx:
        notice = find_notice(tx, "k")
    assert notice.unrouted and notice.sent_at
    assert capsys.readouterr().err.count("By 3%.") == 1


def test_waiting_for_a_hold_or_a_restatement_is_no_cause(shop):
    shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amount) + 1")
    shop.backfill("takings", day(2), day(2), publish=False)
    shop.cli("hold", "two_day_takings", "--reason", "a question")
    shop.land(2, 21)
    shop.land(4, 40)
    assert {"hold", "restatement"} <= {name for names in refused(shop.run()).values() for name in names}
    assert alerts(shop) == []


def test_a_copy_that_cannot_be_written_is_one_alert_even_once_verify_finds_it_behind(shop):
    (shop.root / "exports/takings.csv").unlink()
    (shop.root / "exports/takings.csv").mkdir()
    shop.land(4, 40)
    shop.run()
    assert shop.cli("verify").status != 0
    assert [(alert.kind, alert.state) for alert in alerts(shop)] == [(AlertKind.FAILED_DELIVERY, "open")]


def test_an_empty_load_on_the_way_to_tier_1_pages_and_a_new_column_only_tells(shop):
    make_tier_1(shop)
    shop.land(4)
    shop.write(f"landing/receipts/{day(5)}.csv", "receipt,branch,state,amount,tip\nR5,01,paid,1,2\n")
    shop.run()
    levels = {alert.kind: alert.level for alert in alerts(shop)}
    assert levels == {AlertKind.EMPTY_LOAD: "page", AlertKind.SCHEMA_DRIFT: "tell"}


def test_a_late_feed_is_one_page_and_not_another_for_its_late_product(shop):
    make_tier_1(shop)
    for name in ("receipts", "takings"):
        shop.append(f"contracts/{name}.odcs.yaml", 'slaProperties: [{property: timeOfAvailability, value: "06:00"}]\n')
    with at("06 07:00"):
        shop.run()
        [alert] = alerts(shop)
    assert (alert.kind, alert.table, alert.level) == (AlertKind.MISSED_SERVICE_LEVEL, "receipts", "page")
    assert alert.partitions == [day(4), day(5)]
