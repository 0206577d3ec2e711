"""`publish`, `lock`, `withdraw`, `suspect` and `resend`."""

from dataclasses import asdict
from typing import Annotated

import typer

from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import First, Folder, Last, ProductName, Reason, loaded, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.output import Output, progress, table
from tidegate.frontends.cli.running import Incident, reported


def add_to(app: typer.Typer) -> None:
    register(app, lock, "Every day")
    register(app, suspect, "Containing")
    register(app, withdraw, "Containing")
    register(app, publish, "Recovering")
    register(app, resend, "Recovering")


def publish(
    product: Annotated[str | None, typer.Argument(help="Default: the only restatement that is waiting.")] = None,
    incident: Incident = None,
    discard: Annotated[bool, typer.Option("--discard", help="Drop it instead, with a --reason.")] = False,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Release a waiting restatement all at once, through the gate.

    Example: tidegate publish --incident 3
    """
    from tidegate.operations import actions
    from tidegate.pipeline.release.restate import choose

    if discard:
        return told(actions.discard(opened(project), product, incident, reason))
    with progress() as tell:
        context = loaded(project, tell)
        with context.ledger.read() as tx:
            choose(tx, product, incident)
        tell("Starting Dagster")
        from tidegate.frontends.dagster.launching import launch_publish

        report = launch_publish(context, {"product": product, "incident": incident, "reason": reason})
    return reported(context, report)


def lock(
    product: ProductName,
    through: Annotated[str, typer.Option(metavar="PARTITION", help="The end of the period, such as 2026-03.")],
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Close a period for good: from now on it changes only by a backfill, as a numbered revision.

    Example: tidegate lock daily_sales --through 2026-03 --reason "March is signed off"
    """
    from tidegate.operations import actions

    return told(actions.lock(opened(project), product, through, reason))


def withdraw(
    product: ProductName,
    first: First = None,
    last: Last = None,
    reason: Reason = "",
    plan: Annotated[bool, typer.Option("--plan", help="Only say what would be taken away.")] = False,
    project: Folder = None,
) -> Output:
    """Take partitions, and what was built from them, away from readers and copies, and hold the product.

    Example: tidegate withdraw daily_sales --from 2026-03-04 --to 2026-03-05 --reason "revenue is doubled"
    """
    from tidegate.operations import actions

    context = opened(project)
    if plan:
        return told(actions.preview_withdrawal(context, product, first, last))
    return told(actions.withdraw(context, product, first, last, reason))


def suspect(
    product: ProductName,
    reason: Reason,
    first: First = None,
    last: Last = None,
    incident: Incident = None,
    lift: Annotated[bool, typer.Option("--lift", help="Take the label off again.")] = False,
    project: Folder = None,
) -> Output:
    """Label published partitions suspect, with what was built from them. Their rows stay readable.

    Example: tidegate suspect daily_sales --from 2026-03-04 --to 2026-03-05 --reason "the join fans out"
    """
    from tidegate.operations import actions

    if lift and incident is not None:
        raise TidegateError("--lift clears the range whichever incident doubted it. Leave out --incident.")
    if lift:
        return told(actions.lift_suspicion(opened(project), product, first, last, reason))
    return told(actions.suspect(opened(project), product, first, last, reason, incident))


def resend(
    copy: Annotated[str | None, typer.Argument(help="A copy with `side_effects: true`.")] = None,
    send: Annotated[bool | None, typer.Option("--send/--keep", help="Send it the change, or leave its rows.")] = None,
    reason: Reason = "",
    project: Folder = None,
) -> Output:
    """Decide whether a copy with side effects gets changes to rows that it has. Alone, it lists the decisions.

    Example: tidegate resend invoices --send --reason "billing will issue credit notes"
    """
    from tidegate.errors import suggest
    from tidegate.operations import actions
    from tidegate.operations.runs.restatement_wording import pending_lines
    from tidegate.pipeline.delivery import resend_decisions

    context = opened(project)
    if copy is not None and send is not None:
        return told(actions.decide_resend(context, copy, send, reason))
    if send is not None or reason:
        raise TidegateError("To decide, name the copy, and give --send or --keep with a --reason.")
    if copy is not None and copy not in context.project.copies:
        raise TidegateError(f"{copy} is no copy. {suggest(copy, context.project.copies)}")
    with context.ledger.read() as tx:
        found = resend_decisions.of_copies(tx, [copy] if copy else context.project.copies)
        pending = resend_decisions.pending(tx, [copy] if copy else context.project.copies)
    rows = [(each.copy, each.partition, each.rows, each.choice, each.actor, each.reason) for each in found]
    lines = table(("copy", "partition", "rows", "decision", "by", "why"), rows) if rows else ["There is no decision."]
    return Output({"decisions": list(map(asdict, found))}, [*lines, *pending_lines(pending)])
