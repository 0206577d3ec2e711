"""Intake, build, gate and delivery, in that order. Each step finds the last one's work in the ledger."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from tidegate import clock, digests
from tidegate.delivery import ahead, decisions
from tidegate.delivery.decisions import Resend
from tidegate.delivery.delivering import Delivery, drain
from tidegate.errors import TidegateError
from tidegate.governance.requests import is_unfinished
from tidegate.intake.extracts import partitions_due
from tidegate.intake.landing import find_new
from tidegate.intake.seeds import unfinished_seed
from tidegate.intake.taking_in import due_again, take_in
from tidegate.ledger import batches, leases
from tidegate.ledger.context import Context
from tidegate.ledger.records import Batch, Miss
from tidegate.ledger.restatements import Restatement, RestatementState
from tidegate.ledger.stages import Stage, Status, measured
from tidegate.ledger.state import State, read_state
from tidegate.pipeline.aftermath import follow_up
from tidegate.pipeline.requests import Request, wanted_keys
from tidegate.pipeline.sharing import Share, shared
from tidegate.policy.scanning import unscanned_lines
from tidegate.publishing import releasing, restating
from tidegate.publishing.measuring import Measures
from tidegate.publishing.planning import Plan, make_plan
from tidegate.publishing.releasing import Decision
from tidegate.publishing.survey import survey
from tidegate.service.watching import watch


@dataclass(frozen=True)
class Report:
    request: Request
    decision: Decision
    # New or newly accepted, as they stood when the run ended.
    taken: list[Batch] = field(default_factory=list)
    # Unresolved within the request, whenever they landed.
    quarantined: list[Batch] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Sources that could not be read.
    errors: list[str] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)
    # What copies with side effects are not sent until somebody decides.
    pending: list[Resend] = field(default_factory=list)

    @property
    def waiting(self) -> Restatement | None:
        """The restatement that it left for `publish`."""
        return next((each for each in self.decision.restatements if each.state is RestatementState.WAITING), None)

    @property
    def data_said_no(self) -> bool:
        refused = any(verdict.objections for verdict in self.decision.verdicts.values())
        return refused or (bool(self.quarantined) and not self.request.scope.backfill)


@dataclass(frozen=True)
class Work:
    """What a run would find to do: partitions of feeds and products, and a fingerprint of why."""

    slots: list[tuple[str, str]]
    digest: str
    # Why files that were seen are left, and which sources cannot be read.
    notes: tuple[str, ...] = ()


def find_work(context: Context, request: Request, *, thorough: bool = True) -> Work:
    """A sensor is not `thorough`: it leaves it to the schedule to retry crashes and to extract partitions again."""
    if seed := unfinished_seed(context):
        return Work([], "", (seed,))
    wanted = wanted_keys(context.project, request)
    arrivals = find_new(context, wanted, request.settle_seconds)
    files, notes = arrivals.files, (*arrivals.errors, *arrivals.notes)
    again = due_again(context, wanted)
    extracts = [
        (feed, partition)
        for feed, keys in wanted.items()
        if context.project.tables[feed].is_extracted
        for partition in partitions_due(context, feed, keys, again=thorough)
    ]
    with context.ledger.read() as tx:
        due = survey(tx, context, request.scope, retry_crashed=thorough).due
    slots = [(file.feed, file.partition) for file in files] + [(b.feed, b.partition) for b in again.values()]
    # A source that has no rows yet is asked again each hour.
    asked_at = extracts and f"{clock.now():%F %H}"
    reasons = ([file.signature for file in files], list(again), due, extracts, asked_at)
    return Work(slots + extracts + due, digests.of(context.project.digest, reasons), notes)


def carry_out(context: Context, request: Request, assignment: str | None = None) -> Report:
    """`assignment` names the work of a dead run, which this one has taken over."""
    ahead.refuse_if_delivered_by_another(context)
    erased = []
    if is_unfinished(context):
        from tidegate.pipeline.governing import finish_erasures

        erased = finish_erasures(context)
    with leases.building(context):
        with shared(context, request, assignment) if context.home.settings.workers else nullcontext() as share:
            report = _carry_out(context, request, share)
        # Outside the lease: the outbox sees to these if this process dies.
        report = finish(context, report)
    return replace(report, notes=[*erased, *(share.notes if share else ()), *report.notes])


def _carry_out(context: Context, request: Request, share: Share | None) -> Report:
    project, scope = context.project, request.scope
    if scope.incident is not None:
        request = replace(request, publish=False)
        with context.ledger.read() as tx:
            restating.check_still_wanted(tx, Plan(), scope)
    wanted = wanted_keys(project, request)
    intake = take_in(context, wanted, request.settle_seconds)
    with context.ledger.read() as tx:
        state = read_state(tx)
        plan = make_plan(tx, project, state, scope)
    if built := bool(plan.builds):
        _build(context, state, plan, request, share)
    decision = ask_for_release(context, plan, request, built=built)
    with context.ledger.read() as tx:
        taken = [batches.get(tx, batch_id) for batch_id in intake.taken]
        quarantined = [b for b in batches.quarantined(tx) if b.feed in wanted and b.partition in wanted[b.feed]]
    unscanned = unscanned_lines(context) if context.home.settings.access.scan else []
    return Report(request, decision, taken, quarantined, notes=intake.notes + unscanned, errors=intake.errors)


def _build(context: Context, state: State, plan: Plan, request: Request, share: Share | None) -> None:
    if seed := unfinished_seed(context):
        raise TidegateError(seed)
    slots = plan.slots
    with measured(context, Stage.BUILD, plan.builds) as tally:
        if request.scope.is_pinned:
            from tidegate.publishing.pinning import build_pinned

            build_pinned(context, state, plan, request.scope)
        elif share:
            share.build(state, plan)
        else:
            from tidegate.publishing.building import Builder

            Builder(context, state, plan).build_all()
        made = [plan.candidates[slot] for slot in slots if slot in plan.candidates]
        tally.records = sum(version.row_count for version in made)
        tally.status = Status.OK if all(version.rows for version in made) else Status.FAILED


def ask_for_release(
    context: Context, plan: Plan, request: Request, *, built: bool = False, measures: Measures | None = None
) -> Decision:
    with measured(context, Stage.GATE, (product for product, _ in (*plan.candidates, *plan.waiting))) as tally:
        decision = releasing.release(
            context, plan, request.scope, request.reason, publish=request.publish, measures=measures
        )
        tally.records = sum(version.row_count for version in decision.passing)
        tally.status = Status.REFUSED if any(each.objections for each in decision.verdicts.values()) else Status.OK
        tally.idle = not (built or decision.passing)
    return decision


def finish(context: Context, report: Report) -> Report:
    """Do what follows the gate."""
    misses, deliveries = watch(context), drain(context)
    with context.ledger.read() as tx:
        pending = decisions.pending(tx, context.project.copies)
    notes = report.notes + follow_up(context)
    return replace(report, misses=misses, deliveries=deliveries, pending=pending, notes=notes)
