"""Accepting that the data has really moved, and noticing when it keeps saying so."""

from sqlalchemy import Connection

from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.pipeline.build.auditing import open_rule_runner
from tidegate.pipeline.labels import derivation
from tidegate.project.contracts.rules import Drift, Group
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.sources import shifts
from tidegate.storage.ledger.types import Batch, Caveat, Outcome, Result
from tidegate.storage.records import audits, batches, journal, versions
from tidegate.storage.records.allowances import read_allowances

# From this many in a row, a breach is more likely a new level than an accident.
PERSISTENT = 3


def _drifted(results: tuple[Result, ...] | list[Result]) -> list[Result]:
    return [result for result in results if result.group is Group.DRIFT and result.outcome is Outcome.FAILED]


def accept_shift(context: Context, name: str, partition: str, rule: str | None, reason: str) -> list[str]:
    """Restart baselines at a partition, and return their rules: the one named, or all that the partition broke."""
    table, reason = context.project.table(name), journal.required_reason(reason)
    known = [each.id for each in table.rules if isinstance(each.test, Drift)]
    if not known or (rule and rule not in known):
        raise TidegateError(f"{name} has no drift rule{' ' + rule if rule else ''}. {suggest(rule or '', known)}")
    with context.ledger.write() as tx:
        accepted = read_allowances(tx).shifts
        already = [each for each in known if partition in accepted.get((name, each), ())]
        broken = set() if rule else _broken(tx, context, name, partition)
        chosen = [rule] if rule else [each for each in known if each in already or each in broken]
        if not chosen:
            raise Refusal(
                f"{name} {partition} broke no drift rule. To accept a shift ahead of time, name one with --rule."
            )
        for each in chosen:
            if each not in already:
                add_all(tx, shifts, [{"subject": name, "rule": each, "partition": partition}])
                journal.note(tx, context, f"accepted a shift in {each}", name, partition=partition, reason=reason)
        warned = [b for b in batches.accepted(tx, name) if b.partition >= partition and b.caveat is Caveat.WARNING]
    if warned:
        _audit_drift_again(context, warned)
    return chosen


def _broken(tx: Connection, context: Context, name: str, partition: str) -> set[str]:
    landed = [batch for batch in batches.in_force(tx, name) if batch.partition == partition]
    found = [audits.get(tx, batch.audit_id).results for batch in landed]
    if built := versions.find(tx, schema.versions.c.product == name, schema.versions.c.partition == partition):
        found.append(tuple(audits.latest_results(tx, context.store, [built[-1].id])[built[-1].id]))
    return {result.rule for results in found for result in _drifted(results)}


def _audit_drift_again(context: Context, warned: list[Batch]) -> None:
    """Quarantined batches are judged again by the next run. These were let in with a warning, which may now fall."""
    from tidegate.engines.queries.row_rules import RowsUnderTest
    from tidegate.engines.readers.results import TypedRelation
    from tidegate.pipeline.intake.batch_context import read_batch_context

    with open_rule_runner(context) as runner:
        for batch in (batch for batch in warned if not batch.expired):
            with context.ledger.read() as tx:
                table, around = read_batch_context(tx, context, batch.feed, batch.partition, batch.name).versions[0]
                before = audits.get(tx, batch.audit_id)
            broken = {result.rule for result in _drifted(before.results)}
            rows = TypedRelation(runner.workspace.relation(table, context.store.paths([batch.rows or ""])))
            chosen = [rule for rule in table.rules if rule.id in broken]
            again = runner.results(RowsUnderTest(table, rows, batch.name, batch.partition), chosen, around)
            if cleared := {result.rule: result for result in again if result.outcome is Outcome.PASSED}:
                results = [cleared.get(result.rule, result) for result in before.worded(context.store)]
                audit = audits.prepare(context.store, before.context, results)
                with context.ledger.write() as tx:
                    if batches.get(tx, batch.id) == batch:
                        caveat = batch.caveat if any(result.warns for result in results) else None
                        saved = audits.save(tx, context, audit, batch_id=batch.id)
                        batches.change(tx, batch, audit_id=saved.id, caveat=caveat)
    with context.ledger.write() as tx:
        derivation.refresh(tx, context)


def persistent_breaches(tx: Connection, context: Context, feed: str) -> list[tuple[str, list[str]]]:
    """Return each drift rule that the feed's latest partitions all broke in one direction, with those partitions."""
    table, allowances = context.project.tables[feed], read_allowances(tx)
    if not any(isinstance(rule.test, Drift) for rule in table.rules):
        return []
    latest = {
        batch.partition: batch
        for batch in batches.in_force(tx, feed)
        if not batch.is_early and not allowances.excuses(table, batch.partition)
    }
    runs: dict[tuple[str, bool], list[str]] = {}
    for position, partition in enumerate(sorted(latest, reverse=True)):
        drifted = _drifted(audits.get(tx, latest[partition].audit_id).results)
        broken = {(result.rule, result.actual.startswith("-")) for result in drifted}
        going_on = [way for way in sorted(broken) if len(runs.get(way, ())) == position]
        if not going_on:
            break
        for way in going_on:
            runs.setdefault(way, []).insert(0, partition)
    return [
        (rule, keys)
        for (rule, _), keys in runs.items()
        if len(keys) >= PERSISTENT and allowances.last_shift(table, rule, keys[-1]) < keys[0]
    ]
