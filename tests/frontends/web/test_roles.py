"""A role's site: nothing of other tables is in any file, and nothing that is so is denied."""

import re

import pytest

from tests.conftest import copy_of
from tests.frontends.web.test_pages import everything, words
from tests.harness import at, day
from tests.incidents.support import do
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.frontends.web.redaction import Names

# Whatever is said about a table that the role cannot read starts with zz.
HIDDEN = r"zz\w*|\b\w*receipts?\w*|\bbranch\w*|\bamount|\btakings\b|ledger_sheet"


@pytest.fixture(scope="module")
def troubled(published_shop, tmp_path_factory):
    """The role reads two_day_takings alone. All that it is built from is in trouble."""
    shop = copy_of(published_shop, tmp_path_factory.mktemp("roles"))
    shop.append("tidegate.yaml", "access: {roles: {north: {tables: [two_day_takings]}}}\n")
    shop.append("tidegate.yaml", "site: {glossary: {Town: zzterm}}\n")
    shop.append("contracts/receipts.odcs.yaml", "slaProperties: [{property: timeOfAvailability, value: '07:00'}]\n")
    described = "    description: Sums takings of paid_receipts.\n    customProperties:"
    shop.edit("contracts/two_day_takings.odcs.yaml", "    customProperties:", described)

    def done(*arguments):
        ran = shop.cli(*arguments)
        assert ran.status == 0, ran.out + ran.err

    with at("07 06:00"):
        shop.land(4, -40)
        shop.land(5, 50, state="zzvalue")
        shop.run()
        for table, number, title in (("takings", 2, "zztitle"), ("two_day_takings", 1, "the amount in receipts")):
            where = ("--product", table, "--from", day(number), "--to", day(number), "--class", "wrong-value")
            opened = shop.json("incident", "open", *where, "--title", title)["id"]
            do(shop, "note", opened, "zznote")
            if table == "takings":
                do(shop, "contain", opened, "pause")
        done("hold", "receipts", "--reason", "zzhold")
        done("hold", "two_day_takings", "--reason", "until branches is checked")
        done("withdraw", "takings", "--from", day(3), "--to", day(3), "--reason", "zzwithdrawn")
        done("site")
        assert {"zztitle", "zzhold", "zzwithdrawn", "zznote", "zzterm"} <= set(found_in(shop.root / "site"))
        done("site", "--role", "north")
    return shop


def found_in(folder):
    return re.findall(HIDDEN, " ".join([everything(folder), *(path.name for path in folder.iterdir())]), re.I)


def test_no_file_names_or_quotes_another_table_even_where_a_whole_site_was(troubled):
    assert found_in(troubled.root / "site") == []


def test_it_still_says_what_stops_the_roles_table(troubled):
    page = words(troubled, "table-two_day_takings")
    for said in (
        "incident is open. Some partitions are withdrawn.",
        "It is held because of data that this site does not show.",
        "(on-call: until *** is checked)",
        "An incident on data that this site does not show affects it.",
        f"{day(2)}, it, or data that it is built from, may be wrong",
    ):
        assert said in page
    assert "two_day_takings : held because of data" in words(troubled, "operations", "holds")
    assert "No batch is in quarantine" not in words(troubled, "operations")


def test_the_variable_chooses_the_role_of_the_site_the_job_and_the_metrics(troubled, tmp_path, monkeypatch):
    shop = copy_of(troubled.root, tmp_path)
    monkeypatch.setenv("TIDEGATE_ROLE", "north")
    assert shop.json("site", "--to", tmp_path / "public")["role"] == "north"
    assert build_definitions(shop.root).resolve_job_def("refresh_site").execute_in_process().success
    assert found_in(tmp_path / "public") + found_in(shop.root / "site") == []
    for command in ("metrics", "scores"):
        out = shop.cli(command).out
        assert ("two_day_takings" in out, re.findall(HIDDEN, out)) == (True, [])


def test_an_empty_role_opens_nothing(troubled, tmp_path, monkeypatch):
    commands = [("site", "--to", tmp_path / "public"), ("query", "from takings")]
    refused = [troubled.cli(*command, "--role", "") for command in commands]
    monkeypatch.setenv("TIDEGATE_ROLE", "")
    refused += [troubled.cli(*command) for command in (*commands, ("metrics",))]
    assert {(ran.status, "is empty" in ran.err) for ran in refused} == {(2, True)}
    assert not (tmp_path / "public").exists()


def test_a_page_left_by_a_site_that_lost_its_listing_is_not_served_to_a_role(troubled, tmp_path):
    (tmp_path / "table-takings.html").write_text("zzhold")
    ran = troubled.cli("site", "--role", "north", "--to", tmp_path)
    assert (ran.status, "an earlier site" in ran.err) == (2, True)


def test_a_name_is_masked_inside_a_tests_name_and_not_inside_one_that_is_shown():
    names = Names(["orders", "Margin"], ["big_orders"])
    assert names.masked("not_null_orders_margin, big_orders, borders") == "not_null_***_***, big_orders, borders"
