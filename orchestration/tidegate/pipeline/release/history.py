"""What a product held after each of its releases: the rows, one figure, and the labels as they are known today."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from sqlalchemy import Connection, select

from tidegate.grouping import grouped
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.labels.derivation import Labelled
from tidegate.project.project import Project
from tidegate.quality.lineage.totals.names import Measure
from tidegate.quality.lineage.totals.sums import Sum
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Label, Release, ReleaseKind, Version
from tidegate.storage.records import releases, versions


@dataclass(frozen=True)
class Contents:
    release: Release
    # By partition: all that the product held then, and those that this release published.
    held: dict[str, Version]
    published: frozenset[str]


@dataclass(frozen=True)
class ReleaseFigures:
    release: int
    made_at: datetime
    kind: ReleaseKind
    rows: int
    # Missing if it is not known.
    total: Decimal | None
    # Against the release that it is shown beside.
    change: Decimal | None
    # How many partitions have each.
    labels: dict[Label, int]


def releases_of(tx: Connection, product: str) -> list[int]:
    """Return the releases that changed it, oldest first."""
    own = select(schema.changes.c.release_id).where(schema.changes.c.product == product)
    return sorted(tx.scalars(own.distinct()))


def contents_at(tx: Connection, product: str, numbers: Collection[int]) -> list[Contents]:
    """`numbers` are some of `releases_of`."""
    held, found = dict[str, int | None](), []
    changes = releases.changes(tx, schema.changes.c.product == product)
    for number, own in grouped(changes, lambda change: change.release_id).items():
        held |= {change.partition: change.version_id for change in own}
        if number in numbers:
            known = versions.by_id(tx, filter(None, held.values()))
            published = frozenset(change.partition for change in own if change.version_id)
            found.append(Contents(releases.get(tx, number), {k: known[v] for k, v in held.items() if v}, published))
    return found


def versions_in(listed: Sequence[Contents]) -> list[Version]:
    return list({version.id: version for each in listed for version in each.held.values()}.values())


def labels_of(tx: Connection, project: Project, product: str, held: Sequence[Version]) -> dict[int, Labelled]:
    """Return them by version. One that is published has the label that its readers see."""
    by_product = derivation.read_labels(tx, project).by_product
    labeller = derivation.read_labeller(tx, project, by_product)
    labeller.inputs.load(held)
    found = {version.id: labeller.label(version) for version in held}
    # That another product failed its audit on the same input is on record only with the release.
    went_out = schema.changes.c.product == product, schema.changes.c.label == Label.PROVISIONAL
    for change in releases.changes(tx, *went_out, schema.changes.c.warned.is_(False)):
        if change.version_id in found and found[change.version_id].label is Label.GOOD:
            found[change.version_id] = Labelled(Label.PROVISIONAL, f"it went out so in release {change.release_id}")
    return found | {e.version.id: Labelled(e.label, e.label_reason) for e in by_product.get(product, {}).values()}


def figures_at(
    contents: Contents,
    labels: Mapping[int, Labelled],
    sums: Mapping[int, Sum] | None,
    measure: Measure,
    beside: ReleaseFigures | None = None,
) -> ReleaseFigures:
    held, release, total = contents.held.values(), contents.release, None
    if sums is not None and all(version.id in sums for version in held):
        summed = sum((sums[version.id] for version in held), Sum())
        # Rows without any value may be from before the column was there.
        total = summed.figure(measure) if summed.count or not any(each.row_count for each in held) else None
    counts = Counter(labels[version.id].label for version in held)
    by_label = {label: counts[label] for label in Label if counts[label]}
    change = total - beside.total if beside and beside.total is not None and total is not None else None
    rows = sum(version.row_count for version in held)
    return ReleaseFigures(release.id, release.made_at, release.kind, rows, total, change, by_label)
