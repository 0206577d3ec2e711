"""Whether a job that reads on its own timer may do so now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tidegate import prose
from tidegate.errors import TidegateError, suggest
from tidegate.pipeline.delivery.partitions import CopyPartition
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.status.reader import read_status
from tidegate.pipeline.status.values import CopyState, CopyStatus
from tidegate.project.partitions import Period
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Label


@dataclass(frozen=True)
class PullAnswer:
    product: str
    release: int
    # Every reason not to pull.
    reasons: tuple[str, ...]

    @property
    def open(self) -> bool:
        return not self.reasons


def may_pull(
    context: Context, product: str, period: Period = Period(), copy: str | None = None, provisional: bool = False
) -> PullAnswer:
    """Answer for a reader of the warehouse, or of `copy`. The owner of an unmanaged copy reads the warehouse."""
    project = context.project
    grain = project.product(product).table.grain
    own = {name: each for name, each in project.copies.items() if product in each.products}
    if copy is not None and copy not in own:
        raise TidegateError(f"{copy} is not a copy of {product}. {suggest(copy, own)}")
    with context.ledger.read() as tx:
        status = read_status(tx, context, [product])
    table, keys = status.tables[product], project.calendar.overlapping(grain, period)
    asked = status.copies.get(copy or WAREHOUSE)
    source = asked if asked and asked.managed else status.copies[WAREHOUSE]
    holds = (*table.holds, *(hold for hold in status.holds if hold.subject == copy))
    reasons = [f"{hold.subject} is on hold ({hold.actor}: {hold.reason})" for hold in holds]
    if asked and asked.due.terms.refusal:
        reasons.append(asked.due.terms.refusal.rstrip("."))
    else:
        reasons += _not_delivered(source)
    if source.name == WAREHOUSE:
        by_partition = source.due.snapshot.by_product.get(product, {})
        copy_partitions = [
            CopyPartition(
                key, by_partition[key].version.id if key in by_partition else None, Label(label), reason, release
            )
            for name, key, label, reason, release in source.due.labels
            if name == product
        ]
    else:
        copy_partitions = list(source.due.partitions)
    copy_partitions = [each for each in copy_partitions if each.partition in keys]
    if period == Period():
        # A job that names no range takes what there is. A gap in the past must not stop it for good.
        newest = max((each.partition for each in copy_partitions if each.release), default="")
        copy_partitions = [each for each in copy_partitions if each.release or each.partition >= newest]
    accepted = provisional or bool(copy and own[copy].provisional)
    unaccepted = {p.published.version.id for p in table.partitions.values() if p.published and p.needs_opt_in}
    reasons += _absent(project, product, period, [each for each in copy_partitions if each.release])
    reasons += _unfit(product, copy_partitions, set() if accepted else unaccepted)
    return PullAnswer(product, status.release, tuple(reasons))


def _not_delivered(copy: CopyStatus) -> Iterator[str]:
    shown = copy.due.target.shown
    if copy.state in (CopyState.GAP, CopyState.UNREADABLE):
        yield f"{shown} {copy.reason}; run: {copy.next_action}"
    elif copy.state in (CopyState.BEHIND, CopyState.FAILED):
        yield f"{shown} is yet to get release {copy.due.snapshot.release}; run: {copy.next_action}"
    elif copy.state is CopyState.NOT_DUE and copy.due.partitions:
        yield f"{shown} {copy.reason}"


def _named(product: str, keys: Sequence[str]) -> str:
    more = f" and {prose.count(len(keys) - 1, 'later partition')}" if len(keys) > 1 else ""
    return prose.subject(product, keys[0]) + more


def _absent(project: Project, product: str, period: Period, copy_partitions: Sequence[CopyPartition]) -> Iterator[str]:
    grain, there = project.tables[product].grain, sorted(each.partition for each in copy_partitions)
    if not there:
        yield f"nothing of {product} is published{' in that range' if period != Period() else ''}"
    elif grain and period != Period():
        keys = project.calendar.overlapping(grain, period)
        first = max(keys.first, project.first_key(grain)) if period.start else there[0]
        if absent := sorted(set(grain.keys(first, keys.last if period.end else there[-1])).difference(there)):
            yield f"not published: {_named(product, absent)}"


def _unfit(product: str, copy_partitions: Sequence[CopyPartition], warned: set[int]) -> Iterator[str]:
    for label in list(Label)[1:]:
        # What a waiver let through is provisional too, and goes to everyone.
        found = [
            p
            for p in copy_partitions
            if p.label is label and (label is not Label.PROVISIONAL or p.version_id in warned)
        ]
        if found:
            yield f"{label}: {_named(product, [each.partition for each in found])} ({found[0].reason})"
