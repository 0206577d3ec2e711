"""The site in a real browser: from the disk with the network off, and from a file host."""

import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.frontends.web.conftest import MARKUP, TEAM, declared
from tests.harness import day, needs

pytestmark = pytest.mark.long
LENGTHEN_NAMES = """
const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
const names = /takings|receipts|finance|ledger_sheet|total/g;
while (texts.nextNode()) texts.currentNode.data = texts.currentNode.data.replace(names, "w".repeat(90));
document.querySelectorAll("details").forEach((each) => (each.open = true));
"""


@pytest.fixture(scope="module")
def chromium():
    program = needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with sync_playwright() as playwright:
        expect.set_options(timeout=30_000)
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])


def watched(chromium, base, **options):
    """Yield a page, and then fail on any request beyond the site, and on anything that the browser complained of."""
    page, faults = chromium.new_page(base_url=base, **options), []
    page.on("request", lambda request: request.url.startswith(base) or faults.append(request.url))
    page.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: faults.append(what))
    yield page
    page.close()
    assert faults == []


@pytest.fixture
def page(chromium, shown_shop):
    yield from watched(chromium, (shown_shop.root / "site").as_uri() + "/", offline=True)


@pytest.fixture
def hosted(chromium, shown_shop):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=shown_shop.root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield from watched(chromium, f"http://127.0.0.1:{server.server_port}/site/")
        finally:
            server.shutdown()


def listed(page):
    return page.locator("#results h2 a").all_text_contents()


def test_the_catalog_is_searched_and_browsed(page):
    page.goto("index.html")
    searches = {
        "TAKINGS": ["takings", "two_day_takings"],
        "two day": ["two_day_takings"],
        "each receipt": ["receipts"],
        "amount": ["receipts"],
        "certified": ["takings"],
        "gross sales": ["takings"],
        "(.*": [],
        "takings.total": ["takings", "two_day_takings"],
        '"main"."two_day_takings".TOTAL': ["two_day_takings"],
        "receipts.total": [],
    }
    for words, tables in searches.items():
        page.get_by_role("searchbox").fill(words)
        assert listed(page) == tables, words
    expect(page.get_by_role("status")).to_contain_text("No table matches")
    page.get_by_role("link", name="Show all").click()
    page.get_by_role("group", name="owner").get_by_role("button", name="finance 2").click()
    assert listed(page) == ["takings", "two_day_takings"]
    page.get_by_role("group", name="domain").get_by_role("button", name="money 1").click()
    page.get_by_role("searchbox").fill("total")
    page.get_by_role("link", name="column total").click()
    expect(page.locator("tr:target")).to_contain_text("Gross sales")
    page.go_back()
    assert listed(page) == ["takings"]
    page.goto("index.html")
    page.keyboard.type("/receipts.amount\n")
    expect(page.locator("tr:target th")).to_contain_text("amount")


