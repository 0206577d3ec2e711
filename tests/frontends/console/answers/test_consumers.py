"""A consumer signs off by the link in its notice."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

from tests.alerts.services import configure
from tests.frontends.console.support import URL, client
from tests.harness import day
from tests.incidents.support import add_own_sheet, declare, do, left, record, refresh, settle
from tidegate import clock
from tidegate.incidents.consumers import notices
from tidegate.incidents.consumers.copy_exposure import copy_exposures
from tidegate.incidents.facts.case import read_case
from tidegate.operations.definitions.recovery import Publish
from tidegate.operations.follow_up import follow_up

FORM = {"name": "<b>Month end</b>", "retried": "on", "note": "It adds up."}


def ledger(shop):
    with closing(sqlite3.connect(shop.root / ".tidegate/ledger.sqlite")) as connection:
        return list(connection.iterdump())


def correct(shop, amount):
    shop.land(2, amount)
    shop.restate("takings", day(2), day(2), incident=1)
    return " ".join(shop.execute(Publish.operation.bind({"incident": 1})).lines)


def tables_in_figures(shop, reads):
    """For a reader that is known only from another tool's lineage, which names no versions."""
    case = read_case(context := shop.context(), 1)
    reader = replace(case.reach.readers[0], name="outside", reads=(reads,), versions=())
    said = notices.account(context, case, reader, copy_exposures(context, case)[-1])
    return {line.split(":")[0] for line in said.changed if "where" in line}


def test_a_link_signs_off_its_own_copy_and_correction_and_reaches_nobody_else(shop, web, capsys):
    finance = {"notify": [web.route("finance"), web.route("broken"), "console"]}
    configure(shop, {"notify": web.route("tills")}, finance, URL, fallback=web.route("spare"))
    web.fail("broken", 404, times=99)
    browser = client(shop)

    def status(link):
        return browser.get(link).status_code, browser.post(link, data=FORM).status_code

    declare(shop, "wrong-value", "takings", 2, 2, "--figure", "total", "--unit", "GBP")
    add_own_sheet(shop)
    do(shop, "contain", 1, "pause")
    [early] = web.signed_links("finance")
    assert ("Do not use these figures" in (text := browser.get(early).text), "<form" in text) == (True, False)
    assert status(early) == (200, 409)

    said = correct(shop, 16)
    first, theirs = web.signed_links("finance")[-1], web.signed_links("tills")[-1]
    before, page = ledger(shop), browser.get(first).text
    assert ledger(shop) == before
    for part in ("ledger_sheet had wrong rows of takings", "GBP", "Release 2 has the correction", "<form"):
        assert part in page
    assert [word for word in ("own_sheet", "two_day", "receipts", "tidegate ", "<script") if word in page] == []
    assert tables_in_figures(shop, "two_day_takings") == {"two_day_takings"}
    assert tables_in_figures(shop, "a dataset of another tool") == set()
    forged = ".".join([*first.split(".")[:-1], theirs.split(".")[-1]])
    assert (status(early), status(forged)) == ((410, 410), (403, 403))

    assert browser.post(first, data={"name": " "}).status_code == 422
    assert [browser.post(first, data=FORM).status_code for _ in range(2)] == [303, 303]
    page = browser.get(first).text
    assert ("Your sign-off is on record" in page, "&lt;b&gt;Month end" in page, "<form" in page) == (
        True,
        True,
        False,
    )
    signed = [(e["topic"], e["about"], e["actor"]) for e in record(shop)["timeline"] if "by link" in e["text"]]
    assert signed == [("retried", "ledger_sheet", "finance"), ("agreed", "ledger_sheet", "finance")]
    log = [each["facts"] for each in shop.json("audit", "show") if each["action"] == "decided: agreed"]
    assert log == [{"verified": "signed link"}]

    correct(shop, 17)
    second = web.signed_links("finance")[-1]
    assert (status(first), ("agreement", "ledger_sheet") in left(shop)) == ((410, 410), True)
    assert "Release 3 has the correction" in browser.get(second).text

    with clock.fixed_at(clock.now() + timedelta(days=14)):
        assert (status(second), "has expired" in browser.get(second).text) == ((410, 410), True)
        follow_up(shop.context())
        assert status(web.signed_links("finance")[-1]) == (200, 303)
        assert {each for each in left(shop) if each[0] == "agreement"} == {("agreement", "own_sheet")}
        refresh(shop)
        settle(shop, "own_sheet")
        do(shop, "close", 1)
        last = web.signed_links("finance")[-1]
        assert ("Incident 1 is closed" in browser.get(last).text, status(last)) == (True, (200, 409))

    assert not set(web.signed_links("finance")) & set(web.signed_links("tills"))
    assert ("ledger_sheet" in str(web.got["spare"]), web.signed_links("spare")) == (True, [])
    said += capsys.readouterr().err
    assert ("[to finance] ledger_sheet" in said, "/notice/" in said) == (True, False)
    signature = first.split(".")[-1].split("/")[0].encode()
    assert not [path for path in shop.root.rglob("*") if path.is_file() and signature in path.read_bytes()]
