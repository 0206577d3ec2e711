"""Intake, build, gate and delivery, in that order. Each step finds the last one's work in the ledger."""

from contextlib import nullcontext
from dataclasses import dataclass, replace

from tidegate import clock, digests, scratch
from tidegate.errors import TidegateError
from tidegate.governance.privacy.requests import is_unfinished
from tidegate.operations.follow_up import follow_up
from tidegate.operations.runs.erasures import finish_erasures
from tidegate.operations.runs.report import RunReport
from tidegate.operations.runs.requests import RunRequest, wanted_keys
from tidegate.operations.runs.workers import SharedRun, shared
from tidegate.pipeline.delivery import ahead, resend_decisions
from tidegate.pipeline.delivery.deliver import drain
from tidegate.pipeline.gate.plan import BuildPlan, Scope, make_plan
from tidegate.pipeline.intake.extracts import partitions_due
from tidegate.pipeline.intake.landing import find_new, unfinished_seed
from tidegate.pipeline.intake.new_files import due_again, take_in
from tidegate.pipeline.release import publication, restate
from tidegate.pipeline.release.differences import CandidateDifferences
from tidegate.pipeline.release.survey import GateDecision, survey
from tidegate.pipeline.service_levels.misses import watch
from tidegate.quality.classification.scanning import unscanned_lines
from tidegate.storage import leases
from tidegate.storage.context import Context
from tidegate.storage.records import batches
from tidegate.storage.records.stages import RunStage, StageStatus, measured
from tidegate.storage.records.state import LedgerState, read_state


@dataclass(frozen=True)
class DueWork:
    """What a run would find to do: partitions of feeds and products, and a fingerprint of why."""

    partition_ids: list[tuple[str, str]]
    digest: str
    # Why files that were seen are left, and which sources cannot be read.
    notes: tuple[str, ...] = ()


def find_work(context: Context, request: RunRequest, *, thorough: bool = True) -> DueWork:
    """A sensor is not `thorough`: it leaves it to the schedule to retry crashes and to extract partitions again."""
    if seed := unfinished_seed(context):
        return DueWork([], "", (seed,))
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
    partition_ids = [(file.feed, file.partition) for file in files] + [(b.feed, b.partition) for b in again.values()]
    # A source that has no rows yet is asked again each hour.
    asked_at = extracts and f"{clock.now():%F %H}"
    reasons = ([file.signature for file in files], list(again), due, extracts, asked_at)
    return DueWork(partition_ids + extracts + due, digests.of(context.project.digest, reasons), notes)


def carry_out(context: Context, request: RunRequest, assignment: str | None = None) -> RunReport:
    """`assignment` names the work of a dead run, which this one has taken over."""
    ahead.refuse_if_delivered_by_another(context)
    scratch.remove_abandoned(context.home.spark_scratch)
    erased = finish_erasures(context) if is_unfinished(context) else []
    with leases.building(context):
        with shared(context, request, assignment) if context.home.settings.workers else nullcontext() as share:
            report = _carry_out(context, request, share)
        # Outside the lease: the outbox sees to these if this process dies.
        report = finish(context, report)
    return replace(report, notes=[*erased, *(share.notes if share else ()), *report.notes])


def _carry_out(context: Context, request: RunRequest, share: SharedRun | None) -> RunReport:
    project, scope = context.project, request.scope
    if scope.incident is not None:
        request = replace(request, publish=False)
        with context.ledger.read() as tx:
            restate.check_still_wanted(tx, BuildPlan(), scope)
    wanted = wanted_keys(project, request)
    intake = take_in(context, wanted, request.settle_seconds)
    with context.ledger.read() as tx:
        state = read_state(tx)
        plan = make_plan(tx, project, state, scope)
    if built := bool(plan.builds):
        _build(context, state, plan, request, share)
    decision = ask_for_release(context, plan, request, built=built)
    if decision.passing and any(each.version and each.objections for each in decision.verdicts.values()):
        _audit_what_is_left(context, scope)
    with context.ledger.read() as tx:
        now = {batch.id: batch for batch in batches.by_id(tx, list(intake.taken))}
        taken = [now[batch_id] for batch_id in intake.taken]
        quarantined = [b for b in batches.quarantined(tx) if b.feed in wanted and b.partition in wanted[b.feed]]
    unscanned = unscanned_lines(context) if context.home.settings.access.scan else []
    return RunReport(request, decision, taken, quarantined, notes=intake.notes + unscanned, errors=intake.errors)


def _audit_what_is_left(context: Context, scope: Scope) -> None:
    """The release has changed the rows around the refused candidates. Unaudited, they would show as only due."""
    with context.ledger.read() as tx:
        found = survey(tx, context, scope)
    if found.decision.lacks_an_audit:
        publication.audit(context, found.plan, scope, True, CandidateDifferences())


def _build(context: Context, state: LedgerState, plan: BuildPlan, request: RunRequest, share: SharedRun | None) -> None:
    if seed := unfinished_seed(context):
        raise TidegateError(seed)
    partition_ids = plan.partition_ids
    with measured(context, RunStage.BUILD, plan.builds) as tally:
        if request.scope.is_pinned:
            from tidegate.pipeline.build.pinned import build_pinned

            build_pinned(context, state, plan, request.scope)
        elif share:
            share.build(state, plan)
        else:
            from tidegate.pipeline.build.builder import Builder

            Builder(context, state, plan).build_all()
        made = [plan.candidates[partition_id] for partition_id in partition_ids if partition_id in plan.candidates]
        tally.records = sum(version.row_count for version in made)
        tally.status = StageStatus.OK if all(version.rows for version in made) else StageStatus.FAILED


def ask_for_release(
    context: Context,
    plan: BuildPlan,
    request: RunRequest,
    *,
    built: bool = False,
    measures: CandidateDifferences | None = None,
) -> GateDecision:
    with measured(context, RunStage.GATE, (product for product, _ in (*plan.candidates, *plan.waiting))) as tally:
        decision = publication.release(
            context, plan, request.scope, request.reason, publish=request.publish, measures=measures
        )
        tally.records = sum(version.row_count for version in decision.passing)
        tally.status = (
            StageStatus.REFUSED if any(each.objections for each in decision.verdicts.values()) else StageStatus.OK
        )
        tally.idle = not (built or decision.passing)
    return decision


def finish(context: Context, report: RunReport) -> RunReport:
    """Do what follows the gate."""
    misses, deliveries = watch(context), drain(context, may_wait=True)
    with context.ledger.read() as tx:
        pending = resend_decisions.pending(tx, context.project.copies)
    notes = report.notes + follow_up(context)
    return replace(report, misses=misses, deliveries=deliveries, pending=pending, notes=notes)
