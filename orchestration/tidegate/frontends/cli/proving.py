"""`verify`, `gate` and `deliver`. They need only the settings, the ledger and the store."""

from dataclasses import asdict, replace
from typing import Annotated

import typer

from tidegate.errors import TidegateError, suggest
from tidegate.frontends.cli.commands import First, Folder, Last, ProductName, Unmasked, opened, register
from tidegate.frontends.cli.output import Exit, Output, progress


def add_to(app: typer.Typer) -> None:
    register(app, gate, "Every day")
    register(app, deliver, "Recovering")
    register(app, verify, "Recovering")


def verify(
    product: Annotated[
        str | None, typer.Argument(help="Only this product, what it is built from, and its copies.")
    ] = None,
    copy: Annotated[list[str] | None, typer.Option(help="Only this copy or consumer. Can be repeated.")] = None,
    first: First = None,
    last: Last = None,
    rebuild: Annotated[
        bool, typer.Option("--rebuild", help="Also build each version again, from its recorded inputs and code.")
    ] = False,
    unmasked: Unmasked = False,
    project: Folder = None,
) -> Output:
    """Reconcile sources, products and the real copies. It fails on a gap, and on what cannot be read.

    Example: tidegate verify daily_sales --rebuild
    """
    from tidegate.pipeline.verify import verification
    from tidegate.pipeline.verify.timed import verify_as_a_stage
    from tidegate.pipeline.verify.wording import verification_lines
    from tidegate.quality.classification import table_masks

    if copy and (product or first or last or rebuild):
        raise TidegateError(
            "--copy compares whole copies and nothing else. Give it without a product or other options."
        )
    with progress() as tell:
        context = replace(opened(project), progress=tell)
        context = table_masks.unmasked(context, context.project.tables) if unmasked else context
        if copy:
            made = verification.verify_copies(context, copy)
        else:
            period = context.project.calendar.between(first, last)
            made = verify_as_a_stage(context, [] if product is None else [product], period, rebuild=rebuild)
    status = Exit.FINE if made.passed else Exit.DATA_SAID_NO
    return Output({"passed": made.passed, **asdict(made)}, verification_lines(made), status)


def gate(
    product: ProductName,
    first: First = None,
    last: Last = None,
    copy: Annotated[str | None, typer.Option(help="Answer for this copy's reader. Default: the warehouse's.")] = None,
    provisional: Annotated[bool, typer.Option("--provisional", help="Accept rows that are provisional.")] = False,
    project: Folder = None,
) -> Output:
    """Tell a job that pulls on its own timer whether it may: exit status 0 if so, and 1 if not.

    Example: tidegate gate daily_sales --from 2026-03-03 --to 2026-03-03
    """
    from tidegate.pipeline.status.pull_gate import may_pull

    context = opened(project)
    answer = may_pull(context, product, context.project.calendar.between(first, last), copy, provisional)
    value = {"open": answer.open, **asdict(answer)}
    if answer.open:
        return Output(value, [f"{product} may be pulled, at release {answer.release}."])
    return Output(value, [f"Do not pull {product}:", *(f"  {reason}" for reason in answer.reasons)], Exit.DATA_SAID_NO)


def deliver(
    again: Annotated[
        list[str] | None, typer.Option(metavar="COPY", help="Write this copy even if it is on record as up to date.")
    ] = None,
    project: Folder = None,
) -> Output:
    """Write the warehouse and the managed copies that are behind, and retry their hooks.

    Example: tidegate deliver --again finance_export
    """
    from tidegate.operations.follow_up import follow_up
    from tidegate.pipeline.delivery.deliver import drain, out_of_reach
    from tidegate.pipeline.delivery.targets import targets_of

    with progress() as tell:
        context = replace(opened(project), progress=tell)
        known = [target.name for target in targets_of(context)]
        for name in again or ():
            if name not in known:
                raise TidegateError(f"{name} is no copy that Tidegate writes. {suggest(name, known)}")
        made, notes = drain(context, again or ()), out_of_reach(context)
    lines = [line for delivery in made for line in delivery.lines()] or ["No delivery was due."]
    status = Exit.COULD_NOT if any(delivery.error for delivery in made) else Exit.FINE
    return Output(
        {"deliveries": list(map(asdict, made)), "notes": notes}, [*lines, *notes, *follow_up(context)], status
    )
