"""Takes in every new file, and judges again each quarantined batch that has a new chance."""

from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from tidegate import prose
from tidegate.intake.extracts import extract_due
from tidegate.intake.landing import Arrivals, LandedFile, cannot_open, find_new
from tidegate.intake.standing import read_standing
from tidegate.ledger import batches
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, BatchState
from tidegate.project.partitions import KeyRange


@dataclass
class Intake:
    # The batches that are new, or newly accepted.
    taken: dict[int, Batch] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


def due_again(context: Context, wanted: dict[str, KeyRange]) -> dict[tuple[int, str], Batch]:
    """Return the quarantined batches whose contract, baseline or referred-to data has changed, by id and context."""
    due = {}
    with context.ledger.read() as tx:
        for batch in batches.quarantined(tx):
            if batch.feed in wanted and batch.partition in wanted[batch.feed] and not batch.found_bad:
                standing = read_standing(tx, context, batch.feed, batch.partition, batch.name)
                if standing.context != batch.context:
                    due[batch.id, standing.context] = batch
    return due


def take_in(context: Context, wanted: dict[str, KeyRange], settle_seconds: float = 0) -> Intake:
    arrivals = find_new(context, wanted, settle_seconds)
    with TemporaryDirectory(prefix="tidegate-") as folder:
        extract_due(context, wanted, Path(folder), arrivals)
        return _judge_until_settled(context, wanted, arrivals)


def _judge_until_settled(context: Context, wanted: dict[str, KeyRange], arrivals: Arrivals) -> Intake:
    intake = Intake(notes=arrivals.notes, errors=arrivals.errors)
    files, tried = arrivals.files, set[tuple[int, str]]()
    # Accepting one batch can clear another, so go round until nothing is left: a second run must find no work.
    while (again := {key: batch for key, batch in due_again(context, wanted).items() if key not in tried}) or files:
        tried.update(again)
        landed_anew = {(file.feed, file.name) for file in files}
        _judge_all(context, [*files, *(b for b in again.values() if (b.feed, b.name) not in landed_anew)], intake)
        files = []
    return intake


def _judge_all(context: Context, work: list[LandedFile | Batch], intake: Intake) -> None:
    from tidegate.engine.database import scratch
    from tidegate.intake.judging import StillBeingWritten, judge_again, take_in_file
    from tidegate.rules.judge import Judge

    feeds = list(context.project.feeds)
    work.sort(key=lambda item: (feeds.index(item.feed), item.partition, item.name))
    with scratch(context.home.settings.memory_limit) as space:
        judge = Judge(space, context.store)
        for position, item in enumerate(work, 1):
            context.progress(f"Checking {prose.subject(item.feed, item.partition)} ({position} of {len(work)})")
            if isinstance(item, Batch):
                batch = judge_again(context, judge, item)
                if batch and batch.state is BatchState.ACCEPTED:
                    intake.taken[batch.id] = batch
                continue
            try:
                if batch := take_in_file(context, judge, item):
                    intake.taken[batch.id] = batch
            except StillBeingWritten:
                intake.notes.append(f"{context.home.shown(item.path)} changed while it was read, and was left.")
            except OSError as error:
                if error.filename != str(item.path) or error.filename2:
                    raise
                intake.errors.append(cannot_open(context, item, error))
