"""What incidents call bad. Labels and an incident's reach both go by this."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import Connection

from tidegate.project.project import Project
from tidegate.storage.ledger.types import Batch, BatchState, Version
from tidegate.storage.records import batches, incidents, restatements, versions
from tidegate.storage.records.incidents import Incident, PinKind
from tidegate.storage.records.releases import PublishedPartitions
from tidegate.storage.records.restatements import RestatementState


@dataclass(frozen=True)
class BadBatch:
    incident: int
    batch: Batch
    # From this version on, the models have learnt to cope with it.
    restated: int | None


@dataclass(frozen=True)
class IncidentData:
    batches: list[BadBatch] = field(default_factory=list)
    # The incident, by product, partition and fingerprint: a green rerun gives a new version of the same bad rows.
    rows: dict[tuple[str, str, str], int] = field(default_factory=dict)


def of_open_incidents(tx: Connection, project: Project, published: PublishedPartitions) -> IncidentData:
    doubts = IncidentData()
    for incident in incidents.still_open(tx):
        landed, built = called_bad(tx, project, incident, unless_waived=True)
        restated = first_restated(tx, incident.id, landed)
        doubts.batches.extend(BadBatch(incident.id, batch, restated) for batch in landed)
        for version in unconfirmed(built, published):
            doubts.rows.setdefault((version.product, version.partition, version.digest), incident.id)
    return doubts


def called_bad(
    tx: Connection, project: Project, incident: Incident, *, unless_waived: bool = False
) -> tuple[list[Batch], list[Version]]:
    """What a rule stopped is cleared once it passes. If it is let through instead, it is labelled provisional."""
    bad = [pin for pin in incidents.pinned(tx, incident.id) if pin.bad]
    ids = ({int(pin.ref) for pin in bad if pin.kind is kind} for kind in (PinKind.BATCH, PinKind.VERSION))
    landed, built = batches.by_id(tx, sorted(next(ids))), list(versions.by_id(tx, next(ids)).values())
    if not incident.automatic:
        return landed, built
    declared, passed = {(p.kind, int(p.ref)) for p in bad if p.note == incidents.DECLARED}, _passed(tx, project, built)
    landed = [b for b in landed if (PinKind.BATCH, b.id) in declared or not (unless_waived or is_cleared(b))]
    cleared = {number for number, version in passed.items() if unless_waived or not version.caveat}
    return landed, [each for each in built if (PinKind.VERSION, each.id) in declared or each.id not in cleared]


def _passed(tx: Connection, project: Project, blocked: Sequence[Version]) -> dict[int, Version]:
    """Return, by blocked version, a build of the same rows that passed since, or under a contract that is back."""
    same = versions.with_rows_of(tx, [version for version in blocked if version.rows])
    passed = {(each.product, each.partition, each.digest): each for each in same if each.passed_at}
    code = {name: product.code for name, product in project.products.items()}
    return {
        version.id: other
        for version in blocked
        if (other := passed.get((version.product, version.partition, version.digest)))
        if other.id >= version.id or version.code != other.code == code.get(version.product)
    }


def is_cleared(batch: Batch) -> bool:
    """It was stopped, and passed once its reference, its control file or a corrected contract had come."""
    has_passed = batch.state is not BatchState.QUARANTINED and bool(batch.accepted_at)
    return has_passed and not (batch.found_bad or batch.caveat)


def first_restated(tx: Connection, incident_id: int, landed: Sequence[Batch]) -> int | None:
    """Where a bad batch stays, return the first version by which the incident's own restatements changed any rows."""
    if not any(batch.state is BatchState.ACCEPTED and not batch.found_bad for batch in landed):
        return None
    done = (each for each in restatements.of_incident(tx, incident_id) if each.state is RestatementState.PUBLISHED)
    return min((d.after for each in done for d in each.differences if d.after and d.changes_rows), default=None)


def unconfirmed(built: Sequence[Version], published: PublishedPartitions) -> Sequence[Version]:
    """Where a rebuild changed some rows, those that it left as they were had been right all along."""
    tried: dict[str, set[tuple[str, str]]] = {}
    for version in built:
        tried.setdefault(version.digest, set()).add((version.code, version.inputs))

    def is_confirmed(version: Version) -> bool:
        now = published.get(version.product, {}).get(version.partition)
        if now is None or now.version.digest != version.digest:
            return False
        return (now.basis.code, now.basis.inputs) not in tried[version.digest]

    return [version for version in built if not is_confirmed(version)] or built
