from tests.frontends.web.conftest import declared
from tests.harness import at
from tidegate.frontends.web.live_pages import LivePages
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import open_context


def test_the_console_adds_its_parts_to_the_pages_of_a_role(shown_shop, tmp_path, monkeypatch):
    (tmp_path / "console").mkdir()
    for part in ("head", "header", "table_actions", "incident_actions", "postmortem_actions"):
        (tmp_path / f"console/{part}.html").write_text(f"[{part} for {{{{ console }}}}]")
    (tmp_path / "own.html").write_text('{% extends "base.html" %}{% block main %}{{ said }}{% endblock %}')
    monkeypatch.setenv("TIDEGATE_ROLE", "ely")
    context = open_context(find_project(shown_shop.root))
    live, number = LivePages(context.home, tmp_path), declared(shown_shop)
    with at("07 06:00"):
        for kind, name in (("table", "branches"), ("incident", number), ("postmortem", number)):
            page = live.page(context, None, f"{kind}-{name}.html", "me")
            assert all(f"[{part} for me]" in page for part in ("head", "header", f"{kind}_actions"))
            assert "As of 2026-05-07 06:00" in page
        assert "for me]" not in live.page(context, None, "table-branches.html", None)
        for name in ("table-branches.html", f"postmortem-{number}.html", "base.html", "../pages.py"):
            assert live.page(context, "ely", name, "me") is None
        assert "&lt;b&gt;" in live.render(context, "ely", "own.html", {"said": "<b>"}, "me")
