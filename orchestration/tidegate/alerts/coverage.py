"""What `validate` demands of the routes: whatever can block has somebody to tell."""

from collections.abc import Iterator

from tidegate import prose
from tidegate.alerts import routing
from tidegate.errors import Problem, suggest
from tidegate.project import documents
from tidegate.project.contracts.rules import Severity
from tidegate.project.project import Project
from tidegate.project.settings import environments
from tidegate.project.settings.routes import Channel
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths, Settings


def route_problems(project: Project, home: ProjectPaths) -> list[Problem]:
    return [*_unrouted_rules(project, home.settings), *_unusable_settings(home)]


def _unrouted_rules(project: Project, settings: Settings) -> Iterator[Problem]:
    for name, table in project.tables.items():
        # That its model builds is a blocking rule of every product.
        blocking = sum(rule.severity is Severity.ERROR for rule in table.rules) + (name in project.products)
        if not blocking or routing.answering_team(settings, table.owner):
            continue
        if table.owner:
            why, first = f"its owner, {table.owner}, has no route", f"Give teams.{table.owner} a `notify` route"
        else:
            why, first = "it has no owner", "Add `team: {name: TEAM}`"
        message = f"{name} has {prose.count(blocking, 'blocking rule')}, and nobody would be told: {why}."
        remedy = f"{first}, or set alerts.default_team in {FILE_NAME}."
        yield table.problem(message, remedy, warning=settings.mode == "observe")


def _unusable_settings(home: ProjectPaths) -> Iterator[Problem]:
    settings, document = home.settings, documents.parse((home.root / FILE_NAME).read_bytes(), FILE_NAME)
    written = environments.chosen(document, home.environment, Settings.model_fields)
    named = [(written["alerts"]["default_team"], settings.alerts.default_team)]
    named += [(written["alerts"]["owners"][pattern], team) for pattern, team in settings.alerts.owners.items()]
    for node, team in named:
        if team and team not in settings.teams:
            yield node.problem(f"There is no team {team}.", suggest(team, settings.teams))
    for name, route in routing.all_routes(settings).items():
        team = routing.team_of_route(settings, name)
        place = written["teams"][team] if team else written["alerts"]
        if route.channel is Channel.EMAIL and settings.alerts.smtp is None:
            yield place.problem(f"The route {name} has no mail server.", "Set alerts.smtp, with `host` and `sender`.")
        if route.is_slack_channel and settings.alerts.slack is None:
            yield place.problem(
                f"The route {name} has no Slack app.", "Set alerts.slack.token, or give a webhook's URL."
            )
