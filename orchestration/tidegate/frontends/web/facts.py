"""All that the pages say, read from the ledger at one instant."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property

from sqlalchemy import Connection

from tidegate.alerts.records import Alert, open_alerts
from tidegate.frontends.web.graph import LineageGraph, read_graph
from tidegate.frontends.web.measures.audience import Audience, audience_of
from tidegate.frontends.web.measures.costs import Costs, read_costs
from tidegate.frontends.web.measures.scores import TREND_POINTS, mean
from tidegate.frontends.web.measures.table_quality import TableQuality, read_table_quality
from tidegate.frontends.web.measures.targets import ServiceTarget, targets_of
from tidegate.frontends.web.operations_page import Consumer, Fault, read_consumer, read_faults
from tidegate.frontends.web.redaction import ELSEWHERE, Redaction, redaction_of
from tidegate.frontends.web.table_status import TONES, TableHeading, heading_of
from tidegate.incidents.review.across_incidents import ControlReview, review
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.gate import timeliness
from tidegate.pipeline.service_levels.budgets import Budget, read_budgets
from tidegate.pipeline.status.reader import read_status
from tidegate.pipeline.status.values import CopyStatus, Status
from tidegate.project.project import Project
from tidegate.quality.classification.classes import current_classes
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, Hold, Label, Release, Waiver
from tidegate.storage.records import audit_log, incidents, releases
from tidegate.storage.records.audit_log import Usage
from tidegate.storage.records.incidents import Incident, IncidentState
from tidegate.storage.records.misses import STALING
from tidegate.storage.records.state import LedgerState

USAGE_DAYS = 30


@dataclass(frozen=True)
class ListedTable:
    """One table of the catalog."""

    measures: TableQuality
    trust: TableHeading
    # Each with the partitions that it changed. The latest comes first.
    releases: list[tuple[Release, list[str]]]
    waivers: list[list[Waiver]]
    usage: Usage | None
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


@dataclass(frozen=True)
class SiteFacts:
    audience: Audience
    redaction: Redaction
    state: LedgerState
    release: int
    # Products come first, the ones that people read before those that they are built from.
    tables: dict[str, ListedTable]
    incidents: list[Incident]
    alerts: list[Alert]
    faults: list[Fault]
    consumers: dict[str, Consumer]
    warehouse: CopyStatus | None
    graph: LineageGraph
    costs: Costs
    budgets: list[Budget]
    review: ControlReview

    def worst_first(self, names: Collection[str]) -> list[ListedTable]:
        order = list(TONES)
        return sorted((self.tables[n] for n in names), key=lambda t: (t.trust.is_clear, order.index(t.trust.state)))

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
        still_open = (each for each in self.incidents if each.state is IncidentState.OPEN)
        return [each for each in still_open if not set(names).isdisjoint(each.tables)]

    def holds_on(self, names: Collection[str]) -> list[Hold]:
        """Return those that stop these tables, from upstream too, or their copies."""
        copies = [name for name, consumer in self.consumers.items() if consumer.copy.product in names]
        covering = {hold.id for name in names for hold in self.tables[name].trust.holds}
        return [self.redaction.hold(hold) for hold in self.state.holds if hold.id in covering or hold.subject in copies]

    def held_by(self, hold: Hold) -> list[str]:
        return [name for name, each in self.tables.items() if any(own.id == hold.id for own in each.trust.holds)]

    def suspect(self, names: Collection[str]) -> bool:
        cells = (cell for name in names if name in self.tables for cell in self.tables[name].trust.cells.values())
        return any(cell.state == Label.SUSPECT for cell in cells)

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
        products = (each for each in self.tables.values() if each.measures.is_product)
        return [each.name for each in products if each.usage or self.graph.readers(each.name)]

    def readers(self) -> set[str]:
        return {reader for each in self.tables.values() if each.usage for reader in each.usage.readers}


def read_facts(context: Context, role: str | None) -> SiteFacts:
    project, copies = context.project, with_added_copies(context).project.copies
    reviewed = review(context)
    with context.ledger.read() as tx:
        status = read_status(tx, context)
        state, audience = status.survey.state, audience_of(context, current_classes(tx, project), role)
        names = [name for name in (*reversed(project.products), *project.feeds) if name in audience.views]
        table_measures, every = read_table_quality(tx, context, status, project.tables), incidents.find(tx)
        elsewhere = [each for each in every if role and each.subject not in names]
        quoting = {hold for each in elsewhere for hold in incidents.holds_placed_by(tx, each.id)}
        redaction = redaction_of(project, names, quoting)

        def concerns(tables: Collection[str]) -> bool:
            return not redaction.tables or not set(names).isdisjoint(tables)

        trusts = {name: _trust(project, status, table_measures, redaction, name) for name in names}
        graph = read_graph(tx, context, state, trusts)
        usage = audit_log.usage(tx, state.now - timedelta(days=USAGE_DAYS))
        # A release of one table can have been made because of any other.
        made = {each.id: replace(each, reason="") if redaction.tables else each for each in releases.find(tx)}
        sources = {name: (*product.feeds, *product.upstream) for name, product in project.products.items()}
        tables = {}
        for name, trust in trusts.items():
            released, waivers, inputs = _released(tx, made, name), _waivers(state, name), sources.get(name, ())
            tables[name] = ListedTable(table_measures[name], trust, released, waivers, usage.get(name), inputs)
        listed_copies = {name: copy for name, copy in copies.items() if copy.product in tables}
        return SiteFacts(
            audience,
            redaction,
            state,
            max(made, default=0),
            tables,
            [redaction.incident(each) for each in reversed(every) if concerns(each.tables)],
            [redaction.alert(each) for each in reversed(open_alerts(tx)) if concerns([each.table, *each.tables])],
            sorted(read_faults(tx, state.now), reverse=True),
            {name: read_consumer(tx, copy, status.copies.get(name)) for name, copy in listed_copies.items()},
            status.copies.get(WAREHOUSE),
            graph.without_models() if redaction.tables else graph,
            read_costs(tx, context, state.now),
            read_budgets(tx, context, [name for name in names if name in project.products]),
            reviewed,
        )


def _trust(
    project: Project, status: Status, table_measures: Mapping[str, TableQuality], redaction: Redaction, name: str
) -> TableHeading:
    """Add what the service levels say at this moment, which no label does until a run or a sensor has seen it."""
    state, gaps = status.survey.state, dict.fromkeys(table_measures[name].record.missing, "missing")
    if grain := project.tables[name].grain:
        ended = grain.keys(project.first_key(grain), project.calendar.last_whole(grain, state.now))
        gaps |= {key: "skipped" for key in ended if timeliness.is_excused(project, state, name, key)}
    late = [
        f"This table waits for {ELSEWHERE}" if source in redaction.tables else redaction.in_notes.masked(miss.message)
        for source in (name, *sorted(project.ancestors(name)))
        for miss in table_measures[source].misses
        if miss.kind in STALING
    ]
    return heading_of(status, name, redaction, gaps, late)


def _released(tx: Connection, made: dict[int, Release], name: str) -> list[tuple[Release, list[str]]]:
    found: dict[int, list[str]] = {}
    for change in releases.changes(tx, schema.changes.c.product == name):
        found.setdefault(change.release_id, []).append(change.partition)
    return [(made[number], found[number]) for number in reversed(found)]


def _waivers(state: LedgerState, name: str) -> list[list[Waiver]]:
    found: dict[int, list[Waiver]] = {}
    for waiver in (each for each in state.waivers.values() if each.product == name):
        found.setdefault(waiver.id, []).append(waiver)
    return [found[number] for number in sorted(found, reverse=True)]
