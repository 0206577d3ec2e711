"""What people answer to a monitor's finding: expected once, the new normal, or a real fault."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from tidegate import prose
from tidegate.errors import Refusal
from tidegate.next_action import NextAction
from tidegate.pipeline.build.auditing import open_rule_runner
from tidegate.pipeline.gate.blocks import read_blocks
from tidegate.pipeline.intake import quarantine
from tidegate.pipeline.intake.batch_verdict import FeedIntake
from tidegate.pipeline.labels import derivation, suspicions
from tidegate.pipeline.release import version_monitors
from tidegate.project.contracts.rules import MONITORS
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.monitors.judging import explained
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, BatchState, Caveat, Outcome, Result, Version
from tidegate.storage.records import answers, audits, batches, journal, versions
from tidegate.storage.records.answers import Answer
from tidegate.storage.records.audits import Audit
from tidegate.storage.records.state import read_state


@dataclass(frozen=True)
class Found:
    """A load in which monitors found something."""

    load: Batch | Version
    audit: Audit
    result: Result
    # It is accepted or published.
    went_through: bool

    @property
    def effect(self) -> str:
        if self.result.outcome is Outcome.PASSED:
            return "passed"
        if self.result.blocks:
            return "let through" if self.went_through else "blocks"
        return "warns" if self.result.warns else "recorded"

    def shown(self, context: Context, table: str) -> Result:
        """Return the result with its words, masked."""
        return masker_for(context, table).result(
            next(each for each in self.audit.worded(context.store) if each.is_finding)
        )

    @property
    def is_open(self) -> bool:
        return self.result.outcome is Outcome.FAILED and not (isinstance(self.load, Batch) and self.load.found_bad)


def read_findings(tx: Connection, context: Context, name: str) -> list[Found]:
    """Return those in the table's loads that are in force or waiting, in time order."""
    judged: list[tuple[Batch | Version, Audit | None, bool]] = []
    if name in context.project.feeds:
        held = batches.in_force(tx, name)
        own = schema.audits.c.id.in_(select(schema.batches.c.audit_id).where(schema.batches.c.feed == name))
        latest: dict[int | None, Audit] = {audit.id: audit for audit in audits.find(tx, own)}
        judged += ((each, latest.get(each.audit_id), each.state is BatchState.ACCEPTED) for each in held)
    else:
        state = read_state(tx)
        published = [entry.basis for entry in state.published.get(name, {}).values()]
        stopped = [block.version for block in read_blocks(tx, context.project, state) if block.version.product == name]
        known = audits.of_versions(tx, [each.id for each in (*published, *stopped)])
        through = {each.id for each in published}
        judged += ((each, known.get((each.id, MONITORS)), each.id in through) for each in (*published, *stopped))
    found = [
        Found(load, audit, result, went_through)
        for load, audit, went_through in judged
        if audit
        for result in audit.results
        if result.is_finding
    ]
    return sorted(found, key=lambda each: (each.load.partition, each.load.id))


def answer(context: Context, name: str, partition: str | None, given: Answer, reason: str) -> list[Found]:
    """Answer for one partition, and return its loads as they then stand."""
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        chosen = _chosen(read_findings(tx, context, context.project.table(name).name), name, partition)
        for found in chosen:
            if given is not Answer.FAULT and isinstance(found.load, Batch) and found.load.found_bad:
                release = NextAction("quarantine release", found.load.id, reason=reason)
                raise Refusal(f"Batch {found.load.id} was found bad. To take that back: {release}")
            answers.give(tx, name, found.load, given)
            journal.note(
                tx,
                context,
                f"answered {found.result.rule}: {given}",
                name,
                partition=found.load.partition,
                reason=reason,
            )
    for found in chosen:
        if given is Answer.FAULT:
            _mark_bad(context, found, reason)
        elif found.went_through:
            _lift_warning(context, found, given)
    _judge_what_waits(context, name)
    with context.ledger.read() as tx:
        return [
            each for each in read_findings(tx, context, name) if each.load.id in {found.load.id for found in chosen}
        ]


def _chosen(found: list[Found], name: str, partition: str | None) -> list[Found]:
    if partition is None:
        keys = sorted({each.load.partition for each in [each for each in found if each.is_open] or found})
        if len(keys) > 1:
            raise Refusal(
                f"Monitors found something in several partitions of {name}. Name one: {', '.join(keys[-10:])}."
            )
        partition = keys[0] if keys else ""
    if not (own := [each for each in found if each.load.partition == partition]):
        listing = NextAction("monitor list", name)
        raise Refusal(f"Monitors found nothing in {prose.subject(name, partition)}. See: {listing}")
    # A load that waits is the question, and not the one that it would replace.
    return [each for each in own if not each.went_through] or own


def _mark_bad(context: Context, found: Found, reason: str) -> None:
    load = found.load
    if isinstance(load, Version):
        if found.went_through:
            suspicions.mark(
                context, load.product, context.project.calendar.between(load.partition, load.partition), reason
            )
    elif found.went_through:
        quarantine.add(context, [load.id], reason)
    elif not load.found_bad:
        # Now no change in the history or the settings will let it in.
        with context.ledger.write() as tx:
            journal.note_batch(tx, context, "found bad", batches.change(tx, load, found_bad=True), reason)


def _lift_warning(context: Context, found: Found, given: Answer) -> None:
    if found.result.outcome is not Outcome.FAILED:
        return
    worded, load = found.audit.worded(context.store), found.load
    results = [explained(each, f"answered: {given}") if each.is_finding else each for each in worded]
    audit = audits.prepare(context.store, found.audit.context, results)
    with context.ledger.write() as tx:
        if isinstance(load, Batch):
            saved = audits.save(tx, context, audit, batch_id=load.id)
            batches.change(tx, load, audit_id=saved.id, caveat=_caveat(load, results))
        else:
            audits.save(tx, context, audit, version_id=load.id)
            versions.set_caveat(tx, load, _caveat(load, audits.latest_results(tx, context.store, [load.id])[load.id]))
        derivation.refresh(tx, context)


def _caveat(load: Batch | Version, results: list[Result]) -> Caveat | None:
    return None if load.caveat is Caveat.WARNING and not any(each.warns for each in results) else load.caveat


def _judge_what_waits(context: Context, name: str) -> None:
    """The loads after a new normal may have been stopped for the same shift."""
    with context.ledger.read() as tx:
        waiting = [each.load for each in read_findings(tx, context, name) if not each.went_through]
    version_monitors.catch_up(context, (each for each in waiting if isinstance(each, Version)))
    if stopped := [each for each in waiting if isinstance(each, Batch) and not each.found_bad]:
        with open_rule_runner(context) as runner:
            list(FeedIntake(context, runner, name).take(stopped))
