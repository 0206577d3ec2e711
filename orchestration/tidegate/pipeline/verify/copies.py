"""Published to copy: what a consumer really reads, against what it should hold. No delivery record stands in for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from shutil import copyfile

from tidegate import prose, sql
from tidegate.engines.compare.options import CompareOptions
from tidegate.engines.compare.results import Comparison
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.near_files import near_files
from tidegate.engines.readers.databases.extract import extract
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.delivery.credentials import filled_url, scrubbed
from tidegate.pipeline.delivery.partitions import ReleaseHistory, last_unwarned
from tidegate.pipeline.delivery.rows import rows_for
from tidegate.pipeline.delivery.targets import WAREHOUSE, DueContent, missing_copy, read_due, read_history, target_of
from tidegate.pipeline.delivery.writers import remote
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot, query
from tidegate.pipeline.verify.findings import (
    Boundary,
    Check,
    Explained,
    VerificationFinding,
    differences,
)
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.project import Project
from tidegate.project.settings.access import Mask
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.quality.classification.copy_access import CopyAccess
from tidegate.quality.compare.loading import compare_sides
from tidegate.quality.compare.sides import FileSide, RelationSide, Side
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger.types import Published, Version
from tidegate.storage.records import releases, versions
from tidegate.storage.records.state import active_holds
from tidegate.storage.store.files import Store

# Tidegate wrote the file, so nothing in it is a row of totals or a local spelling.
_AS_WRITTEN = Dialect(total_row="keep", decimal_separator=".")
_MANY_FILES, _FEW_ROWS = 20, 1_000_000


def warehouse_copy(context: Context, product: str) -> Copy:
    """Return one product's table in the warehouse, as the copy that it is."""
    relation = context.project.products[product].relation
    table = sql.name(relation.schema, relation.identifier)
    return Copy(WAREHOUSE, product, f"{context.home.settings.warehouse}#{table}", provisional=True)


def verify_copy(context: Context, published: ReleaseSnapshot, copy: Copy) -> list[VerificationFinding]:
    context.progress(f"Reading {copy.name}")
    check = Check(Boundary.COPY, copy.name, copy.product)
    found = check.run(partial(_verify, check, context, published, copy))
    return [replace(finding, message=scrubbed(_for_a_copy(finding.message), copy.target)) for finding in found]


def _for_a_copy(message: str) -> str:
    """The readers and the comparison speak of a feed's contract and of two sides."""
    message = message.replace("the custom property ", "").replace("The right side", "The copy")
    return message.replace("on the contract's schema object", "under the copy's `dialect`")


@dataclass
class _Reader:
    """A copy that was read once, to be compared with several releases."""

    project: Project
    store: Store
    space: LocalWorkspace
    copy: Copy
    real: Side
    terms: CopyAccess
    _counts: dict[int, int] = field(default_factory=dict)

    def expected(self, by_partition: dict[str, Version]) -> str:
        by_product = {self.copy.product: {key: Published(version, version, 0) for key, version in by_partition.items()}}
        snapshot = ReleaseSnapshot(0, self.project, by_product)
        return rows_for(self.space, self.store, snapshot, self.copy, self.terms)

    def count(self, by_partition: dict[str, Version]) -> int:
        is_filtered = self.copy.where or self.terms.view or self.terms.consents
        for version in by_partition.values():
            if version.id not in self._counts:
                chosen = is_filtered and f"select count(*) from {self.expected({version.partition: version})}"
                whole = version.adjusted_count or version.row_count
                self._counts[version.id] = self.space.value(chosen) if chosen else whole
        return sum(self._counts[version.id] for version in by_partition.values())

    def compare(self, by_partition: dict[str, Version]) -> Comparison:
        copy, table = self.copy, self.project.tables[self.copy.product].as_read
        if view := self.terms.view:
            table = replace(table, columns=view.columns)
        chosen, expected = copy.columns or table.column_names, self.expected(by_partition)
        if copy.address.kind is CopyFormat.EXCEL or (copy.address.kind is CopyFormat.CSV and len(chosen) > 1):
            # There, a row without any value is an empty line.
            expected = f"(from {expected} where regexp_matches(concat({sql.names(chosen)}), '\\S'))"
        options = CompareOptions.of(replace(table, comparison=copy.comparison))
        # An owner may keep columns of their own beside ours.
        options = replace(options, columns=None if copy.managed else chosen)
        redacted = {name for name, mask in view.masks.items() if mask is Mask.REDACT} if view else set()
        key = table.key if set(table.key) <= set(chosen) - redacted else ()
        with self.space.tidied():
            if len(by_partition) > _MANY_FILES and sum(each.row_count for each in by_partition.values()) < _FEW_ROWS:
                # A comparison reads each side several times, and would open every small file each time.
                expected = self.space.kept(f"from {expected}")
            return compare_sides(self.space, RelationSide(copy.product, expected), self.real, key, options)


