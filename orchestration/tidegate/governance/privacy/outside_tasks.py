"""Where a person may be outside the store: in copies, at the source, and in the project's own files."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import select

from tidegate import prose
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import TidegateError
from tidegate.governance.privacy.requests import Task
from tidegate.governance.privacy.side_files import files_below, holds, own_dagster_home
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery.records import DeliveryState
from tidegate.pipeline.delivery.targets import delivered_to, targets_of
from tidegate.pipeline.intake.erased import files
from tidegate.pipeline.intake.erased.replacement import Editor, Matches, Swap
from tidegate.pipeline.verify.copies import open_copy, warehouse_copy
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.source_files import read_sources
from tidegate.quality.compare.sides import FileSide, RelationSide
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema import governance
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.records import audit_log, batches

# Tidegate drafts what is in these folders, and people then make it their own.
_WRITTEN_FOR_PEOPLE = ("postmortems", "regressions")


@dataclass(frozen=True)
class InCopy:
    copy: Copy
    # Tidegate writes it. While it only observes, it writes none but the warehouse.
    written: bool
    # Missing if it could not be read.
    rows: list[Matches] | None


def in_copies(context: Context, space: LocalWorkspace, swap: Swap, products: Collection[str]) -> list[InCopy]:
    """Read the real copies of some products."""
    context = with_added_copies(context)
    written, project = {target.name for target in delivered_to(context)}, context.project
    copies = [warehouse_copy(context, name) for name in project.products if name in products]
    copies += [copy for copy in project.copies.values() if copy.target and copy.product in products]
    return [InCopy(copy, copy.name in written, _rows_in(context, space, swap, copy)) for copy in copies]


def _rows_in(context: Context, space: LocalWorkspace, swap: Swap, copy: Copy) -> list[Matches] | None:
    context.progress(f"Reading {copy.name}")
    editor = Editor(swap, context.project.tables[copy.product], only_looks=True)
    try:
        with space.tidied():
            side = open_copy(context.home, space, copy, copy.name)
            assert isinstance(side, FileSide | RelationSide)
            path = side.path if isinstance(side, FileSide) else space.write_parquet(f"from {side.relation}")
            outside_rows = files.rewrite(space, path, editor) and not editor.met
    except (TidegateError, OSError, EngineError):
        return None
    return editor.met if editor.searched and not outside_rows else None


def _holding(found: InCopy) -> str:
    return "could not be read" if found.rows is None else f"holds {prose.count(len(found.rows), 'row')} of the person"


def export_tasks(copies: Collection[InCopy]) -> Iterator[Task]:
    for found in copies:
        if found.rows is None or not found.written:
            text = (
                f"The copy {found.copy.name} {_holding(found)}. "
                "For the export, send the data that you keep on this person, or have derived from it."
            )
            yield Task(found.copy.name, found.copy.owner, text)


def copy_tasks(context: Context, copies: Collection[InCopy]) -> Iterator[Task]:
    for found in copies:
        copy = found.copy
        if found.rows == [] and copy.side_effects:
            text = (
                f"The copy {copy.name} is erased, but its side effects were not repeated. "
                "Erase the person in the systems that it feeds."
            )
        elif found.rows == []:
            continue
        elif found.written:
            text = (
                f"{copy.name} {_holding(found)}. "
                f"Its delivery is queued: fix what stops the delivery, and run: {NextAction('deliver')}"
            )
        else:
            text = f"The copy {copy.name} {_holding(found)}. Refresh it, and erase what you made from it."
        yield Task(copy.name, copy.owner, text)
    now = {str(target.path) for target in targets_of(context)}
    with context.ledger.read() as tx:
        done = select(deliveries.c.copy, deliveries.c.location).where(deliveries.c.state == DeliveryState.DONE)
        for name, location in ((row.copy, row.location) for row in tx.execute(done.distinct())):
            # A table on a server goes by its copy's name.
            if location not in now and (Path(location).exists() or location == name or location.startswith("s3:/")):
                text = f"Tidegate once wrote {name} to {location}, and no longer does. Remove what is there."
                yield Task(location, None, text)


def source_tasks(context: Context, space: LocalWorkspace, swap: Swap, feeds: Collection[str]) -> Iterator[Task]:
    """Tidegate changes neither what lands nor the project's files."""
    home = context.home
    for table in (feed.table for name, feed in context.project.feeds.items() if name in feeds):
        assert table.landing
        where = "its source database" if table.is_extracted else f"{table.landing.path}, and the system that sends it"
        yield Task(table.name, table.owner, f"Erase the person at the source of {table.name}: {where}.")
    with context.ledger.read() as tx:
        named = [batch for batch in batches.find(tx) if swap.text(batch.name) != batch.name]
    for batch in named:
        text = (
            f"The file name of batch {batch.id} names the person, and stays. "
            "Ask the source to leave names out of its file names."
        )
        yield Task(f"batch {batch.id}", None, text)
    paths = [path for folder in _WRITTEN_FOR_PEOPLE for path in files_below(home.path(folder))]
    try:
        sources, dbt = read_sources(home), home.path(home.settings.dbt_project)
        paths += [*map(home.path, sources.contracts), *(dbt / name for name in sources.dbt)]
    except (TidegateError, OSError):
        text = "The project's files could not be read. Search the seeds and models for the person."
        yield Task("the project's files", None, text)
    for name in (home.shown(path) for path in paths if path.is_file() and holds(space, path, swap)):
        yield Task(name, None, f"{name} names the person. Edit it, and its history in version control.")
    settings = (dagster := own_dagster_home()) and dagster / "dagster.yaml"
    if settings and settings.is_file() and any(each in settings.read_text() for each in ("storage", "compute_logs")):
        text = "DAGSTER_HOME sets its own storage, which was searched only inside that folder. Search the rest."
        yield Task("Dagster's storage", None, text)


def backup_tasks(context: Context) -> Iterator[Task]:
    """The folders that `state backup` wrote are their owner's, and may be the only copy off this machine."""
    with context.ledger.read() as tx:
        made = list(audit_log.entries(tx, governance.audit_log.c.action == "backed up"))
    for folder in dict.fromkeys(entry.facts["folder"] for entry in made):
        if Path(folder).exists():
            text = f"The backup in {folder} is from before the erasure. Make a new one, and delete it."
            yield Task(folder, None, text)


def platform_tasks(context: Context, products: Collection[str]) -> Iterator[Task]:
    """What other machines and services keep is out of this one's reach."""
    settings = context.home.settings
    if is_on_s3(settings.store) or any(target.url for target in targets_of(context)):
        text = (
            "If the buckets keep versions or replicas, delete the older versions of the store's files and the copies."
        )
        yield Task("S3", None, text)
    if is_on_s3(settings.store):
        text = (
            "Each machine empties its cache of the store when it next reads it. "
            "On machines that are no longer used, delete the `state` folder."
        )
        yield Task("other machines", None, text)
    if settings.workers:
        yield Task("the workers", None, "Search Dagster's database, and the logs in each worker's `state`.")
    for copy in context.project.copies.values():
        if copy.address.kind is CopyFormat.ICEBERG and copy.product in products:
            text = f"Older snapshots of {copy.target} keep their rows. Expire them, and delete their files."
            yield Task(f"{copy.name}'s snapshots", copy.owner, text)
