"""Labels follow from the ledger's facts, and are worked out afresh wherever they are shown.

The ledger keeps each partition's last label only to notice a change, which it records and delivers.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, exists, or_, select

from tidegate import prose
from tidegate.pipeline.gate.blocks import read_blocks
from tidegate.pipeline.gate.siblings import disputed_partitions
from tidegate.pipeline.labels import incident_data
from tidegate.pipeline.labels.incident_data import BadBatch
from tidegate.pipeline.labels.stale_partitions import stale_partitions
from tidegate.project.partitions import WHOLE
from tidegate.project.project import Project
from tidegate.project.settings.incidents import IncidentClass
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import recall
from tidegate.storage.ledger.schema.restatements import fallbacks, suspicions
from tidegate.storage.ledger.types import Batch, BatchState, Caveat, Label, Published, Release, Version
from tidegate.storage.records import batches, incidents, journal, misses, outbox, refusals, releases, revisions
from tidegate.storage.records.releases import PartitionId, PublishedPartitions
from tidegate.storage.records.state import read_state
from tidegate.storage.records.versions import RecordedInputs


class Labelled(NamedTuple):
    label: Label = Label.GOOD
    reason: str = ""
    warned: bool = False


@dataclass(frozen=True)
class Labels:
    # What is published, under today's labels.
    by_product: PublishedPartitions
    # Why a partition has never been published. It is labelled stale, and has no rows.
    unpublished: dict[PartitionId, str] = field(default_factory=dict)
    # Published from input on which another product failed its audit, which nobody has decided about.
    disputed: frozenset[PartitionId] = frozenset()


_GOOD = Labelled()
_CAVEATS = {Caveat.WARNING: "broke a rule that only warns", Caveat.WAIVER: "was let through by hand"}
_RANKS = {label: rank for rank, label in enumerate(Label)}


def _worst(labels: Sequence[Labelled]) -> Labelled:
    if labels.count(_GOOD) == len(labels):
        return _GOOD
    worst = max(labels, key=lambda labelled: _RANKS[labelled.label])
    return worst._replace(warned=any(labelled.warned for labelled in labels))


def _of_caveat(which: str, caveat: Caveat | None) -> Labelled:
    return Labelled(Label.PROVISIONAL, f"{which} {_CAVEATS[caveat]}", caveat is Caveat.WARNING) if caveat else _GOOD


def _named(batch: Batch) -> str:
    return f"batch {batch.id} of {prose.subject(batch.feed, batch.partition)}"


def incident_calls(incident: int) -> str:
    """Begin the reason of what an incident calls bad. Its title stays out, since labels go to every reader."""
    return f"incident {incident} calls "


@dataclass(frozen=True)
class Labeller:
    """Labels a version by what it stands on."""

    published: PublishedPartitions
    inputs: RecordedInputs
    # Only the batches that are found bad or have a caveat.
    marked: Mapping[int, Batch]
    bad_batches: Sequence[BadBatch]
    # Why some rows are in doubt, by product, partition and fingerprint.
    doubted: Mapping[tuple[str, str, str], str]
    _by_inputs: dict[str, tuple[Labelled, list[BadBatch]]] = field(default_factory=dict)

    def label(self, version: Version) -> Labelled:
        if version.inputs not in self._by_inputs:
            self._by_inputs[version.inputs] = self._of_inputs(version)
        inherited, bad = self._by_inputs[version.inputs]
        own = _of_caveat(prose.subject(version.product, version.partition), version.caveat)
        why = self.doubted.get((version.product, version.partition, version.digest))
        if not why and (read := next((b for b in bad if b.restated is None or version.id < b.restated), None)):
            why = f"{incident_calls(read.incident)}{_named(read.batch)} bad"
        return _worst([own._replace(label=Label.SUSPECT, reason=why) if why else own, inherited])

    def _of_inputs(self, version: Version) -> tuple[Labelled, list[BadBatch]]:
        self.inputs.load([version])
        members = self.inputs.members[version.inputs]
        inherited = [
            *(self._of_batch(self.marked[batch]) for batch in members.batches if batch in self.marked),
            *(self.label(self._in_force_for(self.inputs.versions[other])) for other in members.versions),
        ]
        return _worst(inherited), [each for each in self.bad_batches if each.batch.id in members.batches]

    def _in_force_for(self, version: Version) -> Version:
        """Rows that a later build confirmed stand on that build's inputs."""
        now = self.published.get(version.product, {}).get(version.partition)
        return now.basis if now and now.version.digest == version.digest else version

    @staticmethod
    def _of_batch(batch: Batch) -> Labelled:
        own = _of_caveat(_named(batch), batch.caveat)
        return own._replace(label=Label.SUSPECT, reason=f"{_named(batch)} was found bad") if batch.found_bad else own


