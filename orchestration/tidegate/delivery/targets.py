"""What Tidegate keeps up to date for readers, the warehouse and each managed copy, and what each should hold."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection

from tidegate import digests, prose
from tidegate.delivery import choosing, decisions
from tidegate.delivery.choosing import History, Portion
from tidegate.delivery.decisions import Choice, Swap
from tidegate.delivery.records import Stage, last_attempt
from tidegate.ledger import releases, schema, versions
from tidegate.ledger.context import Context
from tidegate.ledger.records import Label, Published, ReleaseKind
from tidegate.ledger.remembering import remembered
from tidegate.ledger.state import active_holds
from tidegate.policy.classifying import versions_on
from tidegate.policy.consent import consents_for
from tidegate.policy.terms import Terms, read_terms
from tidegate.project.access_settings import AccessSettings
from tidegate.project.copies import Copy, Kind
from tidegate.project.platform_settings import is_on_s3
from tidegate.publishing import labels
from tidegate.publishing.reading import Edition

# dbt allows no space in an exposure's name, so no copy can be called this.
WAREHOUSE = "the warehouse"
LABELS_SUFFIX = ".labels.json"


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
    def kind(self) -> Kind:
        return self.copy.address.kind if self.copy else Kind.DUCKDB

    @property
    def files(self) -> tuple[Path, ...]:
        beside = (Path(f"{self.path}{LABELS_SUFFIX}"),) if self.kind is Kind.CSV else ()
        return () if self.kind is Kind.POSTGRESQL or self.url else (self.path, *beside)


@dataclass(frozen=True)
class Due:
    """What a target should hold now."""

    target: Target
    edition: Edition
    portions: tuple[Portion, ...] = ()
    # Partitions whose published rows it does not get, because they are provisional.
    withheld: tuple[str, ...] = ()
    held: bool = False
    # For a copy with side effects: where it keeps the rows that it has, pending a decision or by one.
    stopped: Mapping[Swap, Choice] = field(default_factory=dict)
    terms: Terms = field(default_factory=Terms)
    # The partitions in which its rows are not the published ones, for whatever reason.
    lacking: frozenset[str] = frozenset()

    @property
    def labels(self) -> list[tuple[str, str, str, str, int]]:
        if not (copy := self.target.copy):
            return self.edition.labels()
        return [(copy.product, each.partition, each.label.value, each.reason, each.release) for each in self.portions]

    @property
    def version_ids(self) -> list[int]:
        shelves = self.edition.shelves
        return [entry.version.id for name in self.target.products for entry in shelves.get(name, {}).values()]

    @property
    def content(self) -> str:
        """A fingerprint, which changes only if the target has to be written again."""
        return digests.of(
            str(self.target.path), self.rows, self.labels, *([self.terms.digest] if self.terms != Terms() else [])
        )

    @property
    def rows(self) -> str:
        """The same, without the labels, and wherever the project's folder is."""
        project, copy = self.edition.project, self.target.copy
        tables = [
            (
                project.products[name].relation,
                [(column.name, column.type) for column in project.tables[name].as_read.columns],
                self.edition.files(name),
            )
            for name in self.target.products
        ]
        choice = copy and (copy.target, copy.columns, copy.where, copy.escape_formulas)
        return digests.of(tables, choice, *([self.terms.view.digest] if self.terms.view else []))

    @property
    def release(self) -> int:
        """The release whose rows it has: an earlier one, while a hold or a decision keeps newer rows from it."""
        if not (self.held or self.stopped) or not self.lacking:
            return self.edition.release
        kept = [each.release for each in self.portions if each.version_id and each.partition in self.lacking]
        return max(kept or [each.release for each in self.portions if each.release] or [self.edition.release])

    @property
    def note(self) -> str | None:
        if self.held and self.lacking:
            return "It is on hold, so it gets labels and loses what is taken back, but gets no newer rows."
        if not self.withheld:
            return None
        dated = [key for key in self.withheld if key]
        which = f"{prose.count(len(dated), 'partition')} ({prose.span(dated[0], dated[-1])})" if dated else "the table"
        return f"It has not opted in to provisional data, so it keeps earlier rows, or none, for {which}."


def target_of(context: Context, copy: Copy) -> Target:
    if copy.address.is_remote:
        path = Path(copy.name if copy.address.kind is Kind.ICEBERG else copy.target)
        return Target(copy.name, path, copy.target, copy.products, copy, context.home.settings.access, copy.target)
    on_a_server = copy.address.kind is Kind.POSTGRESQL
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


@remembered
def read_history(tx: Connection, product: str) -> History:
    rollbacks = releases.find(tx, schema.releases.c.kind.in_((ReleaseKind.ROLLBACK, ReleaseKind.WITHDRAWAL)))
    return History(releases.changes(tx, schema.changes.c.product == product), {each.id for each in rollbacks})


