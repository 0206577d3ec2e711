import re
import shutil

import pytest

from tests.harness import needs
from tests.incidents.review.conftest import TITLE
from tests.incidents.review.test_review import plan

FILE = "postmortems/incident-1.md"
EMPTY = "_Not answered yet. Write here, between the two marks._"


def test_its_facts_come_from_the_ledger_and_nothing_else_is_invented(closed):
    made = closed.json("postmortem", 1)
    text = closed.read(FILE)
    assert re.findall("^## (.*)", text, re.MULTILINE) == [
        *("Document control", "Approvals", "Revisions", "Summary", "Classification and scope", "Impact", "Timeline"),
        *("Detection", "Blast radius", "Response and communication", "Restatement and backfill", "Personal data check"),
        *("Root cause", "Quality rule gaps", "What went well, badly and luckily", "Actions", "Glossary"),
        "Standards used",
    ]
    for fact in (
        "total was overstated by GBP 10 (25.00%)",
        "| 2026-05-04 | GBP 50 | GBP 40 | GBP 10 | 25.00% |",
        "**First signal to declared:** 31 h 35 min",
        "111% of its error budget",
        "Readers that lineage missed: own_sheet.",
        "| proposed | alert_routing | not_routed |",
        r"\<script\>alert(1)\</script\> \*Takings\* \| =2+2",
    ):
        assert fact in text
    assert (made["status"], len(made["unanswered"]), text.count(EMPTY)) == ("Draft", 7, 7)
    assert (closed.json("postmortem", 1), closed.read(FILE)) == (made, text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_answers_survive_however_the_file_is_saved_and_without_the_file(closed, encoding):
    closed.cli("postmortem", 1)
    answer = "A café's order was <doubled>.\n\n- and *more*"
    closed.write(FILE, closed.read(FILE).replace(EMPTY, answer, 1).replace("\n", "\r\n").encode(encoding))
    made = closed.json("postmortem", 1, "--answer", "lucky=The month was open")
    assert (made["revision"], {"decisions", "lucky"} & set(made["unanswered"])) == (2, set())
    assert sorted(path.name for path in (closed.root / "postmortems").iterdir()) == ["incident-1.html", "incident-1.md"]
    text = closed.read(FILE)
    shutil.rmtree(closed.root / "postmortems")
    assert (closed.json("postmortem", 1)["revision"], closed.read(FILE)) == (2, text)
    assert "order was &lt;doubled&gt;.\n\n- and *more*" in closed.read("postmortems/incident-1.html")


def test_no_edit_is_lost_and_an_old_file_undoes_no_newer_answer(closed):
    closed.cli("postmortem", 1, "--answer", "lucky=First")
    old = closed.read(FILE)
    closed.cli("postmortem", 1, "--answer", "lucky=Second")
    closed.write(FILE, old.replace("## Glossary", "My own note\n\n## Glossary"))
    assert "edited outside its answers" in closed.cli("postmortem", 1).out
    assert ("Second" in closed.read(FILE), "My own note" in closed.read("postmortems/incident-1.edited-1.md")) == (
        True,
        True,
    )
    broken = closed.read(FILE).replace("<!-- end -->", "", 1)
    closed.write(FILE, broken)
    ran = closed.cli("postmortem", 1)
    assert (ran.status, "lost its closing mark" in ran.err, closed.read(FILE)) == (2, True, broken)


def test_actions_are_complete_once_none_is_open(closed):
    closed.cli("finding", "accept", 1)
    preventing = plan(closed, 1, "Block on it")
    mitigating = plan(closed, 3, "Register the sheet", "mitigate")
    assert closed.json("postmortem", 1, "--approve", "tills")["status"] == "Actions open"
    closed.cli("finding", "done", preventing)
    assert closed.json("postmortem", 1)["status"] == "Actions open"
    closed.cli("finding", "done", mitigating)
    assert closed.json("postmortem", 1, "--short")["status"] == "Actions complete"
    assert ("| tills | on-call | 2026-05-07 09:00 | 1 |" in closed.read(FILE), "## Timeline" in closed.read(FILE)) == (
        True,
        False,
    )


def test_the_page_needs_nothing_else_keeps_markup_as_text_and_prints(closed):
    from playwright.sync_api import sync_playwright

    closed.cli("postmortem", 1)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=needs(shutil.which("chromium"), "Chromium"))
        page, heard = browser.new_page(viewport={"width": 390, "height": 800}), []
        for event in ("request", "console", "dialog"):
            page.on(event, heard.append)
        page.set_content(closed.read("postmortems/incident-1.html"))
        assert (page.inner_text("h1"), heard) == (f"Postmortem of incident 1: {TITLE}", [])
        assert page.locator("svg g.missed text").all_text_contents() == ["own_sheet", "missed by lineage"]
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert 2 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 6
