"""`status`, `history` and `query`. They change nothing, but reads of rows go on the audit log."""

from collections.abc import Iterator
from typing import Annotated

import typer

from tidegate import prose
from tidegate.frontends.cli.commands import Export, Folder, Limit, Unmasked, opened
from tidegate.frontends.cli.output import Output, table

AnyProduct = Annotated[str | None, typer.Argument(help="Only this product.")]


def status(
    product: AnyProduct = None,
    partition: Annotated[
        str | None, typer.Argument(help="Show this partition's inputs, results and failing rows.")
    ] = None,
    limit: Limit = 20,
    export: Export = None,
    unmasked: Unmasked = False,
    project: Folder = None,
) -> Output:
    """Show what is published, and what is held, quarantined, blocked, waiting or outdated.

    Example: tidegate status daily_sales 2026-03-02
    """
    from tidegate.frontends.cli import status_views
    from tidegate.quality.classification import table_masks

    context = opened(project)
    if product is None or (partition is None and context.project.product(product).table.grain):
        return status_views.overview(context, product)
    context = table_masks.unmasked(context, [product]) if unmasked else context
    return status_views.one_partition(context, product, partition or "", limit, export)


def history(product: AnyProduct = None, project: Folder = None) -> Output:
    """List the releases, and the decisions that people took.

    Example: tidegate history daily_sales
    """
    from tidegate.frontends.cli.history_views import timeline

    return timeline(opened(project), product)


def query(
    sql: Annotated[str, typer.Argument(metavar="SQL", help="One SELECT, in DuckDB's dialect.")],
    release: Annotated[int | None, typer.Option(help="Read the tables as they were in this release.")] = None,
    reason: Annotated[str, typer.Option(help="Why you need these rows. It goes on the audit log.")] = "",
    role: Annotated[str | None, typer.Option(help="Read only this role's tables and rows, masked.")] = None,
    project: Folder = None,
) -> Output:
    """Query the published tables, read-only.

    Example: tidegate query "select * from daily_sales" --release 3
    """
    from tidegate.engines.workspace import open_workspace
    from tidegate.governance.query_log import note_query
    from tidegate.pipeline.labels import snapshots
    from tidegate.pipeline.queries.incident_views import create_ops_views
    from tidegate.pipeline.queries.role_queries import chosen_role, query_as

    context = opened(project)
    edition, count = snapshots.read_snapshot(context, release), None
    role = chosen_role(context, role)
    try:
        if role is not None:
            columns, rows = query_as(context, edition, role, sql)
        else:
            with open_workspace(context.home.settings.memory_limit) as space:
                create_ops_views(context, space, named_in=sql)
                columns, rows = snapshots.query(space, context.store, edition, sql)
        count = len(rows)
    finally:
        note_query(context, edition.project, sql, count, f"{reason} (as {role})".strip() if role else reason)
    # JSON objects cannot hold one name twice.
    names = [f"{name}_{seen}" if (seen := columns[:index].count(name)) else name for index, name in enumerate(columns)]

    def lines() -> Iterator[str]:
        yield from table(names, rows)
        yield f"({prose.count(len(rows), 'row')})"

    return Output([dict(zip(names, row, strict=True)) for row in rows], lines())
