"""All that the pages say, read from the ledger at one instant."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import NamedTuple

from sqlalchemy import Connection

from tidegate.alerts.records import Alert, open_alerts
from tidegate.learning.review import Review, review
from tidegate.ledger import audit_log, incidents, releases, schema
from tidegate.ledger.audit_log import Usage
from tidegate.ledger.context import Context
from tidegate.ledger.incidents import Incident, Stage
from tidegate.ledger.records import Batch, Hold, Release, Waiver
from tidegate.ledger.state import State
from tidegate.lineage.impact.people import with_added_copies
from tidegate.policy.classifying import current_classes
from tidegate.publishing.planning import Scope
from tidegate.publishing.survey import survey
from tidegate.service.budgets import Budget, read_budgets
from tidegate.site import operations
from tidegate.site.audience import Audience, audience_of
from tidegate.site.costs import Costs, read_costs
from tidegate.site.graph import Graph, read_graph
from tidegate.site.operations import Consumer, Fault
from tidegate.site.promises import Promise, promises_of
from tidegate.site.scores import TREND_POINTS, mean
from tidegate.site.standing import Standing, read_standings
from tidegate.site.trust import TONES, Trust, trust_of

USAGE_DAYS = 30


class Released(NamedTuple):
    release: Release
    partitions: list[str]


@dataclass(frozen=True)
class Listed:
    """One table of the catalog."""

    standing: Standing
    trust: Trust
    # The latest comes first.
    releases: list[Released]
    waivers: list[list[Waiver]]
    usage: Usage | None
    # The feeds and products that it is built from directly.
    sources: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.standing.table.name

    @property
    def owner(self) -> str | None:
        return self.standing.table.owner

    @cached_property
    def promises(self) -> list[Promise]:
        return list(promises_of(self.standing))


@dataclass(frozen=True)
class Facts:
    audience: Audience
    state: State
    release: int
    # Products come first, the ones that people read before those that they are built from.
    tables: dict[str, Listed]
    incidents: list[Incident]
    alerts: list[Alert]
    faults: list[Fault]
    consumers: dict[str, Consumer]
    graph: Graph
    costs: Costs
    budgets: list[Budget]
    review: Review

    def worst_first(self, names: Collection[str]) -> list[Listed]:
        order = list(TONES)
        return sorted((self.tables[n] for n in names), key=lambda t: (t.trust.is_clear, order.index(t.trust.state)))

    def score(self, names: Collection[str]) -> float | None:
        return mean(self.tables[name].standing.quality.score.composite for name in names)

    def score_change(self, names: Collection[str]) -> float | None:
        return mean(self.tables[name].standing.quality.change for name in names)

    def trend(self, names: Collection[str]) -> dict[str, float | None]:
        """By day. Tables of a longer grain have no say in it, unless there are no others."""
        trends = [self.tables[name].standing.quality.trend for name in names]
        points: dict[str, list[float | None]] = {}
        for trend in [each for each in trends if all(len(key) >= len("2026-03-01") for key in each)] or trends:
            for key, value in trend.items():
                points.setdefault(key[:10], []).append(value)
        return {key: mean(points[key]) for key in sorted(points)[-TREND_POINTS:]}

    def kept(self, names: Collection[str]) -> tuple[int, int]:
        """Return how many service levels are met, and how many are measured."""
        judged = [each.met for name in names for each in self.tables[name].promises if each.met is not None]
        return sum(judged), len(judged)

    def open_incidents(self, names: Collection[str]) -> list[Incident]:
        return [each for each in self.incidents if each.state is Stage.OPEN and not set(names).isdisjoint(each.tables)]

    def holds_on(self, names: Collection[str]) -> list[Hold]:
        copies = [name for name, consumer in self.consumers.items() if consumer.copy.product in names]
        return [hold for hold in self.state.holds if hold.subject in (*names, *copies)]

    def quarantined(self, names: Collection[str]) -> list[Batch]:
        return [batch for name in names for batch in self.state.quarantined.get(name, ())]

    def faults_of(self, names: Collection[str], also_of_none: bool) -> list[Fault]:
        return [each for each in self.faults if set(names) & set(each.tables) or (also_of_none and not each.tables)]

    def built_from(self, name: str) -> list[str]:
        return [other.name for other in self.tables.values() if name in other.sources]

    def read_by(self, team: str) -> dict[str, list[str]]:
        """Return the tables that a team reads, each with its consumers, or its products if the table is another's."""
        found: dict[str, list[str]] = {}
        for name, listed in self.tables.items():
            own = [reader.name for reader in self.graph.readers(name) if reader.owner == team]
            if listed.owner != team:
                own += [other for other in self.built_from(name) if self.tables[other].owner == team]
            found |= {name: own} if own else {}
        return found

    def in_use(self) -> list[str]:
        products = (each for each in self.tables.values() if each.standing.is_product)
        return [each.name for each in products if each.usage or self.graph.readers(each.name)]

    def readers(self) -> set[str]:
        return {reader for each in self.tables.values() if each.usage for reader in each.usage.readers}


def read_facts(context: Context, role: str | None) -> Facts:
    project, copies = context.project, with_added_copies(context).project.copies
    reviewed = review(context)
    with context.ledger.read() as tx:
        found = survey(tx, context, Scope(tuple(project.products)))
        state, audience = found.state, audience_of(context, current_classes(tx, project), role)
        names = [name for name in (*reversed(project.products), *project.feeds) if name in audience.views]
        standings = read_standings(tx, context, state, project.tables)
        misses = [miss for each in standings.values() for miss in each.misses]
        known = [each for each in reversed(incidents.find(tx)) if not role or not set(names).isdisjoint(each.tables)]
        still_open = [each for each in known if each.state is Stage.OPEN]
        trusts = {name: trust_of(project, found, standings[name], misses, still_open) for name in names}
        usage = audit_log.usage(tx, state.now - timedelta(days=USAGE_DAYS))
        made = {release.id: release for release in releases.find(tx)}
        sources = {name: (*product.feeds, *product.upstream) for name, product in project.products.items()}
        tables = {
            name: Listed(
                standings[name],
                trust,
                _released(tx, made, name),
                _waivers(state, name),
                usage.get(name),
                sources.get(name, ()),
            )
            for name, trust in trusts.items()
        }
        return Facts(
            audience,
            state,
            max(made, default=0),
            tables,
            known,
            [alert for alert in reversed(open_alerts(tx)) if not role or alert.table in tables],
            operations.read_faults(tx, state.now),
            {name: operations.read_consumer(tx, copy) for name, copy in copies.items() if copy.product in tables},
            read_graph(tx, context, state, trusts),
            read_costs(tx, context, state.now),
            read_budgets(tx, context, [name for name in names if name in project.products]),
            reviewed,
        )


def _released(tx: Connection, made: dict[int, Release], name: str) -> list[Released]:
    found: dict[int, Released] = {}
    for change in releases.changes(tx, schema.changes.c.product == name):
        found.setdefault(change.release_id, Released(made[change.release_id], [])).partitions.append(change.partition)
    return list(reversed(found.values()))


def _waivers(state: State, name: str) -> list[list[Waiver]]:
    found: dict[int, list[Waiver]] = {}
    for waiver in (each for each in state.waivers.values() if each.product == name):
        found.setdefault(waiver.id, []).append(waiver)
    return [found[number] for number in sorted(found, reverse=True)]