def _verify(check: Check, context: Context, published: ReleaseSnapshot, copy: Copy) -> list[VerificationFinding]:
    with context.ledger.read() as tx:
        due = read_due(tx, target_of(context, copy), published, heed_holds=False)
        history = read_history(tx, copy.product)
        hold = next((hold for hold in active_holds(tx) if hold.subject == copy.name), None)
        undecided = resend_decisions.pending(tx, [copy.name])
    if not history.changes:
        return []
    shown = context.home.settings.warehouse if copy.name == WAREHOUSE else due.target.shown
    home, store, copy, release = context.home, context.store, due.target.copy or copy, published.release
    wanted, everything = _by_partition(due.snapshot, copy), _by_partition(published, copy)

    def holds(comparison: Comparison) -> str:
        return f"{shown} holds the {prose.count(comparison.right_rows, 'row')} of release {release}"

    def read(space: LocalWorkspace) -> tuple[_Reader, Comparison, VerificationFinding | None]:
        reader = _Reader(due.snapshot.project, store, space, copy, open_copy(home, space, copy, shown), due.terms)
        if not (comparison := reader.compare(wanted)).equal:
            return reader, comparison, None
        return reader, comparison, check.matches(f"{holds(comparison)}.", explained=_withheld(reader, due, everything))

    with near_files(home) as near:
        # A copy that differs is read again here, where the ledger can tell which release it holds.
        is_far = near.is_elsewhere and (due.target.url or due.target.path.is_file())
        if is_far and (match := near.run(lambda space: read(space)[2])):
            return [match]
        reader, comparison, match = read(near.local)
        if match:
            return [match]
        if due.withheld and reader.compare(everything).equal:
            # Only what Tidegate writes can be held to the choice.
            finding = check.gap if copy.managed else check.matches
            return [finding(f"{holds(comparison)}, with provisional ones that it has not opted in to.")]
        if _differs_only_in_spaces(reader, wanted):
            message = f"{shown} has spaces around its values. If they do no harm, set `dialect: {{trim: true}}` on it."
            return [check.gap(message, comparison=comparison)]
        older = next(_older_matches(context, reader, history, release, comparison.right_rows), None)
    message = f"{shown} differs from release {published.release}: {differences(comparison)}. "
    message += f"It holds release {older}. " if older else "It matches no older release. "
    if hold:
        message += f"It is on hold ({hold.actor}: {hold.reason})."
    elif undecided:
        message += (
            "The copy has side effects. Decide whether to send it the new rows, with: "
            f"{NextAction('resend', copy.name, send=True, reason=REASON)} or "
            f"{NextAction('resend', copy.name, keep=True, reason=REASON)}"
        )
    elif copy.managed:
        message += f"Write the copy again with: {NextAction('deliver', again=copy.name)}"
    else:
        message += f"Ask {copy.owner or 'its owner'} to refresh it."
    return [check.gap(message, comparison=comparison, matches_release=older)]


def _by_partition(snapshot: ReleaseSnapshot, copy: Copy) -> dict[str, Version]:
    return {key: entry.version for key, entry in snapshot.by_product.get(copy.product, {}).items()}


def _differs_only_in_spaces(reader: _Reader, wanted: dict[str, Version]) -> bool:
    if reader.copy.managed or not isinstance(real := reader.real, FileSide):
        return False
    trimmed = replace(real, dialect=real.dialect.model_copy(update={"trim": True}))
    return replace(reader, real=trimmed).compare(wanted).equal


def _withheld(reader: _Reader, due: DueContent, everything: dict[str, Version]) -> tuple[Explained, ...]:
    rows = reader.count({key: everything[key] for key in due.withheld})
    return (Explained("provisional", rows, due.note),) if due.note else ()


