"""What Tidegate keeps up to date for readers, the warehouse and each managed copy, and what each should hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection

from tidegate import digests, prose
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery import partitions, resend_decisions
from tidegate.pipeline.delivery.partitions import CopyPartition, ReleaseHistory
from tidegate.pipeline.delivery.records import DeliveryState, last_attempt
from tidegate.pipeline.delivery.resend_decisions import ResendChoice, Swap
from tidegate.pipeline.gate.breaking_changes import as_published
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.project.project import Project
from tidegate.project.settings.access import AccessSettings
from tidegate.project.settings.cluster import is_on_s3
from tidegate.quality.classification.classes import versions_on
from tidegate.quality.classification.copy_access import CopyAccess, consents_for, read_copy_access
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.types import Label, Published, ReleaseKind
from tidegate.storage.records import releases, versions
from tidegate.storage.records.published_contracts import PublishedContract
from tidegate.storage.records.state import active_holds

# dbt allows no space in an exposure's name, so no copy can be called this.
WAREHOUSE = "the warehouse"
LABELS_SUFFIX = ".labels.json"
STRAY_LOG = "has a .wal file beside it, from a program that wrote to it, so readers get an error or other rows"


@dataclass(frozen=True)
class Target:
    name: str
    # A table on a server has no file, and goes by its copy's name here.
    path: Path
    shown: str
    products: tuple[str, ...]
    # Missing for the warehouse.
    copy: Copy | None = None
    access: AccessSettings = field(default_factory=AccessSettings)
    # For a file on S3, or an Iceberg table. Its `path` then only stands for it in the ledger.
    url: str = ""

    @property
    def kind(self) -> CopyFormat:
        return self.copy.address.kind if self.copy else CopyFormat.DUCKDB

    @property
    def files(self) -> tuple[Path, ...]:
        beside = (Path(f"{self.path}{LABELS_SUFFIX}"),) if self.kind is CopyFormat.CSV else ()
        return () if self.kind is CopyFormat.POSTGRESQL or self.url else (self.path, *beside)

    @property
    def has_stray_log(self) -> bool:
        """Only Tidegate should write to the warehouse. DuckDB applies a log to whichever file now has the name."""
        return not self.copy and not self.url and Path(f"{self.path}.wal").exists()


@dataclass(frozen=True)
class DueContent:
    """What a target should hold now."""

    target: Target
    snapshot: ReleaseSnapshot
    partitions: tuple[CopyPartition, ...] = ()
    # Partitions whose published rows it does not get, because they are provisional.
    withheld: tuple[str, ...] = ()
    held: bool = False
    # For a copy with side effects: where it keeps the rows that it has, pending a decision or by one.
    stopped: Mapping[Swap, ResendChoice] = field(default_factory=dict)
    terms: CopyAccess = field(default_factory=CopyAccess)
    # The partitions in which its rows are not the published ones, for whatever reason.
    lacking: frozenset[str] = frozenset()

    @property
    def labels(self) -> list[tuple[str, str, str, str, int]]:
        if not (copy := self.target.copy):
            return self.snapshot.labels()
        return [(copy.product, each.partition, each.label.value, each.reason, each.release) for each in self.partitions]

    @property
    def version_ids(self) -> list[int]:
        by_product = self.snapshot.by_product
        return [entry.version.id for name in self.target.products for entry in by_product.get(name, {}).values()]

    @property
    def content(self) -> str:
        """A fingerprint, which changes only if the target has to be written again."""
        terms = [self.terms.digest] if self.terms != CopyAccess() else []
        return digests.of(str(self.target.path), self.rows, self.labels, *terms)

    @property
    def rows(self) -> str:
        """The same, without the labels, and wherever the project's folder is."""
        project, copy = self.snapshot.project, self.target.copy
        tables = [
            (
                project.products[name].relation,
                [(column.name, column.type) for column in project.tables[name].as_read.columns],
                self.snapshot.files(name),
            )
            for name in self.target.products
        ]
        choice = copy and (copy.target, copy.columns, copy.where, copy.escape_formulas)
        return digests.of(tables, choice, *([self.terms.view.digest] if self.terms.view else []))

    @property
    def release(self) -> int:
        """The release whose rows it has: an earlier one, while a hold or a decision keeps newer rows from it."""
        if not (self.held or self.stopped) or not self.lacking:
            return self.snapshot.release
        kept = [each.release for each in self.partitions if each.version_id and each.partition in self.lacking]
        return max(kept or [each.release for each in self.partitions if each.release] or [self.snapshot.release])

    @property
    def note(self) -> str | None:
        if self.held and self.lacking:
            return "It is on hold, so it gets no newer rows. Labels, rollbacks and withdrawals still reach it."
        if not self.withheld:
            return None
        dated = [key for key in self.withheld if key]
        which = f"{prose.count(len(dated), 'partition')} ({prose.span(dated[0], dated[-1])})" if dated else "the table"
        return (
            f"{self.target.name} did not get the newest rows of {which}, because they are provisional. It keeps its "
            "earlier rows there, if it had any. To send provisional rows anyway, set `provisional: true` on the copy."
        )


