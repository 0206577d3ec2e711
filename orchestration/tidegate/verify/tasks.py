"""A consumer's own task, tried again by the query that it declares."""

from functools import partial

from tidegate import prose
from tidegate.engine.database import scratch
from tidegate.ledger.context import Context
from tidegate.project.copies import Copy
from tidegate.publishing.reading import Edition, query
from tidegate.verify.findings import Boundary, Finding, Verdict, or_unverified


def verify_task(context: Context, published: Edition, consumer: Copy) -> list[Finding]:
    return or_unverified(Boundary.TASK, consumer.name, consumer.product, partial(_ask, context, published, consumer))


def _ask(context: Context, published: Edition, consumer: Copy) -> list[Finding]:
    finding = partial(Finding, Boundary.TASK, consumer.name, consumer.product)
    # Every column is worked out, so that an error in one that `expect` does not name still shows.
    tally = f"count(*), count(*) filter ({consumer.expect or 'true'} is not true), count(columns(*))"
    with scratch(context.home.settings.memory_limit) as space:
        _, [(rows, unmet, *_)] = query(space, context.store, published, f"select {tally} from (\n{consumer.query}\n)")
    answer = f"On release {published.release} its query gives {prose.count(int(str(rows)), 'row')}"
    if not rows:
        return [finding(Verdict.GAP, f"{answer}. Its task has nothing to work on; see: tidegate status")]
    if unmet:
        return [
            finding(Verdict.GAP, f"{answer}, and `expect` fails on {unmet:,}. Tell {consumer.owner or 'its owner'}.")
        ]
    return [finding(Verdict.MATCHES, f"{answer}{', as expected' if consumer.expect else ''}.")]
