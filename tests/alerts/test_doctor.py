"""What `validate` and `doctor` say of alerting."""

import pytest

from tests.alerts.services import configure
from tests.harness import at
from tidegate.storage.records import outbox


def faults(shop):
    ran = shop.cli("doctor", "--json")
    assert ran.status == 1
    return {each["subject"]: each["message"] for each in ran.json["findings"] if each["health"] == "fault"}


def test_validate_fails_a_blocking_rule_with_no_route(shop):
    configure(shop, tills={"manager": "console"})
    ran = shop.cli("validate", "--json")
    assert (ran.status, [problem["file"][10:18] for problem in ran.json["problems"]]) == (2, ["branches", "receipts"])
    assert "nobody would be told: its owner, tills, has no route. Give teams.tills a `notify` route" in ran.err
    configure(shop, tills={"manager": "console"}, default_team="finance")
    assert shop.cli("validate").status == 0


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ({"default_team": "finanse"}, "Did you mean finance?"),
        ({"owners": {"crm/*": "till"}}, "Did you mean tills?"),
        ({"fallback": {"email": "desk@example.com"}}, "fallback.email has no mail server"),
        ({"on_call": {"slak": "s3cr3t"}}, "Did you mean slack?"),
        ({"on_call": {"slack": "s3cr3t"}}, "starts with https://"),
        ({"on_call": {"slack": "#data"}}, "on_call.slack has no Slack app"),
        ({"on_call": {"slack": None}}, "Put a #channel in quotes"),
        ({"escalate_after": 15}, "like 30m"),
    ],
)
def test_validate_names_a_mistake_in_the_routes(shop, settings, says):
    configure(shop, **settings)
    ran = shop.cli("validate")
    assert (ran.status, says in ran.err, "s3cr3t" in ran.err) == (2, True, False), ran.err


def test_doctor_reports_a_stopped_daemon_a_stuck_outbox_a_missing_secret_and_a_broken_project(shop):
    assert list(faults(shop)) == ["daemon"]
    configure(shop, {"notify": {"slack": "${TILLS_SLACK}"}})
    with at("05 06:00"), shop.context().ledger.write() as tx:
        outbox.queue(tx, outbox.OutboxTopic.DELIVER, "takings")
    shop.append("contracts/takings.odcs.yaml", "  - [unfinished")
    with at("05 07:00"):
        found = faults(shop)
    assert "is stopped: it has never run" in found["daemon"]
    assert "Stuck on deliver takings: 1 message waiting, the oldest for 1 h" in found["outbox"]
    assert "tills.notify.slack needs TILLS_SLACK" in found["routes"]
    assert "contracts/takings.odcs.yaml:" in found["project"]


def test_a_test_alert_tries_each_route_of_a_team_and_really_pages(shop, web):
    configure(shop, {"notify": web.route("slack"), "manager": web.route("hook")}, on_call=web.route("pagerduty"))
    web.fail("hook", 403)
    ran = shop.cli("doctor", "--test-alert", "tills", "--json")
    assert (ran.status, [each["health"] for each in ran.json["findings"]]) == (1, ["fine", "fault", "fine"])
    assert [event["payload"]["severity"] for event in web.got["pagerduty"]] == ["critical"]
    assert "Did you mean tills?" in shop.cli("doctor", "--test-alert", "till").err
