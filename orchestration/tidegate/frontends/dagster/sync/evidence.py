"""The results behind the status, which Dagster's checks list. Their words and rows stay in the store until needed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from tidegate.pipeline.delivery.records import DeliveryState
from tidegate.pipeline.status.values import Status, TableStatus
from tidegate.pipeline.verify.findings import Boundary, VerificationOutcome
from tidegate.project.contracts.rules import Group, Severity
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.schema.copies import deliveries, verification_findings, verifications
from tidegate.storage.ledger.types import Batch, BatchState, Outcome, Result
from tidegate.storage.records import audits
from tidegate.storage.records.audits import Audit

FOUND_BAD = Result("found_bad", Group.SCHEMA, Severity.ERROR, Outcome.FAILED)


@dataclass(frozen=True)
class Judged:
    """The results of one batch or one version."""

    table: str
    partition: str
    # Oldest first.
    audits: tuple[Audit, ...]
    batch: Batch | None = None
    # Rules that failed and that a person let through.
    excused: tuple[str, ...] = ()

    @property
    def results(self) -> list[Result]:
        latest = {result.rule: result for audit in self.audits for result in audit.results}
        return [*latest.values(), *([FOUND_BAD] if self.batch and self.batch.found_bad else [])]

    @property
    def stops(self) -> bool:
        return any(result.blocks and result.rule not in self.excused for result in self.results)

    @property
    def is_quarantined(self) -> bool:
        return self.batch is not None and self.batch.state is BatchState.QUARANTINED


@dataclass(frozen=True)
class ReadBack:
    """A finding of the last time that a copy was read, or its consumer's query tried."""

    verification: int
    run: str
    release: int
    at: datetime
    is_of_a_query: bool
    outcome: str
    # Where its message is.
    words: str
    position: int

    @property
    def fails(self) -> bool:
        return self.outcome in (VerificationOutcome.GAP, VerificationOutcome.UNVERIFIED)


@dataclass(frozen=True)
class Delivered:
    id: int
    release: int
    at: datetime


@dataclass(frozen=True)
class Evidence:
    # By table, in time order: whatever stands with a broken rule, and the newest, which says what the rules are.
    judged: Mapping[str, Sequence[Judged]]
    read_backs: Mapping[str, Sequence[ReadBack]]
    # Each target's last delivery.
    delivered: Mapping[str, Delivered]


def read_evidence(tx: Connection, status: Status) -> Evidence:
    each = schema.results.c
    broke = select(schema.audits.c.id, schema.audits.c.version_id).join(schema.results)
    rows = tx.execute(broke.where(each.outcome != Outcome.PASSED, each.severity != Severity.INFO).distinct()).all()
    of_batches, of_versions = {row.id for row in rows}, {row.version_id for row in rows}
    judged = {
        name: list(_versions(tx, table, of_versions) if table.is_product else _batches(tx, table, of_batches))
        for name, table in status.tables.items()
    }
    return Evidence(judged, _read_backs(tx), _delivered(tx))


def _blocking(found: Iterable[Audit]) -> tuple[str, ...]:
    return tuple(result.rule for audit in found for result in audit.results if result.blocks)


def _batches(tx: Connection, feed: TableStatus, broke: set[int]) -> Iterator[Judged]:
    in_force = [batch for each in feed.partitions.values() for batch in each.batches]
    newest = [batch for batch in in_force if batch.state is BatchState.ACCEPTED][-1:]
    chosen = [batch for batch in in_force if batch.audit_id in broke or batch.found_bad or batch in newest]
    ids = [batch.audit_id for batch in chosen if batch.audit_id]
    known = {audit.id: audit for chunk in in_chunks(ids) for audit in audits.find(tx, schema.audits.c.id.in_(chunk))}
    for batch in chosen:
        own = (known[batch.audit_id],) if batch.audit_id else ()
        yield Judged(
            feed.name, batch.partition, own, batch, _blocking(own) if batch.state is BatchState.ACCEPTED else ()
        )


def _versions(tx: Connection, product: TableStatus, broke: set[int]) -> Iterator[Judged]:
    published = [each.published.basis.id for each in product.partitions.values() if each.published]
    known: dict[int | None, list[Audit]] = {}
    found = audits.of_versions(tx, sorted({*broke.intersection(published), *published[-1:]}))
    for audit in sorted(found.values(), key=lambda audit: audit.id):
        known.setdefault(audit.version_id, []).append(audit)
    for key, each in product.partitions.items():
        if each.published and (own := known.get(each.published.basis.id)):
            yield Judged(product.name, key, tuple(own), excused=_blocking(own))
        if each.verdict and each.verdict.audits:
            yield Judged(product.name, key, each.verdict.audits, excused=tuple(w.rule for w in each.verdict.waivers))


def _read_backs(tx: Connection) -> dict[str, list[ReadBack]]:
    each = verification_findings.c
    last = select(each.subject, each.boundary, func.max(each.verification_id).label("latest"))
    latest = last.where(each.boundary.in_((Boundary.COPY, Boundary.TASK))).group_by(each.subject, each.boundary)
    chosen = latest.subquery().c
    same = (each.verification_id == chosen.latest, each.subject == chosen.subject, each.boundary == chosen.boundary)
    rows = select(verification_findings, verifications).select_from(verification_findings.join(verifications))
    found: dict[str, list[ReadBack]] = {}
    for row in tx.execute(rows.where(*same).order_by(each.verification_id, each.position)):
        of_a_query = row.boundary == Boundary.TASK
        seen = ReadBack(row.id, row.run, row.release, row.at, of_a_query, row.outcome, row.words, row.position)
        found.setdefault(row.subject, []).append(seen)
    return found


def _delivered(tx: Connection) -> dict[str, Delivered]:
    each = deliveries.c
    latest = select(func.max(each.id)).where(each.state == DeliveryState.DONE).group_by(each.copy)
    rows = tx.execute(select(each.copy, each.id, each.release_id, each.finished_at).where(each.id.in_(latest)))
    return {row.copy: Delivered(row.id, row.release_id, row.finished_at) for row in rows}
