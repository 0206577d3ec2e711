"""Reads one file, holds it to its contract, and records the outcome.

Judging happens outside any transaction, so that it never makes a `hold` wait. The outcome is recorded only if what
it was judged against is still the same, and the file is judged again otherwise.
"""

from dataclasses import dataclass, replace
from datetime import datetime
from shutil import copyfile

from sqlalchemy import Connection

from tidegate import clock, digests, sql
from tidegate.intake.landing import LandedFile, signature
from tidegate.intake.standing import Standing, read_standing, supersede
from tidegate.ledger import audits, batches, journal, schema
from tidegate.ledger.audits import Audit
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, BatchState, Caveat, Outcome, Result
from tidegate.ledger.rows import add
from tidegate.lineage import emitting
from tidegate.project.rules import READABLE, Group, Severity
from tidegate.readers.files import read_file
from tidegate.readers.reading import UnreadableFile
from tidegate.rules.findings import Subject
from tidegate.rules.judge import Judge


class StillBeingWritten(Exception):
    pass


@dataclass(frozen=True)
class Judgement:
    started: datetime
    audit: Audit
    rows: str | None = None
    row_count: int | None = None


def take_in_file(context: Context, judge: Judge, file: LandedFile) -> Batch | None:
    """Return the new batch, or None if another process has taken the same content in."""
    while True:
        with context.ledger.read() as tx:
            latest = batches.latest_by_name(tx, file.feed, file.name).get(file.name)
            standing = read_standing(tx, context.project, file.feed, file.partition, file.name)
        # Only a private copy is sure to stay as it was judged.
        copy = judge.scratch.new_file(".landed")
        copyfile(file.path, copy)
        if signature(file.path) != file.signature:
            raise StillBeingWritten
        sha256 = digests.of_file(copy)
        if latest and latest.sha256 == sha256:
            return None
        original = context.store.put("originals", copy)
        copy.unlink()
        batch = Batch(0, file.feed, file.partition, file.name, sha256, original, BatchState.QUARANTINED, clock.now())
        judgement = _judge(context, judge, batch, standing)
        with context.ledger.write() as tx:
            now = read_standing(tx, context.project, file.feed, file.partition, file.name)
            if now == standing and batches.latest_by_name(tx, file.feed, file.name).get(file.name) == latest:
                values = {key: value for key, value in vars(batch).items() if key != "id"}
                batch = replace(batch, id=add(tx, schema.batches, **values))
                return _record(tx, context, batch, judgement, standing)


def judge_again(context: Context, judge: Judge, batch: Batch) -> Batch | None:
    """Return the batch as it now stands, or None if someone else has dealt with it meanwhile."""
    while True:
        with context.ledger.read() as tx:
            standing = read_standing(tx, context.project, batch.feed, batch.partition, batch.name)
        if batch not in standing.rivals:
            return None
        judgement = _judge(context, judge, batch, standing)
        with context.ledger.write() as tx:
            if read_standing(tx, context.project, batch.feed, batch.partition, batch.name) == standing:
                return _record(tx, context, batch, judgement, standing)


def _judge(context: Context, judge: Judge, batch: Batch, standing: Standing) -> Judgement:
    table, timezone = context.project.tables[batch.feed], context.project.calendar.timezone
    assert table.landing
    started = clock.now()
    readable = Result(READABLE, Group.SCHEMA, Severity.ERROR, Outcome.PASSED)
    with judge.scratch.tidied():
        try:
            reading = read_file(
                judge.scratch,
                context.store.path(batch.original),
                table,
                name=batch.name,
                format=table.landing.format,
                partition=batch.partition or None,
                timezone=timezone,
            )
        except UnreadableFile as error:
            unreadable = replace(readable, outcome=Outcome.FAILED, message=str(error).rstrip("."))
            return Judgement(started, audits.prepare(context.store, standing.context, [unreadable]))
        subject = Subject(table, reading, batch.name, batch.partition, timezone)
        results = [readable, *judge.results(subject, around=standing.around)]
        typed = judge.scratch.write_parquet(f"select * exclude ({sql.MISTYPED}) from {reading.relation}")
        count = judge.scratch.value(f"select count(*) from {sql.read_parquet([typed])}")
        rows = context.store.put("batches", typed, ".parquet")
    return Judgement(started, audits.prepare(context.store, standing.context, results), rows, count)


def _record(tx: Connection, context: Context, batch: Batch, judgement: Judgement, standing: Standing) -> Batch:
    results, first_time = judgement.audit.results, batch.audit_id is None
    accepted = not any(result.blocks for result in results)
    batch = batches.change(
        tx,
        batch,
        state=BatchState.ACCEPTED if accepted else BatchState.QUARANTINED,
        rows=judgement.rows,
        row_count=judgement.row_count,
        audit_id=audits.save(tx, context, judgement.audit, batch_id=batch.id).id,
        context="" if judgement.audit.crashed else standing.context,
        caveat=Caveat.WARNING if accepted and any(result.warns for result in results) else None,
    )
    if accepted or first_time:
        journal.note_batch(tx, context, batch.state, batch)
    supersede(tx, context, batch, standing.rivals)
    emitting.batch_judged(tx, context, batch, judgement.started)
    return batch