def open_copy(home: ProjectPaths, space: LocalWorkspace, copy: Copy, shown: str) -> Side:
    address = copy.address
    if address.kind is CopyFormat.POSTGRESQL:
        location = filled_url(address.location)
    elif address.is_remote:
        location = str(remote.fetch(home, space, copy))
        if address.kind is CopyFormat.ICEBERG:
            return RelationSide(shown, sql.read_parquet([Path(location)]))
    else:
        location = str(path := home.path(address.location))
        if not path.is_file():
            raise missing_copy(copy, f"file {home.shown(path)}")
    if address.table:
        extracted = extract(space, location, f"select * from {sql.name(*address.table)}")
        return RelationSide(shown, sql.read_parquet([extracted]))
    # It is read several times, and may be replaced meanwhile.
    return FileSide(shown, copyfile(location, space.new_file(".copy")), _dialect(copy))


def _dialect(copy: Copy) -> Dialect:
    if not copy.managed:
        return copy.dialect
    if copy.address.kind is not CopyFormat.EXCEL:
        return _AS_WRITTEN
    from tidegate.pipeline.delivery.writers.workbooks import DATA_SHEET

    return _AS_WRITTEN.model_copy(update={"sheet": DATA_SHEET})


def _older_matches(context: Context, reader: _Reader, history: ReleaseHistory, latest: int, rows: int) -> Iterator[int]:
    """Yield the releases whose rows the copy holds, newest first. Counting rules out most without a comparison."""
    product = reader.copy.product
    with context.ledger.read() as tx:
        known = versions.by_id(tx, (change.version_id for change in history.changes if change.version_id))
    tried = set()
    for number in sorted({change.release_id for change in history.changes if change.release_id <= latest})[::-1]:
        stacks = history.in_force(number).values()
        for chosen in ([stack[-1] for stack in stacks if stack], [last_unwarned(stack) for stack in stacks]):
            by_partition = {each.partition: known[each.version_id] for each in chosen if each and each.version_id}
            if any(version.expired for version in by_partition.values()):
                continue
            if (ids := frozenset(version.id for version in by_partition.values())) in tried or reader.count(
                by_partition
            ) != rows:
                continue
            tried.add(ids)
            comparison = reader.compare(by_partition)
            with context.ledger.read() as tx:
                then = project_named(tx, releases.get(tx, number).project).tables[product].as_read.column_names
            # Columns that were added or dropped since are no difference from that release.
            missing = tuple(name for name in comparison.missing_columns if name in then)
            extra = tuple(name for name in comparison.extra_columns if name not in then)
            if replace(comparison, missing_columns=missing, extra_columns=extra).equal:
                yield number


def verify_task(context: Context, published: ReleaseSnapshot, consumer: Copy) -> list[VerificationFinding]:
    """Try a consumer's own task again, by the query that it declares."""
    check = Check(Boundary.TASK, consumer.name, consumer.product)
    return check.run(partial(_ask, check, context, published, consumer))


def _ask(check: Check, context: Context, published: ReleaseSnapshot, consumer: Copy) -> list[VerificationFinding]:
    # Every column is worked out, so that an error in one that `expect` does not name still shows.
    tally = f"count(*), count(*) filter ({consumer.expect or 'true'} is not true), count(columns(*))"
    store, memory_limit = context.store, context.home.settings.memory_limit

    def ask(outer: LocalWorkspace) -> tuple[object, ...]:
        # A query locks its workspace's settings for good.
        with open_workspace(memory_limit, within=outer.folder) as space:
            _, [row] = query(space, store, published, f"select {tally} from (\n{consumer.query}\n)")
        return row

    with near_files(context.home) as near:
        rows, unmet, *_ = near.run(ask)
    answer = f"On release {published.release} its query gives {prose.count(int(str(rows)), 'row')}"
    if not rows:
        return [check.gap(f"{answer}. This consumer has no data to work with; see: {NextAction('status')}")]
    if unmet:
        return [check.gap(f"{answer}, and `expect` fails on {unmet:,}. Tell {consumer.owner or 'its owner'}.")]
    return [check.matches(f"{answer}{', as expected' if consumer.expect else ''}.")]
