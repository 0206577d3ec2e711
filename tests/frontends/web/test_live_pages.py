from contextlib import contextmanager

from tests.frontends.web.conftest import declared
from tests.harness import at, day
from tests.incidents.support import declare, do
from tidegate.frontends.web.live_pages import LivePages
from tidegate.pipeline.status.reader import read_status
from tidegate.project.settings.settings_file import find_project
from tidegate.quality.classification.classes import current_classes
from tidegate.storage.context import open_context
from tidegate.storage.ledger.database import Ledger


def test_the_console_adds_its_parts_to_the_pages_of_a_role(shown_shop, tmp_path, monkeypatch):
    (tmp_path / "console").mkdir()
    for part in ("head", "header", "table_actions", "incident_actions", "postmortem_actions"):
        (tmp_path / f"console/{part}.html").write_text(f"[{part} for {{{{ console }}}}]")
    (tmp_path / "own.html").write_text('{% extends "base.html" %}{% block main %}{{ said }}{% endblock %}')
    monkeypatch.setenv("TIDEGATE_ROLE", "ely")
    context = open_context(find_project(shown_shop.root))
    live, number = LivePages(tmp_path), declared(shown_shop)
    with at("07 06:00"):
        for kind, name in (("table", "branches"), ("incident", number), ("postmortem", number)):
            page = live.page(context, None, f"{kind}-{name}.html", "me")
            assert all(f"[{part} for me]" in page for part in ("head", "header", f"{kind}_actions"))
            assert "As of 2026-05-07 06:00" in page
        assert "for me]" not in live.page(context, None, "table-branches.html", None)
        for name in ("table-branches.html", f"postmortem-{number}.html", "base.html", "../pages.py"):
            assert live.page(context, "ely", name, "me") is None
        assert "&lt;b&gt;" in live.render(context, "ely", "own.html", {"said": "<b>"}, "me")


def test_what_is_kept_between_pages_equals_a_fresh_reading_after_every_write(shop, monkeypatch):
    promises = "[{property: timeOfAvailability, value: '07:00'}, {property: freshness, value: 30, unit: h}]"
    shop.append("contracts/receipts.odcs.yaml", f"slaProperties: {promises}\n")
    shop.context()
    context, write, seen = open_context(find_project(shop.root)), Ledger.write, set()
    live = LivePages()

    def same_status():
        kept = live.facts(context, None).summary
        with context.ledger.read() as tx:
            fresh = read_status(tx, context)
            assert kept.classes == current_classes(tx, context.project)
        assert {name: each.status for name, each in kept.tables.items()} == fresh.tables
        copies = [kept.warehouse, *(copy for each in kept.tables.values() for copy in each.copies)]
        assert {c.name: (c.state, c.reason) for c in copies} == {
            c.name: (c.state, c.reason) for c in fresh.copies.values()
        }

    @contextmanager
    def checked(ledger, **options):
        with write(ledger, **options) as tx:
            yield tx
        same_status()

    def same_pages():
        fresh = LivePages()
        names = ("operations.html", "executive.html", "table-takings.html", "graph.js")
        pages = tuple(live.page(context, None, name, None) for name in names)
        assert pages == tuple(fresh.page(context, None, name, None) for name in names)
        seen.add(pages)

    monkeypatch.setattr(Ledger, "write", checked)
    steps = [
        ("04 05:00", lambda: None),
        ("04 05:00", lambda: shop.cli("hold", "receipts", "--reason", "nothing is due")),
        ("04 05:01", lambda: shop.cli("resume", "receipts", "--reason", "done")),
        # Only the time passes: a day ends, its data grows too old, and its deadline goes by.
        *((moment, lambda: None) for moment in ("05 00:30", "05 06:30", "05 07:30")),
        ("05 08:00", lambda: (shop.land(4, -7), shop.land(5, 10, state="lost"), shop.run())),
        ("05 08:00", lambda: shop.cli("waive", "takings", "not-negative", "--from", day(4), "--reason", "a refund")),
        ("05 08:00", lambda: shop.cli("hold", "branches", "--reason", "renumbered")),
        ("05 08:00", lambda: do(shop, "contain", declare(shop), "stop-delivery")),
        ("05 08:00", lambda: shop.cli("resume", "branches", "--reason", "done")),
        ("05 08:00", (shop.root / "published.duckdb").unlink),
    ]
    for moment, step in steps:
        with at(moment):
            step()
            same_status()
            same_pages()
    assert len(seen) == len(steps)
