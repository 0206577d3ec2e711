"""A restatement's life in the ledger: prepared by a backfill, and then published, replaced or discarded."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from sqlalchemy import Connection

from tidegate import clock, prose
from tidegate.errors import Refusal, TidegateError
from tidegate.next_action import NextAction, Placeholder
from tidegate.pipeline.gate.plan import BuildPlan, Scope
from tidegate.pipeline.labels import suspicions
from tidegate.pipeline.release.differences import CandidateDifferences
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Release, Version
from tidegate.storage.records import incidents, journal, releases, restatements
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.restatements import ExpectedInputs, Restatement, RestatementState
from tidegate.storage.records.state import LedgerState


def named(restatement: Restatement) -> str:
    subject = prose.subject(restatement.product, prose.span(restatement.first, restatement.last))
    incident = "" if restatement.incident is None else f", incident {restatement.incident}"
    return f"{restatement.id} ({subject}{incident})"


def prepare(
    tx: Connection,
    context: Context,
    state: LedgerState,
    plan: BuildPlan,
    scope: Scope,
    reason: str,
    measures: CandidateDifferences,
) -> list[Restatement]:
    """Record a plan's candidates as waiting. Return that restatement, after the ones that it replaces."""
    members = {version: plan.expected_inputs_of(version) for version in plan.candidates.values()}
    earlier = _overlapping(tx, state, plan.candidates)
    if [each.incident for each in earlier] == [scope.incident]:
        same = _essence(restatements.candidates(tx, earlier[0].id)) == _essence(members)
        if same and reason in ("", earlier[0].reason) and earlier[0].as_of == releases.latest_number(tx):
            return earlier
    product, order = scope.products[0], list(context.project.products)
    own = [key for name, key in plan.forced & plan.candidates.keys() if name == product] or [""]
    ordered = dict(sorted(plan.candidates.items(), key=lambda item: (order.index(item[0][0]), item[0][1])))
    draft = Restatement(
        id=0,
        product=product,
        first=min(own),
        last=max(own),
        state=RestatementState.WAITING,
        reason=reason,
        actor=context.actor,
        prepared_at=clock.now(),
        as_of=releases.latest_number(tx),
        differences=measures.get(state, ordered),
        incident=scope.incident,
        inputs_of=scope.inputs_of,
        code_of=scope.code_of,
    )
    replaced = [_end(tx, context, each, RestatementState.REPLACED) for each in earlier]
    made = restatements.save(tx, draft, members)
    journal.note(tx, context, f"restatement {made.id} prepared", product, reason=reason)
    return [*replaced, made]


def _essence(members: Mapping[Version, ExpectedInputs]) -> set[object]:
    return {(v.product, v.partition, v.digest, v.inputs, v.code, v.follows, on) for v, on in members.items()}


def _overlapping(tx: Connection, state: LedgerState, partition_ids: Collection[PartitionId]) -> list[Restatement]:
    numbers = {
        state.reserved[partition_id].restatement for partition_id in partition_ids if partition_id in state.reserved
    }
    return [restatements.get(tx, number) for number in sorted(numbers)]


def settle(
    tx: Connection,
    context: Context,
    state: LedgerState,
    plan: BuildPlan,
    scope: Scope,
    made: Release | None,
    measures: CandidateDifferences,
) -> list[Restatement]:
    """End the restatements that a backfill's release has published, or has overtaken."""
    ended = []
    for each in _overlapping(tx, state, plan.candidates):
        if each.id in plan.restatements:
            own = {(d.product, d.partition): plan.candidates[d.product, d.partition] for d in each.differences}
            current = replace(each, differences=measures.get(state, own))
            ended.append(_end(tx, context, current, RestatementState.PUBLISHED, made.id if made else None))
        else:
            ended.append(_end(tx, context, each, RestatementState.REPLACED))
    if scope.incident is not None:
        suspicions.confirm(tx, scope.incident, plan.candidates.values())
    return ended


def _end(
    tx: Connection,
    context: Context,
    restatement: Restatement,
    state: RestatementState,
    release: int | None = None,
    reason: str = "",
) -> Restatement:
    journal.note(tx, context, f"restatement {restatement.id} {state}", restatement.product, reason=reason)
    return restatements.end(tx, restatement, state, release)


def choose(tx: Connection, product: str | None, incident: int | None) -> list[Restatement]:
    """Return what waits for one incident, or for one product, or else the only one that waits."""
    every = restatements.waiting(tx)
    found = [each for each in every if product in (None, each.product) and incident in (None, each.incident)]
    if not found:
        others = f" These are: {', '.join(map(named, every))}." if every else ""
        asked = f" for incident {incident}" if incident is not None else f" for {product}" if product else ""
        if incident is not None:
            incidents.get(tx, incident)
        raise Refusal(
            f"No restatement is waiting{asked}.{others} To prepare one, "
            f"run `{NextAction('backfill', product or Placeholder('PRODUCT'), incident=incident, no_publish=True)}`."
        )
    if product and incident is None:
        found = [each for each in found if each.incident is None] or found
    if len({each.incident for each in found}) > 1 or (len(found) > 1 and not product and incident is None):
        raise TidegateError(
            f"Several restatements are waiting: {', '.join(map(named, found))}. Name a product, or give --incident."
        )
    return found


def as_plan(tx: Connection, context: Context, chosen: Sequence[Restatement]) -> tuple[BuildPlan, Scope]:
    plan = BuildPlan(restatements={each.id for each in chosen}, as_of=min(each.as_of for each in chosen))
    for each in chosen:
        for version, expected in restatements.candidates(tx, each.id).items():
            table = context.project.tables.get(version.product)
            if version.product not in context.project.products or not table or not table.can_hold(version.partition):
                raise Refusal(
                    f"Restatement {named(each)} holds {prose.subject(version.product, version.partition)}, which "
                    "the project no longer has. "
                    f"Drop it with `{NextAction('publish', discard=True)}`, and backfill again."
                )
            plan.candidates[version.product, version.partition] = version
            plan.expected_inputs[version.id] = expected
    plan.forced.update(plan.candidates)
    products = tuple(dict.fromkeys(each.product for each in chosen))
    return plan, Scope(products, backfill=True, incident=chosen[0].incident)


def reason_of(tx: Connection, chosen: Sequence[Restatement]) -> str:
    given = "; ".join(dict.fromkeys(each.reason for each in chosen if each.reason))
    if given or (incident := chosen[0].incident) is None:
        return given
    return f"incident {incident}: {incidents.get(tx, incident).title}"


def check_still_wanted(tx: Connection, plan: BuildPlan, scope: Scope) -> None:
    if scope.incident is not None:
        incidents.check_open(tx, scope.incident)
    for each in (restatements.get(tx, number) for number in plan.restatements):
        if each.state is not RestatementState.WAITING:
            raise Refusal(f"Restatement {named(each)} was {each.state} a moment ago. See: {NextAction('history')}")


def discard(context: Context, product: str | None, incident: int | None, reason: str) -> list[Restatement]:
    reason = journal.required_reason(reason)
    with context.ledger.write() as tx:
        chosen = choose(tx, product, incident)
        return [_end(tx, context, each, RestatementState.DISCARDED, reason=reason) for each in chosen]
