"""Whether a job that reads on its own timer may do so now."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tidegate import prose
from tidegate.delivery.choosing import Portion, all_published
from tidegate.delivery.targets import Target, is_behind, read_due, target_of, targets_of
from tidegate.errors import TidegateError, suggest
from tidegate.ledger.context import Context
from tidegate.ledger.records import Label
from tidegate.ledger.state import active_holds
from tidegate.project.partitions import Period
from tidegate.project.project import Project
from tidegate.publishing.reading import current_edition


@dataclass(frozen=True)
class Answer:
    product: str
    release: int
    # Every reason not to pull.
    reasons: tuple[str, ...]

    @property
    def open(self) -> bool:
        return not self.reasons


def may_pull(
    context: Context, product: str, period: Period = Period(), copy: str | None = None, provisional: bool = False
) -> Answer:
    """Answer for a reader of the warehouse, or of `copy`. The owner of an unmanaged copy reads the warehouse."""
    project = context.project
    grain = project.product(product).table.grain
    own = {name: each for name, each in project.copies.items() if product in each.products}
    if copy is not None and copy not in own:
        raise TidegateError(f"{copy} is no copy of {product}. {suggest(copy, own)}")
    warehouse, *managed = targets_of(context)
    target: Target = next((each for each in managed if each.name == copy), warehouse)
    with context.ledger.read() as tx:
        published = current_edition(tx, project)
        due = read_due(tx, target, published)
        covering = {product, copy, *project.ancestors(product)}
        reasons = [
            f"{hold.subject} is on hold ({hold.actor}: {hold.reason})"
            for hold in active_holds(tx)
            if hold.subject in covering
        ]
        asked = read_due(tx, target_of(context, own[copy]), published) if copy and not target.copy else due
        if asked.terms.refusal:
            reasons.append(asked.terms.refusal.rstrip("."))
        elif is_behind(tx, due):
            reasons.append(f"{target.shown} is yet to get release {published.release}; run: tidegate deliver")
    shelf, keys = published.shelves.get(product, {}), project.calendar.overlapping(grain, period)
    portions = [each for each in (due.portions if target.copy else all_published(shelf)) if each.partition in keys]
    if not target.copy:
        portions += [
            Portion(key, None, Label.WITHDRAWN, each.reason, each.release)
            for (name, key), each in published.withdrawn.items()
            if name == product and key in keys
        ]
    accepted = provisional or bool(copy and own[copy].provisional)
    warned = set() if accepted else {entry.version.id for entry in shelf.values() if entry.warned}
    reasons += _absent(project, product, period, portions)
    reasons += _unfit(product, portions, warned)
    return Answer(product, published.release, tuple(reasons))


def _named(product: str, keys: Sequence[str]) -> str:
    more = f" and {prose.count(len(keys) - 1, 'later partition')}" if len(keys) > 1 else ""
    return prose.subject(product, keys[0]) + more


def _absent(project: Project, product: str, period: Period, portions: Sequence[Portion]) -> Iterator[str]:
    grain, there = project.tables[product].grain, sorted(each.partition for each in portions)
    if not there:
        yield f"nothing of {product} is published{' in that range' if period != Period() else ''}"
    elif grain and period != Period():
        keys = project.calendar.overlapping(grain, period)
        first = max(keys.first, project.first_key(grain)) if period.start else there[0]
        if absent := sorted(set(grain.keys(first, keys.last if period.end else there[-1])).difference(there)):
            yield f"not published: {_named(product, absent)}"


def _unfit(product: str, portions: Sequence[Portion], warned: set[int]) -> Iterator[str]:
    for label in list(Label)[1:]:
        # What a waiver let through is provisional too, and goes to everyone.
        found = [p for p in portions if p.label is label and (label is not Label.PROVISIONAL or p.version_id in warned)]
        if found:
            yield f"{label}: {_named(product, [each.partition for each in found])} ({found[0].reason})"
