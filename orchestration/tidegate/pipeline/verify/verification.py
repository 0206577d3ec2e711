"""Runs a verification, and records it. The command, the Dagster job and the closing of an incident all come here."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from tidegate import clock, scratch
from tidegate.engines.near_files import near_files
from tidegate.errors import TidegateError, suggest
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot, read_snapshot
from tidegate.pipeline.verify.copies import verify_copy, verify_task, warehouse_copy
from tidegate.pipeline.verify.findings import Boundary, Check, Verification, VerificationFinding, VerificationOutcome
from tidegate.pipeline.verify.publications import verify_publication
from tidegate.pipeline.verify.sources import verify_feed
from tidegate.pipeline.verify.transformations import verify_transformation
from tidegate.project.contracts.copies import Copy
from tidegate.project.partitions import Period
from tidegate.quality.classification.masking import Masker
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add, add_all
from tidegate.storage.ledger.schema.copies import verification_findings, verifications
from tidegate.storage.records import releases
from tidegate.storage.records.stages import RunStage, StageStatus, measured

# Each further try means that a release was made while the copies were being read.
_TRIES = 3


def verify(
    context: Context, products: Collection[str] = (), period: Period = Period(), *, rebuild: bool = False
) -> Verification:
    """Verify some products, or all, from their sources to their copies. Copies are compared whole, in any period."""
    context = _as_read(context)
    project = context.project
    named = [project.product(name).name for name in products] or list(project.products)
    way = {table for name in named for table in (name, *project.ancestors(name))} if products else project.tables
    snapshot, found = read_snapshot(context), list[VerificationFinding]()
    with near_files(context.home) as near, scratch.folder() as folder:
        for name in (name for name in project.feeds if name in way):
            found += verify_feed(context, near, name, period)
        rebuilder = None
        if rebuild:
            from tidegate.pipeline.verify.rebuild import Rebuilder

            rebuilder = Rebuilder(context, Path(folder))
        for name, product in ((name, product) for name, product in project.products.items() if name in way):
            keys = project.calendar.overlapping(product.table.grain, period)
            if by_partition := {key: entry for key, entry in snapshot.by_product.get(name, {}).items() if key in keys}:
                check = Check(Boundary.TRANSFORMED, name, name)
                found += check.run(partial(verify_transformation, check, context, product, by_partition, keys))
                found += rebuilder.verify(name, by_partition) if rebuilder else []
            check = Check(Boundary.PUBLISHED, name, name)
            found += check.run(partial(verify_publication, check, context, near, snapshot, keys))
    copies = [warehouse_copy(context, name) for name in named]
    copies += [copy for copy in project.copies.values() if not set(named).isdisjoint(copy.products)]
    snapshot, of_copies = _read_copies(context, copies)
    return _record(context, snapshot.release, found + of_copies)


def verify_as_a_stage(context: Context, products: Collection[str], period: Period, *, rebuild: bool) -> Verification:
    """A verification that was asked for by itself is a stage in the logs, metrics and costs."""
    project = context.project
    named = [project.product(name).name for name in products] or list(project.products)
    with measured(context, RunStage.VERIFY, named) as tally:
        made = verify(context, products, period, rebuild=rebuild)
        with context.ledger.read() as tx:
            by_product = releases.published(tx)
        for name in named:
            keys = project.calendar.overlapping(project.tables[name].grain, period)
            tally.records += sum(
                each.version.row_count for key, each in by_product.get(name, {}).items() if key in keys
            )
        tally.status = StageStatus.OK if made.passed else StageStatus.REFUSED
    return made


def verify_copies(context: Context, names: Collection[str]) -> Verification:
    """Verify only these copies, and try their consumers' queries."""
    context = _as_read(context)
    known = context.project.copies
    for name in names:
        if name not in known:
            raise TidegateError(f"{name} is not a copy. {suggest(name, known)}")
    snapshot, found = _read_copies(context, [known[name] for name in names])
    return _record(context, snapshot.release, found)


def _as_read(context: Context) -> Context:
    """Verify what readers have, and not a breaking change that is yet to be released."""
    return replace(context, project=read_snapshot(with_added_copies(context)).project)


def _read_copies(context: Context, copies: Sequence[Copy]) -> tuple[ReleaseSnapshot, list[VerificationFinding]]:
    for _ in range(_TRIES):
        snapshot, found = read_snapshot(context), list[VerificationFinding]()
        for copy in copies:
            # While Tidegate only observes, it writes no copy but its own warehouse.
            is_due = not copy.managed or copy.name == WAREHOUSE or context.home.settings.mode != "observe"
            found += verify_copy(context, snapshot, copy) if copy.target and is_due else []
            found += verify_task(context, snapshot, copy) if copy.query and snapshot.release else []
        if read_snapshot(context).release == snapshot.release:
            break
    return snapshot, found


def _masked(masker: Masker, finding: VerificationFinding) -> VerificationFinding:
    message = masker.error(finding.message) if finding.outcome is VerificationOutcome.UNVERIFIED else finding.message
    return replace(finding, message=message, comparison=finding.comparison and masker.comparison(finding.comparison))


def _record(context: Context, release: int, found: Sequence[VerificationFinding]) -> Verification:
    masked = (_masked(masker_for(context, finding.table), finding) for finding in found)
    findings = tuple(sorted(masked, key=lambda finding: list(Boundary).index(finding.boundary)))
    words = context.store.put_json("evidence", [finding.message for finding in findings])
    with context.ledger.write() as tx:
        passed = not any(finding.fails for finding in findings)
        signed = {"actor": context.actor, "run": context.run, "at": clock.now()}
        number = add(tx, verifications, words=words, release=release, passed=passed, **signed)
        kept = ("boundary", "subject", "table", "outcome", "matches_release")
        rows = [
            {"verification_id": number, "position": position, **{name: getattr(finding, name) for name in kept}}
            for position, finding in enumerate(findings)
        ]
        add_all(tx, verification_findings, rows)
    return Verification(number, release, findings)
