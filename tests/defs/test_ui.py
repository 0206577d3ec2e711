"""The real UI and the real daemon, in a real browser."""

import shutil
import socket
import time
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.harness import day, needs

PATIENCE = 100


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


@pytest.fixture
def page(shop, tmp_path):
    browser = needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    with (tmp_path / "ui.log").open("w") as log, sync_playwright() as playwright:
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
    eventually(lambda: shop.totals().get(4) == 40)