def read_labeller(tx: Connection, project: Project, published: PublishedPartitions) -> Labeller:
    """It reads on in `tx` as it is asked."""
    marked = batches.find(tx, or_(schema.batches.c.found_bad, schema.batches.c.caveat.is_not(None)))
    bad = incident_data.of_open_incidents(tx, project, releases.published(tx) if incidents.still_open(tx) else {})
    doubted = {rows: f"{incident_calls(number)}{prose.subject(*rows[:2])} bad" for rows, number in bad.rows.items()}
    for row in tx.execute(select(suspicions).where(suspicions.c.lifted_at.is_(None)).order_by(suspicions.c.id)):
        which = prose.subject(row.product, row.partition)
        doubted[row.product, row.partition, row.digest] = f"{which} is in doubt: {row.reason}"
    inputs = RecordedInputs(lambda: nullcontext(tx))
    return Labeller(published, inputs, {batch.id: batch for batch in marked}, bad.batches, doubted)


def read_labels(tx: Connection, project: Project) -> Labels:
    found = recall(tx, (read_labels, project.digest), lambda: _read_labels(tx, project))
    return replace(found, by_product={name: dict(by_partition) for name, by_partition in found.by_product.items()})


def _read_labels(tx: Connection, project: Project) -> Labels:
    published = releases.published(tx)
    labeller = read_labeller(tx, project, published)
    found: dict[PartitionId, list[Labelled]] = {}
    for partition_id, labelled in (*_revised(tx, published), *_rolled_back(tx, published).items()):
        found.setdefault(partition_id, []).append(labelled)
    # Most ledgers hold no mark at all, and then nothing behind the published rows needs reading.
    has_marks = labeller.marked or labeller.bad_batches or labeller.doubted
    if has_marks or _has_any(tx, schema.versions.c.caveat.is_not(None)):
        labeller.inputs.load([entry.basis for by_partition in published.values() for entry in by_partition.values()])
        for name, by_partition in published.items():
            for key, entry in by_partition.items():
                found.setdefault((name, key), []).append(labeller.label(entry.basis))
    short, disputed, withdrawn = dict[PartitionId, str](), dict[PartitionId, str](), releases.withdrawn(tx)
    if refusals.in_force(tx) or _has_any(tx, schema.batches.c.state == BatchState.QUARANTINED):
        blocks = read_blocks(tx, project, state := read_state(tx))
        failed = [block.version for block in blocks if block.fails_its_audit(state)]
        short = stale_partitions(project, state, blocks)
        disputed = disputed_partitions(tx, project, state.published, failed, labeller.inputs)
    late = _late(tx, project, published)
    for label, reasons in ((Label.STALE, late), (Label.STALE, short), (Label.PROVISIONAL, disputed)):
        for partition_id, why in reasons.items():
            found.setdefault(partition_id, []).append(Labelled(label, why))
    for name, by_partition in published.items():
        for key, entry in by_partition.items():
            label, reason, warned = _worst(found.get((name, key), ()))
            if (label, reason, warned) != (entry.label, entry.label_reason, entry.warned):
                by_partition[key] = replace(entry, label=label, label_reason=reason, warned=warned)
    unpublished = {
        (name, key): f"never published: {why}"
        for (name, key), why in short.items()
        if key not in published.get(name, ()) and (name, key) not in withdrawn
    }
    unpublished |= without_any_rows(project, {*published, *(name for name, _ in (*unpublished, *withdrawn))})
    return Labels(published, dict(sorted(unpublished.items())), frozenset(disputed))


