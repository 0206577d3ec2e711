"""A consumer's own task, tried again by the query that it declares."""

from functools import partial

from tidegate import prose
from tidegate.engines.workspace import open_workspace
from tidegate.next_action import NextAction
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot, query
from tidegate.pipeline.verify.findings import Boundary, VerificationFinding, VerificationOutcome, or_unverified
from tidegate.project.contracts.copies import Copy
from tidegate.storage.context import Context


def verify_task(context: Context, published: ReleaseSnapshot, consumer: Copy) -> list[VerificationFinding]:
    return or_unverified(Boundary.TASK, consumer.name, consumer.product, partial(_ask, context, published, consumer))


def _ask(context: Context, published: ReleaseSnapshot, consumer: Copy) -> list[VerificationFinding]:
    finding = partial(VerificationFinding, Boundary.TASK, consumer.name, consumer.product)
    # Every column is worked out, so that an error in one that `expect` does not name still shows.
    tally = f"count(*), count(*) filter ({consumer.expect or 'true'} is not true), count(columns(*))"
    with open_workspace(context.home.settings.memory_limit) as space:
        _, [(rows, unmet, *_)] = query(space, context.store, published, f"select {tally} from (\n{consumer.query}\n)")
    answer = f"On release {published.release} its query gives {prose.count(int(str(rows)), 'row')}"
    if not rows:
        return [
            finding(
                VerificationOutcome.GAP,
                f"{answer}. This consumer has no data to work with; see: {NextAction('status')}",
            )
        ]
    if unmet:
        return [
            finding(
                VerificationOutcome.GAP,
                f"{answer}, and `expect` fails on {unmet:,}. Tell {consumer.owner or 'its owner'}.",
            )
        ]
    return [finding(VerificationOutcome.MATCHES, f"{answer}{', as expected' if consumer.expect else ''}.")]
