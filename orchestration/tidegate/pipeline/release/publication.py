"""Takes a plan's candidates to the gate, and releases those that pass in one transaction."""

from dataclasses import fields, replace
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from tidegate import clock
from tidegate.errors import Refusal
from tidegate.pipeline.build.auditing import Auditor, RecordedAudits
from tidegate.pipeline.gate.decision import GateFacts, Verdict
from tidegate.pipeline.gate.plan import BuildPlan, Scope
from tidegate.pipeline.gate.version_policies import Moves, revisions_among
from tidegate.pipeline.labels import derivation
from tidegate.pipeline.release import change_notices, restate, version_monitors
from tidegate.pipeline.release.differences import CandidateDifferences
from tidegate.pipeline.release.survey import GateDecision, ask_gate, holds_against, read_facts
from tidegate.quality.classification import scanning
from tidegate.quality.lineage import emitting
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all, change_all
from tidegate.storage.ledger.types import Caveat, ReleaseKind, Version
from tidegate.storage.records import refusals, releases, revisions
from tidegate.storage.records.audits import ByContext
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState, read_state

# Each further try means that another process changed the audited data within the last few moments.
_TRIES = 5
# With more candidates the gate decides ahead of its transaction, which `hold` would otherwise have to wait for.
_MANY = 300


class _Answer(NamedTuple):
    decision: GateDecision
    audits: ByContext
    basis: object


def audit(
    context: Context, plan: BuildPlan, scope: Scope, publish: bool, measures: CandidateDifferences
) -> GateDecision:
    """Run the audits and comparisons that the gate will want. Slow work, so outside its transaction."""
    scanning.catch_up(context, plan.candidates.values())
    version_monitors.catch_up(context, plan.candidates.values())
    with context.ledger.read() as tx:
        facts = read_facts(tx, context, read_state(tx), plan, scope, publish=publish)
        recorded = RecordedAudits(tx, plan.candidates.values())
    with Auditor(context, recorded) as auditor:
        decision = ask_gate(facts, plan, scope, auditor.audit)
    measures.take(context, facts.state, _to_measure(context, facts.state, plan, decision, publish))
    return decision


def _answer(tx: Connection, facts: GateFacts, plan: BuildPlan, scope: Scope) -> _Answer:
    basis, recorded = _basis(tx, facts), RecordedAudits(tx, plan.candidates.values())
    return _Answer(ask_gate(facts, plan, scope, recorded), recorded.known, basis)


def _basis(tx: Connection, facts: GateFacts) -> object:
    """Return all that a decision will rest on, but for the time. Audits are only ever added, so the last one tells."""
    names = {name for name, _ in (*facts.candidates, *facts.left_out)}
    names = names.union(*map(facts.project.ancestors, names))
    state = vars(facts.state) | {"now": None, "holds": [hold for hold in facts.state.holds if hold.subject in names]}
    own = {"state": state, "left_out": set(facts.left_out), "audits": None, "recorded_inputs": None}
    last_audit = tx.scalar(select(func.max(schema.audits.c.id)))
    return last_audit, {each.name: getattr(facts, each.name) for each in fields(facts)} | own


def _revised(context: Context, state: LedgerState, decision: GateDecision) -> Moves:
    passing = {(version.product, version.partition): version for version in decision.passing}
    return revisions_among(context.project, state, passing)


def _to_measure(context: Context, state: LedgerState, plan: BuildPlan, decision: GateDecision, publish: bool) -> Moves:
    is_restatement = decision.passing and (plan.restatements or not publish)
    return plan.candidates if is_restatement else _revised(context, state, decision)


