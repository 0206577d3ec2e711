"""`diff`. It needs a project only for releases and candidates."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tidegate.frontends.cli.commands import First, Folder, Last, Unmasked, memory_limit, opened
from tidegate.frontends.cli.output import Output

if TYPE_CHECKING:
    from tidegate.project.contracts.tables import Table
    from tidegate.quality.classification.masking import Masker
    from tidegate.quality.compare.sides import Side
    from tidegate.storage.context import Context

_SIDE = "A file, DATABASE#TABLE, or PRODUCT@published, @candidate or @RELEASE."
_LEEWAY, _READING = "What counts as equal", "Reading the sides"


def _option(metavar: str, help: str, panel: str | None = None, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=panel)


def diff(
    left: Annotated[str, typer.Argument(metavar="LEFT", help=_SIDE)],
    right: Annotated[str, typer.Argument(metavar="RIGHT", help="The same. Missing means absent here.")],
    key: Annotated[
        list[str] | None, _option("A,B", "The key. Default: the contract's, or else whole rows are counted.")
    ] = None,
    columns: Annotated[list[str] | None, _option("A,B", "Compare only these columns.")] = None,
    ignore: Annotated[list[str] | None, _option("A,B", "Leave these columns out.")] = None,
    first: First = None,
    last: Last = None,
    period_column: Annotated[str | None, _option("COLUMN", "The column that --from and --to look at.")] = None,
    tolerance: Annotated[
        list[str] | None, _option("[COLUMN=]X", "Forgive a gap of up to X, or of X% of the left value.", _LEEWAY)
    ] = None,
    places: Annotated[list[str] | None, _option("[COLUMN=]N", "Round to N places first.", _LEEWAY, "--round")] = None,
    factor: Annotated[
        list[str] | None,
        _option("COLUMN=X", "Multiply by X on the side that is no release, or else on the right.", _LEEWAY),
    ] = None,
    timezone: Annotated[str | None, _option("ZONE", "The zone of wall times and of the period.", _LEEWAY)] = None,
    exact: Annotated[
        bool,
        typer.Option("--exact", help="Set the contract's leeway aside, and trust no hash.", rich_help_panel=_LEEWAY),
    ] = False,
    contract: Annotated[
        Path | None, _option("FILE", "Take key, types, aliases and settings from it.", _READING)
    ] = None,
    table: Annotated[str | None, _option("NAME", "The contract's schema object, if it has several.", _READING)] = None,
    text: Annotated[list[str] | None, _option("A,B", "Keep these columns of a file as text.", _READING)] = None,
    read: Annotated[
        list[str] | None, _option("NAME=VALUE", "A file setting, such as right.dateOrder=dmy.", _READING)
    ] = None,
    left_query: Annotated[str | None, _option("SQL", "A SELECT to run on the LEFT database.", _READING)] = None,
    right_query: Annotated[str | None, _option("SQL", "A SELECT to run on the RIGHT database.", _READING)] = None,
    limit: Annotated[int, typer.Option(min=0, help="How many samples to show of each kind.")] = 10,
    export: Annotated[Path | None, _option("FILE", "Write every difference to this .csv or .parquet file.")] = None,
    memory: Annotated[str | None, _option("SIZE", "Spill to disk beyond this. Default: the project's, or 2GB.")] = None,
    unmasked: Unmasked = False,
    project: Folder = None,
) -> Output:
    """Compare two files, database tables, releases or candidates by key.

    Example: tidegate diff daily_sales@published export.csv --key day,store
    """
    from tidegate.engines.workspace import open_workspace
    from tidegate.frontends.cli import diff_flags, diff_views
    from tidegate.quality.classification.patterns import REDACTED
    from tidegate.quality.compare.loading import compare_sides
    from tidegate.quality.compare.sides import names_a_release, open_side

    flags = diff_flags.Flags(
        key=key or (),
        columns=columns or (),
        ignore=ignore or (),
        text=text or (),
        tolerance=tolerance or (),
        places=places or (),
        factor=factor or (),
        read=read or (),
        first=first,
        last=last,
        period_column=period_column,
        timezone=timezone,
        exact=exact,
        limit=limit,
        export=export,
    )
    described = diff_flags.contract_table(contract, table)
    context = opened(project) if names_a_release(left) or names_a_release(right) else None
    with open_workspace(memory_limit(memory, context)) as space, diff_flags.file_settings_named():
        sides = open_side(space, left, left_query, context), open_side(space, right, right_query, context)
        request = diff_flags.request(flags, *sides, described)
        screens = _screens(context, sides, described, unmasked)
        options = replace(request.options, mask=lambda name: REDACTED if any(s.hides(name) for s in screens) else None)
        found = compare_sides(space, request.left, request.right, request.key, replace(options, may_narrow=not exact))
    for screen in screens:
        found = screen.comparison(found)
    return diff_views.report(found, request)


def _screens(
    context: "Context | None", sides: "Sequence[Side]", described: "Table | None", unmasked: bool
) -> "list[Masker]":
    """Two files of which no contract speaks are the user's own business."""
    from tidegate.quality.compare.sides import RelationSide

    if not context and not described:
        return []
    from tidegate.quality.classification import masking, table_masks

    products = [side.table.name for side in sides if isinstance(side, RelationSide) and side.table]
    if context and unmasked:
        context = table_masks.unmasked(context, products)
    found = [table_masks.masker_for(context, name) for name in products] if context else []
    return found + ([masking.masker_of_contract(described)] if described and not unmasked else [])
