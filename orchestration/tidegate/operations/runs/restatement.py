"""Previewing a backfill, and publishing a restatement that is waiting."""

from dataclasses import dataclass
from pathlib import Path

from tidegate.operations.runs import pipeline_run, requests
from tidegate.operations.runs.report import RunReport
from tidegate.operations.runs.requests import RunRequest
from tidegate.pipeline.build.pinned import as_pinned
from tidegate.pipeline.gate import version_policies
from tidegate.pipeline.gate.decision import Verdict
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.gate.plan import Scope
from tidegate.pipeline.intake.landing import find_new
from tidegate.pipeline.release import restate as restating
from tidegate.pipeline.release.differences import CandidateDifferences
from tidegate.pipeline.release.survey import holds_against, survey
from tidegate.storage import leases
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch, Hold, Version
from tidegate.storage.records.releases import PartitionId


@dataclass(frozen=True)
class BackfillPreview:
    """What a backfill would do."""

    scope: Scope
    # Landed, and yet to be taken in.
    files: list[Path | str]
    rebuilt: list[PartitionId]
    waiting: list[Verdict]
    holds: list[Hold]
    # What the named product would read, and a fingerprint of its code.
    batches: list[Batch]
    upstream: list[Version]
    code: str
    # Published partitions that would get a numbered revision if their rows changed.
    guarded: list[PartitionId]


def preview(context: Context, scope: Scope) -> BackfillPreview:
    project, name = context.project, scope.products[0]
    files = find_new(context, requests.wanted_keys(project, RunRequest(scope))).files
    with context.ledger.read() as tx:
        found = survey(tx, context, scope)
        state, plan = found.state, found.plan
        restating.check_still_wanted(tx, plan, scope)
        source = as_pinned(tx, project, state, plan, scope) if scope.is_pinned else ProjectedState(project, state)
        holds = holds_against(tx, state, scope)
    covered = {other for product, _ in plan.forced for other in (product, *project.ancestors(product))}
    # Files that are yet to be judged may end a wait, so what waits is listed among what would be built.
    rebuilt = [*plan.partition_ids, *plan.candidates, *plan.waiting]
    product = source.project.products[name]
    inputs = {each.digest: each for each in (source.inputs(product, key) for own, key in rebuilt if own == name)}
    return BackfillPreview(
        scope,
        [file.path for file in files],
        rebuilt,
        [found.decision.verdicts[partition_id] for partition_id in plan.waiting],
        [hold for hold in holds if hold.subject in covered],
        list(dict.fromkeys(batch for each in inputs.values() for batch in each.batches)),
        list(dict.fromkeys(version for each in inputs.values() for version in each.upstream)),
        product.code,
        [partition_id for partition_id in rebuilt if version_policies.is_guarded(project, state, partition_id)],
    )


def publish(context: Context, product: str | None = None, incident: int | None = None, reason: str = "") -> RunReport:
    """Take what is waiting through the gate, into one release. If the data says no, it stays waiting."""
    with leases.building(context):
        with context.ledger.read() as tx:
            chosen = restating.choose(tx, product, incident)
            plan, scope = restating.as_plan(tx, context, chosen)
            restating.check_still_wanted(tx, plan, scope)
            reason = reason.strip() or restating.reason_of(tx, chosen)
        measures = CandidateDifferences.of(difference for each in chosen for difference in each.differences)
        request = RunRequest(scope, reason=reason)
        return pipeline_run.finish(
            context, RunReport(request, pipeline_run.ask_for_release(context, plan, request, measures=measures))
        )
