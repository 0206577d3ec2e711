"""Renders every page. Templates escape all that they are given, and only they write markup."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import ClassVar

from jinja2 import BytecodeCache, Environment, FileSystemLoader, StrictUndefined, Template
from jinja2.bccache import Bucket
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from tidegate import digests, prose
from tidegate.frontends.web import charts, formats, glossary, incident_page, operations_page
from tidegate.frontends.web.facts import USAGE_DAYS, SiteFacts, kept_in
from tidegate.frontends.web.formats import address
from tidegate.frontends.web.graph import reader_key
from tidegate.frontends.web.incident_flow import exposure_tone, flow_of
from tidegate.frontends.web.measures import scores
from tidegate.frontends.web.redaction import ELSEWHERE
from tidegate.frontends.web.table_page import about_table, table_profile
from tidegate.frontends.web.table_status import TONES, CalendarCell, copy_tone
from tidegate.frontends.web.team_page import contacts_of
from tidegate.next_action import NextAction
from tidegate.operations.runs.wording import spans
from tidegate.project.data_classes import highest
from tidegate.project.settings.site import SiteSettings
from tidegate.quality.classification.patterns import scrubbed
from tidegate.storage.context import Context
from tidegate.storage.records.incidents import Incident

_HERE = Path(__file__).parent
_GENERAL = ("lineage", "glossary", "operations", "teams", "executive", "incidents", "index")


class _CompiledTemplates(BytecodeCache):
    """Each page of the console has an environment of its own, and would compile its templates again."""

    _kept: ClassVar[dict[str, bytes]] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._kept.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._kept[bucket.key] = bucket.bytecode_to_string()


@cache
def static_files() -> dict[str, str]:
    return {path.name: path.read_text(encoding="utf-8") for path in sorted((_HERE / "static").iterdir())}


def _plain_environment(more_templates: Sequence[Path]) -> Environment:
    return Environment(
        loader=FileSystemLoader([_HERE / "templates", *more_templates]),
        bytecode_cache=_CompiledTemplates(),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@cache
def _strip_template() -> Template:
    return _plain_environment([]).get_template("strip.html")


@lru_cache(maxsize=2000)
def _strip(cells: tuple[CalendarCell, ...]) -> Markup:
    """A list has one for each table, and few of them change from one page to the next."""
    return Markup(_strip_template().render(cells=cells))


def _versioned(name: str, text: str) -> str:
    """So that a browser never mixes a new page with a file that it has cached."""
    return f"{name}?{digests.of(text)[:8]}"


class Site:
    """The pages for one audience at one instant. `console` is None on the static site."""

    def __init__(
        self, context: Context, facts: SiteFacts, console: object | None = None, more_templates: Sequence[Path] = ()
    ) -> None:
        self._context, self._facts = context, facts
        # A line for each thing that whoever makes the site should know.
        self.warnings: list[str] = []
        assets = {name: _versioned(name, text) for name, text in static_files().items()}
        assets["graph.js"] = _versioned("graph.js", facts.state.now.isoformat())
        self._environment = _environment(context, facts, more_templates)
        self._environment.globals.update(assets=assets, console=console)

    def files(self) -> dict[str, Callable[[], str | None]]:
        """Return, by name, what makes each file. One that turns out not to be for this audience is None."""
        facts = self._facts
        files: dict[str, Callable[[], str | None]] = {name: partial(str, text) for name, text in static_files().items()}
        files["graph.js"] = self._graph
        files |= {address("table", name): partial(self._table, name) for name in facts.tables}
        for incident in (each for each in facts.incidents if each.subject):
            files[address("incident", incident.id)] = partial(self._incident, incident)
            files[address("postmortem", incident.id)] = partial(self._postmortem, incident)
        for team, names in _teams(self._context, facts).items():
            about = {"team": team, "names": names, "contacts": contacts_of(self._context.home.settings, team)}
            files[address("team", team)] = partial(self.render, "team.html", about)
        everything = {"names": list(facts.tables)}
        return files | {f"{name}.html": partial(self.render, f"{name}.html", everything) for name in _GENERAL}

    def render(self, template: str, values: Mapping[str, object]) -> str:
        return self._environment.get_template(template).render(values)

    def _graph(self) -> str:
        """A script, since a page that is opened from a disk may not fetch."""
        facts = self._facts
        states = {name: (each.trust.state, each.trust.state_tone) for name, each in facts.tables.items()}
        for name, consumer in facts.consumers.items():
            if facts.suspect(consumer.copy.products):
                states[reader_key(name)] = "of a suspect table", "bad"
            elif consumer.status:
                states[reader_key(name)] = consumer.status.state, copy_tone(consumer.status, of_suspect_rows=False)
        return f"const GRAPH = {facts.graph.json};\nconst STATES = {htmlsafe_json_dumps(states)};\n"

    def _table(self, name: str) -> str:
        context, facts = self._context, self._facts
        profile = table_profile(context, facts, name)
        if profile.unreadable:
            see = NextAction("verify")
            self.warnings.append(f"The rows of {name} cannot be read, so it has no statistics. See: {see}")
        return self.render("table.html", {"profile": profile, **about_table(context, facts, name)})

    def _incident(self, incident: Incident) -> str:
        story = incident_page.read_incident_page(self._context, self._facts, incident)
        milestones = incident_page.milestones(story.case.incident if story else incident, story)
        flow = flow_of(self._facts, incident, *((story.case, story.exposures) if story else (None, ())))
        told = {"incident": incident, "story": story, "milestones": milestones, "flow": flow}
        return self.render("incident.html", told)

    def _postmortem(self, incident: Incident) -> str | None:
        story = incident_page.read_incident_page(self._context, self._facts, incident, with_postmortem=True)
        if story is None:
            return None
        # It is escaped already.
        document = Markup(story.postmortem.partition("<main>")[2].rpartition("</main>")[0])
        return self.render("postmortem.html", {"incident": incident, "story": story, "document": document})


def render(context: Context, facts: SiteFacts) -> tuple[dict[str, str], list[str]]:
    """Return each file's text by its name, and a line for each thing that whoever makes the site should know."""
    site, files = Site(context, facts), {}
    for name, make in site.files().items():
        if name.endswith(".html"):
            context.progress(f"Writing {name}")
        if (text := make()) is not None:
            files[name] = text
    return files, [*facts.costs.warnings(facts.tables), *site.warnings]


