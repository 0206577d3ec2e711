"""What only a table's own page says of it."""

from collections.abc import Collection, Hashable
from contextlib import suppress
from dataclasses import dataclass, replace

from sqlalchemy import select

from tidegate.errors import TidegateError
from tidegate.frontends.web import calendars, charts
from tidegate.frontends.web.charts import Chart, finding_chart
from tidegate.frontends.web.facts import SiteFacts, kept_in
from tidegate.frontends.web.measures import targets
from tidegate.frontends.web.profiles import Profile, read_profile
from tidegate.pipeline.intake.monitor_answers import read_findings
from tidegate.project.contracts.rules import MONITORS, Drift, Group
from tidegate.quality.monitors.charts import FigureChart
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Release, Waiver
from tidegate.storage.records import releases
from tidegate.storage.records.state import LedgerState

_MOST_SHOWN = 6


@dataclass(frozen=True)
class ShownFinding:
    partition: str
    effect: str
    message: str
    title: str
    chart: Chart | None


def table_profile(context: Context, facts: SiteFacts, name: str) -> Profile:
    """It is read again when the table's rows change, or what may be shown of them."""
    audience, state, own = facts.audience, facts.state, facts.summary.tables[name]
    profiles: dict[Hashable, Profile] = kept_in(facts.summary.derived, ("profile", audience.role, name), dict)
    files = (*own.by_file, *(batch.rows for batch in state.accepted.get(name, ())))
    if not (profile := profiles.get(files)) or profile.unreadable:
        profiles.clear()
        profile = profiles[files] = read_profile(context, state, audience, name)
    return profile


def about_table(context: Context, facts: SiteFacts, name: str) -> dict[str, object]:
    listed, sees_whole = facts.tables[name], facts.audience.sees_whole(name)
    table, judged = listed.measures.table, listed.measures.judged
    drifts = [rule for rule in table.rules if isinstance(rule.test, Drift) and sees_whole]
    return {
        "listed": listed,
        "table": table,
        "classes": facts.audience.classes.tables[name],
        "hidden": facts.audience.hidden(name),
        "sheets": calendars.calendar_pages(table.grain, listed.trust.cells),
        "volume": charts.volume_chart(judged),
        "drifts": [(rule, targets.drifting(rule), charts.drift_chart(rule, judged)) for rule in drifts],
        "findings": monitor_findings(context, facts, name),
        "rules": targets.rule_records(context.project, listed.measures),
        "releases": _released(context, facts, name),
        "waivers": _waivers(facts.state, name),
        "usage": facts.usage.get(name),
    }


def _released(context: Context, facts: SiteFacts, name: str) -> list[tuple[Release, list[str]]]:
    """Return each with the partitions that it changed. The latest comes first."""
    found: dict[int, list[str]] = {}
    own = (schema.changes.c.product == name, schema.changes.c.release_id <= facts.release)
    with context.ledger.read() as tx:
        for change in releases.changes(tx, *own):
            found.setdefault(change.release_id, []).append(change.partition)
        made = releases.find(tx, schema.releases.c.id.in_(select(schema.changes.c.release_id).where(*own)))
    # A release of one table can have been made because of any other.
    return [(replace(each, reason="") if facts.redaction.tables else each, found[each.id]) for each in reversed(made)]


def _waivers(state: LedgerState, name: str) -> list[list[Waiver]]:
    found: dict[int, list[Waiver]] = {}
    for waiver in (each for each in state.waivers.values() if each.product == name):
        found.setdefault(waiver.id, []).append(waiver)
    return [found[number] for number in sorted(found, reverse=True)]


def _has_had_a_finding(context: Context, name: str) -> bool:
    """Most tables have had none, and then no load's results need reading."""
    loads, table = (schema.batches, "feed") if name in context.project.feeds else (schema.versions, "product")
    results = schema.results.c
    own = select(results.rule).select_from(loads.join(schema.audits).join(schema.results)).where(loads.c[table] == name)
    with context.ledger.read() as tx:
        return bool(tx.scalar(own.where(results.group == Group.MONITORS, results.rule != MONITORS).limit(1)))


def monitor_findings(
    context: Context, facts: SiteFacts, table: str, partitions: Collection[str] = ()
) -> list[ShownFinding]:
    """Those that wait for an answer come first, and then the newest."""
    if table not in facts.tables or not facts.audience.sees_whole(table) or not _has_had_a_finding(context, table):
        return []
    with facts.summary.only(context, [table]) as part, part.ledger.read() as tx:
        own = [each for each in read_findings(tx, part, table) if not partitions or each.load.partition in partitions]
    found = sorted(own, key=lambda each: each.is_open)[::-1]
    shown = []
    for each in found[:_MOST_SHOWN]:
        result, message = each.result, f"{each.result.rule}. Its details are no longer stored."
        with suppress(TidegateError):
            message = (result := each.shown(context, table)).message
        figure = FigureChart.from_json(result.chart) if result.chart else None
        drawn = finding_chart(figure) if figure else None
        shown.append(ShownFinding(each.load.partition, each.effect, message, figure.title if figure else "", drawn))
    return shown
