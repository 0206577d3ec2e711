"""Takes a plan's candidates to the gate, and releases those that pass in one transaction."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, select, update

from tidegate import clock
from tidegate.ledger import labels, releases, schema
from tidegate.ledger.context import Context, last_project, project_named
from tidegate.ledger.records import Caveat, Release, ReleaseKind, Version
from tidegate.ledger.releases import Slot
from tidegate.ledger.rows import add, add_all
from tidegate.ledger.state import State, read_state
from tidegate.lineage import emitting
from tidegate.publishing.auditing import Auditor, RecordedAudits
from tidegate.publishing.gate import UNAUDITED, AuditSource, GateFacts, Verdict, decide, holds_on
from tidegate.publishing.planning import Plan, Scope

# Each further try means that another process changed the audited data within the last few moments.
_TRIES = 5


@dataclass(frozen=True)
class Decision:
    verdicts: dict[Slot, Verdict]
    # Those that the gate lets through. Only the ones whose rows changed are in the release.
    passing: tuple[Version, ...] = ()
    release: Release | None = None
    released: frozenset[Slot] = frozenset()

    @property
    def lacks_an_audit(self) -> bool:
        return any(o.name == UNAUDITED for verdict in self.verdicts.values() for o in verdict.objections)


def read_facts(tx: Connection, context: Context, state: State, plan: Plan) -> GateFacts:
    digest = last_project(tx)
    latest = project_named(tx, digest) if digest and digest != context.project.digest else context.project
    code = {name: product.code for name, product in latest.products.items()}
    return GateFacts(context.project, state, plan.candidates, code, {*plan.waiting, *plan.slots})


def ask_gate(facts: GateFacts, plan: Plan, scope: Scope, audit_of: AuditSource) -> Decision:
    verdicts = {
        slot: Verdict(*slot, objections=(*found, *holds_on(facts.project.products[slot[0]], facts)))
        for slot, found in plan.waiting.items()
    }
    verdicts |= decide(facts, audit_of, all_or_nothing=scope.backfill)
    order = list(facts.project.products)
    verdicts = dict(sorted(verdicts.items(), key=lambda item: (order.index(item[0][0]), item[0][1])))
    if scope.backfill and any(verdict.objections for verdict in verdicts.values()):
        return Decision(verdicts)
    return Decision(verdicts, tuple(v.version for v in verdicts.values() if v.version and not v.objections))


def audit(context: Context, plan: Plan, scope: Scope) -> Decision:
    """Run the audits that the gate will want, and say what it would do. Slow work, so outside its transaction."""
    with context.ledger.read() as tx:
        facts = read_facts(tx, context, read_state(tx), plan)
        recorded = RecordedAudits(tx, plan.candidates.values())
    with Auditor(context, recorded) as auditor:
        return ask_gate(facts, plan, scope, auditor.audit)


def release(context: Context, plan: Plan, scope: Scope, reason: str = "", *, publish: bool = True) -> Decision:
    for tries_left in reversed(range(_TRIES)):
        decision = audit(context, plan, scope)
        if not plan.candidates:
            break
        with context.ledger.write() as tx:
            state = read_state(tx)
            recorded = RecordedAudits(tx, plan.candidates.values())
            decision = ask_gate(read_facts(tx, context, state, plan), plan, scope, recorded)
            if not (decision.lacks_an_audit and tries_left):
                for verdict in decision.verdicts.values():
                    if verdict.version and verdict.objections:
                        _note_refusal(tx, context, verdict.version, verdict)
                return _carry_out(tx, context, state, decision, reason) if publish and decision.passing else decision
    return decision


def _carry_out(tx: Connection, context: Context, state: State, decision: Decision, reason: str) -> Decision:
    moves: dict[Slot, Version | None] = {}
    restates = False
    for version in decision.passing:
        slot = version.product, version.partition
        _note_pass(tx, version, decision.verdicts[slot])
        published = state.published.get(version.product, {}).get(version.partition)
        if published and published.version.digest == version.digest:
            releases.confirm(tx, version)
        else:
            moves[slot] = version
            restates |= bool(published and version.partition)
    kind = ReleaseKind.RESTATEMENT if restates else ReleaseKind.PUBLICATION
    made = releases.make(tx, context, kind, reason, moves) if moves else None
    labels.refresh(tx, context, made)
    if made:
        emitting.released(tx, context, made)
    return replace(decision, release=made, released=frozenset(moves))


def _note_pass(tx: Connection, version: Version, verdict: Verdict) -> None:
    warned = any(result.warns for result in verdict.results)
    caveat = Caveat.WAIVER if verdict.waivers else Caveat.WARNING if warned else None
    versions, uses = schema.versions, schema.waiver_uses
    tx.execute(update(versions).where(versions.c.id == version.id).values(passed_at=clock.now(), caveat=caveat))
    if verdict.waivers:
        noted: set[int] = set(tx.scalars(select(uses.c.waiver_id).where(uses.c.version_id == version.id)))
        used = {waiver.id for waiver in verdict.waivers} - noted
        add_all(tx, uses, [{"waiver_id": waiver, "version_id": version.id} for waiver in used])


def _note_refusal(tx: Connection, context: Context, version: Version, verdict: Verdict) -> None:
    refusals = schema.refusals
    reasons = [{"name": each.name, "message": each.message, "inputs": each.inputs} for each in verdict.objections]
    last = select(refusals.c.objections).where(refusals.c.version_id == version.id).order_by(refusals.c.id.desc())
    if tx.scalar(last.limit(1)) != reasons:
        add(tx, refusals, version_id=version.id, objections=reasons, run=context.run, at=clock.now())