def test_it_works_by_keyboard_from_a_folder_of_a_file_host(hosted):
    page = hosted
    page.goto("operations.html")
    page.keyboard.type("/receipts\n")
    expect(page.locator("#found")).to_contain_text("1 of 4 tables")
    for key in ("/", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#picked")).to_contain_text(f"{day(6)}: quarantined")
    page.get_by_role("link", name="Usage").focus()
    for key in ("Tab", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#picked")).to_have_text(f"{day(5)}: accepted, 5 rows")
    page.locator(".drift .chart").focus()
    page.keyboard.press("ArrowLeft")
    expect(page.locator(".drift output")).to_have_text(f"{day(5)}: +150%, broke a rule")


def test_lineage_is_followed_down_to_columns(page):
    def drawn():
        boxes = page.locator(".node").all()
        return {box.locator("b").text_content(): box.locator(".column").all_text_contents() for box in boxes}

    page.goto("lineage.html")
    assert drawn().keys() == {"branches", "receipts", "paid_receipts", "takings", "two_day_takings", "ledger_sheet"}
    page.locator(".node a[href^=table-two_day]").click()
    page.get_by_label("Follow", exact=True).select_option("total")
    way = {"receipts": ["amount"], "paid_receipts": ["amount"], "takings": ["total"], "two_day_takings": ["total"]}
    assert drawn() == way
    page.get_by_label("With joins and filters").check()
    assert "state" in drawn()["receipts"]
    page.locator("#graph").get_by_role("link", name="amount").click()
    expect(page.locator("h1")).to_contain_text("receipts")
    expect(page.locator(".column.focus")).to_have_text("amount")
    assert drawn() == way | {"ledger_sheet": ["total"]}


def test_lineage_is_searched_focused_and_zoomed(page, shown_shop):
    page.goto(f"incident-{declared(shown_shop)}.html")
    page.get_by_role("link", name="See it in the lineage graph").click()
    expect(page.locator(".node.focus.bad b")).to_have_text("takings")
    expect(page.locator(".node.copy.bad")).to_contain_text("of a suspect table")
    page.get_by_role("link", name="Focus on ledger_sheet").click()
    expect(page.locator(".node b", has_text="two_day_takings")).to_have_count(0)
    page.get_by_label("Find in the lineage").fill("receipts.amou")
    expect(page.locator("#matches a")).to_have_text(["receipts.amount", "paid_receipts.amount"])
    page.keyboard.press("Enter")
    expect(page.locator(".column.focus")).to_have_text("amount")
    page.get_by_role("link", name="Show everything").click()
    expect(page.locator(".node")).to_have_count(6)
    width = page.locator(".node").first.bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").click()
    assert page.locator(".node").first.bounding_box()["width"] == pytest.approx(1.25 * width)
    page.get_by_role("button", name="Fit").click()
    assert page.evaluate("graph.scrollWidth <= graph.clientWidth")


def test_a_tile_is_a_link_and_a_dark_screen_prints_dark_on_white(page):
    def ink():
        return page.evaluate("getComputedStyle(document.body).color")

    page.goto("operations.html")
    page.locator(".tile", has_text="Holds").click()
    expect(page.locator(":target h2")).to_have_text("Holds")
    light = ink()
    page.emulate_media(color_scheme="dark")
    assert ink() != light
    page.emulate_media(media="print")
    assert ink() == light


def test_an_incident_is_opened_from_its_table(page, shown_shop):
    page.goto("table-takings.html")
    page.locator("#verdict").get_by_role("link", name=f"Incident {declared(shown_shop)}").click()
    expect(page.locator("h1")).to_have_text(f"{MARKUP} open")
    expect(page.locator("#timeline")).to_contain_text(f"*** says {MARKUP}")
    page.get_by_role("link", name="Read the postmortem").click()
    expect(page.locator("h1")).to_contain_text(MARKUP)
    page.get_by_role("link", name="← Incident").click()
    expect(page.locator("#timeline")).to_be_visible()


def test_markup_stays_text(page):
    page.goto("table-takings.html")
    expect(page.locator(".lead")).to_have_text(MARKUP)
    expect(page.locator("#sample").get_by_role("cell", name=MARKUP, exact=True)).to_be_visible()
    page.get_by_role("link", name=MARKUP, exact=True).nth(1).click()
    expect(page.get_by_role("searchbox")).to_have_value(MARKUP)
    page.locator("#results").get_by_role("link", name="branches").click()
    page.locator("#schema").get_by_role("link", name=MARKUP).click()
    expect(page.locator(".column.focus")).to_have_text(MARKUP)
    page.get_by_role("link", name=TEAM).click()
    expect(page.locator("h1")).to_have_text(f"Team {TEAM}")


def test_every_page_fits_a_phone_and_says_when_it_is_old(page, shown_shop):
    page.set_viewport_size({"width": 360, "height": 700})
    page.clock.set_fixed_time("2026-05-10T06:00:00Z")
    for path in sorted((shown_shop.root / "site").glob("*.html")):
        page.goto(path.name)
        page.evaluate(LENGTHEN_NAMES)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path.name
        assert page.locator("img[onerror]").count() == 0
        expect(page.locator("#made")).to_contain_text("3 days ago, so it may be out of date")
