"""All that the pages say to one audience. What only some pages say is read when one of them asks."""

from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, TypeVar

from tidegate.alerts.records import Alert, open_alerts
from tidegate.frontends.web.graph import LineageGraph, read_graph
from tidegate.frontends.web.measures.audience import Audience, audience_of
from tidegate.frontends.web.measures.costs import Costs, read_costs
from tidegate.frontends.web.measures.scores import TREND_POINTS, mean
from tidegate.frontends.web.measures.table_quality import TableQuality
from tidegate.frontends.web.measures.targets import ServiceTarget, targets_of
from tidegate.frontends.web.operations_page import Consumer, Fault, read_consumer, read_faults
from tidegate.frontends.web.redaction import ELSEWHERE, Redaction, redaction_of
from tidegate.frontends.web.summaries.project_summary import ProjectSummary, Summaries
from tidegate.frontends.web.table_status import TableHeading, own_heading, with_copies
from tidegate.incidents.review.across_incidents import ControlReview, review
from tidegate.pipeline.service_levels.budgets import Budget, budget_of
from tidegate.project.contracts.landing_paths import name_order
from tidegate.quality.lineage.impact.added_readers import added_readers
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Hold
from tidegate.storage.records import audit_log, incidents
from tidegate.storage.records.audit_log import Usage
from tidegate.storage.records.incidents import Incident, IncidentState
from tidegate.storage.records.misses import STALING

USAGE_DAYS = 30
Value = TypeVar("Value")


def kept_in(derived: dict[Hashable, Any], key: Hashable, make: Callable[[], Value]) -> Value:
    value: Value | None = derived.get(key)
    if value is None:
        value = derived[key] = make()
    return value


@dataclass(frozen=True)
class ListedTable:
    """One table of the catalog."""

    measures: TableQuality
    trust: TableHeading
    # The feeds and products that it is built from directly.
    sources: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.measures.table.name

    @property
    def owner(self) -> str | None:
        return self.measures.table.owner

    @cached_property
    def promises(self) -> list[ServiceTarget]:
        return list(targets_of(self.measures))