def without_any_rows(project: Project, labelled: Collection[str]) -> dict[PartitionId, str]:
    """An empty table has a label too, on its first partition."""
    grains = {name: product.table.grain for name, product in project.products.items() if name not in labelled}
    return {
        (name, project.first_key(grain) if grain else WHOLE): "never published: the table has no rows yet"
        for name, grain in grains.items()
    }


def _has_any(tx: Connection, condition: ColumnElement[bool]) -> bool:
    return bool(tx.scalar(select(exists().where(condition))))


def _late(tx: Connection, project: Project, published: PublishedPartitions) -> dict[PartitionId, str]:
    """Earlier partitions are as right as they were. It is the table's end that has fallen behind."""
    causes = [(miss.subject, miss.message) for miss in misses.open_misses(tx) if miss.kind in misses.STALING]
    causes += [
        (each.subject, f"{incident_calls(each.id)}{each.subject} out of date")
        for each in incidents.still_open(tx)
        if each.failure is IncidentClass.STALE and not each.corrected_at
    ]
    late: dict[PartitionId, str] = {}
    for subject, why in causes:
        for name in (subject, *project.descendants(subject)):
            if name in published:
                late.setdefault((name, max(published[name])), why)
    return late


def _rolled_back(tx: Connection, published: PublishedPartitions) -> dict[PartitionId, Labelled]:
    """Label the earlier rows that a rollback serves, and the end of a table that it has shortened."""
    found = {}
    held = select(fallbacks, schema.releases.c.reason).join(schema.releases).join(schema.holds)
    for row in tx.execute(held.where(schema.holds.c.lifted_at.is_(None)).order_by(fallbacks.c.release_id)).all():
        for change in releases.changes(tx, schema.changes.c.release_id == row.release_id):
            by_partition = published.get(change.product, {})
            entry = by_partition.get(change.partition)
            if entry and entry.release == row.release_id and entry.basis.id <= row.last_version:
                why = f"release {row.release_id} went back to these earlier rows: {row.reason}"
                found[change.product, change.partition] = Labelled(Label.STALE, why)
            elif by_partition and change.partition > (newest := next(reversed(by_partition))):
                why = f"release {row.release_id} took later partitions back: {row.reason}"
                found.setdefault((change.product, newest), Labelled(Label.STALE, why))
    return found


def _revised(tx: Connection, published: PublishedPartitions) -> Iterator[tuple[PartitionId, Labelled]]:
    notices = {
        each.after: f"revision {revision.number}; see {revision.notice}"
        for revision in revisions.find(tx)
        for each in revision.differences
    }
    for name, by_partition in published.items() if notices else ():
        for key, entry in by_partition.items():
            if entry.version.id in notices:
                yield (name, key), Labelled(Label.GOOD, notices[entry.version.id])


def refresh(tx: Connection, context: Context, release: Release | None = None) -> dict[PartitionId, Label]:
    """Record the labels that changed, queue deliveries for what readers should now see, and return those labels."""
    entries = dict(_changed(tx, context.project))
    releases.set_labels(tx, list(entries.values()), in_release=release)
    notes = [journal.Note(f"labelled {each.label}", *where, each.label_reason) for where, each in entries.items()]
    journal.note_all(tx, context, notes)
    changed = {partition_id: entry.label for partition_id, entry in entries.items()}
    changed_in: Any = select(schema.changes.c.product).filter_by(release_id=release and release.id).distinct()
    moved: Iterable[str] = tx.scalars(changed_in) if release else ()
    for product in sorted({product for product, _ in changed}.union(moved)):
        outbox.queue(tx, outbox.OutboxTopic.DELIVER, product)
    return changed


def catch_up(context: Context) -> dict[PartitionId, Label]:
    """Refresh them, without waiting for a turn to write if none has changed."""
    with context.ledger.read() as tx:
        if not _changed(tx, context.project):
            return {}
    with context.ledger.write() as tx:
        return refresh(tx, context)


def _changed(tx: Connection, project: Project) -> list[tuple[PartitionId, Published]]:
    recorded = releases.published(tx)
    return [
        ((name, key), entry)
        for name, by_partition in read_labels(tx, project).by_product.items()
        for key, entry in by_partition.items()
        if entry is not recorded[name][key] and entry != recorded[name][key]
    ]
