"""What needs you, the forms, and what a confirmation vouches for."""

import re
from html import unescape

import pytest

from tests.conftest import copy_of
from tests.frontends.console.support import client, console
from tests.harness import day
from tests.incidents.support import declare
from tidegate.frontends.console.night import forms, links, messages
from tidegate.frontends.console.night.links import Link
from tidegate.frontends.console.permissions import SERVED
from tidegate.next_action import REASON, NextAction
from tidegate.operations.definitions.containment import Hold, Withdraw
from tidegate.operations.follow_up import follow_up


def text_of(answer):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", answer.text.partition("<main")[2])).split())


def listed(browser):
    """Each need's title and its button."""
    cards = re.findall(r'(?s)<h2><a[^>]*>(.*?)</a></h2>.*?class="act first"[^>]*>(.*?)<', browser.get("/").text)
    return [(unescape(title), label) for title, label in cards]


def filled(page, **typed):
    """The first form that posts an operation, as a browser would send it."""
    form = page.text.partition('action="do"')[2].partition("</form>")[0]
    found = re.findall(r'<input type="(?!checkbox)[\w-]+" name="([^"]+)" value="([^"]*)"', form)
    return {name: unescape(value) for name, value in found} | {f"0.{name}": value for name, value in typed.items()}


@pytest.fixture(scope="module")
def troubled(published_shop, tmp_path_factory):
    shop = copy_of(published_shop, tmp_path_factory.mktemp("night"))
    shop.append("tidegate.yaml", "access: {roles: {ely: {tables: [takings]}}}\n")
    shop.land(2, 2000)
    shop.land(4, 40, state="<b>lost</b>")
    shop.run()
    follow_up(shop.context())
    declare(shop, "wrong-value", "two_day_takings")
    shop.execute(Hold(product="branches", reason="r"))
    shop.execute(Hold(product="ledger_sheet", reason="r"))
    return shop, console(shop)


def test_each_cause_is_listed_once_worst_first_and_your_teams_first_among_equals(troubled):
    shop, app = troubled
    tills, finance = (listed(client(shop, "respond", app, teams=[team])) for team in ("tills", "finance"))
    assert tills == [
        ("Takings look wrong", "Take the next step"),
        (f"receipts ({day(4)}) is quarantined", "Acknowledge"),
        ("branches is on hold", "Lift the hold"),
        ("ledger_sheet is on hold", "Lift the hold"),
    ]
    assert finance == [*tills[:2], tills[3], tills[2]]
    assert [label for _, label in listed(client(shop, "read", app))][1:] == ["See it"] * 3


def test_a_limited_role_is_shown_nothing_of_other_tables(troubled):
    shop, app = troubled
    ely, (batch,) = client(shop, "respond", app, role="ely"), shop.json("quarantine", "list")
    statuses = {"/": 200, "/alert-1": 200, "/table-takings.html": 200, "/do-hold?product=takings": 200, "/alert-9": 404}
    statuses |= dict.fromkeys([f"/batch-{batch['id']}", "/do-withdraw?product=takings", "/do-history", "/do-run"], 403)
    for address, status in statuses.items():
        answer = ely.get(address)
        assert (answer.status_code, re.findall("receipts|two_day|branches|lost", answer.text)) == (status, []), address
    assert "<b>lost</b>" in text_of(client(shop, "read", app).get(f"/batch-{batch['id']}"))


def test_a_total_offers_to_widen_the_incident_and_record_its_cause(troubled):
    shop, app = troubled
    said = text_of(client(shop, "respond", app).get("/do-explain?product=two_day_takings&column=total"))
    assert re.findall(r"If (.*?), add that to incident 2", said) == ["it began in receipts"]
    assert f"Would label receipts {day(2)} suspect" in said
    assert "Widen it, and record the cause" in said


