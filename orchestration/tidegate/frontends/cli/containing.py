"""`hold`, `resume`, `rollback` and `waive`. They need only the settings and the ledger."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate.frontends.cli.commands import First, Folder, Last, ProductName, Reason, opened
from tidegate.frontends.cli.output import Exit, Output, plain

if TYPE_CHECKING:
    from tidegate.operations.actions import OperationResult


def told(done: "OperationResult") -> Output:
    return Output(done.facts, done.lines, Exit.COULD_NOT if any(d.error for d in done.deliveries) else Exit.FINE)


def hold(product: ProductName, reason: Reason, project: Folder = None) -> Output:
    """Stop new versions of a product, and of all that is built from it. A feed can be held too.

    Example: tidegate hold daily_sales --reason "revenue looks doubled"
    """
    from tidegate.operations import actions

    return told(actions.hold(opened(project), product, reason))


def resume(product: ProductName, reason: Reason, project: Folder = None) -> Output:
    """Lift the holds on a product.

    Example: tidegate resume daily_sales --reason "the model is corrected"
    """
    from tidegate.operations import actions

    return told(actions.resume(opened(project), product, reason))


def rollback(
    product: ProductName,
    reason: Reason = "",
    to_release: Annotated[
        int | None, typer.Option("--to", metavar="RELEASE", min=0, help="Default: the one before its latest change.")
    ] = None,
    plan: Annotated[bool, typer.Option("--plan", help="Only say what would change.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask, even on a terminal.")] = False,
    project: Folder = None,
) -> Output:
    """Revert a product and what was built from it, in one release, and hold it.

    Example: tidegate rollback daily_sales --to 4 --reason "release 5 doubled revenue"
    """
    from tidegate.operations import actions
    from tidegate.operations.runs import wording
    from tidegate.pipeline.release.rollback import preview
    from tidegate.storage.records.journal import required_reason

    context = opened(project)
    previewed = preview(context, product, to_release)
    lines = list(wording.rollback_lines(previewed))
    changes = [
        {
            "product": each.product,
            "partition": each.partition or None,
            "rows_before": each.now and each.now.row_count,
            "rows_after": each.then and each.then.row_count,
        }
        for each in previewed.reversals
        if each.changes_rows
    ]
    facts: dict[str, object] = {"to_release": previewed.to_release, "changes": changes, "release": None}
    if plan:
        return Output(facts, [*lines, "Nothing was changed."])
    required_reason(reason)
    if sys.stdin.isatty() and sys.stdout.isatty() and not yes:
        if not typer.confirm(plain("\n".join([*lines, "Roll back?"])), err=True):
            return Output(facts, ["Nothing was changed."])
        lines = []
    done = told(actions.roll_back(context, previewed, reason))
    assert isinstance(done.value, dict)
    return Output(facts | done.value, [*lines, *done.lines], done.status)


def waive(
    product: ProductName,
    rule: Annotated[str, typer.Argument(help="A rule's id, or a gate condition: arrived, quarantine or freshness.")],
    reason: Reason,
    first: First = None,
    last: Last = None,
    project: Folder = None,
) -> Output:
    """Let partitions past one rule that is stopping them now. It never covers new data.

    Example: tidegate waive daily_sales revenue-not-negative --from 2026-03-04 --to 2026-03-04 --reason "a real refund"
    """
    from tidegate.operations import actions

    return told(actions.waive(opened(project), product, rule, first, last, reason))
