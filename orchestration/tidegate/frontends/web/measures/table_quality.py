"""Where every table stands, read from the ledger at one instant. Scores, metrics and pages all start here."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.frontends.web.measures import dimensions, scores
from tidegate.frontends.web.measures.rule_results import PartitionResults, read_rule_results
from tidegate.frontends.web.measures.scores import Quality
from tidegate.pipeline.gate.decision import HOLD
from tidegate.pipeline.service_levels.measuring import ServiceHistory, ServiceRecord, find_misses, measure
from tidegate.pipeline.service_levels.misses import read_history
from tidegate.pipeline.status.values import PartitionState, PartitionStatus, Status
from tidegate.project.contracts.rules import Unique
from tidegate.project.contracts.tables import Table
from tidegate.quality.rules.rule_context import current_batches
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Label, Miss, Outcome

_PARTITIONS_READ = 90


@dataclass(frozen=True)
class TableQuality:
    table: Table
    is_product: bool
    # Published or accepted. None before there is anything.
    rows: int | None
    judged: list[PartitionResults]
    history: ServiceHistory
    record: ServiceRecord
    misses: list[Miss]
    quality: Quality

    @property
    def duplicate_shares(self) -> dict[str, float]:
        """By rule of uniqueness, the share of the newest partition's rows that repeat a key."""
        unique = {rule.id for rule in self.table.rules if isinstance(rule.test, Unique)}
        shares: dict[str, float] = {}
        for newest in self.judged[-1:]:
            for result in newest.results:
                if result.rule in unique and result.outcome in (Outcome.PASSED, Outcome.FAILED) and result.actual:
                    # Within its threshold a rule has no failed rows, but it has still counted.
                    counted = float(result.actual.removesuffix("%"))
                    repeats = counted / 100 * newest.rows if result.actual.endswith("%") else counted
                    share = (result.failed_rows or repeats) / (newest.rows or 1)
                    shares[result.rule] = min(shares.get(result.rule, 0) + share, 1)
        return shares


def read_table_quality(
    tx: Connection, context: Context, status: Status, names: Collection[str]
) -> dict[str, TableQuality]:
    return {
        name: measures_of(context, status, name, read_history(tx, context, name), read_results(tx, context, name))
        for name in names
    }


def read_results(tx: Connection, context: Context, name: str) -> list[PartitionResults]:
    most = max(_PARTITIONS_READ, 2 * context.home.settings.site.scores.window)
    return read_rule_results(tx, context.project, name, most)


def _is_unusable(each: PartitionStatus) -> bool:
    """A hold alone says nothing about the data."""
    refused = each.verdict and any(objection.name != HOLD for objection in each.verdict.objections)
    stopped = each.state is PartitionState.QUARANTINED or (each.state is PartitionState.BLOCKED and bool(refused))
    return stopped or each.label in (Label.SUSPECT, Label.WITHDRAWN)


def measures_of(
    context: Context, status: Status, name: str, history: ServiceHistory, judged: list[PartitionResults]
) -> TableQuality:
    project, settings, state = context.project, context.home.settings.site.scores, status.survey.state
    table = project.table(name)
    record = measure(project, state, name, history)
    newest = max([*(each.key for each in judged), *record.overdue], default=None)
    # Without partitions, only the latest load is still there.
    unusable = {key or newest or "" for key, each in status.tables[name].partitions.items() if _is_unusable(each)}
    latest = sorted(history.ready_at)[-max(_PARTITIONS_READ, 2 * settings.window) :]
    marks = [
        *scores.rule_marks(judged, dimensions.of_table(project, name)),
        *scores.time_marks(project.calendar, record, history, newest, {*latest, *unusable}),
    ]
    quality = scores.quality(marks, settings if table.grain else settings.model_copy(update={"window": 1}), unusable)
    if name in project.products:
        counts = [entry.version.row_count for entry in state.published.get(name, {}).values()]
    else:
        counts = [batch.row_count or 0 for batch in current_batches(table, state.accepted.get(name, []))]
    misses = list(find_misses(project, state, record)) if table.service.promises_anything else []
    rows = sum(counts) if counts else None
    return TableQuality(table, name in project.products, rows, judged, history, record, misses, quality)
