"""What has gone wrong lately, and how each consumer's copy stands."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from tidegate import prose
from tidegate.pipeline.status.values import CopyStatus
from tidegate.project.contracts.copies import Copy
from tidegate.storage.ledger.schema.copies import verification_findings, verifications
from tidegate.storage.ledger.schema.stages import stages
from tidegate.storage.records import outbox
from tidegate.storage.records.stages import StageStatus

ERROR_DAYS = 7


class Fault(NamedTuple):
    """An error's own words can quote data or a secret, so they stay off the site."""

    at: datetime
    tables: list[str]
    text: str


@dataclass(frozen=True)
class Consumer:
    copy: Copy
    # Missing for one that has only a query.
    status: CopyStatus | None
    # What the last verification found, which may no longer be so.
    verdict: str | None
    verified_at: datetime | None


def read_faults(tx: Connection, now: datetime) -> Iterator[Fault]:
    alike: dict[tuple[str, tuple[str, ...]], list[datetime]] = {}
    lately = stages.c.at > now - timedelta(days=ERROR_DAYS)
    for row in tx.execute(select(stages).where(stages.c.status == StageStatus.FAILED, lately)):
        alike.setdefault((row.stage, tuple(row.tables)), []).append(row.at)
    for (stage, tables), times in alike.items():
        yield Fault(max(times), list(tables), f"The {stage} stage failed {prose.count(len(times), 'time')}")
    for topic in outbox.OutboxTopic:
        stuck: dict[str, list[outbox.OutboxMessage]] = {}
        for message in outbox.pending(tx, topic):
            if message.last_error:
                stuck.setdefault(message.subject if topic is outbox.OutboxTopic.DELIVER else "", []).append(message)
        for name, own in stuck.items():
            text = f"{prose.count(len(own), f'{topic} message')} in the outbox could not be sent yet"
            yield Fault(own[0].queued_at, [name] if name else [], text)


def read_consumer(tx: Connection, copy: Copy, status: CopyStatus | None) -> Consumer:
    findings = verification_findings.c
    latest = select(func.max(findings.verification_id)).where(findings.subject == copy.name).correlate(None)
    found = select(findings.outcome, verifications.c.at).join(verifications)
    rows = tx.execute(found.where(findings.subject == copy.name, verifications.c.id.in_(latest))).all()
    worst = max(rows, key=lambda row: row.outcome != "matches", default=None)
    verdict, at = (worst.outcome, worst.at) if worst else (None, None)
    return Consumer(copy, status, verdict, at)
