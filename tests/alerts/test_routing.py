"""From a real failure to the right people, once."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from tests.alerts.services import ROUTING_KEY, configure, make_tier_1
from tests.harness import at, day
from tests.incidents.support import declare, do
from tidegate import clock
from tidegate.alerts import self_test, sending, signals
from tidegate.alerts.levels import Cause, level_of
from tidegate.alerts.notices import queue_notice
from tidegate.operations.follow_up import follow_up
from tidegate.pipeline.alerting.sweep import sweep
from tidegate.project.settings.routes import AlertKind, AlertSettings
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import open_context


def opened(shop):
    return open_context(find_project(shop.root))


def tick(shop, moment):
    with at(moment):
        return sweep(opened(shop))


def fail(shop, tier=None, message="It broke.", owner="tills"):
    """The cheapest cause there is."""
    signal = signals.Signal(AlertKind.FAILED_RUN, "export", "run-1", owner=owner, tier=tier, blocking=True)
    with at("05 06:00"):
        signals.report(opened(shop), signal, message, "look")
    return signal


def actions(web):
    return [event["event_action"] for event in web.got["pagerduty"]]


@pytest.mark.parametrize(
    ("kind", "facts", "on_tier_1", "below"),
    [
        (AlertKind.QUARANTINE, {"blocking": True}, "page", "tell"),
        (AlertKind.VERIFICATION_GAP, {"grave": True}, "page", "tell"),
        (AlertKind.DEGRADATION, {}, "tell", "tell"),
        (AlertKind.SCHEMA_DRIFT, {}, "tell", "tell"),
        (AlertKind.MINOR_RULE, {}, "show", "show"),
    ],
)
def test_levels(kind, facts, on_tier_1, below):
    causes = [Cause("k", kind, "takings", "", datetime.now(UTC), tier=tier, **facts) for tier in (1, 2, None)]
    assert [level_of(cause, AlertSettings()) for cause in causes] == [on_tier_1, below, below]
    chosen = AlertSettings(levels=[{"table": "tak*", "tier": 2, "level": "page"}])
    assert [level_of(cause, chosen) for cause in causes] == [on_tier_1, "page", below]


def test_one_cause_pages_once_on_every_channel_and_its_recovery_is_announced(shop, web, mail):
    notify = [*map(web.route, ("slack", "hook", "apprise")), {"email": "tills@example.com"}]
    finance = {"notify": web.route("finance")}
    configure(shop, {"notify": notify}, finance, on_call=web.route("pagerduty"), smtp=mail.settings)
    make_tier_1(shop)
    shop.land(4, 1, state="voided")
    shop.land(5, 1, state="voided")
    for _ in range(2):
        shop.run()
    assert f"Last good load: {day(3)}" in shop.cli("status").out
    assert (web.headings("slack"), actions(web), len(mail.got)) == (["PAGE, alert 1"], ["trigger"], 1)
    said = [*(str(web.got[name]) for name in ("slack", "pagerduty", "hook", "apprise")), mail.got[0].get_content()]
    parts = ("receipts", "Column: state", "Rule: state.enum", "Expected: 0", "Actual: 1", "voided", "Owner: tills")
    for part in (*parts, f"Last good load: {day(3)}", "tidegate quarantine show", "It stops: takings, two_day"):
        assert all(part in text for text in said), part
    assert [shop.json("alert", "ack", 1)["state"] for _ in range(2)] == ["acknowledged"] * 2
    shop.land(4, 1)
    shop.land(5, 1)
    shop.run()
    assert web.headings("slack") == ["PAGE, alert 1", "Acknowledged alert 1", "Resolved alert 1"]
    assert (actions(web), web.got["finance"]) == (["trigger", "acknowledge", "resolve"], [])
    assert (shop.json("alert", "list"), shop.cli("alert", "ack", 1).status) == ([], 1)
    history = shop.json("alert", "show", 1)["history"]
    assert [event["step"] for event in history] == ["raised", "acknowledged", "resolved"]


def test_classified_values_and_secrets_reach_no_channel(shop, web, monkeypatch, capsys):
    monkeypatch.setenv("TILLS_HOOK", web.url("hook"))
    monkeypatch.setenv("DB_PASSWORD", "hunter2hunter2")
    configure(shop, {"notify": [{"webhook": "${TILLS_HOOK}"}, web.route("pagerduty"), "console"]})
    for name in ("receipt", "branch", "amount"):
        shop.edit("contracts/receipts.odcs.yaml", f"{{name: {name},", f"{{name: {name}, classification: personal,")
    shop.edit("contracts/receipts.odcs.yaml", "- name: state", "- name: state\n        classification: confidential")
    header = "receipt,branch,state,amount\n"
    shop.write(f"landing/receipts/{day(4)}.csv", header + "PRIV1,PRIV2,PRIV3,1\nPRIV1,01,paid,PRIV4\n")
    shop.write(f"landing/receipts/{day(5)}.csv", "PRIV5,PRIV6,PRIV7,1\nR,01,paid,1\n")
    shop.write(f"landing/receipts/{day(6)}.csv", header + 'R,01,paid,1\nPRIV8,"PRIV9,paid,1,2\n')
    shop.run()
    fail(shop, message=f"hunter2hunter2 {web.url('hook')} {ROUTING_KEY} postgresql://me:pa55w0rd@db/x \x1b[2J\nNext: x")
    sweep(opened(shop))
    quarantine, run = (json.dumps(body) for body in web.got["hook"] if body["alert"])
    assert ("state.enum" in quarantine, "*** *** *** postgresql://***@db/x \\\\x1b[2J\\\\nNext" in run) == (True, True)
    paged = [event["payload"] for event in web.got["pagerduty"]]
    shown = [shop.cli("alert", "show", number, "--json").out for number in (1, 2)]
    everything = str([web.got["hook"], paged, capsys.readouterr().err, shown])
    assert [word for word in ("PRIV", "hunter2", "s3cr3t", ROUTING_KEY, "pa55w0rd") if word in everything] == []


def ladder(shop, web, **more):
    configure(shop, {role: web.route(role) for role in ("notify", "manager", "on_call")} | more)
    return lambda: [len(web.got[role]) for role in ("notify", "manager", "on_call")]


def test_unanswered_it_goes_to_the_manager_and_then_to_on_call(shop, web):
    heard, signal = ladder(shop, web), fail(shop)
    expected = {"06:00": [1, 0, 0], "09:59": [1, 0, 0], "10:00": [1, 1, 0], "14:00": [1, 1, 1], "23:00": [1, 1, 1]}
    for moment, counts in expected.items():
        tick(shop, f"05 {moment}")
        assert heard() == counts, moment
    assert "escalated" in shop.cli("alert", "list").out
    signals.clear(opened(shop), signal)
    tick(shop, "06 06:00")
    assert web.headings("on_call") == web.headings("manager") == ["Unanswered alert 1", "Resolved alert 1"]


def test_a_snooze_expires_and_an_acknowledgement_does_not(shop, web):
    heard, _ = ladder(shop, web), fail(shop)
    tick(shop, "05 06:00")
    with at("05 07:00"):
        for length in ("soon", "0h", "31d"):
            assert shop.cli("alert", "snooze", 1, "--for", length, "--reason", "x").status == 2
        assert shop.json("alert", "snooze", 1, "--for", "8h", "--reason", "asleep")["state"] == "snoozed"
    assert tick(shop, "05 14:59") == []
    tick(shop, "05 15:00")
    assert web.headings("notify") == ["Alert 1", "Snoozed alert 1", "Alert 1"]
    shop.cli("alert", "ack", 1)
    assert (tick(shop, "09 06:00"), heard()[1:]) == ([], [0, 0])


@pytest.mark.parametrize(("works", "escalations"), [(True, 0), (False, 1)])
def test_escalation_is_left_to_pagerduty_if_the_page_reached_it(shop, web, works, escalations):
    ladder(shop, web, on_call=web.route("pagerduty"))
    web.fail("pagerduty", 400, times=0 if works else 9)
    fail(shop, tier=1)
    tick(shop, "05 06:00")
    tick(shop, "05 06:15")
    assert web.headings("manager") == ["Unanswered alert 1"] * escalations


def test_a_warning_in_pagerduty_still_escalates_and_then_rings(shop, web):
    ladder(shop, web, notify=web.route("pagerduty"), on_call=web.route("pagerduty"))
    fail(shop)
    for moment in ("06:00", "10:00", "14:00"):
        tick(shop, f"05 {moment}")
    said = [event.get("payload", {}).get("severity", "resolve") for event in web.got["pagerduty"]]
    assert (web.headings("manager"), said) == (["Unanswered alert 1"], ["warning", "resolve", "critical"])


def test_an_incident_has_one_key_in_pagerduty_and_leaves_nothing_open(shop, web):
    configure(shop, finance={"notify": web.route("pagerduty")})
    declare(shop, "wrong-value", "takings", 2, 2, "--severity", "sev1")
    do(shop, "contain", 1, "pause")
    do(shop, "dismiss", 1, "--reason", "a busy day")
    do(shop, "reopen", 1, "--reason", "it was not")
    do(shop, "dismiss", 1, "--reason", "it was")
    told = {}
    for event in web.got["pagerduty"]:
        told.setdefault(event["dedup_key"], []).append(event.get("payload", {}).get("summary", "resolve"))
    own, reader = told.values()
    assert [text.split(":")[0] for text in own] == ["Incident 1, SEV1", "resolve", "Incident 1 is reopened", "resolve"]
    assert (reader[0].startswith("ledger_sheet"), reader[-1], "dismissed" in str(told)) == (True, "resolve", False)


def test_the_reminders_of_a_personal_data_check_share_a_key_that_its_answer_resolves(shop, web):
    configure(shop, on_call=web.route("pagerduty"))
    with at("05 06:00"):
        declare(shop, "wrong-value", "takings", 2, 2, "--personal-data")
    web.got.clear()
    for moment in ("08 01:00", "08 07:00"):
        with at(moment):
            follow_up(opened(shop))
    own = web.got["pagerduty"][0]["dedup_key"]
    with at("08 08:00"):
        assert shop.cli("breach", "assess", 1, "--not-a-breach", "--reason", "only amounts").status == 0
    said = [event["event_action"] for event in web.got["pagerduty"] if event["dedup_key"] == own]
    assert said == ["trigger", "resolve", "trigger", "resolve"]


def test_the_default_team_is_named_as_the_owner_of_what_has_none(shop, web):
    configure(shop, {"notify": web.route("hook")}, default_team="tills")
    shop.edit("contracts/takings.odcs.yaml", "team: {name: finance}", "")
    shop.context()
    fail(shop, owner=None)
    declare(shop)
    incident, alert = sorted(web.got["hook"], key=lambda body: bool(body["alert"]))
    assert ("Owner: tills." in alert["lines"], alert["team"], incident["team"]) == (True, "tills", "tills")


def test_slow_routes_are_served_side_by_side_and_a_sensor_keeps_to_its_time(shop, web, monkeypatch):
    names = [f"slow{number}" for number in range(4)]
    configure(shop, {"notify": list(map(web.route, names))})
    context, steady = opened(shop), [0]
    with context.ledger.write() as tx:
        for number in range(3):
            queue_notice(tx, context, str(number), "tills", f"Notice {number}", [])
    # No route answers until all four have a message, and by then 21 seconds have passed.
    together = threading.Barrier(4, lambda: steady.append(steady[-1] + 21), timeout=15)
    web.meanwhile = lambda _: together.wait()
    monkeypatch.setattr(clock, "steady_seconds", lambda: steady[-1])
    with sending.time_limit():
        assert [*sweep(context), *sending.send_due(context)] == []
    assert [web.titles(name) for name in names] == [["Notice 0"]] * 4
    sweep(context)
    assert [web.titles(name) for name in names] == [["Notice 0", "Notice 1"]] * 4


def test_a_dead_channel_falls_back_and_raises_an_alarm_that_a_test_alert_ends(shop, web):
    configure(shop, {"notify": web.route("slack")}, fallback=web.route("spare"))
    web.fail("slack", 404)
    fail(shop)
    assert "Could not send to tills.notify.slack: it answered 404" in " ".join(tick(shop, "05 06:00"))
    assert web.titles("spare") == ["Alert 1: export failed", "Alert 2: the route tills.notify.slack does not work"]
    assert "The route tills.notify.slack does not work: it answered 404" in shop.cli("doctor").out
    assert shop.cli("doctor", "--test-alert", "tills.notify.slack").status == 0
    assert (web.headings("slack"), web.headings("spare")[-1]) == (["Test alert from on-call"], "Resolved alert 2")


def test_what_a_channel_missed_follows_in_order_under_the_same_id(shop, web):
    configure(shop, {"notify": web.route("hook")}, fallback=web.route("spare"))
    web.fail("hook", 503)
    signal = fail(shop)
    tick(shop, "05 06:00")
    signals.clear(opened(shop), signal)
    tick(shop, "05 06:00:10")
    assert (web.got["hook"], "Stuck on notice tills.notify.webhook" in shop.cli("doctor").out) == ([], True)
    tick(shop, "05 06:01")
    assert web.headings("hook") == web.headings("spare") == ["Alert 1", "Resolved alert 1"]
    first, again, _ = (headers["Idempotency-Key"] for headers in web.attempts["hook"])
    assert first == again


def test_a_rate_limit_is_obeyed_and_is_no_reason_to_fall_back(shop, web):
    configure(shop, {"notify": web.route("slack")}, fallback=web.route("spare"))
    web.fail("slack", 429, Retry_After=300)
    fail(shop)
    for moment, attempts in (("06:00", 1), ("06:04", 1), ("06:05", 2)):
        tick(shop, f"05 {moment}")
        assert len(web.attempts["slack"]) == attempts
    assert (web.headings("slack"), web.got["spare"]) == (["Alert 1"], [])


def test_sweeps_at_the_same_moment_send_nothing_twice(shop, web):
    configure(shop, {"notify": web.route("hook")})
    fail(shop)
    context = opened(shop)
    with context.ledger.write() as tx:
        for number in range(5):
            queue_notice(tx, context, str(number), "tills", f"Notice {number}", [])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: sweep(opened(shop)), range(4)))
    assert web.headings("hook") == [*(f"Notice {number}" for number in range(5)), "Alert 1"]


def test_the_heartbeat_stops_when_nobody_can_be_told(shop, web):
    configure(shop, {"notify": web.route("slack")}, heartbeat=web.url("monitor"))
    assert (self_test.send_heartbeat(opened(shop)), len(web.got["monitor"])) == ([], 1)
    web.fail("slack", 410)
    fail(shop)
    sweep(opened(shop))
    assert "nobody could be told" in self_test.send_heartbeat(opened(shop))[0]
    assert len(web.got["monitor"]) == 1


@pytest.mark.long
def test_on_a_postgresql_ledger(empty_shop, postgres_url, web):
    shop = empty_shop
    configure(shop, {"notify": web.route("slack")}, fallback=web.route("spare"))
    shop.edit("tidegate.yaml", '"start"', f'"ledger": "{postgres_url}", "start"')
    web.fail("slack", 404)
    shop.land(1, 1, state="voided")
    shop.run()
    assert web.headings("spare") == ["Alert 1", "Alert 2"]
    assert shop.json("alert", "snooze", 1, "--for", "1h", "--reason", "x")["state"] == "snoozed"
    fail(shop)
    fail(shop)
    shop.land(1, 1)
    shop.run()
    assert [alert["title"] for alert in shop.json("alert", "list")] == ["export failed"]
    assert "No route is known to fail" in shop.cli("doctor").out