def release(
    context: Context,
    plan: BuildPlan,
    scope: Scope,
    reason: str = "",
    *,
    publish: bool = True,
    measures: CandidateDifferences | None = None,
) -> GateDecision:
    """Without `publish`, a backfill that passes is left waiting, as a restatement."""
    measures = measures or CandidateDifferences()
    for tries_left in reversed(range(_TRIES)):
        decision = audit(context, plan, scope, publish, measures)
        if not plan.candidates:
            return decision
        ahead = None
        if tries_left and len(plan.candidates) > _MANY:
            with context.ledger.read() as tx:
                ahead = _answer(tx, read_facts(tx, context, read_state(tx), plan, scope, publish=publish), plan, scope)
        with context.ledger.write() as tx:
            restate.check_still_wanted(tx, plan, scope)
            state = read_state(tx)
            facts = read_facts(tx, context, state, plan, scope, publish=publish)
            if ahead and ahead.basis != _basis(tx, facts):
                continue
            answer = ahead or _answer(tx, facts, plan, scope)
            decision = answer.decision
            measured = measures.cover(state, _to_measure(context, state, plan, decision, publish))
            if not measured or (decision.lacks_an_audit and tries_left):
                continue
            refused = (v for v in decision.verdicts.values() if v.objections)
            refusals.record(tx, context, [(each.version, _as_recorded(each)) for each in refused if each.version])
            if not decision.passing:
                return decision
            if publish:
                return _carry_out(tx, context, state, plan, scope, answer, reason, measures)
            products = {product for product, _ in plan.candidates}
            covered = products.union(*map(context.project.ancestors, products))
            return replace(
                decision,
                restatements=tuple(restate.prepare(tx, context, state, plan, scope, reason, measures)),
                holds_ahead=tuple(hold for hold in holds_against(tx, state, scope) if hold.subject in covered),
            )
    raise Refusal("Other releases kept changing the same partitions, so nothing was published. Try again.")


def _carry_out(
    tx: Connection,
    context: Context,
    state: LedgerState,
    plan: BuildPlan,
    scope: Scope,
    answer: _Answer,
    reason: str,
    measures: CandidateDifferences,
) -> GateDecision:
    moves: dict[PartitionId, Version | None] = {}
    decision, restates, confirmed = answer.decision, False, []
    change_notices.of_release(tx, context, (version.product for version in decision.passing))
    for version in decision.passing:
        partition_id = version.product, version.partition
        published = state.published.get(version.product, {}).get(version.partition)
        if published and published.version.digest == version.digest:
            confirmed.append(version)
        else:
            moves[partition_id] = version
            restates |= bool(state.last_read(partition_id) and version.partition)
    _note_passes(tx, decision)
    releases.confirm(tx, *confirmed)
    refusals.record(tx, context, [(version, []) for version in decision.passing])
    kind = ReleaseKind.RESTATEMENT if restates or scope.incident is not None else ReleaseKind.PUBLICATION
    made = releases.make(tx, context, kind, reason, moves) if moves else None
    revised = _revised(context, state, decision)
    why = reason or _why_revised(state, revised)
    numbered = revisions.make(tx, context, made, why, measures.get(state, revised)) if made else []
    ended = restate.settle(tx, context, state, plan, scope, made, measures) if scope.backfill else []
    derivation.refresh(tx, context, made)
    if made:
        emitting.released(tx, context, made, answer.audits)
    return GateDecision(decision.verdicts, decision.passing, made, frozenset(moves), tuple(ended), tuple(numbered))


def _why_revised(state: LedgerState, revised: Moves) -> str:
    pairs = [(state.last_read(partition_id), after) for partition_id, after in revised.items() if after]
    data = any(not before or before.inputs != after.inputs for before, after in pairs)
    code = any(before and before.code != after.code for before, after in pairs)
    changed = [what for what, did in (("the data behind it", data), ("the way it is worked out", code)) if did]
    return f"{' and '.join(changed)} changed" if changed else "it was rebuilt"


def _note_passes(tx: Connection, decision: GateDecision) -> None:
    now, uses = clock.now(), schema.waiver_uses
    verdicts = {each.id: decision.verdicts[each.product, each.partition] for each in decision.passing}
    passes = [{"id": number, "passed_at": now, "caveat": _caveat(verdict)} for number, verdict in verdicts.items()]
    change_all(tx, schema.versions, ["id"], passes)
    if used := {(waiver.id, number) for number, verdict in verdicts.items() for waiver in verdict.waivers}:
        used -= {(row.waiver_id, row.version_id) for row in tx.execute(select(uses))}
        add_all(tx, uses, [{"waiver_id": waiver, "version_id": number} for waiver, number in sorted(used)])


def _caveat(verdict: Verdict) -> Caveat | None:
    return Caveat.WAIVER if verdict.waivers else Caveat.WARNING if any(r.warns for r in verdict.results) else None


def _as_recorded(verdict: Verdict) -> refusals.Objections:
    return [{"name": each.name, "message": each.message, "inputs": each.inputs} for each in verdict.objections]