def test_every_operation_has_a_form_and_opening_it_changes_nothing(troubled):
    shop, app = troubled
    admin, before = client(shop, "admin", app), shop.json("history")
    # These would each start a process.
    for operation in (each for each in SERVED.values() if not each.is_long or forms.Step(each, {}).draft() is None):
        page = admin.get(f"/{links.form_address(operation, {})}")
        assert page.status_code == 200, (operation.name, page.text)
        assert all(f'{each.name}"' in page.text for each in operation.parameters if each.required), operation.name
    recording = admin.get("/do-impact?dataset=takings&confirm=ledger_sheet&reason=r")
    assert (filled(recording)["0.confirm"], shop.json("history")) == ("ledger_sheet", before)


def test_what_is_confirmed_is_what_was_shown_and_a_second_tap_does_nothing(shop):
    shop.cli("deliver")
    browser = client(shop, "respond")
    assert "Nothing needs you now" in text_of(browser.get("/"))
    page = browser.get(f"/do-withdraw?product=takings&first={day(2)}")
    assert f"Would take away takings, two_day_takings {day(2)} to {day(3)}" in text_of(page)
    unseen = browser.post("/do", data=filled(page, reason="<i>r</i>") | {"shown.0": ""})
    assert (unseen.status_code, "Nothing has been done yet" in unseen.text, "<i>r" in unseen.text) == (409, True, False)

    shop.execute(Withdraw(product="takings", first=day(3), last=day(3), reason="someone else"))
    changed = browser.post("/do", data=filled(page, reason="r"))
    assert (changed.status_code, "no longer what you were shown" in changed.text) == (409, True)
    assert list(shop.totals()) != [1]

    sent = filled(changed, reason="r")
    task = browser.post("/do", data=sent).headers["Location"]
    while 'http-equiv="refresh"' in (result := browser.get(f"/{task}")).text:
        pass
    assert browser.post("/do", data=sent).headers["Location"] == task
    assert (list(shop.totals()), shop.releases().count("withdrawal")) == ([1], 2)
    assert 'href="do-resume?product=takings&amp;reason="' in result.text
    assert "tidegate resume" not in result.text
    assert browser.post("/do", data={"operation": "hold", "0.product": "takings"}).status_code == 422


@pytest.mark.parametrize(
    ("command", "address"),
    [
        ("tidegate status", "./"),
        ("tidegate status takings", "table-takings.html"),
        ("tidegate quarantine show 7", "batch-7"),
        ("tidegate verify --copy 'a & b'", "do-verify?copy=a+%26+b"),
        ("tidegate incident sign-off 2 NAME --retried", "do-incident_sign-off?incident=2&consumer=&retried=true"),
        ("tidegate resend sheet --keep", "do-resend?copy_name=sheet&send=false"),
        ("tidegate hold a b c", None),
        ("tidegate hold --nothing 1", None),
        ("tidegate init", None),
        ("Ask the till's owner", None),
        ("", None),
    ],
)
def test_a_stored_command_leads_to_its_page(command, address):
    action = links.read_command(command)
    assert (action and links.link_to(action).href) == address


def test_an_answer_keeps_its_lines_and_an_empty_one_overwrites_nothing():
    sent = [
        ("operation", "postmortem"),
        ("0.incident", "2"),
        ("0.answers=lucky", "a=b\r\nc"),
        ("0.answers=went-well", " "),
    ]
    ((step, _),) = forms.read_posted(sent)
    assert step.bind().answers == ["lucky=a=b\nc"]


def test_only_a_messages_own_commands_become_links():
    lift = NextAction("resume", "takings", reason=REASON)
    lines = [f"Held: see tidegate withdraw takings. To lift it: `{lift}`", "id  name", "1   a"]
    said, table = messages.paragraphs(lines, {str(lift): lift}, links.link_to)
    button = Link("Lift the hold", "do-resume?product=takings&reason=")
    assert (said.parts, table.parts) == (
        ["Held: see tidegate withdraw takings. To lift it: ", button],
        ["id  name\n1   a"],
    )
