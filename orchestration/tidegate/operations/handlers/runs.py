"""The operations that go to the gate: a run, a backfill, and publishing a restatement."""

from dataclasses import asdict, replace

from tidegate.errors import Refusal
from tidegate.incidents.facts.case import read_case, root_products
from tidegate.operations.definitions.daily import Lock, Run
from tidegate.operations.definitions.recovery import Backfill, Publish, RestateIncident
from tidegate.operations.execution import Call
from tidegate.operations.handlers.views import batch_view, miss_view, partition_views, verdict_view
from tidegate.operations.operation import Effect, Input
from tidegate.operations.previews import planned
from tidegate.operations.result import ExitStatus, OperationResult, refused_if
from tidegate.operations.runs import pipeline_run, requests, restatement, wording
from tidegate.operations.runs.report import RunReport
from tidegate.operations.runs.requests import RunRequest
from tidegate.pipeline.gate import version_policies
from tidegate.pipeline.gate.plan import Scope
from tidegate.pipeline.release import restate
from tidegate.project.partitions import Period
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import BatchState


def run(call: Call, given: Run) -> OperationResult:
    context = call.load(is_run=True)
    return _carry_out(call, given, requests.everything(context.project, given.first, given.last))


def backfill(call: Call, given: Backfill) -> OperationResult:
    context = call.load(is_run=not given.preview)
    pinned = given.incident, given.inputs_of, given.code_of
    scope = requests.backfill_scope(context.project, given.product, given.first, given.last, given.outdated, *pinned)
    if given.preview:
        return _planned(context, scope)
    if call.caller.orchestrator and pinned != (None, None, None):
        # A mistyped number is found here, and not by a run that then counts as failed.
        restatement.preview(context, scope)
    settle = requests.settle_seconds(context.home, given.settle_seconds, unattended=call.caller.unattended)
    return _carry_out(call, given, RunRequest(scope, (), settle, given.reason, publish=not given.no_publish))


def restate_incident(call: Call, given: RestateIncident) -> OperationResult:
    case = read_case(call.context, given.incident)
    project = call.load().project
    if not (products := root_products(project, case)):
        raise Refusal(f"No product is built from {case.incident.subject}, so there is nothing to restate.")
    period = requests.covering(project, [(name, key) for name, keys in products.items() for key in keys if key])
    scope = Scope(tuple(products), period or Period(), backfill=True, incident=given.incident)
    return _carry_out(call, given, RunRequest(scope, publish=False))


def _carry_out(call: Call, given: Input, request: RunRequest) -> OperationResult:
    """Starting the orchestrator takes seconds, so a request that finds nothing to do goes without it."""
    context, orchestrator = call.context, call.caller.orchestrator
    if orchestrator and (work := pipeline_run.find_work(context, request).partition_ids):
        return reported(context, orchestrator.launch(context, given, requests.covering(context.project, work)))
    report = pipeline_run.carry_out(context, request)
    notes = orchestrator.catch_up(context) if orchestrator else []
    return reported(context, replace(report, notes=[*report.notes, *notes]))


def publish(call: Call, given: Publish) -> OperationResult:
    if given.preview:
        return planned(call, given)
    if given.discard:
        dropped = restate.discard(call.context, given.product, given.incident, given.reason)
        lines = [f"Restatement {restate.named(each)} is discarded. Runs can publish there again." for each in dropped]
        return OperationResult({"discarded": [each.id for each in dropped]}, lines, effect=Effect.DELIVERS)
    context = call.load()
    if orchestrator := call.caller.orchestrator:
        with context.ledger.read() as tx:
            restate.choose(tx, given.product, given.incident)
        return reported(context, orchestrator.launch(context, given, None))
    return reported(context, restatement.publish(context, given.product, given.incident, given.reason))


def lock(call: Call, given: Lock) -> OperationResult:
    last = version_policies.lock(call.context, given.product, given.through, given.reason)
    line = f"{given.product} is locked through {last}. That period changes only by a backfill, as a numbered revision."
    return OperationResult({"product": given.product, "through": last}, [line])


def _planned(context: Context, scope: Scope) -> OperationResult:
    found, product = restatement.preview(context, scope), scope.products[0]
    files = [context.home.shown(file) for file in found.files]
    downstream = [name for name in context.project.descendants(product) if any(name == s[0] for s in found.rebuilt)]
    read = [(batch.feed, batch.partition) for batch in found.batches]
    read += [(version.product, version.partition) for version in found.upstream]
    inputs, code = ("today's" if n is None else f"release {n}'s" for n in (scope.inputs_of, scope.code_of))
    lines = [f"Would take in {file}." for file in files]
    lines += [f"Would rebuild {each}." for each in wording.by_table(found.rebuilt)] or ["There is nothing to rebuild."]
    if found.rebuilt:
        lines += [
            f"Downstream of it: {', '.join(downstream) or 'no product'}.",
            f"Inputs of {product} ({inputs}): {'; '.join(wording.by_table(read)) or 'none accepted yet'}.",
            f"Code of {product} ({code}): {found.code[:12]}.",
        ]
    lines += [f"A change to {each} would be a numbered revision." for each in wording.by_table(found.guarded)]
    lines += [f"As things stand, {line}" for line in wording.refusal_lines(context, found.waiting)]
    lines += [f"The gate would refuse it while {hold.subject} is on hold ({hold.reason})." for hold in found.holds]
    value = {
        "files": files,
        "rebuild": partition_views(found.rebuilt),
        "downstream": downstream,
        "inputs": {
            "release": scope.inputs_of,
            "batches": [{"id": b.id, "feed": b.feed, "partition": b.partition or None} for b in found.batches],
            "versions": [{"id": v.id, "product": v.product, "partition": v.partition or None} for v in found.upstream],
        },
        "code": {"release": scope.code_of, "fingerprint": found.code},
        "waiting": partition_views([verdict.partition_id for verdict in found.waiting]),
        "holds": list(map(asdict, found.holds)),
    }
    return OperationResult(value, lines, is_preview=True)


def reported(context: Context, report: RunReport) -> OperationResult:
    decision = report.decision
    passing = [(version.product, version.partition) for version in decision.passing]
    value = {
        "release": decision.release and decision.release.id,
        "accepted": [batch_view(context, batch) for batch in report.taken if batch.state is BatchState.ACCEPTED],
        "quarantined": [batch_view(context, batch) for batch in report.quarantined],
        "published": partition_views([partition_id for partition_id in passing if partition_id in decision.released]),
        "unchanged" if report.request.publish else "audited": partition_views(
            [s for s in passing if s not in decision.released]
        ),
        "refused": [verdict_view(context, verdict) for verdict in decision.verdicts.values() if verdict.objections],
        "deliveries": list(map(asdict, report.deliveries)),
        "restatements": list(map(asdict, decision.restatements)),
        "revisions": [asdict(each) | {"notice": each.notice} for each in decision.revisions],
        "decisions_pending": list(map(asdict, report.pending)),
        "mode": context.home.settings.mode,
        "notes": report.notes,
        "errors": report.errors,
        "misses": list(map(miss_view, report.misses)),
    }
    undelivered = any(delivery.error and not delivery.refused for delivery in report.deliveries)
    said_no = report.data_said_no or any(delivery.refused for delivery in report.deliveries)
    status = ExitStatus.FAILED if undelivered or report.errors else refused_if(said_no)
    return OperationResult(value, wording.report_lines(context, report), status, report=report)
