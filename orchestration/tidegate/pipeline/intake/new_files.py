"""Takes in every new file, and judges again each quarantined batch that has a new chance."""

from dataclasses import dataclass, field
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from tidegate import prose, scratch
from tidegate.pipeline.build.auditing import open_rule_runner
from tidegate.pipeline.intake.batch_context import FeedBatches
from tidegate.pipeline.intake.early_batches import accepted_early
from tidegate.pipeline.intake.extracts import extract_due
from tidegate.pipeline.intake.landing import Arrivals, LandedFile, find_new
from tidegate.pipeline.intake.rereading import to_read_again
from tidegate.progress import Progress
from tidegate.project.contracts.landing_paths import name_order
from tidegate.project.partitions import KeyRange
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, BatchState
from tidegate.storage.records import batches
from tidegate.storage.records.stages import RunStage, StageStatus, measured


@dataclass
class Intake:
    # The batches that are new, or newly accepted.
    taken: dict[int, Batch] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def due_again(context: Context, wanted: dict[str, KeyRange]) -> dict[tuple[int, str], Batch]:
    """Return the quarantined batches whose time has come, or whose contract, baseline or references have changed.

    Under `versioned_changes`, add the accepted ones that a new version of their contract would read more of.
    """
    due = {}
    with context.ledger.read() as tx:
        held = cache(partial(FeedBatches, tx, context))
        for batch in batches.quarantined(tx):
            if batch.feed in wanted and batch.partition in wanted[batch.feed] and not batch.found_bad:
                batch_context = held(batch.feed).context_of(batch.partition, batch.name)
                if batch_context.context != batch.context:
                    due[batch.id, batch_context.context] = batch
        for feed, keys in wanted.items() if context.home.settings.versioned_changes else ():
            table = context.project.tables[feed]
            due |= {(batch.id, table.digest): batch for batch in to_read_again(tx, table, keys)}
    return due


def take_in(context: Context, wanted: dict[str, KeyRange], settle_seconds: float = 0) -> Intake:
    arrivals = find_new(context, wanted, settle_seconds)
    arrivals.notes += accepted_early(context, wanted)
    with scratch.folder() as folder:
        for feed in (name for name in wanted if context.project.tables[name].is_extracted):
            with measured(context, RunStage.EXTRACT, [feed]) as tally:
                files, errors = len(arrivals.files), len(arrivals.errors)
                extract_due(context, {feed: wanted[feed]}, Path(folder), arrivals)
                tally.status = StageStatus.FAILED if len(arrivals.errors) > errors else StageStatus.OK
                tally.idle = tally.status is StageStatus.OK and len(arrivals.files) == files
        return _audit_until_settled(context, wanted, arrivals)


def _audit_until_settled(context: Context, wanted: dict[str, KeyRange], arrivals: Arrivals) -> Intake:
    intake = Intake(notes=arrivals.notes, errors=arrivals.errors)
    files, tried = arrivals.files, set[tuple[int, str]]()
    # Accepting one batch can clear another, so go round until nothing is left: a second run must find no work.
    while (again := {key: batch for key, batch in due_again(context, wanted).items() if key not in tried}) or files:
        tried.update(again)
        landed_anew = {(file.feed, file.name) for file in files}
        _audit_all(context, [*files, *(b for b in again.values() if (b.feed, b.name) not in landed_anew)], intake)
        files = []
    return intake


def _audit_all(context: Context, work: list[LandedFile | Batch], intake: Intake) -> None:
    # A run that takes nothing in does not load the readers.
    from tidegate.pipeline.intake.batch_verdict import FeedIntake

    feeds = list(context.project.feeds)
    work.sort(key=lambda item: (feeds.index(item.feed), item.partition, name_order(item.name)))
    places = {(item.feed, item.name): position for position, item in enumerate(work, 1)}
    progress = Progress(context.progress, len(work))

    def on_start(item: LandedFile | Batch) -> None:
        progress.at(places[item.feed, item.name], f"Checking {prose.subject(item.feed, item.partition)}")

    with open_rule_runner(context) as runner:
        for feed, items in groupby(work, key=lambda item: item.feed):
            with measured(context, RunStage.INTAKE, [feed]) as tally:
                errors = len(intake.errors)
                judged = list(FeedIntake(context, runner, feed, on_start, intake.notes, intake.errors).take(items))
                for item, batch in judged:
                    if isinstance(item, LandedFile) or batch.state is BatchState.ACCEPTED:
                        intake.taken[batch.id] = batch
                tally.records = sum(batch.row_count or 0 for _, batch in judged)
                if len(intake.errors) > errors:
                    tally.status = StageStatus.FAILED
                elif any(batch.state is BatchState.QUARANTINED for _, batch in judged):
                    tally.status = StageStatus.REFUSED
