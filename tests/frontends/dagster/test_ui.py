"""The real UI and the real daemon, in a real browser."""

import json
import shutil
import socket
import time
import urllib.request
from urllib.parse import quote

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import copy_of
from tests.harness import day, needs
from tests.incidents.support import declare

pytestmark = pytest.mark.long

PATIENCE = 200


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.5)


def answers(url):
    try:
        return urllib.request.urlopen(f"{url}/server_info", timeout=5).status == 200
    except OSError:
        return False


@pytest.fixture(scope="module")
def shop(published_shop, tmp_path_factory):
    return copy_of(published_shop, tmp_path_factory.mktemp("ui"))


@pytest.fixture(scope="module")
def page(shop):
    browser = needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with (shop.root.parent / "ui.log").open("w") as log, sync_playwright() as playwright:
        server = shop.start("ui", "--port", str(port), stdout=log, stderr=log)
        try:
            eventually(lambda: answers(url))
            chromium = playwright.chromium.launch(executable_path=browser, args=["--disable-background-networking"])
            page = chromium.new_page(base_url=url, viewport={"width": 1400, "height": 900})
            page.route(lambda address: not address.startswith(url), lambda route: route.abort())
            page.set_default_timeout(PATIENCE * 1000)
            expect.set_options(timeout=PATIENCE * 1000)
            yield page
        finally:
            server.terminate()
            server.wait(PATIENCE)


def test_a_partition_is_materialised_its_failed_check_found_and_its_correction_sensed(page, shop):
    page.goto("/locations/tidegate/sensors/landed_files")
    switch = page.get_by_role("row", name="Running").get_by_role("checkbox")
    expect(switch).to_be_checked()
    switch.dispatch_event("click")
    expect(switch).not_to_be_checked()

    shop.land(4, 40, state="<b>lost</b>")
    page.goto(f"/assets/tills/receipts?view=partitions&partition={day(4)}")
    page.get_by_role("button", name="Materialize").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("button", name="Show all partitions").click()
    dialog.get_by_role("textbox").first.fill(day(4))
    page.keyboard.press("Enter")
    dialog.get_by_role("button", name="Launch 1 run").click()
    page.get_by_text("Launched run").wait_for()
    eventually(lambda: shop.json("quarantine", "list"))

    def shows_the_row():
        page.goto("/assets/tills/receipts?view=checks&checkDetail=values")
        page.get_by_text("Latest execution").wait_for()
        page.wait_for_timeout(1500)
        return page.get_by_role("cell", name="<b>lost</b>", exact=True).count()

    eventually(shows_the_row)
    expect(page.get_by_text(f"broken on {day(4)}")).to_be_visible()

    shop.land(4, 40)
    page.goto("/locations/tidegate/sensors/landed_files")
    page.get_by_role("row", name="Running").get_by_role("checkbox").dispatch_event("click")
    expect(page.get_by_role("row", name="Running").get_by_role("checkbox")).to_be_checked()
    page.wait_for_timeout(1000)
    eventually(lambda: shop.totals().get(4) == 40)


def launch(page, job, **form):
    config = json.dumps({"ops": {f"{job}_form": {"config": form}}})
    page.goto(f"/locations/tidegate/jobs/{job}/playground/setup?config={quote(config)}")
    page.get_by_role("button", name="Launch Run").click()
    page.wait_for_url("**/runs/*")
    run = page.url.partition("?")[0].rpartition("/")[2]
    query = f'{{runOrError(runId: "{run}") {{... on Run {{status}}}}}}'

    def status():
        return page.request.post("/graphql", data={"query": query}).json()["data"]["runOrError"]["status"]

    eventually(lambda: status() in ("SUCCESS", "FAILURE"))
    assert status() == "SUCCESS"


def test_on_call_pauses_and_backfills_from_the_launchpad(page, shop):
    launch(page, "pause_publication", product="takings", reason="looks low", actor="finance")
    assert [(hold["subject"], hold["actor"]) for hold in shop.json("status")["holds"]] == [("takings", "finance")]
    launch(page, "look_up", status={"product": "takings"})
    incident = declare(shop)
    shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amount) + 1")
    launch(page, "backfill", product="takings", first=day(2), last=day(2), incident=incident, reason="fees")
    assert shop.totals()[2] == 20
    assert shop.cli("publish").status == 0
    assert shop.totals()[2] == 21
