"""`run` and `backfill`."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.frontends.cli.commands import First, Folder, Last, ProductName, Reason, loaded
from tidegate.frontends.cli.output import Exit, Output, progress

if TYPE_CHECKING:
    from tidegate.operations.runs.pipeline_run import RunReport
    from tidegate.operations.runs.requests import RunRequest
    from tidegate.pipeline.gate.plan import Scope
    from tidegate.storage.context import Context

Incident = Annotated[int | None, typer.Option(metavar="ID", help="The incident that this is for.")]


def run(first: First = None, last: Last = None, project: Folder = None) -> Output:
    """Take in landed files, build, audit, and publish each partition that passes.

    Example: tidegate run --from 2026-03-01 --to 2026-03-07
    """
    from tidegate.operations.runs import pipeline_run, requests

    with progress() as tell:
        context = loaded(project, tell)
        request = requests.everything(context.project, first, last)
        if work := pipeline_run.find_work(context, request).slots:
            tell("Starting Dagster")
            from tidegate.frontends.dagster.launching import launch_run

            report = launch_run(context, first, last, requests.covering(context.project, work))
        else:
            report = _without_a_run(context, request)
    return reported(context, report)


def backfill(
    product: ProductName,
    first: First = None,
    last: Last = None,
    outdated: Annotated[bool, typer.Option("--outdated", help="Only what `status` lists as outdated.")] = False,
    plan: Annotated[bool, typer.Option("--plan", help="Only say what would be done.")] = False,
    no_publish: Annotated[bool, typer.Option("--no-publish", help="Stop at an audited candidate.")] = False,
    incident: Annotated[
        int | None, typer.Option(metavar="ID", help="Restate for this incident: audit, and wait for `publish`.")
    ] = None,
    inputs_of: Annotated[int | None, typer.Option(metavar="RELEASE", help="Use that release's inputs.")] = None,
    code_of: Annotated[int | None, typer.Option(metavar="RELEASE", help="Use that release's code.")] = None,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Rebuild a product's range and what depends on it, and release all of it or nothing.

    Example: tidegate backfill daily_sales --from 2026-03-01 --to 2026-03-07
    """
    from tidegate.operations.runs import pipeline_run, requests, restatement

    with progress() as tell:
        context = loaded(project, tell)
        scope = requests.backfill_scope(context.project, product, first, last, outdated, incident, inputs_of, code_of)
        request = requests.RunRequest(scope, reason=reason, publish=not no_publish)
        if plan:
            return _planned(context, scope)
        if incident is not None or scope.is_pinned:
            # A mistyped number is found here, and not by a run that then counts as failed.
            restatement.preview(context, scope)
        if pipeline_run.find_work(context, request).slots:
            tell("Starting Dagster")
            from tidegate.frontends.dagster.launching import launch_backfill

            form: dict[str, object] = {"product": product, "first": first, "last": last, "outdated": outdated}
            form |= {"incident": incident, "inputs_of": inputs_of, "code_of": code_of}
            report = launch_backfill(context, form | {"publish": request.publish, "reason": reason})
        else:
            report = _without_a_run(context, request)
    return reported(context, report)


def _without_a_run(context: "Context", request: "RunRequest") -> "RunReport":
    from tidegate.frontends.dagster.sync.stamp import catch_up
    from tidegate.operations.runs import pipeline_run

    report = pipeline_run.carry_out(context, request)
    return replace(report, notes=[*report.notes, *catch_up(context)])


def _planned(context: "Context", scope: "Scope") -> Output:
    from tidegate.operations.actions import slot_views
    from tidegate.operations.runs import restatement, wording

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
        "rebuild": slot_views(found.rebuilt),
        "downstream": downstream,
        "inputs": {
            "release": scope.inputs_of,
            "batches": [{"id": b.id, "feed": b.feed, "partition": b.partition or None} for b in found.batches],
            "versions": [{"id": v.id, "product": v.product, "partition": v.partition or None} for v in found.upstream],
        },
        "code": {"release": scope.code_of, "fingerprint": found.code},
        "waiting": slot_views([verdict.slot for verdict in found.waiting]),
        "holds": list(map(asdict, found.holds)),
    }
    return Output(value, [*lines, "Nothing was changed."])


def reported(context: "Context", report: "RunReport") -> Output:
    from tidegate.frontends.cli.views import batch_view, miss_view, verdict_view
    from tidegate.operations.actions import slot_views
    from tidegate.operations.runs import wording
    from tidegate.storage.ledger.types import BatchState

    decision = report.decision
    passing = [(version.product, version.partition) for version in decision.passing]
    value = {
        "release": decision.release and decision.release.id,
        "accepted": [batch_view(context, batch) for batch in report.taken if batch.state is BatchState.ACCEPTED],
        "quarantined": [batch_view(context, batch) for batch in report.quarantined],
        "published": slot_views([slot for slot in passing if slot in decision.released]),
        "unchanged" if report.request.publish else "audited": slot_views(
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
    status = Exit.COULD_NOT if undelivered or report.errors else Exit.DATA_SAID_NO if said_no else Exit.FINE
    return Output(value, wording.report_lines(context, report), status)
