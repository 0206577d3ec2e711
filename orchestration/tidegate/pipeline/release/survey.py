"""Where every partition stands, from the ledger alone: no engine, and no change."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from tidegate.pipeline.build.auditing import RecordedAudits
from tidegate.pipeline.gate.blocks import read_blocks
from tidegate.pipeline.gate.decision import UNAUDITED, AuditSource, GateFacts, Verdict, decide, holds_on
from tidegate.pipeline.gate.plan import BuildPlan, Scope, make_plan
from tidegate.pipeline.release import version_monitors
from tidegate.quality.classification import clearances, scanning
from tidegate.storage.context import Context, last_project, project_named
from tidegate.storage.ledger.types import Hold, Release, Version
from tidegate.storage.records import incidents
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.restatements import Restatement
from tidegate.storage.records.revisions import Revision
from tidegate.storage.records.state import LedgerState, read_state
from tidegate.storage.records.versions import RecordedInputs


@dataclass(frozen=True)
class GateDecision:
    verdicts: dict[PartitionId, Verdict]
    # Those that the gate lets through. Only the ones whose rows changed are in the release.
    passing: tuple[Version, ...] = ()
    release: Release | None = None
    released: frozenset[PartitionId] = frozenset()
    # Those that it left waiting, published or replaced.
    restatements: tuple[Restatement, ...] = ()
    revisions: tuple[Revision, ...] = ()
    # For candidates that were left waiting: the holds that will stop `publish`.
    holds_ahead: tuple[Hold, ...] = ()

    @property
    def lacks_an_audit(self) -> bool:
        return any(o.name == UNAUDITED for verdict in self.verdicts.values() for o in verdict.objections)


@dataclass(frozen=True)
class Survey:
    state: LedgerState
    plan: BuildPlan
    decision: GateDecision

    @property
    def due(self) -> list[PartitionId]:
        """The partitions that a run would build, audit or release."""
        return self.plan.partition_ids + [
            partition_id
            for partition_id, verdict in self.decision.verdicts.items()
            if not verdict.objections or any(objection.name == UNAUDITED for objection in verdict.objections)
        ]


def holds_against(tx: Connection, state: LedgerState, scope: Scope) -> list[Hold]:
    """An incident's restatement passes the holds that the incident has adopted."""
    adopted = set() if scope.incident is None else incidents.adopted_holds(tx, scope.incident)
    return [hold for hold in state.holds if hold.id not in adopted]


def read_facts(
    tx: Connection, context: Context, state: LedgerState, plan: BuildPlan, scope: Scope, *, publish: bool = True
) -> GateFacts:
    """Holds stop a release, and not the preparing of one."""
    project, digest = context.project, last_project(tx)
    latest = project_named(tx, digest) if digest and digest != project.digest else project
    code = {name: product.code for name, product in latest.products.items()}
    state = replace(state, holds=holds_against(tx, state, scope) if publish else [])
    asked_for = set(plan.forced)
    if scope.backfill:
        # A backfill takes the place of what waits, unless that belongs to another incident.
        others = {
            partition_id: each
            for partition_id, each in state.reserved.items()
            if each.incident not in (None, scope.incident)
        }
        state = replace(state, reserved=others)
        together = {other for name in scope.products for other in project.released_with(name)}
        asked_for.update(partition_id for partition_id in plan.candidates if partition_id[0] in together)
    # A slow run is held to the classes and clearances of the last valid project.
    guarded = latest if all(name in latest.products for name, _ in plan.candidates) else project
    left_out = {*plan.waiting, *plan.partition_ids}
    siblings_wait = context.home.settings.siblings_wait and bool(plan.candidates)
    blocks = read_blocks(tx, project, state) if siblings_wait else []
    # The audit asks the gate after this transaction has ended.
    inputs = RecordedInputs(lambda: context.ledger.read() if tx.closed else nullcontext(tx))
    return GateFacts(
        project,
        state,
        plan.candidates,
        code,
        left_out,
        expected_inputs=plan.expected_inputs,
        asked_for=asked_for,
        for_incident=scope.incident is not None,
        as_of=plan.as_of,
        above_clearance=clearances.of_candidates(tx, guarded, state.published, plan.candidates),
        failed_before=[block.version for block in blocks if block.fails_its_audit(state)],
        recorded_inputs=inputs if siblings_wait else None,
        unscanned=scanning.unscanned_among(tx, plan.candidates.values()) if context.home.settings.access.scan else (),
        monitored=version_monitors.recorded(tx, context, plan.candidates.values()),
    )


def ask_gate(facts: GateFacts, plan: BuildPlan, scope: Scope, audit_of: AuditSource) -> GateDecision:
    verdicts = {
        partition_id: Verdict(
            *partition_id, objections=(*found, *holds_on(facts.project.products[partition_id[0]], facts))
        )
        for partition_id, found in plan.waiting.items()
    }
    verdicts |= decide(facts, audit_of, all_or_nothing=scope.backfill)
    order = list(facts.project.products)
    verdicts = dict(sorted(verdicts.items(), key=lambda item: (order.index(item[0][0]), item[0][1])))
    if scope.backfill and any(verdict.objections for verdict in verdicts.values()):
        return GateDecision(verdicts)
    return GateDecision(verdicts, tuple(v.version for v in verdicts.values() if v.version and not v.objections))


def survey(tx: Connection, context: Context, scope: Scope, *, retry_crashed: bool = False) -> Survey:
    state = read_state(tx)
    plan = make_plan(tx, context.project, state, scope, retry_crashed=retry_crashed)
    recorded = RecordedAudits(tx, plan.candidates.values())
    return Survey(state, plan, ask_gate(read_facts(tx, context, state, plan, scope), plan, scope, recorded))
