"""An incident's choices of containment. Each is an operation that on-call could take by itself, put on the record."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tidegate.errors import Refusal, TidegateError, suggest
from tidegate.grouping import grouped
from tidegate.incidents.facts.case import Case, root_products
from tidegate.incidents.lifecycle import opening
from tidegate.incidents.playbooks.effects import Effects
from tidegate.next_action import REASON, NextAction, Placeholder
from tidegate.operations.definitions.containment import Hold, QuarantineBatch, RollBack, Withdraw
from tidegate.operations.definitions.recovery import Deliver
from tidegate.operations.execution import Call
from tidegate.operations.operation import Input
from tidegate.operations.result import OperationResult
from tidegate.pipeline.delivery.deliver import Delivery
from tidegate.project.settings.incidents import Containment
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import BatchState
from tidegate.storage.records import incidents, journal, releases
from tidegate.storage.records.incidents import EntryKind, Topic
from tidegate.storage.records.state import active_holds


def reason_of(case: Case) -> str:
    return f"incident {case.incident.id}: {case.incident.title}"


def together(call: Call, inputs: Iterable[Input]) -> OperationResult:
    lines: list[str] = []
    deliveries: list[Delivery] = []
    for result in map(call.step, inputs):
        lines += result.lines
        deliveries += result.deliveries
    return OperationResult({}, lines, deliveries=deliveries)


def contain(call: Call, case: Case, choice: Containment, copy: str | None, release: int | None) -> OperationResult:
    context = call.context
    if copy and choice is not Containment.STOP_DELIVERY:
        raise TidegateError(f"A copy can be named only for {Containment.STOP_DELIVERY}.")
    if release is not None and choice is not Containment.SERVE_EARLIER:
        raise TidegateError(f"A release can be named only for {Containment.SERVE_EARLIER}.")
    try:
        inputs = inputs_of(context, case, choice, copy, release)
        done = together(call, _widening(call, case, inputs) if choice is Containment.SERVE_EARLIER else inputs)
    except TidegateError:
        # Of several products, the first may be contained although the second is refused.
        _record(context, case, choice, release, refused=True)
        raise
    _record(context, case, choice, release, refused=False)
    return done


def inputs_of(
    context: Context, case: Case, choice: Containment, copy: str | None, release: int | None
) -> Iterable[Input]:
    reason, products = reason_of(case), root_products(context.project, case)
    match choice:
        case Containment.PAUSE:
            return [Hold(product=name, reason=reason) for name in products or [case.incident.subject]]
        case Containment.QUARANTINE:
            first, *others = _accepted(case)
            return [QuarantineBatch(batch=str(first), also=others, reason=reason)]
        case Containment.STOP_DELIVERY:
            return [Hold(product=name, reason=reason) for name in _copies(context, case, copy)]
        case Containment.WITHDRAW:
            return [Withdraw(product=name, first=a, last=b, reason=reason) for name, (a, b) in products.items()]
        case Containment.SERVE_EARLIER:
            return (_serve_earlier(context, case, name, release) for name in products)


def _serve_earlier(context: Context, case: Case, product: str, release: int | None) -> Input:
    """Asked for again, it only finishes its deliveries."""
    last = Effects(context, case).chosen()
    is_back = all(bad.published[-1].until for bad in case.reach.wrong if bad.product == product)
    if last and (last.about, last.facts.get("release")) == (Containment.SERVE_EARLIER, release) and is_back:
        return Deliver()
    before, figure = _first_bad(context, case, product), case.incident.figure
    return RollBack(product=product, to_release=release, reason=reason_of(case), before=before, figure=figure)


def planned_rollbacks(call: Call, inputs: Iterable[Input]) -> Iterator[tuple[RollBack, OperationResult]]:
    """Preview each, but for those that an earlier one takes along."""
    taken = set[str]()
    for each in inputs:
        if isinstance(each, RollBack) and each.product not in taken:
            plan = call.step(RollBack(**vars(each) | {"preview": True}))
            taken.update(plan.value["also"])
            yield each, plan


def _widening(call: Call, case: Case, inputs: Iterable[Input]) -> Iterator[Input]:
    """What goes back with a product joins its incident, or the correction would leave it behind."""
    inputs = list(inputs)
    for given, plan in list(planned_rollbacks(call, inputs)):
        if set(plan.value["also"]) - set(case.incident.tables):
            for bad in _causes(call.context, plan.value):
                opening.widen(call.context, case.incident.id, bad, f"it went into {given.product}, and into others")
        yield given
    yield from (each for each in inputs if not isinstance(each, RollBack))


def _causes(context: Context, plan: Mapping[str, Any]) -> Iterator[opening.BadData]:
    for feed, own in grouped(plan["batches"], lambda batch: batch["feed"]).items():
        yield opening.BadData(feed, batches=tuple(batch["id"] for batch in own))
    for name in () if plan["batches"] else plan["also"]:
        if context.project.ancestors(name).isdisjoint(plan["also"]):
            keys = [change["partition"] for change in plan["changes"] if change["product"] == name]
            yield opening.BadData(name, keys[0], keys[-1])


def _record(context: Context, case: Case, choice: Containment, release: int | None, *, refused: bool) -> None:
    """Record the choice, and not that it worked: what each reader has is recorded from the evidence."""
    number, last = case.incident.id, Effects(context, case).chosen()
    with context.ledger.write() as tx:
        known = incidents.holds_placed_by(tx, number)
        new = [hold for hold in active_holds(tx) if hold.reason.endswith(reason_of(case)) and hold.id not in known]
        marked = schema.events.c.kind == "found bad", schema.events.c.run == context.run
        quarantined = journal.events(tx, *marked) if choice is Containment.QUARANTINE else []
        subjects = sorted({hold.subject for hold in new} | {event.subject for event in quarantined})
        if subjects or not (refused or (last and last.about == choice)):
            text = f"Chose to contain it by {choice}{': ' * bool(subjects)}{', '.join(subjects)}."
            facts = {"holds": [hold.id for hold in new], "release": release}
            incidents.write(tx, context, number, EntryKind.DECISION, Topic.CONTAINMENT, text, choice, **facts)


def _accepted(case: Case) -> list[int]:
    if not (
        found := [
            batch.id for batch in case.bad_batches if batch.accepted_at and batch.state is not BatchState.REJECTED
        ]
    ):
        day = Placeholder("DAY")
        widen = NextAction(
            "incident widen", case.incident.id, product=Placeholder("FEED"), from_=day, to=day, reason=REASON
        )
        raise Refusal(
            f"Incident {case.incident.id} names no accepted batch. If a feed is at fault, add it first: {widen}"
        )
    return found


def _copies(context: Context, case: Case, named: str | None) -> list[str]:
    copies = context.project.copies.values()
    known = [copy.name for copy in copies if not set(copy.products).isdisjoint(case.incident.tables)]
    if named and named not in known:
        raise TidegateError(f"{named} is no copy of what incident {case.incident.id} covers. {suggest(named, known)}")
    if not known:
        raise Refusal("No copy of these products is declared, so there is no delivery to stop. Pause, or withdraw.")
    return [named] if named else known


def _first_bad(context: Context, case: Case, product: str) -> int | None:
    bad = [each.version for each in case.reach.published if each.product == product]
    with context.ledger.read() as tx:
        made = releases.changes(tx, schema.changes.c.version_id.in_(bad))
    return made[0].release_id if made else None
