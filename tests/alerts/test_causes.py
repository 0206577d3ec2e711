"""Causes, as real runs leave them in the ledger."""

from tests.harness import at, day
from tidegate.alerts.notices import find_notice, queue_notice
from tidegate.alerts.records import Step, find_alerts
from tidegate.service.alerting import sweep
from tidegate.service.causes import Kind, current_causes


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
    assert (alert.kind, alert.partitions, alert.level) == (Kind.QUARANTINE, [day(4), day(5)], "tell")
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
    assert [event.step for event in alerts(shop)[0].history] == [Step.RAISED, Step.RESOLVED]
    assert "Resolved alert 1" in capsys.readouterr().err


def test_a_warning_nobody_answers_is_on_record_and_pages_once_it_is_critical_on_tier_1(shop):
    shop.edit("contracts/takings.odcs.yaml", "mustBe: 0}", "mustBe: 0, severity: major}")
    for number in (4, 5):
        with at(f"0{number + 1} 06:00"):
            shop.land(number, -1)
            shop.run()
            [warning] = alerts(shop)
    assert [(event.step, event.at.day) for event in warning.history] == [(Step.RAISED, 5), (Step.FAILED_AGAIN, 6)]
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
    assert (page.kind, page.table, page.tier, page.level) == (Kind.BLOCKED_RULE, "takings", 1, "page")
    shop.land(6, 1)
    shop.run()
    assert [cause.kind for cause in current_causes(shop.context())] == [Kind.WARNING_RULE]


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
