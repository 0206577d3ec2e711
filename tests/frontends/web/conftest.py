import json

import pytest

from tests.conftest import copy_of
from tests.harness import at, day
from tests.incidents.support import do

MARKUP = "</script><img src=x onerror=alert(1)>\"'&amp;{{7*7}}"
TEAM = "../<i>Tills</i>"


def declared(shop):
    """Return the number of the incident that a person opened, after those that opened by themselves."""
    return len(list((shop.root / "site").glob("incident-*")))


def _add(shop, name, before, text):
    shop.edit(f"contracts/{name}.odcs.yaml", before, f"{text}\n{before}")


@pytest.fixture(scope="session")
def shown_shop(parsed_shop, tmp_path_factory):
    """The shop with markup wherever a user can write it, and with something for every part of the site to show."""
    shop, markup = copy_of(parsed_shop, tmp_path_factory.mktemp("shown")), json.dumps(MARKUP)
    shop.edit("contracts/branches.odcs.yaml", "name: tills", f"name: '{TEAM}'")
    shop.edit("tidegate.yaml", "teams:\n", f"teams:\n  '{TEAM}': {{notify: [console]}}\n")
    routes = "[{email: desk@example.com}, {slack: 'http://127.0.0.1:9/hush'}], on_call: [{email: hush@example.com}]"
    shop.edit("tidegate.yaml", "teams:\n", f"teams:\n  desk: {{contact: '#data-desk', notify: {routes}}}\n")
    shop.append("contracts/branches.odcs.yaml", f"      - {{name: {markup}, logicalType: string}}\n")
    shop.append("contracts/branches.odcs.yaml", "      - {name: pay, logicalType: integer, classification: pii}\n")
    quoted = '"' + MARKUP.replace('"', '""') + '"'
    shop.write("landing/branches.csv", f"branch,town,{quoted},pay\n01,Ely,a,73501\n02,{quoted},ann@example.com,73502\n")
    _add(shop, "takings", "schema:", f"domain: money\ntags: [certified, {markup}]")
    _add(shop, "takings", "    customProperties:", f"    description: {markup}")
    shop.edit("contracts/takings.odcs.yaml", "{name: total,", "{name: total, businessName: Gross sales,")
    drift = "{id: volume, type: custom, engine: tidegate, implementation: {drift: rows, tolerance: 0.5, baseline: 3}"
    shop.append("contracts/receipts.odcs.yaml", f"    quality: [{drift}, severity: minor}}]\n")
    shop.append("contracts/takings.odcs.yaml", "slaProperties: [{property: timeOfAvailability, value: '07:00'}]\n")
    shop.edit("contracts/takings.odcs.yaml", "'07:00'}", "'07:00'}, {property: quality, value: 90}")
    shop.append("tidegate.yaml", f"site: {{title: {markup}, glossary: {{Town: {markup}}}}}\n")
    shop.append("tidegate.yaml", "access: {roles: {ely: {tables: {takings: {rows: \"town = 'Ely'\"}}}}}\n")
    for number in range(1, 6):
        shop.land(number, *[10] * (4 if number == 5 else 1))
        shop.land(number, -7 if number == 4 else 7, suffix="b", branch="02")
    shop.land(6, 10, state="lost")
    with at("07 06:00"):
        shop.run()
        waived = shop.cli("waive", "takings", "not-negative", "--from", day(4), "--to", day(4), "--reason", MARKUP)
        assert waived.status == 0, waived.err
        shop.run()
        where = ("--product", "takings", "--from", day(2), "--to", day(2), "--class", "wrong-value")
        number = shop.json("incident", "open", *where, "--title", MARKUP, "--detected-by", "consumer")["id"]
        do(shop, "note", number, f"bob@example.com says {MARKUP}")
        shop.cli("hold", "two_day_takings", "--reason", MARKUP)
        shop.rows("from takings")
        assert shop.cli("site").status == 0
    return shop