def _teams(context: Context, facts: SiteFacts) -> dict[str, list[str]]:
    configured = () if facts.redaction.tables else context.home.settings.teams
    teams = sorted(filter(None, {*configured, *(each.owner for each in facts.graph.nodes.values())}))
    owned: dict[str | None, list[str]] = {}
    for name, listed in facts.tables.items():
        owned.setdefault(listed.owner, []).append(name)
    return {team: owned.get(team, []) for team in teams}


def _terms(settings: SiteSettings, facts: SiteFacts) -> dict[str, object]:
    """Return the glossary, and by table its numbered terms and its highest class."""
    terms = glossary.terms_of(settings.glossary, (each.measures.table for each in facts.tables.values()))
    levels = {name: highest(c.level for c in own.values()) for name, own in facts.audience.classes.tables.items()}
    terms, by_table = [term for term in terms if term.places or not facts.redaction.tables], defaultdict(list)
    for number, term in enumerate(terms, 1):
        for name in term.places:
            by_table[name].append((number, term))
    return {"terms": terms, "terms_of": by_table, "levels": levels}


def _environment(context: Context, facts: SiteFacts, more_templates: Sequence[Path]) -> Environment:
    calendar, settings = context.project.calendar, context.home.settings.site
    environment = _plain_environment(more_templates)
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
    environment.globals |= kept_in(
        facts.summary.derived, ("terms", facts.audience.role), lambda: _terms(settings, facts)
    )
    environment.globals.update(
        facts=facts,
        settings=settings,
        zone=calendar.timezone,
        address=address,
        tones=TONES,
        copy_tone=copy_tone,
        exposure_tone=exposure_tone,
        latest_strip=_strip,
        teams=_teams(context, facts),
        elsewhere=ELSEWHERE,
        trend_chart=charts.trend_chart,
        span=prose.span,
        usage_days=USAGE_DAYS,
        error_days=operations_page.ERROR_DAYS,
    )
    return environment
