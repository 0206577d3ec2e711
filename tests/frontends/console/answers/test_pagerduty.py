"""PagerDuty's v3 webhooks, as its docs give them."""

import hmac
import json
import uuid

from tests.alerts.services import configure
from tests.alerts.test_routing import actions, fail, tick
from tests.frontends.console.support import URL, client
from tests.harness import at
from tests.incidents.support import declare, record

SECRET = "pagerduty-s3cr3t"
PERSON = {"id": "PLH1HKV", "summary": "Night Desk", "type": "user_reference"}


def event(kind, page, agent=PERSON, when="05T06:05", **data):
    data = {"type": "incident", "incident_key": page["dedup_key"], "title": page["payload"]["summary"], **data}
    said = {"event_type": f"incident.{kind}", "occurred_at": f"2026-05-{when}:00.169Z", "agent": agent, "data": data}
    return json.dumps({"event": {"id": str(uuid.uuid4()), "resource_type": "incident", **said}})


def post(console, body, *secrets):
    signed = (f"v1={hmac.new(each.encode(), body.encode(), 'sha256').hexdigest()}" for each in secrets or [SECRET])
    headers = {"X-PagerDuty-Signature": ",".join(signed)}
    return console.post("/answers/pagerduty", content=body, headers=headers).status_code


def paging(shop, web):
    team, secrets = {"notify": web.route("hook")}, ["${NOT_SET_ANYWHERE}", "", SECRET]
    configure(shop, team, team, URL, on_call=web.route("pagerduty"), pagerduty_secrets=secrets)
    return client(shop)


def test_only_a_person_s_signed_answer_counts_and_it_never_ends_the_alert(shop, web):
    console, _ = paging(shop, web), fail(shop, tier=1)
    tick(shop, "05 06:00")
    [page] = web.got["pagerduty"]
    taken, resolved = event("acknowledged", page), event("resolved", page, incident_key=None)
    assert [post(console, taken, secret) for secret in ("another", "", "${NOT_SET_ANYWHERE}")] == [403] * 3
    assert (console.post("/answers/pagerduty", content=taken).status_code, post(console, "[]")) == (403, 400)
    ignored = [
        event("resolved", page, {"id": "P1", "type": "inbound_integration_reference"}),
        event("resolved", page, None),
        event("acknowledged", page, incident_key="someone else's"),
        event("annotated", page),
    ]
    assert [post(console, each) for each in ignored] == [202] * 4
    assert shop.json("alert", "show", 1)["state"] == "open"

    with at("05 06:06"):
        assert [post(console, each, "the old secret", SECRET) for each in (taken, taken, resolved, resolved)] == [
            202
        ] * 4
    alert = shop.json("alert", "show", 1)
    assert (alert["state"], alert["acknowledged_by"], "resolve" in actions(web)) == (
        "acknowledged",
        "Night Desk",
        False,
    )
    notes = [each["note"] for each in alert["history"][1:]]
    assert notes == ["Acknowledged in PagerDuty.", "Resolved in PagerDuty. Its cause still stands."]
    assert web.headings("hook") == ["PAGE, alert 1", "Acknowledged alert 1", "Acknowledged alert 1"]
    assert {"verified": "PagerDuty signature"} in [each["facts"] for each in shop.json("audit", "show")]

    # An answer to the first page that is delivered late does not answer the next.
    with at("05 06:10"):
        shop.cli("alert", "snooze", 1, "--for", "1h", "--reason", "later")
    tick(shop, "05 07:10")
    for when, state in (("05T06:30", "open"), ("05T07:15", "acknowledged")):
        post(console, event("acknowledged", page, when=when))
        assert shop.json("alert", "show", 1)["state"] == state


def test_resolving_an_incident_s_page_leaves_it_open(shop, web):
    console = paging(shop, web)
    declare(shop, "wrong-value", "takings", 2, 2, "--severity", "sev1")
    [page], labels = web.got["pagerduty"], shop.labels()
    assert page["links"][0]["href"] == f"{URL}/incident-1.html"
    resolved = event("resolved", page)
    assert [post(console, resolved), post(console, resolved)] == [202, 202]
    incident = record(shop)
    notes = [(each["actor"], each["text"]) for each in incident["timeline"] if "PagerDuty" in each["text"]]
    assert notes == [("Night Desk", "The message to finance: Resolved in PagerDuty. The incident stays open.")]
    assert (incident["state"], shop.labels()) == ("open", labels)
