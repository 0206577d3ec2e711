"""The ledger as Prometheus metrics. They are read afresh for each scrape, so they cover every process."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy import Connection, case, func, select

from tidegate.alerts.records import open_alerts
from tidegate.frontends.web.measures.audience import tables_to_report
from tidegate.frontends.web.measures.costs import read_costs
from tidegate.frontends.web.measures.table_quality import read_table_quality
from tidegate.pipeline.status import values
from tidegate.pipeline.status.reader import read_status
from tidegate.project.contracts.rules import Severity
from tidegate.project.settings.routes import AlertLevel
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context, open_context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.stages import stages
from tidegate.storage.ledger.types import Label, Outcome
from tidegate.storage.records import outbox
from tidegate.storage.records.stages import RunStage, StageStatus, pipeline_name

_BUCKETS = (0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600)
# The values of its labels, and then its own. One without a value is unmeasured, and left out.
Sample = Sequence[Any]


@dataclass(frozen=True)
class _Reading:
    tx: Connection
    context: Context
    status: values.Status
    # The tables that may be named.
    listed: Sequence[str]

    def gauge(self, name: str, meaning: str, labels: str, samples: Iterable[Sample]) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"tidegate_{name}", meaning, labels=["pipeline", *labels.split()])
        for *own, number in samples:
            if number is not None and (not labels.startswith("table") or own[0] in self.listed):
                family.add_metric([pipeline_name(self.context.home), *map(str, own)], float(number))
        return family

    # The name's ending makes it one.
    counter = gauge

    def tables(self) -> Iterator[Metric]:
        tables = read_table_quality(self.tx, self.context, self.status, self.listed).items()
        yield self.gauge("rows", "Rows that are published or accepted.", "table", ((n, t.rows or 0) for n, t in tables))
        newest = ((name, each.judged[-1].rows) for name, each in tables if each.judged)
        yield self.gauge("newest_partition_rows", "Rows in the newest partition.", "table", newest)
        ages = ((name, each.record.age.total_seconds()) for name, each in tables)
        yield self.gauge("data_age_seconds", "How old the newest data is.", "table", ages)
        repeats = ((name, *share) for name, each in tables for share in each.duplicate_shares.items())
        yield self.gauge("duplicate_ratio", "Share of the newest partition that repeats a key.", "table rule", repeats)
        composites = ((name, each.quality.score.composite) for name, each in tables)
        yield self.gauge("quality_score", "The composite score, from 0 to 100.", "table", composites)
        parts = ((name, *part) for name, each in tables for part in each.quality.score.dimensions.items())
        yield self.gauge("dimension_score", "One dimension's score, from 0 to 100.", "table dimension", parts)
        missed = ((name, len(each.misses)) for name, each in tables)
        yield self.gauge("missed_service_levels", "Service levels that are being missed.", "table", missed)

    def troubles(self) -> Iterator[Metric]:
        tx, status, state, project = self.tx, self.status, self.status.survey.state, self.context.project
        yield self.gauge("release", "The latest release's number.", "", [(status.release,)])
        tables = status.tables.values()
        labels = Counter((table.name, each.label) for table in tables for each in table.partitions.values())
        partitions = ((name, label, labels[name, label]) for name in project.products for label in Label)
        yield self.gauge("partitions", "Partitions under each label.", "table label", partitions)
        waiting = ((name, len(state.quarantined.get(name, ()))) for name in project.feeds)
        yield self.gauge("quarantined_batches", "Batches in unresolved quarantine.", "table", waiting)
        yield self.gauge("holds", "Holds that stand.", "", [(len(status.holds),)])
        held = ((table.name, bool(table.holds)) for table in tables)
        yield self.gauge("table_held", "1 while the table, or one upstream of it, is on hold.", "table", held)
        copies = [copy for copy in status.copies.values() if not set(copy.products).isdisjoint(self.listed)]
        states = ((copy.name, each, copy.state is each) for copy in copies for each in values.CopyState)
        yield self.gauge("copy_state", "1 for the state that the warehouse or a copy is in.", "copy state", states)
        levels = Counter(alert.level for alert in open_alerts(tx))
        yield self.gauge("open_alerts", "Unresolved alerts.", "level", ((level, levels[level]) for level in AlertLevel))
        severities = Counter(incident.severity for incident in status.incidents)
        by_severity = ((f"SEV{number}", severities[number]) for number in range(1, 5))
        yield self.gauge("open_incidents", "Open incidents.", "severity", by_severity)
        yield self.counter("rule_failures_total", "Rules that failed or crashed.", "table severity", self._failures())
        queues = {topic: outbox.pending(tx, topic) for topic in outbox.OutboxTopic}
        yield self.gauge("outbox_depth", "Messages that wait.", "topic", ((t, len(q)) for t, q in queues.items()))
        waits = ((t, (state.now - q[0].queued_at).total_seconds() if q else 0) for t, q in queues.items())
        yield self.gauge("outbox_age_seconds", "How long the oldest message has waited.", "topic", waits)

    def _failures(self) -> Iterable[Sample]:
        results, name = schema.results.c, func.coalesce(schema.batches.c.feed, schema.versions.c.product)
        joined = schema.results.join(schema.audits).outerjoin(schema.batches).outerjoin(schema.versions)
        failed = select(name, results.severity, func.count()).select_from(joined)
        failed = failed.where(results.outcome.in_([Outcome.FAILED, Outcome.ERRORED])).group_by(name, results.severity)
        found = {(table, severity): number for table, severity, number in self.tx.execute(failed)}
        # A counter that first appears at 1 shows no increase.
        return ((t, s, found.get((t, s), 0)) for t in self.context.project.tables for s in Severity)

    def stages(self) -> Iterator[Metric]:
        tx, own = self.tx, stages.c
        counted = tx.execute(select(own.stage, own.status, func.count()).group_by(own.stage, own.status))
        runs = {(stage, status): number for stage, status, number in counted}
        ended = ((stage, status, runs.get((stage, status), 0)) for stage in RunStage for status in StageStatus)
        yield self.counter("stage_runs_total", "Stages that ended, by outcome.", "stage status", ended)
        within = [func.sum(case((own.seconds <= bound, 1), else_=0)) for bound in _BUCKETS]
        sums = [func.sum(column) for column in (own.records, own.cpu_seconds, own.seconds)]
        rows: Sequence[Any] = tx.execute(select(own.stage, *sums, *within, func.count()).group_by(own.stage)).all()
        yield self.counter("stage_records_total", "Rows that the stage processed.", "stage", (row[:2] for row in rows))
        yield self.counter("stage_cpu_seconds_total", "Processor time.", "stage", ((row[0], row[2]) for row in rows))
        took = HistogramMetricFamily("tidegate_stage_duration_seconds", "Wall time.", labels=["pipeline", "stage"])
        for stage, _, _, seconds, *counts in rows:
            buckets = list(zip([*map(floatToGoString, _BUCKETS), "+Inf"], counts, strict=True))
            took.add_metric([pipeline_name(self.context.home), stage], buckets, seconds)
        yield took
        last = own.id.in_(select(func.max(own.id)).group_by(own.stage).correlate(None))
        peaks = tx.execute(select(own.stage, own.peak_memory).where(last))
        meaning = "The process's peak memory when the stage last ended."
        yield self.gauge("stage_peak_memory_bytes", meaning, "stage", peaks)

    def costs(self) -> Iterator[Metric]:
        costs, tables = read_costs(self.tx, self.context, self.status.survey.state.now), self.listed
        stored = ((name, costs.now.stored.get(name, 0)) for name in tables)
        yield self.gauge("stored_bytes", "Original bytes and stored rows, of every version.", "table", stored)
        changes = ((f.name.lower(), f.change_percent and f.change_percent / 100) for f in costs.figures(tables))
        yield self.gauge("cost_change_ratio", "The change against the period before.", "of", changes)


@dataclass(eq=False)
class Snapshot(Collector):
    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def read_metrics(context: Context, tables: Sequence[str]) -> Snapshot:
    with context.ledger.read() as tx:
        reading = _Reading(tx, context, read_status(tx, context), tables)
        return Snapshot([*reading.tables(), *reading.troubles(), *reading.stages(), *reading.costs()])


@dataclass(eq=False)
class _Ledger(Collector):
    home: ProjectPaths

    def collect(self) -> list[Metric]:
        context = open_context(self.home)
        return read_metrics(context, tables_to_report(context)).collect()


def registry_of(home: ProjectPaths) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Ledger(home))
    return registry
