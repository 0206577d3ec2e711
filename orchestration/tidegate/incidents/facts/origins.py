"""Where an incident's fault began, as far as the ledger shows it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.incidents.facts import evidence
from tidegate.incidents.facts.case import Case
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import versions


@dataclass(frozen=True)
class FaultOrigins:
    # The tables in which it is known to have begun.
    known: tuple[str, ...] = ()
    # Those that changed together in a correction, so that it began in at least one.
    possible: tuple[str, ...] = ()
    # Bad tables whose fault may be their own, or may have come from upstream.
    untraced: tuple[str, ...] = ()
    # The batches behind the bad rows that were found bad, or that the correction replaced.
    batches: tuple[Batch, ...] = ()

    @property
    def tables(self) -> list[str]:
        return sorted({*self.known, *self.possible, *self.untraced})

    def __str__(self) -> str:
        either = [f"{' or '.join(self.possible)}, which the correction changed together"] if self.possible else []
        unknown = [f"{name} or upstream of it: the record does not show which" for name in self.untraced]
        return "; ".join([*self.known, *either, *unknown])


def origins(tx: Connection, context: Context, case: Case) -> FaultOrigins:
    """A product is often only where the fault was noticed. What its correction had to change is where it began."""
    project = context.project
    bad = {batch.feed for batch in case.bad_batches} | {version.product for version in case.bad_versions}
    known, possible, untraced, batches = set[str](), set[str](), list[str](), list[Batch]()
    for name in sorted(name for name in bad or {case.incident.subject} if not project.ancestors(name) & bad):
        if name in project.feeds:
            known.add(name)
            continue
        changed, gone = _changed(tx, [version for version in case.bad_versions if version.product == name])
        (known if len(changed) == 1 else possible).update(changed)
        untraced += [] if changed else [name]
        batches += gone
    return FaultOrigins(tuple(sorted(known)), tuple(sorted(possible - known)), tuple(untraced), tuple(batches))


def _changed(tx: Connection, bad: Sequence[Version]) -> tuple[set[str], list[Batch]]:
    """Return the feeds whose rows, and the products whose code, differ between bad versions and their corrections."""
    pairs = _corrections(tx, bad)
    if found_bad := [batch for batch in evidence.behind(tx, bad)[0] if batch.found_bad]:
        return {batch.feed for batch in found_bad}, found_bad
    (landed, upstream), (relanded, rebuilt) = (evidence.behind(tx, [pair[side] for pair in pairs]) for side in (0, 1))
    before, after = ({(batch.feed, batch.partition, batch.sha256) for batch in own} for own in (landed, relanded))
    code = {(each.product, each.partition, each.code) for each in (*rebuilt, *(pair[1] for pair in pairs))}
    built = (*upstream, *(pair[0] for pair in pairs))
    recoded = {each.product for each in built if (each.product, each.partition, each.code) not in code}
    gone = [batch for batch in landed if (batch.feed, batch.partition, batch.sha256) not in after]
    return {feed for feed, *_ in before ^ after} | recoded, gone


def _corrections(tx: Connection, bad: Sequence[Version]) -> list[tuple[Version, Version]]:
    """Pair each partition's last bad version with the first after it that passed the gate with other rows."""
    if not bad:
        return []
    last, own = {each.partition: each for each in sorted(bad, key=lambda each: each.id)}, schema.versions.c
    since = own.id > min(each.id for each in last.values())
    pairs: dict[str, tuple[Version, Version]] = {}
    later = versions.find(tx, own.product == bad[0].product, since, own.passed_at.is_not(None))
    for each in sorted(later, key=lambda each: each.id):
        if (old := last.get(each.partition)) and each.id > old.id and each.digest != old.digest:
            pairs.setdefault(each.partition, (old, each))
    return list(pairs.values())