class SiteFacts:
    def __init__(self, context: Context, summary: ProjectSummary, role: str | None) -> None:
        project = context.project
        self._context, self.summary = context, summary
        self.state, self.release, self.warehouse = summary.state, summary.release, summary.warehouse
        self.audience: Audience = kept_in(
            summary.derived, ("audience", role), lambda: audience_of(context, summary.classes, role)
        )
        names = [name for name in (*reversed(project.products), *project.feeds) if name in self.audience.views]
        redaction = kept_in(summary.derived, ("redaction", role), lambda: redaction_of(project, names))
        with context.ledger.read() as tx:
            every, alerts = incidents.find(tx), open_alerts(tx)
            elsewhere = (each for each in every if redaction.tables and each.subject not in self.audience.views)
            quoting = frozenset(hold for each in elsewhere for hold in incidents.holds_placed_by(tx, each.id))
        self.redaction: Redaction = replace(redaction, holds=quoting)
        # Products come first, the ones that people read before those that they are built from.
        self.tables = {name: self._listed(name) for name in names}
        self.incidents: list[Incident] = [redaction.incident(i) for i in reversed(every) if self._concerns(i.tables)]
        self.alerts: list[Alert] = [redaction.alert(a) for a in alerts[::-1] if self._concerns([a.table, *a.tables])]

    def _concerns(self, tables: Collection[str]) -> bool:
        return not self.redaction.tables or not self.tables.keys().isdisjoint(tables)

    def _listed(self, name: str) -> ListedTable:
        project, own = self._context.project, self.summary.tables[name]
        heading = kept_in(
            own.derived, ("heading", self.audience.role, self.redaction.holds), lambda: self._heading(name)
        )
        measures = replace(own.measures, record=replace(own.measures.record, age=own.age(project, self.state)))
        product = project.products.get(name)
        trust = with_copies(heading, filter(None, [self.warehouse, *own.copies]) if product else [])
        return ListedTable(measures, trust, (*product.feeds, *product.upstream) if product else ())

    def _heading(self, name: str) -> TableHeading:
        """Add what the service levels say at this moment, which no label does until a run or a sensor has seen it."""
        tables, redaction = self.summary.tables, self.redaction
        late = [
            f"This table waits for {ELSEWHERE}"
            if source in redaction.tables
            else redaction.in_notes.masked(miss.message)
            for source in (name, *sorted(self._context.project.ancestors(name)))
            for miss in tables[source].measures.misses
            if miss.kind in STALING
        ]
        return own_heading(tables[name].status, redaction, tables[name].gaps, late)

    @cached_property
    def graph(self) -> LineageGraph:
        with self._context.ledger.read() as tx:
            readers = added_readers(tx)
        own = self.summary.tables
        builds = {name: key for name in self.tables if (key := own[name].published_steps or own[name].latest_steps)}

        def read() -> LineageGraph:
            graph = read_graph(self._context, self.tables, builds, readers)
            return graph.without_models() if self.redaction.tables else graph

        graphs: dict[Hashable, Any] = kept_in(self.summary.derived, ("graph", self.audience.role), dict)
        if (made_of := (*builds.items(), *readers.items())) not in graphs:
            graphs.clear()
        return kept_in(graphs, made_of, read)

    @cached_property
    def usage(self) -> dict[str, Usage]:
        with self._context.ledger.read() as tx:
            found = audit_log.usage(tx, self.state.now - timedelta(days=USAGE_DAYS))
        return {name: each for name, each in found.items() if name in self.tables}

    @cached_property
    def faults(self) -> list[Fault]:
        with self._context.ledger.read() as tx:
            return sorted(read_faults(tx, self.state.now), reverse=True)

    @cached_property
    def consumers(self) -> dict[str, Consumer]:
        statuses = {copy.name: copy for each in self.summary.tables.values() for copy in each.copies}
        listed = (copy for copy in self.summary.copies.values() if copy.product in self.tables)
        with self._context.ledger.read() as tx:
            return {copy.name: read_consumer(tx, copy, statuses.get(copy.name)) for copy in listed}

    @cached_property
    def costs(self) -> Costs:
        with self._context.ledger.read() as tx:
            return read_costs(tx, self._context, self.state.now, self.summary.stored)

    @cached_property
    def budgets(self) -> list[Budget]:
        products = (each.measures for each in self.tables.values() if each.measures.is_product)
        found = (budget_of(each.table, each.history) for each in products if each.table.service.quality)
        return sorted(found, key=lambda each: (not each.is_spent, -(each.used_percent or 0)))

    @cached_property
    def review(self) -> ControlReview:
        return review(self._context)

    def worst_first(self, names: Collection[str]) -> list[ListedTable]:
        """Then those of the highest tier, products before feeds, and by name."""

        def place(each: ListedTable) -> tuple[object, ...]:
            tier = each.measures.table.tier
            return each.trust.rank, tier is None, tier, not each.measures.is_product, name_order(each.name)

        return sorted((self.tables[name] for name in names), key=place)

    def score(self, names: Collection[str]) -> float | None:
        return mean(self.tables[name].measures.quality.score.composite for name in names)

    def score_change(self, names: Collection[str]) -> float | None:
        return mean(self.tables[name].measures.quality.change for name in names)

    def trend(self, names: Collection[str]) -> dict[str, float | None]:
        """By day. Tables of a longer grain have no say in it, unless there are no others."""
        trends = [self.tables[name].measures.quality.trend for name in names]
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
        asked, still_open = set(names), (each for each in self.incidents if each.state is IncidentState.OPEN)
        return sorted(
            (each for each in still_open if not asked.isdisjoint(each.tables)), key=lambda each: each.severity
        )

    def holds_on(self, names: Collection[str]) -> list[Hold]:
        """Return those that stop these tables, from upstream too, or their copies."""
        copies = [name for name, consumer in self.consumers.items() if consumer.copy.product in names]
        covering = {hold.id for name in names for hold in self.tables[name].trust.holds}
        return [self.redaction.hold(hold) for hold in self.state.holds if hold.id in covering or hold.subject in copies]

    def held_by(self, hold: Hold) -> list[str]:
        return [name for name, each in self.tables.items() if any(own.id == hold.id for own in each.trust.holds)]

    def suspect(self, names: Collection[str]) -> bool:
        return any(self.tables[name].trust.has_suspect_rows for name in names if name in self.tables)

    def quarantined(self, names: Collection[str]) -> list[Batch]:
        return [batch for name in names for batch in self.state.quarantined.get(name, ())]

    def faults_of(self, names: Collection[str], also_of_none: bool) -> list[Fault]:
        return [each for each in self.faults if set(names) & set(each.tables) or (also_of_none and not each.tables)]

    def built_from(self, name: str) -> list[str]:
        return self._built_from.get(name, [])

    @cached_property
    def _built_from(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for listed in self.tables.values():
            for source in listed.sources:
                found.setdefault(source, []).append(listed.name)
        return found

    def read_by(self, team: str) -> dict[str, list[str]]:
        """Return the tables that a team reads, each with its consumers, or its products if the table is another's."""
        found: dict[str, list[str]] = {}
        for name, listed in self.tables.items():
            own = [reader.name for reader in self.graph.readers(name) if reader.owner == team]
            if listed.owner != team:
                own += [other for other in self.built_from(name) if self.tables[other].owner == team]
            found |= {name: own} if own else {}
        return {each.name: found[each.name] for each in self.worst_first(found)}

    def most_troubled_first(self, teams: Mapping[str, list[str]]) -> list[tuple[str, list[str], int]]:
        """Return each team with its tables, and how many of those need attention."""
        counted = ((team, own, sum(not self.tables[n].trust.is_clear for n in own)) for team, own in teams.items())
        return sorted(counted, key=lambda each: -each[2])

    def consumers_by_need(self) -> tuple[list[Consumer], list[Consumer]]:
        """Return those that need attention or read a suspect table, and the others."""
        doubted, others = list[Consumer](), list[Consumer]()
        for each in self.consumers.values():
            is_doubted = (each.status and each.status.needs_attention) or self.suspect(each.copy.products)
            (doubted if is_doubted else others).append(each)
        return doubted, others

    def in_use(self) -> list[str]:
        products = (each for each in self.tables.values() if each.measures.is_product)
        return [each.name for each in products if each.name in self.usage or self.graph.readers(each.name)]

    def readers(self) -> set[str]:
        return {reader for each in self.usage.values() for reader in each.readers}


def read_facts(context: Context, role: str | None) -> SiteFacts:
    return SiteFacts(context, Summaries(context).current(context), role)