def read_due(tx: Connection, target: Target, published: Edition, *, heed_holds: bool = True) -> Due:
    """Without `heed_holds`, it is what the target should hold once no hold or pending decision keeps it back."""
    if not (copy := target.copy):
        return Due(target, published)
    shelf = published.shelves.get(copy.product, {})
    held = heed_holds and any(hold.subject == copy.name for hold in active_holds(tx))
    last = last_attempt(tx, copy.name, Stage.CLAIMED, Stage.DONE)
    portions, withheld = choosing.all_published(shelf), tuple[str, ...]()
    if held:
        holding, since = (last.holding, last.release_id) if last else ([], 0)
        # An earlier rollback may still be waiting for its decision.
        since = 0 if copy.side_effects else since
        portions = choosing.while_held(holding, since, shelf, read_history(tx, copy.product), copy.provisional)
    elif not copy.provisional and any(entry.warned for entry in shelf.values()):
        cleared = {each.version_id for each in last.holding} if last and not last.provisional else set()
        portions = choosing.without_warned(shelf, read_history(tx, copy.product), cleared)
        withheld = tuple(each.partition for each in portions if each.version_id != shelf[each.partition].version.id)
    there = {each.partition for each in portions if each.version_id}
    gone = {
        key: Portion(key, None, Label.WITHDRAWN, each.reason, each.release)
        for (product, key), each in published.withdrawn.items()
        if product == copy.product and key not in there
    }
    portions = sorted(({each.partition: each for each in portions} | gone).values(), key=lambda each: each.partition)
    stopped = {}
    if copy.side_effects and last:
        known, keeps = decisions.by_swap(tx, copy.name), (Choice.KEEP, Choice.PENDING) if heed_holds else (Choice.KEEP,)
        for swap in decisions.swaps(last.holding, portions):
            if (choice := known[swap].choice if swap in known else Choice.PENDING) in keeps:
                stopped[swap] = choice
        portions = decisions.keeping(portions, stopped)
    if portions or last:
        never = ((key, why) for (product, key), why in published.unpublished.items() if product == copy.product)
        without_rows = {key: Portion(key, None, Label.STALE, why, 0) for key, why in never}
        portions = [each for _, each in sorted((without_rows | {each.partition: each for each in portions}).items())]
    portions, own = _shelved(tx, copy.product, portions, published)
    # Rows that are still published stand on the lineage of their latest build.
    same = {key: entry for key, entry in shelf.items() if key in own and own[key].version.id == entry.version.id}
    built = versions_on({**published.shelves, copy.product: own | same})
    terms = read_terms(tx, published.project, target.access, copy, built)
    terms = replace(terms, consents=consents_for(copy, published.shelves))
    ours, theirs = ({key: entry.version.digest for key, entry in each.items()} for each in (own, shelf))
    lacking = frozenset(key for key, _ in ours.items() ^ theirs.items())
    edition = replace(published, shelves={copy.product: own})
    return Due(target, edition, tuple(portions), withheld, held, stopped, terms, lacking)


def _shelved(
    tx: Connection, product: str, portions: list[Portion], published: Edition
) -> tuple[list[Portion], dict[str, Published]]:
    """Look up the versions. One that is no longer published can still turn out to be suspect."""
    known = {entry.version.id: entry.version for entry in published.shelves.get(product, {}).values()}
    older = versions.by_id(tx, {each.version_id for each in portions if each.version_id} - known.keys())
    if older:
        kept = {version.partition: Published(version, version, 0) for version in older.values()}
        labeller = labels.read_labeller(tx, published.project, {**published.shelves, product: kept})
        found = {version.partition: labeller.label(version) for version in older.values()}
        bad = {key: each for key, each in found.items() if each.label in (Label.SUSPECT, Label.WITHDRAWN)}
        portions = [
            each._replace(label=worse.label, reason=worse.reason) if (worse := bad.get(each.partition)) else each
            for each in portions
        ]
    known |= older
    return portions, {
        each.partition: Published(known[each.version_id], known[each.version_id], each.release, each.label, each.reason)
        for each in portions
        if each.version_id
    }


def is_behind(tx: Connection, due: Due) -> bool:
    last = last_attempt(tx, due.target.name, Stage.CLAIMED, Stage.DONE, Stage.BROKEN)
    if last is None:
        return bool(due.labels and due.edition.release)
    if due.held and not last_attempt(tx, due.target.name, Stage.CLAIMED, Stage.DONE):
        return False
    return last.state is not Stage.DONE or last.content != due.content or not all(map(Path.exists, due.target.files))
