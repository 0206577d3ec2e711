"""What monitors found in a table's loads, as its page shows it."""

from contextlib import suppress
from dataclasses import dataclass

from tidegate.errors import TidegateError
from tidegate.frontends.web.charts import Chart, finding_chart
from tidegate.pipeline.intake.monitor_answers import read_findings
from tidegate.quality.monitors.charts import FigureChart
from tidegate.storage.context import Context

_MOST_SHOWN = 6


@dataclass(frozen=True)
class ShownFinding:
    partition: str
    effect: str
    message: str
    title: str
    chart: Chart | None


def monitor_findings(context: Context, table: str) -> list[ShownFinding]:
    """Those that wait for an answer come first, and then the newest."""
    with context.ledger.read() as tx:
        found = sorted(read_findings(tx, context, table), key=lambda each: each.is_open)[::-1]
    shown = []
    for each in found[:_MOST_SHOWN]:
        result, message = each.result, f"{each.result.rule}. Its details are no longer stored."
        with suppress(TidegateError):
            message = (result := each.shown(context, table)).message
        figure = FigureChart.from_json(result.chart) if result.chart else None
        drawn = finding_chart(figure) if figure else None
        shown.append(ShownFinding(each.load.partition, each.effect, message, figure.title if figure else "", drawn))
    return shown
