"""The inputs that the ledger recorded for versions."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tidegate import prose
from tidegate.pipeline.verify.findings import Check, VerificationFinding, VerificationOutcome
from tidegate.storage.ledger.types import Batch, Published, Version
from tidegate.storage.records import batches, versions
from tidegate.storage.records.state import LedgerState


@dataclass(frozen=True)
class VersionInputs:
    """In the order in which they are read."""

    batches: tuple[Batch, ...]
    upstream: tuple[Version, ...]

    @property
    def expired(self) -> bool:
        return any(batch.expired for batch in self.batches) or any(version.expired for version in self.upstream)

    def of(self, source: str) -> list[Batch | Version]:
        return [*(b for b in self.batches if b.feed == source), *(v for v in self.upstream if v.product == source)]

    def laid_over(self, state: LedgerState, tables: Collection[str]) -> LedgerState:
        """Return the state with some tables as they were recorded."""
        accepted = {name: [batch for batch in self.batches if batch.feed == name] for name in tables}
        published = {
            name: {each.partition: Published(each, each, 0) for each in self.upstream if each.product == name}
            for name in tables
        }
        return LedgerState(accepted=state.accepted | accepted, published=state.published | published)


def read_recorded(tx: Connection, built: Iterable[Version]) -> dict[str, VersionInputs]:
    """Return them by the fingerprint that a version has as its `inputs`."""
    members = versions.members_of(tx, {version.inputs for version in built})
    landed = {b.id: b for b in batches.by_id(tx, sorted({b for each in members.values() for b in each.batches}))}
    upstream = versions.by_id(tx, (version for each in members.values() for version in each.versions))
    return {
        digest: VersionInputs(tuple(landed[b] for b in each.batches), tuple(upstream[v] for v in each.versions))
        for digest, each in members.items()
    }


def sealed_finding(check: Check, count: int) -> list[VerificationFinding]:
    message = f"Retention has removed the inputs of {prose.count(count, 'partition')}."
    return [check.found(VerificationOutcome.SEALED, message)] if count else []


def with_inputs_left(tx: Connection, by_partition: Mapping[str, Published]) -> dict[str, Published]:
    """Leave out the sealed partitions. Where only a later build still has its inputs, that build stands for both."""
    recorded = read_recorded(tx, (each for entry in by_partition.values() for each in (entry.version, entry.basis)))
    return {
        key: replace(entry, version=entry.basis) if recorded[entry.version.inputs].expired else entry
        for key, entry in by_partition.items()
        if not recorded[entry.basis.inputs].expired
    }
