"""Signing in and out, and what keeps other sites and strangers away."""

import json
from datetime import timedelta

import httpx2
import pytest
from joserfc.jwk import ECKey

from tests.frontends.console.oidc_provider import provider
from tests.frontends.console.support import (
    CODE,
    client,
    console,
    csrf_of,
    oidc_settings,
    serving,
    token,
    way_back,
)
from tests.servers import free_port
from tidegate import clock
from tidegate.frontends.console.sign_in import name_in

GROUPS = "{staff: {role: ely}, on-call: {can: respond, team: tills}}"
ROLES = "access: {roles: {ely: {tables: [takings]}}}\n"


def signed_in(browser):
    return browser.get("/account").status_code == 200


def by_link(shop, app=None):
    browser = client(shop, app=app)
    assert browser.get(f"/sign-in?code={CODE}").status_code == 303
    return browser


@pytest.fixture(scope="module")
def issuer():
    with provider(pager=["staff", "on-call"], clerk=["staff"], guest=["visitors"]) as url:
        yield url


def test_a_session_ends_by_signing_out_by_revocation_and_by_time(shop):
    app = console(shop)
    browser = client(shop, app=app)
    assert browser.get("/index.html?q=a").headers["Location"] == "/sign-in?next=%2Findex.html%3Fq%3Da"
    assert browser.get("/sign-in?code=guessed").status_code == 401
    cookie = browser.get(f"/sign-in?code={CODE}").headers["Set-Cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, signed_in(browser)) == (True, True, True)
    with clock.fixed_at(clock.now() + timedelta(hours=13)):
        assert not signed_in(browser)
    assert browser.get("/api/status").status_code == 401

    kept = dict(browser.cookies)
    assert browser.post("/sign-out", data={"csrf": csrf_of(browser)}).status_code == 303
    browser.cookies.update(kept)
    assert not signed_in(browser)

    browser = by_link(shop, app)
    elsewhere = client(shop, app=console(shop, code=None))
    elsewhere.cookies.update(browser.cookies)
    assert not signed_in(elsewhere)
    assert shop.json("token", "revoke", "on-call")["revoked"] == 1
    assert not signed_in(browser)


def test_a_token_is_shown_once_expires_and_takes_its_browsers_with_it(shop):
    made = shop.json("token", "create", "wall screen", "--can", "read", "--expires", "2h")["token"]
    assert shop.cli("token", "create", "wall screen").status == 2
    browser, bearer = client(shop), {"Authorization": f"Bearer {made}"}
    assert browser.post("/sign-in", data={"token": "wrong"}).status_code == 401
    assert browser.post("/sign-in", data={"token": f" {made}\n"}).status_code == 303
    (session,) = browser.cookies.values()
    assert browser.get("/api/status", headers={"Authorization": f"Bearer {session}"}).status_code == 401
    kept = b"".join(path.read_bytes() for path in (shop.root / ".tidegate").rglob("*") if path.is_file())
    assert not any(secret.encode() in kept or secret in shop.cli("token", "list").out for secret in (made, session))

    def both():
        return signed_in(browser), browser.get("/api/status", headers=bearer).status_code

    assert both() == (True, 200)
    with clock.fixed_at(clock.now() + timedelta(hours=3)):
        assert both() == (False, 401)
    shop.cli("token", "revoke", "wall screen")
    assert both() == (False, 401)


@pytest.mark.parametrize("then", ["//example.com", "https://example.com", "/\\example.com", "/\t/example.com"])
def test_signing_in_leads_to_no_other_site(shop, then):
    assert client(shop).get("/sign-in", params={"code": CODE, "next": then}).headers["Location"] == "/"


def test_other_sites_and_floods_are_turned_away(shop):
    shop.append("tidegate.yaml", "console: {url: 'http://data.example.com', requests_per_minute: 20}\n")
    app = console(shop)
    browser = by_link(shop, app)
    form = {"csrf": csrf_of(browser)}
    for data, headers in [({}, {}), ({"csrf": "é"}, {}), (form, {"Origin": "http://127.0.0.1:3000"})]:
        assert browser.post("/sign-out", data=data, headers=headers).status_code == 403
    assert client(shop, app=app).post("/sign-in", headers={"Origin": "null"}).status_code == 403
    hosts = {
        "data.example.com": 200,
        "localhost:9": 200,
        "[::1]": 200,
        "example.com": 400,
        "127.0.0.1.example.com": 400,
    }
    assert {host: browser.get("/sign-in", headers={"Host": host}).status_code for host in hosts} == hosts
    assert "frame-ancestors 'none'" in browser.get("/account").headers["Content-Security-Policy"]

    program = client(shop, "respond", app)
    for body in (b" " * 6_000_000, iter([b" " * 1_000_000] * 6)):
        assert program.post("/api/hold", content=body).status_code == 413
    stranger = client(shop, app=app)
    assert [stranger.get("/sign-in").status_code for _ in range(21)][-1] == 429
    assert signed_in(browser)


def test_groups_give_rights_teams_and_roles_and_an_edit_holds_at_once(shop, issuer):
    shop.append("tidegate.yaml", f"{ROLES}console:\n{oidc_settings(issuer, GROUPS)}")
    app = console(shop, code=None)
    pager, clerk, guest = (client(shop, app=app) for _ in range(3))
    assert pager.get(way_back(pager, "pager", "/incidents.html")).headers["Location"] == "/incidents.html"
    page = pager.get("/account").text
    assert ("<b>respond</b>." in page, "You speak for tills" in page) == (True, True)
    (entry,) = shop.json("audit", "show", "--action", "signed in")
    assert (entry["actor"], entry["facts"]["verified"]) == ("pager@example.com", "OIDC")

    back = way_back(clerk, "clerk")
    # It was not this browser that asked.
    assert guest.get(back).status_code == 401
    clerk.get(back)
    assert "the role <b>ely</b>" in clerk.get("/account").text
    assert clerk.get("/table-two_day_takings.html").status_code == 404
    assert (guest.get(way_back(guest, "guest")).status_code, signed_in(guest)) == (403, False)

    shop.edit("tidegate.yaml", "staff: {role: ely}, ", "")
    assert (clerk.get("/account").status_code, signed_in(pager)) == (403, True)
    shop.edit("tidegate.yaml", issuer, f"http://127.0.0.1:{free_port()}")
    assert guest.get("/sign-in/oidc").status_code == 502


def test_an_id_token_that_is_not_for_this_sign_in_is_refused(shop):
    spoilt = [{"iss": "https://id.example.com"}, {"aud": "another"}, {"nonce": "old"}, {"exp": 1}]
    with provider(spoil := {}, pager=["on-call"]) as issuer:
        shop.append("tidegate.yaml", f"{ROLES}console:\n{oidc_settings(issuer, GROUPS)}")
        browser = client(shop)
        for wrong in (*spoilt, {"key": ECKey.generate_key()}, {}):
            spoil.clear()
            spoil.update(wrong)
            assert browser.get(way_back(browser, "pager")).status_code == (401 if wrong else 303), wrong


@pytest.mark.parametrize(
    ("claims", "name"),
    [({"email": "a@x"}, "a@x"), ({"email": "a@x", "email_verified": False}, "7"), ({"email_verified": True}, "7")],
)
def test_an_address_that_the_provider_doubts_is_not_taken_as_the_name(claims, name):
    assert name_in({"sub": "7", **claims}) == name


def test_it_listens_beyond_loopback_only_if_it_can_know_people(shop):
    ran = shop.cli("serve", "--host", "0.0.0.0")
    assert (ran.status, "tidegate token create" in ran.err) == (2, True)
    shop.append("tidegate.yaml", f"console:\n{oidc_settings('https://id.example.com', '{staff: {}}')}")
    shop.edit("tidegate.yaml", "shh", "'${NO_SUCH_SECRET}'")
    assert "NO_SUCH_SECRET" in shop.cli("serve").err
    assert shop.cli("hold", "takings", "--reason", "an unset secret stops no hold").status == 0


@pytest.mark.long
def test_the_command_prints_a_link_and_a_build_outlasts_it(shop):
    shop.land(4, 40)
    shop.append("tidegate.yaml", "governance: {wait_seconds: 1}\n")
    asked = {"headers": {"Authorization": f"Bearer {token(shop, 'respond')}", "Idempotency-Key": "once"}}
    with serving(shop) as served, httpx2.Client(base_url=served["url"], trust_env=False, timeout=120) as browser:
        assert "takings" in browser.get(served["sign_in"] + "&next=/index.html", follow_redirects=True).text
        assert shop.cli("retention").status == 0
        with pytest.raises(httpx2.TimeoutException):
            browser.post("/api/run", timeout=1.5, **asked)
    again = client(shop)
    while (answer := again.post("/api/run", **asked)).status_code == 202:
        assert answer.json()["progress"]
    assert (answer.status_code, shop.totals()[4]) == (200, 40), json.dumps(answer.json())
    assert len(shop.json("audit", "show", "--action", "asked for")) == 1
    assert shop.json("audit", "show", "--action", "released")[-1]["facts"]["verified"] == "token"
