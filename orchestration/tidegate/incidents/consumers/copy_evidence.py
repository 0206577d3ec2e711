"""What one reader was seen to hold of an incident's partitions: by deliveries, verifications and snapshots."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, func, select

from tidegate.incidents.facts.case import Case
from tidegate.pipeline.delivery.partitions import ReleaseHistory, last_unwarned
from tidegate.pipeline.delivery.records import DeliveryState
from tidegate.pipeline.delivery.targets import WAREHOUSE, read_history
from tidegate.project.contracts.copies import Copy
from tidegate.storage.ledger.schema.copies import deliveries, verification_findings, verifications
from tidegate.storage.records.incidents import Topic

# As the ledger spells them. `verify` is slow to import.
_COPY, _MATCHES, _GAP = "published to copy", "matches", "gap"


class EvidenceKind(StrEnum):
    DELIVERY = "delivery"
    VERIFICATION = "verification"
    SNAPSHOT = "snapshot"
    LINEAGE = "lineage"
    OWNER = "owner's word"


@dataclass(frozen=True)
class Observation:
    at: datetime
    evidence: EvidenceKind
    # The latest release at the time. Unlike the clock, it never steps back.
    release: int
    # None if it could not be told.
    bad: bool | None = None
    corrected: bool = False


@dataclass(frozen=True)
class _Product:
    """One product's partitions in an incident: the versions that are wrong, and those that correct them."""

    history: ReleaseHistory
    wrong: frozenset[int]
    right: frozenset[int]
    is_corrected: bool
    is_absence: bool

    def assess(self, held: Collection[int | None]) -> tuple[bool, bool]:
        bad = any(version in self.wrong for version in held)
        corrected = self.is_corrected and not bad and self.right.issubset(held)
        return not corrected if self.is_absence else bad, corrected

    def assess_release(self, release: int, *, provisional: bool) -> tuple[bool | None, bool]:
        """A copy that has not opted in can match a release with its provisional rows, or without them."""
        stacks = [stack for stack in self.history.in_force(release).values() if stack]
        whole = self.assess([stack[-1].version_id for stack in stacks])
        if provisional:
            return whole
        unwarned = self.assess([kept.version_id for stack in stacks if (kept := last_unwarned(stack))])
        return whole[0] if whole[0] == unwarned[0] else None, whole[1] and unwarned[1]


def observations(
    tx: Connection, case: Case, name: str, copy: Copy | None, product: str, since: datetime
) -> list[Observation]:
    """Return what `name` was seen to hold of `product`, oldest first."""
    known = _product(tx, case, product)
    written = [] if copy and not copy.managed else list(_delivered(tx, known, name, since))
    provisional = name == WAREHOUSE or bool(copy and copy.provisional)
    found = list(written)
    for read, outcome, older, whole in _read(tx, case, name, product, since):
        matched = read.release if outcome == _MATCHES else older
        bad, corrected = known.assess_release(matched, provisional=provisional or whole) if matched else (None, False)
        if last := next((each for each in reversed(written) if _order(each) <= _order(read)), None):
            # A copy with side effects matches what it was left with, and a held one need not match any release.
            as_delivered = outcome == _MATCHES and (bad is None or bool(copy and copy.side_effects))
            if as_delivered or (outcome == _GAP and bad is None and last.bad):
                bad, corrected = last.bad, last.corrected
        found.append(replace(read, bad=bad, corrected=corrected))
    return sorted(found, key=_order)


def _order(observation: Observation) -> tuple[int, datetime]:
    return observation.release, observation.at


def _product(tx: Connection, case: Case, product: str) -> _Product:
    wrong = {bad.version: bad.partition for bad in case.reach.wrong if bad.product == product}
    right = {version.id: version.partition for version in case.correction.versions if version.product == product}
    whole, partitions = read_history(tx, product), {*wrong.values(), *right.values()}
    history = replace(whole, changes=[change for change in whole.changes if change.partition in partitions])
    return _Product(history, frozenset(wrong), frozenset(right), case.correction.done, case.is_absence)


def _delivered(tx: Connection, known: _Product, name: str, since: datetime) -> Iterator[Observation]:
    own = deliveries.c.copy == name, deliveries.c.state != DeliveryState.FAILED
    before = select(func.coalesce(func.max(deliveries.c.id), 0)).where(*own, deliveries.c.claimed_at < since)
    rows = select(deliveries).where(*own, deliveries.c.id >= tx.scalar(before)).order_by(deliveries.c.id)
    last: tuple[bool | None, bool] | None = None
    for row in tx.execute(rows):
        held: tuple[bool | None, bool] = known.assess([copy_partition[1] for copy_partition in row.portions])
        if name == WAREHOUSE:
            held = known.assess_release(row.release_id, provisional=True)
        if row.state == DeliveryState.DONE:
            yield Observation(row.finished_at, EvidenceKind.DELIVERY, row.release_id, *(last := held))
        elif held != last:
            # It ended in mid-swap, so the rows may be the old ones or the new.
            yield Observation(row.claimed_at, EvidenceKind.DELIVERY, row.release_id)
            last = None


def _read(
    tx: Connection, case: Case, name: str, product: str, since: datetime
) -> Iterator[tuple[Observation, str, int | None, bool]]:
    """Yield each reading, its outcome, the older release that it matched, and if it had the provisional rows."""
    for entry in case.entries(Topic.READER):
        if entry.about == name and (seen := entry.facts.get("snapshot")):
            read = Observation(entry.at, EvidenceKind.SNAPSHOT, seen["release"])
            yield read, seen["outcome"], seen["matches_release"], seen["whole"]
    found = verification_findings.c
    rows = select(verifications.c.at, verifications.c.release, found.outcome, found.matches_release)
    rows = rows.select_from(verification_findings.join(verifications)).order_by(verifications.c.id)
    own = found.subject == name, found.table == product, found.boundary == _COPY, verifications.c.at >= since
    for row in tx.execute(rows.where(*own)):
        yield Observation(row.at, EvidenceKind.VERIFICATION, row.release), row.outcome, row.matches_release, False