def target_of(context: Context, copy: Copy) -> Target:
    if copy.address.is_remote:
        path = Path(copy.name if copy.address.kind is CopyFormat.ICEBERG else copy.target)
        return Target(copy.name, path, copy.target, copy.products, copy, context.home.settings.access, copy.target)
    on_a_server = copy.address.kind is CopyFormat.POSTGRESQL
    path = Path(copy.name) if on_a_server else context.home.path(copy.address.location)
    shown = copy.target if copy.address.table else context.home.shown(path)
    return Target(copy.name, path, shown, copy.products, copy, context.home.settings.access)


def targets_of(context: Context) -> list[Target]:
    written = context.home.settings.warehouse
    url, path = (written, Path(written)) if is_on_s3(written) else ("", context.home.path(written))
    return [
        Target(WAREHOUSE, path, url or context.home.shown(path), tuple(context.project.products), url=url),
        *(target_of(context, copy) for copy in context.project.copies.values() if copy.managed),
    ]


def delivered_to(context: Context) -> list[Target]:
    """Return the targets that get deliveries. While Tidegate only observes, that is its own warehouse alone."""
    return targets_of(context)[: 1 if context.home.settings.mode == "observe" else None]


def missing_copy(copy: Copy, what: str) -> TidegateError:
    remedy = f"Run: {NextAction('deliver')}" if copy.managed else f"Ask {copy.owner or 'its owner'} where it is."
    return TidegateError(f"There is no {what}. {remedy}")


@cached_query
def read_history(tx: Connection, product: str) -> ReleaseHistory:
    rollbacks = releases.find(tx, schema.releases.c.kind.in_((ReleaseKind.ROLLBACK, ReleaseKind.WITHDRAWAL)))
    return ReleaseHistory(releases.changes(tx, schema.changes.c.product == product), {each.id for each in rollbacks})


