"""Which partitions lack their newest rows because something was stopped, and why. Pure."""

from collections.abc import Sequence

from tidegate import prose
from tidegate.pipeline.gate.blocks import Block
from tidegate.pipeline.gate.decision import HOLD, REVISION, SIBLING
from tidegate.pipeline.gate.inputs import keys_read, keys_within
from tidegate.pipeline.gate.plan import partitions_in
from tidegate.pipeline.gate.readiness import UPSTREAM, Readiness
from tidegate.pipeline.gate.timeliness import is_excused
from tidegate.project.partitions import WHOLE, Period
from tidegate.project.project import Product, Project
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState


def stale_partitions(project: Project, state: LedgerState, blocks: Sequence[Block]) -> dict[PartitionId, str]:
    """A reason says what happened, so that it stays true between a remedy and the run that follows it."""
    readiness, by_partition_id = Readiness(project, state), {block.partition_id: block for block in blocks}
    found: dict[PartitionId, str] = {}
    short: dict[str, list[str]] = {}
    for name, product in project.products.items():
        own = {key for other, key in by_partition_id if other == name}
        if own or not project.ancestors(name).isdisjoint((*state.quarantined, *short)):
            for key in sorted(own.union(partitions_in(project, state, product, Period()))):
                block = by_partition_id.get((name, key))
                if why := _why_short(readiness, product, key, block, short):
                    found[name, key] = why
                    # Without rows or input it is like a day that never came, which makes nothing below it stale.
                    if not (block and block.lost_its_input) or key in state.published.get(name, ()):
                        short.setdefault(name, []).append(key)
    return found


def _why_short(
    readiness: Readiness, product: Product, key: str, block: Block | None, short: dict[str, list[str]]
) -> str | None:
    project, state = readiness.project, readiness.state
    entry = state.published.get(product.name, {}).get(key)
    if not entry and is_excused(project, state, product.name, key):
        return None
    # A table without partitions rebuilds no partition that is published, so no newer version of that is waiting.
    only_dated = bool(entry and key != WHOLE)
    start = "a newer version" if entry else "it"
    for batch in readiness.unwaived_quarantine(product, key):
        if batch.partition or not only_dated:
            return f"{start} waits for {prose.subject(batch.feed, batch.partition)}, which is in quarantine"
    if block and (why := _why_refused(block, changes_rows=not entry or entry.version.digest != block.version.digest)):
        return f"{start} {why}"
    for name in product.upstream if not block else ():
        for other in keys_within(short.get(name, ()), keys_read(project, product, key, name)):
            if other or not only_dated:
                return f"{start} waits for {prose.subject(name, other)}"
    return None


def _why_refused(block: Block, *, changes_rows: bool) -> str | None:
    if rules := [each.name for each in block.objections if each.is_rule]:
        return f"was blocked by {', '.join(rules[:3])}{f' and {len(rules) - 3} more' if rules[3:] else ''}"
    names = {each.name for each in block.objections}
    # Figures that change only by a numbered revision are meant to stay as they are.
    if not changes_rows or REVISION in names:
        return None
    if HOLD in names:
        return "was stopped by a hold"
    if SIBLING in names:
        return "was kept back, because another product failed its audit on the same new input"
    if UPSTREAM in names:
        return "was kept back, because a product that it reads was not published"
    return f"was refused at the gate ({', '.join(sorted(names))})"
