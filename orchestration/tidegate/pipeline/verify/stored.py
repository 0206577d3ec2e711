"""Finds the stored files that are missing or have changed."""

from collections.abc import Iterator

from tidegate import prose
from tidegate.pipeline.alerting.health import HealthFinding, fault, fine
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.records import batches, versions
from tidegate.storage.store.files import EXPIRED, repair_hint


def recorded_files(context: Context) -> dict[str, str]:
    """Return what each file of a batch, a version or a project is, by its key."""
    with context.ledger.read() as tx:
        named = [(row.archive, "recorded code") for row in tx.execute(schema.projects.select())]
        for batch in batches.find(tx):
            what = f"batch {batch.id} ({batch.name} of {batch.feed})"
            named += [(batch.original, f"the bytes of {what}"), (batch.rows, f"the rows of {what}")]
            named.append((batch.rejected, f"the rejected rows of {what}"))
        for version in versions.find(tx):
            what = f"version {version.id} ({prose.subject(version.product, version.partition)})"
            named += [(version.rows, f"the rows of {what}"), (version.adjusted, f"the adjusted rows of {what}")]
    return {key: what for key, what in named if key and key != EXPIRED}


def damaged_files(context: Context, *, read_remote: bool = True) -> dict[str, str]:
    recorded, store = recorded_files(context), context.store
    if read_remote or not isinstance(store.place(), str):
        return {key: what for key, what in recorded.items() if not store.is_whole(key)}
    there = {each.key for each in store.listing()}
    return {key: what for key, what in recorded.items() if not there.issuperset(store.with_parts(key))}


def examine(context: Context) -> Iterator[HealthFinding]:
    """For `doctor`. On S3 it only lists the files, since reading them all has a price."""
    if damaged := list(damaged_files(context, read_remote=False).values()):
        count = prose.count(len(damaged), "stored file is", "stored files are")
        yield fault(f"{count} missing or changed, such as {damaged[-1]}.", repair_hint())
    else:
        yield fine("The files of every batch and version are there.")
