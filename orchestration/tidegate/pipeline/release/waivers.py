"""Waivers: an exception for one rule or gate condition, tied to the very inputs that failed."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate import clock
from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.gate.breaking_changes import CONTRACT
from tidegate.pipeline.gate.decision import HOLD, INPUTS, RESTATEMENT, REVISION, SIBLING, TOGETHER, UNAUDITED, WITHDRAWN
from tidegate.pipeline.gate.plan import Scope
from tidegate.pipeline.gate.readiness import OF_FEEDS, UPSTREAM
from tidegate.pipeline.release.survey import Survey, survey
from tidegate.project.contracts.rules import FINDING_PREFIX, MONITORS
from tidegate.project.partitions import KeyRange, Period
from tidegate.project.project import Product
from tidegate.quality.classification.clearances import CLEARANCE
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add, add_all
from tidegate.storage.records import journal, refusals


def _instead_of_waiving(product: str) -> dict[str, str]:
    """Return what to do about each gate condition that cannot be waived."""
    return {
        HOLD: f"Lift the hold with: {NextAction('resume', product, reason=REASON)}",
        CLEARANCE: (
            f"Take the column out, or record why it is harmless. See: {NextAction('access declassify', help=True)}"
        ),
        CONTRACT: f"Give the change its version or its approval. See: {NextAction('status', product)}",
        INPUTS: f"Build the partition again with: {NextAction('run')}",
        UNAUDITED: f"Audit the partition with: {NextAction('run')}",
        RESTATEMENT: f"Release or discard the waiting restatement with: {NextAction('publish')}",
        REVISION: f"Make the revision with: {NextAction('backfill', product)}",
        WITHDRAWN: "Widen the backfill's range to include the withdrawn partition.",
        UPSTREAM: "First fix or waive what blocks the upstream product.",
        TOGETHER: "First fix or waive what blocks the product or the partition that it is released with.",
    }


@dataclass(frozen=True)
class GrantedWaiver:
    id: int
    partitions: list[str]


def waive(context: Context, name: str, rule: str, period: Period, reason: str) -> GrantedWaiver:
    """Cover the partitions in `period` that `rule` is stopping now."""
    product, reason = context.project.product(name), journal.required_reason(reason)
    _check_name(context, product, rule)
    keys = context.project.calendar.overlapping(product.table.grain, period)
    with context.ledger.write() as tx:
        found = survey(tx, context, Scope((name,), period))
        if not (failed := _stopped_by(tx, found, name, rule, keys)):
            # A dbt test that the contract repeats is judged under the contract's name.
            own = (each for each in product.repeated_tests if each.table == name)
            rule = next((each.rule for each in own if context.project.nodes[each.node].rule == rule), rule)
            failed = _stopped_by(tx, found, name, rule, keys)
        scopes = {
            partition: inputs
            for partition, inputs in sorted(failed.items())
            if inputs and (name, partition, rule, inputs) not in found.state.waivers
        }
        if not scopes:
            return _granted_already(found, name, rule, keys, unbuilt=None in failed.values())
        signed = {"reason": reason, "actor": context.actor, "granted_at": clock.now()}
        waiver = add(tx, schema.waivers, product=name, rule=rule, **signed)
        rows = [{"waiver_id": waiver, "partition": key, "inputs": inputs} for key, inputs in scopes.items()]
        add_all(tx, schema.waiver_scopes, rows)
        for partition in scopes:
            journal.note(tx, context, f"waived {rule}", name, partition=partition, reason=reason)
    return GrantedWaiver(waiver, list(scopes))


def _check_name(context: Context, product: Product, rule: str) -> None:
    if remedy := _instead_of_waiving(product.name).get(rule):
        raise TidegateError(f"The condition `{rule}` cannot be waived. {remedy}")
    known = [own.id for own in product.table.rules] + [context.project.nodes[node].rule for node in product.nodes]
    known += [
        MONITORS,
        *OF_FEEDS,
        SIBLING,
        *(context.project.nodes[test.node].rule for test in product.whole_table_tests),
    ]
    if rule not in known and not rule.startswith(FINDING_PREFIX):
        raise TidegateError(f"{product.name} has no rule {rule}. {suggest(rule, known)}")


def _stopped_by(tx: Connection, found: Survey, name: str, rule: str, keys: KeyRange) -> dict[str, str | None]:
    """Return what failed, by partition."""
    verdicts = {key: each for (product, key), each in found.decision.verdicts.items() if product == name}
    # A run would not rebuild what a backfill did, and audits again where the rows around a candidate have changed.
    # The survey shows neither refusal, so there the gate's last word counts.
    unaudited = {
        v.version.id for v in verdicts.values() if v.version and any(o.name == UNAUDITED for o in v.objections)
    }
    failed = {
        partition: objection["inputs"]
        for (product, partition), refused in refusals.in_force(tx).items()
        for objection in refused.objections
        if product == name and objection["name"] == rule
        if partition not in verdicts or refused.version_id in unaudited
    }
    failed |= {
        key: each.inputs for key, verdict in verdicts.items() for each in verdict.objections if each.name == rule
    }
    return {partition: inputs for partition, inputs in failed.items() if partition in keys}


def _granted_already(found: Survey, name: str, rule: str, keys: KeyRange, *, unbuilt: bool) -> GrantedWaiver:
    if unbuilt:
        raise Refusal(f"dbt could not build {name}, so a waiver would have no rows to publish. Correct the model.")
    earlier = [w for w in found.state.waivers.values() if (w.product, w.rule) == (name, rule) and w.partition in keys]
    if not earlier:
        raise Refusal(
            f"{rule} is not blocking any partition of {name} in that range, and a waiver only covers what has failed. "
            f"See: {NextAction('status')}"
        )
    return GrantedWaiver(max(waiver.id for waiver in earlier), sorted({waiver.partition for waiver in earlier}))
