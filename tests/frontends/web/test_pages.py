import html
import re

import dagster as dg
import pytest

from tests.conftest import copy_of
from tests.frontends.web.conftest import MARKUP, TEAM, declared
from tests.harness import at, day
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.frontends.web import calendars, charts
from tidegate.frontends.web.formats import address
from tidegate.frontends.web.measures.rule_results import PartitionResults
from tidegate.frontends.web.table_status import CalendarCell
from tidegate.project.contracts.rules import Drift, Group, Rule, Severity
from tidegate.project.partitions import Grain
from tidegate.storage.ledger.types import Outcome, Result


def words(shop, page, section=None):
    """Return what a page, or one section of it, says."""
    source = shop.read(f"site/{page.format(declared(shop))}.html")
    if section:
        source = re.search(rf'(?s)<section[^>]* id="{section}".*?</section>', source)[0]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", source)).split())


def everything(folder):
    return "".join(path.read_text() for path in folder.iterdir())


@pytest.mark.parametrize(
    ("page", "section", "said"),
    [
        ("table-takings", None, "Made 2026-05-07 06:00 UTC"),
        ("table-takings", None, f"{day(6)} is waiting: receipts {day(6)} is in quarantine"),
        ("table-takings", "partitions", "suspect 1 waiting"),
        ("table-takings", "schema", "Gross sales internal 100% 4 -7.00 to 40.00 mean 10.10"),
        ("table-takings", "service-levels", "Deadline by 07:00 nothing overdue met"),
        ("table-takings", "waivers", f"not-negative {day(4)} 2026-05-07 06:00 on-call {MARKUP}"),
        ("table-takings", "releases", f"1 2026-05-07 06:00 {day(1)} to {day(3)}, {day(5)}"),
        ("table-takings", "usage", "Read 1 time by 1 reader"),
        (
            "table-takings",
            "usage",
            "ledger_sheet finance current of a suspect table It has the rows of release 2. Never verified",
        ),
        ("table-takings", "quality", "Consistency weight 0.2 unmeasured"),
        ("table-receipts", "schema", "paid Settled. 100% open Not settled yet. 0%"),
        ("table-receipts", "rules", "state.enum Values are among the listed codes validity blocks failed 1 row"),
        ("table-branches", "schema", "pay bigint PII masked"),
        ("table-branches", "sample", "01 Ely a ***"),
        ("glossary", None, "Gross sales takings total"),
        ("operations", "quarantine", f"receipts {day(6)} Batch 12, 1 row"),
        ("operations", "holds", f"two_day_takings : {MARKUP}"),
        ("team-finance", "reads", "incident is open. A batch is in quarantine"),
        ("executive", None, "50.0% 1 of 2 promises are met"),
        ("executive", "adoption", "Products in use 1 of 2"),
        ("executive", "review", "Found by consumers 1 of"),
        ("executive", "budgets", "90% of 90 partitions right the first time"),
        ("team-desk", "contact", "Contact #data-desk Its alerts go to desk@example.com , Slack On call, through email"),
        ("incident-{}", "lineage", "takings bad rows in 1 partition suspect"),
        ("incident-{}", "lineage", "ledger_sheet bad rows Copy, from takings"),
        ("incident-{}", "consumers", "ledger_sheet finance"),
        ("postmortem-{}", None, f": {MARKUP} Draft Document control"),
    ],
)
def test_what_the_pages_say(shown_shop, page, section, said):
    assert said in words(shown_shop, page, section)


def test_no_file_holds_a_classified_value_or_an_address(shown_shop):
    text = everything(shown_shop.root / "site")
    assert [
        secret for secret in ("7350", "73,50", "ann@", "bob@", "hush", "<img src=x", "<i>Tills") if secret in text
    ] == []


def test_every_link_leads_to_a_file_of_the_site_and_a_place_in_it(shown_shop):
    folder = shown_shop.root / "site"
    for page in folder.glob("*.html"):
        for link in re.findall(r'<[^>]* (?:href|src|action)="(?!data:|mailto:)([^"]*)"', page.read_text()):
            name, _, place = link.partition("#")
            target = (folder / (name.partition("?")[0] or page.name)).read_text()
            assert not place or place.startswith(("column=", "focus=")) or f'id="{place}"' in target, (page.name, link)
    assert (folder / address("team", TEAM)).is_file()
    assert len({address("team", name).lower() for name in ("a b", "a-b", "A-b", "日本", "中国")}) == 5


def test_a_role_gets_its_own_tables_and_rows_and_keeps_its_folder(shown_shop, tmp_path):
    shop = copy_of(shown_shop.root, tmp_path)
    shop.write("site/CNAME", "data.example.com")
    assert shop.json("site", "--role", "ely")["role"] == "ely"
    assert [path.name for path in (shop.root / "site").glob("table-*")] == ["table-takings.html"]
    assert "Statistics are of 5 rows" in words(shop, "table-takings", "schema")
    assert words(shop, "table-takings", "sample") == f"Sample day town total {day(5)} Ely 40.00"
    assert "does not show" in words(shop, f"incident-{declared(shown_shop)}", "timeline")
    assert not list((shop.root / "site").glob("postmortem-*"))
    assert "branches" not in shop.read("site/graph.js")
    assert shop.read("site/CNAME") == "data.example.com"

    refused = shop.cli("site")
    assert (refused.status, "is for the role ely" in refused.err) == (2, True)
    assert "Did you mean ely?" in shop.cli("site", "--role", "elly", "--to", tmp_path / "other").err