def read_due(tx: Connection, target: Target, published: ReleaseSnapshot, *, heed_holds: bool = True) -> DueContent:
    """Without `heed_holds`, it is what the target should hold once no hold or pending decision keeps it back."""
    if not (copy := target.copy):
        return DueContent(target, published)
    by_partition = published.by_product.get(copy.product, {})
    held = heed_holds and any(hold.subject == copy.name for hold in active_holds(tx))
    last = last_attempt(tx, copy.name, DeliveryState.CLAIMED, DeliveryState.DONE)
    copy_partitions, withheld = partitions.all_published(by_partition), tuple[str, ...]()
    if held:
        holding, since = (last.holding, last.release_id) if last else ([], 0)
        # An earlier rollback may still be waiting for its decision.
        since = 0 if copy.side_effects else since
        copy_partitions = partitions.while_held(
            holding, since, by_partition, read_history(tx, copy.product), copy.provisional
        )
    elif not copy.provisional and any(entry.warned for entry in by_partition.values()):
        cleared = {each.version_id for each in last.holding} if last and not last.provisional else set()
        copy_partitions = partitions.without_warned(by_partition, read_history(tx, copy.product), cleared)
        withheld = tuple(
            each.partition for each in copy_partitions if each.version_id != by_partition[each.partition].version.id
        )
    there = {each.partition for each in copy_partitions if each.version_id}
    gone = {
        key: CopyPartition(key, None, Label.WITHDRAWN, each.reason, each.release)
        for (product, key), each in published.withdrawn.items()
        if product == copy.product and key not in there
    }
    copy_partitions = sorted(
        ({each.partition: each for each in copy_partitions} | gone).values(), key=lambda each: each.partition
    )
    stopped = {}
    if copy.side_effects and last:
        known = resend_decisions.by_swap(tx, copy.name)
        keeps = (ResendChoice.KEEP, ResendChoice.PENDING) if heed_holds else (ResendChoice.KEEP,)
        for swap in resend_decisions.swaps(last.holding, copy_partitions):
            if (choice := known[swap].choice if swap in known else ResendChoice.PENDING) in keeps:
                stopped[swap] = choice
        copy_partitions = resend_decisions.keeping(copy_partitions, stopped)
    if copy_partitions or last:
        never = ((key, why) for (product, key), why in published.unpublished.items() if product == copy.product)
        without_rows = {key: CopyPartition(key, None, Label.STALE, why, 0) for key, why in never}
        copy_partitions = [
            each for _, each in sorted((without_rows | {each.partition: each for each in copy_partitions}).items())
        ]
    copy_partitions, own = _with_versions(tx, copy.product, copy_partitions, published)
    # Rows that are still published stand on the lineage of their latest build.
    same = {key: entry for key, entry in by_partition.items() if key in own and own[key].version.id == entry.version.id}
    built = versions_on({**published.by_product, copy.product: own | same})
    project = _with_its_columns(tx, published.project, copy.product, own, has_published_rows=bool(same))
    declared = project.copies.get(copy.name, copy)
    target = replace(target, copy=(copy := replace(copy, columns=declared.columns, where=declared.where)))
    terms = read_copy_access(tx, project, target.access, copy, built)
    terms = replace(terms, consents=consents_for(copy, published.by_product))
    ours, theirs = ({key: entry.version.digest for key, entry in each.items()} for each in (own, by_partition))
    lacking = frozenset(key for key, _ in ours.items() ^ theirs.items())
    snapshot = replace(published, project=project, by_product={copy.product: own})
    return DueContent(target, snapshot, tuple(copy_partitions), withheld, held, stopped, terms, lacking)


def _with_its_columns(
    tx: Connection, project: Project, product: str, own: Mapping[str, Published], *, has_published_rows: bool
) -> Project:
    """A copy that has only rows from before a breaking change keeps their columns."""
    if has_published_rows or not own or not project.tables[product].versioned:
        return project
    then = project_named(tx, max((entry.version for entry in own.values()), key=lambda version: version.id).project)
    return as_published(project, {product: PublishedContract(then.tables[product], then)})


def _with_versions(
    tx: Connection, product: str, copy_partitions: list[CopyPartition], published: ReleaseSnapshot
) -> tuple[list[CopyPartition], dict[str, Published]]:
    """Look up the versions. One that is no longer published can still turn out to be suspect."""
    known = {entry.version.id: entry.version for entry in published.by_product.get(product, {}).values()}
    older = versions.by_id(tx, {each.version_id for each in copy_partitions if each.version_id} - known.keys())
    if older:
        kept = {version.partition: Published(version, version, 0) for version in older.values()}
        labeller = derivation.read_labeller(tx, published.project, {**published.by_product, product: kept})
        found = {version.partition: labeller.label(version) for version in older.values()}
        bad = {key: each for key, each in found.items() if each.label in (Label.SUSPECT, Label.WITHDRAWN)}
        copy_partitions = [
            each._replace(label=worse.label, reason=worse.reason) if (worse := bad.get(each.partition)) else each
            for each in copy_partitions
        ]
    known |= older
    return copy_partitions, {
        each.partition: Published(known[each.version_id], known[each.version_id], each.release, each.label, each.reason)
        for each in copy_partitions
        if each.version_id
    }


def is_behind(tx: Connection, due: DueContent) -> bool:
    last = last_attempt(tx, due.target.name, DeliveryState.CLAIMED, DeliveryState.DONE, DeliveryState.BROKEN)
    if last is None:
        return bool(due.labels and due.snapshot.release)
    if due.held and not last_attempt(tx, due.target.name, DeliveryState.CLAIMED, DeliveryState.DONE):
        return False
    is_delivered = last.state is DeliveryState.DONE and last.content == due.content
    return not (is_delivered and all(map(Path.exists, due.target.files))) or due.target.has_stray_log
