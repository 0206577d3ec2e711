"""One night on a phone, without JavaScript: from the page to the approved postmortem."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.alerts import services
from tests.frontends.console.oidc_provider import provider
from tests.frontends.console.support import oidc_settings, serving
from tests.harness import day, needs
from tests.incidents.support import SHEET, record
from tests.pipeline.delivery.consumers import totals_in
from tests.servers import free_port
from tidegate.operations.follow_up import follow_up

WIDTH, WAIT = 390, 120_000


class Phone:
    def __init__(self, browser):
        self.page = browser.new_page(viewport={"width": WIDTH, "height": 780}, java_script_enabled=False)
        self.page.set_default_timeout(WAIT)

    def sees(self, *texts):
        """It waits, as the page of a task refreshes itself."""
        for text in texts:
            expect(self.page.locator("main")).to_contain_text(text, timeout=WAIT)
        assert self.page.evaluate("document.documentElement.scrollWidth") <= WIDTH, self.page.url

    def tap(self, name, *then):
        self.page.locator("a, button, summary").filter(has_text=name, visible=True).first.click()
        if then:
            self.sees(*then)

    def types(self, label, text):
        self.page.get_by_label(label).first.fill(text)


@pytest.fixture
def night(shop):
    """A till sends pence for a day that is published, and then a file with an unknown state."""
    program, port = needs(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium"), free_port()
    with services.serving() as web, provider(pager=["on-call"]) as issuer, sync_playwright() as playwright:
        for team in ("tills", "finance"):
            shop.edit(
                "tidegate.yaml",
                f"{team}: {{notify: [console]}}",
                f"{team}: {{notify: [{{webhook: '{web.url(team)}'}}]}}",
            )
        signing_in = oidc_settings(issuer, "{on-call: {can: respond, team: finance}}")
        shop.append("tidegate.yaml", f"console:\n  url: http://127.0.0.1:{port}\n{signing_in}")
        shop.land(2, 2000)
        shop.land(4, 40, state="<b>lost</b>")
        shop.run()
        follow_up(shop.context())
        with serving(shop, "--port", str(port)):
            browser = playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
            yield web, Phone(browser), Phone(browser)


@pytest.mark.long
def test_on_call_gets_through_the_night_on_a_phone(shop, night):
    web, phone, consumer = night
    phone.page.goto(web.got["tills"][0]["link"])
    phone.tap("Sign in with your work account")
    phone.tap("pager", f"receipts ({day(4)}) is quarantined")
    phone.tap("Acknowledge", "Alert 1 is yours", "pager@example.com has taken alert 1")
    phone.tap("See batch", "<b>lost</b>", "Land a corrected")
    phone.tap("Reject the batch", "Would go on without batch")
    phone.types("Reason", "The till sends it again")
    phone.tap("Reject the batch", "is rejected")

    phone.tap("Catalog")
    phone.page.get_by_role("link", name="takings", exact=True).first.click()
    phone.tap("Open an incident")
    phone.page.get_by_label("Class").select_option("wrong value")
    for label, text in {"Title": "Takings are too high", "From": day(2), "To": day(2)}.items():
        phone.page.get_by_role("textbox", name=label).first.fill(text)
    phone.tap("Open an incident", "Nothing has been done yet", f"Would label takings {day(2)} suspect")
    phone.tap("Open an incident", "Incident 2 is open", "Step 1")

    phone.tap("Serve earlier", "Release 1, the last good one", "ledger_sheet (finance)")
    assert shop.totals()[2] == 2000
    phone.tap("Contain it", "Done")
    assert (shop.totals()[2], totals_in(shop, SHEET)[2]) == (20, 20)
    phone.tap("Now", "Takings are too high")
    phone.tap("Take the next step", "Who was affected")
    phone.tap("Go on with the playbook", "cause")
    phone.tap("Explain total", "What is behind it", "receipts")
    phone.tap("Back to incident 2")
    phone.types("Cause", "A till sent pence")
    phone.tap("Record the cause", "Correct the model")

    shop.land(2, 22)
    shop.land(4, 40)
    phone.tap("It is corrected: restate", "Would publish restatement 1", "22")
    assert shop.totals()[2] == 20
    phone.tap("Publish", "What is left", "finance has not signed off")
    assert totals_in(shop, SHEET)[2] == 22

    consumer.page.goto(web.signed_links("finance")[-1])
    consumer.page.get_by_label("I repeated my task").check()
    consumer.types("Your name", "Month end")
    consumer.tap("Sign off", "Your sign-off is on record")

    phone.page.reload()
    phone.types("Answer", "Only finance reads it")
    phone.tap("Verify and close", "Incident 2 is closed")
    phone.tap("Answer the postmortem")
    phone.page.locator("textarea").first.fill("The till's update\nchanged the unit")
    phone.tap("Save the answers", "Done")
    phone.tap("Back to the postmortem", "changed the unit")
    phone.tap("Approve for finance", "Done")

    assert (record(shop, 2)["state"], shop.json("status")["holds"]) == ("closed", [])
    assert "| finance | pager@example.com |" in shop.read("postmortems/incident-2.md")
    assert {each["facts"].get("verified") for each in shop.json("audit", "show") if "pager" in each["actor"]} == {
        "OIDC"
    }