def test_a_column_that_only_a_product_marks_is_masked_in_its_feed_too(shop):
    shop.edit("contracts/takings.odcs.yaml", "{name: town,", "{name: town, classification: confidential,")
    assert "tidegate validate" in shop.cli("site").out
    assert "01 Ely" in words(shop, "table-branches", "sample")
    shop.context()
    assert "Warning" not in shop.cli("site").out
    assert "01 *** 02 ***" in words(shop, "table-branches", "sample")
    assert "Ely" not in everything(shop.root / "site")


@pytest.mark.long
def test_the_site_and_the_metrics_on_a_postgresql_ledger(empty_shop, postgres_url):
    shop = empty_shop
    shop.append("tidegate.yaml", f"ledger: {postgres_url}\n")
    shop.land(1, 10)
    shop.land(2, 10, state="lost")
    shop.run()
    assert (shop.cli("verify").status, shop.cli("site").status) == (0, 0)
    assert "ledger_sheet takings finance current" in words(shop, "operations", "copies")
    totals = {(each["name"], *list(each["labels"].values())[1:]): each["value"] for each in shop.json("metrics")}
    assert totals["tidegate_stage_records_total", "intake"] == 4
    assert totals["tidegate_rule_failures_total", "receipts", "error"] == 1


def test_it_writes_over_nothing_of_the_users(shop):
    shop.write("site/index.html", "mine")
    ran = shop.cli("site")
    assert (ran.status, "index.html is not the site's own" in ran.err) == (2, True)
    assert everything(shop.root / "site") == "mine"
    assert "is a file" in shop.cli("site", "--to", shop.root / "tidegate.yaml").err


def test_a_project_that_never_ran_has_a_site(empty_shop):
    with at("03 06:00"):
        assert empty_shop.cli("site").status == 0
    assert "There is no data yet." in words(empty_shop, "table-takings")
    assert "Quality unmeasured" in words(empty_shop, "executive")


def test_it_tells_of_staleness_that_no_run_has_seen_and_of_rows_that_are_lost(shop):
    shop.append("contracts/receipts.odcs.yaml", "slaProperties: [{property: timeOfAvailability, value: '07:00'}]\n")
    shop.context()
    for path in (shop.root / ".tidegate/store/batches").rglob("*.parquet"):
        path.unlink()
    with at("05 08:00"):
        ran = shop.cli("site")
    assert "The rows of receipts cannot be read" in ran.out
    assert f"Newer data is late. receipts {day(4)} was due" in words(shop, "table-two_day_takings")
    assert f"{day(4)} is missing." in words(shop, "table-receipts")


def test_dagster_makes_the_site_and_then_keeps_it_fresh(shop):
    definitions = build_definitions(shop.root)

    @dg.asset
    def other():
        pass

    def asked():
        context = dg.build_sensor_context(dg.DagsterInstance.ephemeral(), definitions=definitions)
        return [
            each.run_key
            for each in definitions.resolve_sensor_def("site_is_behind").evaluate_tick(context).run_requests
        ]

    with at("04 06:00"):
        wider = dg.define_asset_job("wider", [other.key, dg.AssetKey(["tidegate", "site"])])
        merged = dg.Definitions.merge(definitions, dg.Definitions([other], jobs=[wider]))
        assert merged.resolve_job_def("wider").execute_in_process().success
        assert asked() == []
        assert definitions.resolve_job_def("refresh_site").execute_in_process().success
        assert "has passed its rules" in words(shop, "table-takings")
        before = asked()
        shop.cli("site")
        assert asked() == before
        shop.cli("hold", "takings", "--reason", "looks low")
        assert asked() != before


@pytest.mark.parametrize(
    ("grain", "key", "title", "offset", "places", "caption"),
    [
        (Grain.DAY, "2028-02-09", "February 2028", 1, 29, "9"),
        (Grain.HOUR, "2026-05-01T05", "2026-05-01 (UTC)", 0, 24, "05"),
        (Grain.MONTH, "2026-03", "2026", 0, 12, "Mar"),
        (Grain.QUARTER, "2026-Q3", "2026", 0, 4, "Q3"),
    ],
)
def test_every_grain_has_a_calendar(grain, key, title, offset, places, caption):
    (sheet,) = calendars.calendar_pages(grain, {key: CalendarCell(key, "good")})
    assert (sheet.title, sheet.offset, len(sheet.places)) == (title, offset, places)
    assert [said for said, cell in sheet.places if cell] == [caption]


def test_a_drift_chart_puts_only_breaches_outside_the_band_of_their_time():
    measured = [("", 0.2, "passed"), ("-0.15", 0.1, "failed"), ("+0.15", 0.2, "passed"), ("+unbounded", 0.2, "failed")]
    judged = [
        PartitionResults(
            day(n), 1, (Result("a", Group.DRIFT, Severity.ERROR, Outcome(how), None, 0, f"at most {most}", actual),)
        )
        for n, (actual, most, how) in enumerate(measured, 1)
    ]
    points = charts.drift_chart(Rule("a", Drift("mean", 0.2, 3)), judged).points
    assert [(point.said, point.band[0] <= point.y <= point.band[1]) for point in points] == [
        ("-15%", False),
        ("+15%", True),
        ("unbounded", False),
    ]
