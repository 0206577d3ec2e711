"""`run` and `backfill`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.cli.commands import First, Folder, Last, ProductName, Reason, loaded
from tidegate.cli.output import Exit, Output, progress

if TYPE_CHECKING:
    from tidegate.ledger.context import Context
    from tidegate.pipeline.runs import Report
    from tidegate.publishing.planning import Scope


def run(first: First = None, last: Last = None, project: Folder = None) -> Output:
    """Take in landed files, build, audit, and publish each partition that passes.

    Example: tidegate run --from 2026-03-01 --to 2026-03-07
    """
    from tidegate.pipeline import requests, runs

    with progress() as tell:
        context = loaded(project, tell)
        request = requests.everything(context.project, first, last)
        if work := runs.find_work(context, request).slots:
            tell("Starting Dagster")
            from tidegate.defs.launching import launch_run

            report = launch_run(context, first, last, requests.covering(context.project, work))
        else:
            report = runs.carry_out(context, request)
    return _reported(context, report)


def backfill(
    product: ProductName,
    first: First = None,
    last: Last = None,
    outdated: Annotated[bool, typer.Option("--outdated", help="Only what `status` lists as outdated.")] = False,
    plan: Annotated[bool, typer.Option("--plan", help="Only say what would be done.")] = False,
    no_publish: Annotated[bool, typer.Option("--no-publish", help="Stop at an audited candidate.")] = False,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Rebuild a product's range and what depends on it, and release all of it or nothing.

    Example: tidegate backfill daily_sales --from 2026-03-01 --to 2026-03-07
    """
    from tidegate.pipeline import requests, runs

    with progress() as tell:
        context = loaded(project, tell)
        scope = requests.backfill_scope(context.project, product, first, last, outdated)
        request = requests.Request(scope, publish=not no_publish)
        if plan:
            return _planned(context, scope)
        if runs.find_work(context, request).slots:
            tell("Starting Dagster")
            from tidegate.defs.launching import launch_backfill

            form = {"product": product, "first": first, "last": last, "outdated": outdated}
            report = launch_backfill(context, form | {"publish": request.publish, "reason": reason})
        else:
            report = runs.carry_out(context, request)
    return _reported(context, report)


def _slots(slots: "list[tuple[str, str]]") -> list[dict[str, str | None]]:
    return [{"product": product, "partition": partition or None} for product, partition in slots]


def _planned(context: "Context", scope: "Scope") -> Output:
    from tidegate.intake.landing import find_new
    from tidegate.pipeline import requests, wording
    from tidegate.publishing.survey import survey

    files = find_new(context, requests.wanted_keys(context.project, requests.Request(scope))).files
    with context.ledger.read() as tx:
        found = survey(tx, context, scope)
    covered = {name for product, _ in found.plan.forced for name in (product, *context.project.ancestors(product))}
    holds = [hold for hold in found.state.holds if hold.subject in covered]
    # Files that are yet to be judged may end a wait, so what waits is listed among what would be built.
    rebuilt = [*found.plan.slots, *found.plan.candidates, *found.plan.waiting]
    waiting = [found.decision.verdicts[slot] for slot in found.plan.waiting]
    lines = [f"Would take in {context.home.shown(file.path)}." for file in files]
    lines += [f"Would rebuild {each}." for each in wording.by_table(rebuilt)] or ["There is nothing to rebuild."]
    lines += [f"As things stand, {line}" for line in wording.refusal_lines(context, waiting)]
    lines += [f"The gate would refuse it while {hold.subject} is on hold ({hold.reason})." for hold in holds]
    value = {
        "files": [context.home.shown(file.path) for file in files],
        "rebuild": _slots(rebuilt),
        "waiting": _slots(list(found.plan.waiting)),
        "holds": list(map(asdict, holds)),
    }
    return Output(value, [*lines, "Nothing was changed."])


def _reported(context: "Context", report: "Report") -> Output:
    from tidegate.cli.views import batch_view, miss_view, verdict_view
    from tidegate.ledger.records import BatchState
    from tidegate.pipeline import wording

    decision = report.decision
    passing = [(version.product, version.partition) for version in decision.passing]
    value = {
        "release": decision.release and decision.release.id,
        "accepted": [batch_view(context, batch) for batch in report.taken if batch.state is BatchState.ACCEPTED],
        "quarantined": [batch_view(context, batch) for batch in report.quarantined],
        "published": _slots([slot for slot in passing if slot in decision.released]),
        "unchanged" if report.request.publish else "audited": _slots(
            [s for s in passing if s not in decision.released]
        ),
        "refused": [verdict_view(context, verdict) for verdict in decision.verdicts.values() if verdict.objections],
        "deliveries": list(map(asdict, report.deliveries)),
        "notes": report.notes,
        "errors": report.errors,
        "misses": list(map(miss_view, report.misses)),
    }
    undelivered = any(delivery.error for delivery in report.deliveries)
    status = Exit.COULD_NOT if undelivered or report.errors else Exit.DATA_SAID_NO if report.data_said_no else Exit.FINE
    return Output(value, wording.report_lines(context, report), status)
