"""Renders every page. Templates escape all that they are given, and only they write markup."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from tidegate import digests, prose
from tidegate.frontends.web import calendars, charts, formats, glossary, incident_page, operations_page
from tidegate.frontends.web.facts import USAGE_DAYS, ListedTable, SiteFacts
from tidegate.frontends.web.formats import address
from tidegate.frontends.web.measures import scores, targets
from tidegate.frontends.web.monitor_findings import monitor_findings
from tidegate.frontends.web.profiles import read_profile
from tidegate.frontends.web.redaction import ELSEWHERE
from tidegate.frontends.web.table_status import TONES
from tidegate.next_action import NextAction
from tidegate.operations.runs.wording import spans
from tidegate.project.contracts.rules import Drift
from tidegate.project.data_classes import highest
from tidegate.quality.classification.patterns import scrubbed
from tidegate.storage.context import Context

_HERE = Path(__file__).parent
# A file's name, its template, and what that needs besides the facts.
Page = tuple[str, str, Mapping[str, object]]


def render(context: Context, facts: SiteFacts) -> tuple[dict[str, str], list[str]]:
    """Return each file's text by its name, and a line for each thing that whoever makes the site should know."""
    files = {path.name: path.read_text(encoding="utf-8") for path in sorted((_HERE / "static").iterdir())}
    # A script, since a page that is opened from a disk may not fetch.
    files["graph.js"] = f"const GRAPH = {htmlsafe_json_dumps(facts.graph.as_json())};\n"
    # So that a browser never mixes a new page with a graph that it has cached.
    environment = _environment(context, facts, {name: f"{name}?{digests.of(text)[:8]}" for name, text in files.items()})
    warnings = list(facts.costs.warnings(facts.tables))
    for name, template, values in _pages(context, facts, warnings):
        context.progress(f"Writing {name}")
        files[name] = environment.get_template(f"{template}.html").render(values)
    return files, warnings


def _pages(context: Context, facts: SiteFacts, warnings: list[str]) -> Iterator[Page]:
    for name, listed in facts.tables.items():
        profile = read_profile(context, facts.state, facts.audience, name)
        if profile.unreadable:
            warnings.append(f"The rows of {name} cannot be read, so it has no statistics. See: {NextAction('verify')}")
        yield address("table", name), "table", {"profile": profile, **_about_table(context, facts, listed)}
    for incident in (each for each in facts.incidents if each.subject):
        story = incident_page.read_incident_page(context, facts.audience, incident)
        milestones = incident_page.milestones(story.case.incident if story else incident, story)
        told = {"incident": incident, "story": story, "milestones": milestones}
        yield address("incident", incident.id), "incident", told
        if story:
            opening, body, rest = story.postmortem.partition("<body>")
            # It is escaped already, and only gains a way back.
            parts = {"opening": Markup(opening + body), "rest": Markup(rest), "incident": incident}
            yield address("postmortem", incident.id), "postmortem", parts
    for team, names in _teams(context, facts).items():
        yield address("team", team), "team", {"team": team, "names": names}
    for name in ("lineage", "glossary", "operations", "teams", "executive", "incidents", "index"):
        yield f"{name}.html", name, {"names": list(facts.tables)}


def _about_table(context: Context, facts: SiteFacts, listed: ListedTable) -> dict[str, object]:
    table, judged = listed.measures.table, listed.measures.judged
    drifts = [rule for rule in table.rules if isinstance(rule.test, Drift) and facts.audience.sees_whole(table.name)]
    return {
        "listed": listed,
        "table": table,
        "classes": facts.audience.classes.tables[table.name],
        "hidden": facts.audience.hidden(table.name),
        "sheets": calendars.calendar_pages(table.grain, listed.trust.cells),
        "volume": charts.volume_chart(judged),
        "drifts": [(rule, targets.drifting(rule), charts.drift_chart(rule, judged)) for rule in drifts],
        "findings": monitor_findings(context, table.name) if facts.audience.sees_whole(table.name) else [],
        "rules": targets.rule_records(context.project, listed.measures),
    }


def _teams(context: Context, facts: SiteFacts) -> dict[str, list[str]]:
    configured = () if facts.redaction.tables else context.home.settings.teams
    teams = sorted(filter(None, {*configured, *(each.owner for each in facts.graph.nodes.values())}))
    return {team: [name for name, each in facts.tables.items() if each.owner == team] for team in teams}


def _environment(context: Context, facts: SiteFacts, assets: dict[str, str]) -> Environment:
    calendar, settings = context.project.calendar, context.home.settings.site
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        when=calendar.shown,
        spans=spans,
        score=scores.shown,
        thousands="{:,}".format,
        counted=prose.count,
        duration=prose.duration,
        # What people have typed can name a customer.
        said=scrubbed,
        named=facts.redaction.in_notes.masked,
        described=facts.redaction.in_descriptions.masked,
        **{name: getattr(formats, name) for name in ("size", "seconds", "age", "share", "number", "cost")},
    )
    terms = glossary.terms_of(settings.glossary, (each.measures.table for each in facts.tables.values()))
    environment.globals.update(
        facts=facts,
        settings=settings,
        zone=calendar.timezone,
        assets=assets,
        address=address,
        tones=TONES,
        teams=_teams(context, facts),
        terms=[term for term in terms if term.places or not facts.redaction.tables],
        elsewhere=ELSEWHERE,
        levels={name: highest(c.level for c in own.values()) for name, own in facts.audience.classes.tables.items()},
        trend_chart=charts.trend_chart,
        span=prose.span,
        usage_days=USAGE_DAYS,
        error_days=operations_page.ERROR_DAYS,
    )
    return environment
