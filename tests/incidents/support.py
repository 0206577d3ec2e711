"""Driving incidents in the shop."""

import shutil

from tests.harness import day

MODEL = "dbt_project/models/takings.sql"
SHEET = "exports/takings.csv"


def declare(shop, failure="wrong-value", table="takings", first=2, last=None, *more):
    where = ("--product", table, "--from", day(first), "--to", day(last or first))
    ran = shop.cli("incident", "open", *where, "--class", failure, "--title", "Takings look wrong", *more, "--json")
    assert ran.status == 0, ran.err
    return ran.json["id"]


def do(shop, *arguments, status=0):
    ran = shop.cli("incident", *arguments)
    assert ran.status == status, ran.out + ran.err
    return ran


def record(shop, number=1):
    return shop.json("incident", "show", number)


def left(shop, number=1):
    """Try to close it, and return what stands in the way."""
    ran = shop.cli("incident", "close", number, "--json")
    assert ran.status == bool(ran.json["left"]), ran.err
    return {(obstacle["condition"], obstacle["subject"]) for obstacle in ran.json["left"]}


def settle(shop, *consumers, number=1):
    for consumer in consumers or ("ledger_sheet",):
        do(shop, "sign-off", number, consumer, "--retried")
    do(shop, "unknown", number, "--owner", "finance", "--next-check", "2099-01-01")


def notices(shop, number=1):
    return [entry["text"] for entry in record(shop, number)["timeline"] if entry["topic"] == "notice"]


def refresh(shop):
    """The owner of own.csv takes what the managed copy has."""
    shutil.copy(shop.root / SHEET, shop.root / "own.csv")


def add_own_sheet(shop):
    refresh(shop)
    where = ("--reads", "takings", "--owner", "tills", "--copy", "own.csv", "--reason", "pulls nightly")
    assert shop.cli("lineage", "add-reader", "own_sheet", *where).status == 0
