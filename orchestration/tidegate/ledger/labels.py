"""Labels follow from what published rows stand on. They are worked out again whenever that changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection, or_, select

from tidegate import prose
from tidegate.ledger import batches, journal, misses, outbox, releases, revisions, schema, versions
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, Caveat, Label, Release, Version
from tidegate.ledger.releases import Shelves
from tidegate.ledger.schema.restatements import fallbacks, suspicions
from tidegate.ledger.versions import Members
from tidegate.project.project import Project


class Labelled(NamedTuple):
    label: Label = Label.GOOD
    reason: str = ""
    warned: bool = False


_GOOD = Labelled()
_CAVEATS = {Caveat.WARNING: "broke a rule that only warns", Caveat.WAIVER: "was let through by hand"}


def _worst(labels: Sequence[Labelled]) -> Labelled:
    if labels.count(_GOOD) == len(labels):
        return _GOOD
    worst = max(labels, key=lambda labelled: list(Label).index(labelled.label))
    return worst._replace(warned=any(labelled.warned for labelled in labels))


def _of_caveat(which: str, caveat: Caveat | None) -> Labelled:
    return (
        Labelled(Label.PROVISIONAL, f"{which} {_CAVEATS[caveat]}", caveat is Caveat.WARNING) if caveat else Labelled()
    )


@dataclass(frozen=True)
class Labeller:
    published: Shelves
    # Only the batches that are found bad or have a caveat.
    marked: Mapping[int, Batch]
    members: Mapping[str, Members]
    versions: Mapping[int, Version]
    # Why a person doubts some rows, by product, partition and fingerprint.
    doubted: Mapping[tuple[str, str, str], str]
    _by_inputs: dict[str, Labelled] = field(default_factory=dict)

    def label(self, version: Version) -> Labelled:
        if version.inputs not in self._by_inputs:
            members = self.members[version.inputs]
            self._by_inputs[version.inputs] = _worst(
                [
                    *(self._of_batch(self.marked[batch]) for batch in members.batches if batch in self.marked),
                    *(self.label(self._standing_for(self.versions[other])) for other in members.versions),
                ]
            )
        which = prose.subject(version.product, version.partition)
        own = _of_caveat(which, version.caveat)
        if why := self.doubted.get((version.product, version.partition, version.digest)):
            own = own._replace(label=Label.SUSPECT, reason=f"{which} is in doubt: {why}")
        return _worst([own, self._by_inputs[version.inputs]])

    def _standing_for(self, version: Version) -> Version:
        """Rows that a later build confirmed stand on that build's inputs."""
        now = self.published.get(version.product, {}).get(version.partition)
        return now.basis if now and now.version.digest == version.digest else version

    @staticmethod
    def _of_batch(batch: Batch) -> Labelled:
        which = f"batch {batch.id} of {prose.subject(batch.feed, batch.partition)}"
        own = _of_caveat(which, batch.caveat)
        return own._replace(label=Label.SUSPECT, reason=f"{which} was found bad") if batch.found_bad else own


def read_labeller(tx: Connection, published: Shelves) -> Labeller:
    members: dict[str, Members] = {}
    known: dict[int, Version] = {}
    wanted = {entry.basis.inputs for shelf in published.values() for entry in shelf.values()}
    while wanted:
        found = versions.members_of(tx, wanted)
        members |= found
        upstream = versions.by_id(tx, (other for each in found.values() for other in each.versions))
        known |= upstream
        wanted = {version.inputs for version in upstream.values()} - members.keys()
    marked = batches.find(tx, or_(schema.batches.c.found_bad, schema.batches.c.caveat.is_not(None)))
    standing = tx.execute(select(suspicions).where(suspicions.c.lifted_at.is_(None)).order_by(suspicions.c.id))
    doubted = {(row.product, row.partition, row.digest): row.reason for row in standing}
    return Labeller(published, {batch.id: batch for batch in marked}, members, known, doubted)


def _stale(tx: Connection, project: Project) -> dict[str, Labelled]:
    stale: dict[str, Labelled] = {}
    for miss in misses.open_misses(tx):
        if miss.kind in misses.STALING:
            for product in (miss.subject, *project.descendants(miss.subject)):
                stale.setdefault(product, Labelled(Label.STALE, miss.message))
    return stale


def _rolled_back(tx: Connection, published: Shelves) -> dict[releases.Slot, Labelled]:
    """Label the earlier rows that a rollback serves, and the end of a table that it has shortened."""
    found = {}
    held = select(fallbacks, schema.releases.c.reason).join(schema.releases).join(schema.holds)
    for row in tx.execute(held.where(schema.holds.c.lifted_at.is_(None)).order_by(fallbacks.c.release_id)).all():
        for change in releases.changes(tx, schema.changes.c.release_id == row.release_id):
            shelf = published.get(change.product, {})
            entry = shelf.get(change.partition)
            if entry and entry.release == row.release_id and entry.basis.id <= row.last_version:
                why = f"release {row.release_id} went back to these earlier rows: {row.reason}"
                found[change.product, change.partition] = Labelled(Label.STALE, why)
            elif shelf and change.partition > (newest := max(shelf)):
                why = f"release {row.release_id} took later partitions back: {row.reason}"
                found.setdefault((change.product, newest), Labelled(Label.STALE, why))
    return found


def _revised(tx: Connection) -> dict[int | None, Labelled]:
    return {
        each.after: Labelled(Label.GOOD, f"revision {revision.number}; see {revision.notice}")
        for revision in revisions.find(tx)
        for each in revision.differences
    }


def refresh(tx: Connection, context: Context, release: Release | None = None) -> dict[releases.Slot, Label]:
    """Bring every label up to date, queue deliveries for what readers should now see, and return what changed."""
    published = releases.published(tx)
    labeller = read_labeller(tx, published)
    stale = _stale(tx, context.project)
    rolled_back, revised = _rolled_back(tx, published), _revised(tx)
    changed = {}
    for product, shelf in published.items():
        newest = max(shelf)
        for partition, entry in shelf.items():
            # Earlier partitions are as right as they were. It is the table's end that has fallen behind.
            behind = [stale[product]] if product in stale and partition == newest else []
            told = filter(None, (revised.get(entry.version.id), rolled_back.get((product, partition))))
            label, reason, warned = _worst([*told, labeller.label(entry.basis), *behind])
            if (label, reason, warned) != (entry.label, entry.label_reason, entry.warned):
                releases.set_label(tx, (product, partition), label, reason, warned, in_release=release)
                journal.note(tx, context, f"labelled {label}", product, partition=partition, reason=reason)
                changed[product, partition] = label
    moved = releases.changes(tx, schema.changes.c.release_id == release.id) if release else []
    for product in sorted({product for product, _ in changed} | {change.product for change in moved}):
        outbox.queue(tx, outbox.Topic.DELIVER, product)
    return changed
