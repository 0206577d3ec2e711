"""`access show | scan | declassify | reclassify`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, ProductName, Reason, opened, register
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.output import Exit, Output, table

if TYPE_CHECKING:
    from tidegate.quality.classification.propagation import Classification

ColumnName = Annotated[str, typer.Argument(metavar="COLUMN", help="One of its columns.")]


def show(
    name: Annotated[str | None, typer.Argument(metavar="TABLE", help="List every column of this table.")] = None,
    role: Annotated[str | None, typer.Option(help="Also say what this role gets.")] = None,
    project: Folder = None,
) -> Output:
    """List the classified columns, and where each gets its class from.

    Example: tidegate access show orders --role support
    """
    from tidegate.quality.classification.classes import classes_of
    from tidegate.quality.classification.role_views import view_for

    context = opened(project)
    classes, access = classes_of(context), context.home.settings.access
    if role:
        access.role(role)
    names = [context.project.table(name).name] if name else list(context.project.tables)
    views = {
        each: view_for(access, role, context.project.tables[each], classes.tables[each])
        for each in context.project.products
        if role
    }
    if role and name and not views.get(name):
        raise TidegateError(f"The role {role} may not read {name}. See: tidegate access show --role {role}")
    listed, rows = [], []
    for each in names:
        view = views.get(each)
        for column, found in classes.tables[each].items() if view or not role else ():
            mask = view.masks.get(column) if view else None
            if name or mask or found.level.is_classified or found.declassification:
                listed.append({"table": each, "column": column, **asdict(found), "mask": mask})
                rows.append((each, column, found.level, _source(f"{each}.{column}", found), mask or "as it is"))
    width = 5 if role else 4
    header = ("table", "column", "class", "because of", "the role gets it")[:width]
    lines = list(table(header, (row[:width] for row in rows))) if rows else ["No column is classified."]
    readable = {each: view.where for each, view in views.items() if view and each in names}
    for each, where in readable.items():
        lines.append(f"{role} reads {each}{f' where {where}' if where else ', every row'}.")
    return Output({"columns": listed, "rows": readable}, lines)


def _source(own: str, found: "Classification") -> str:
    said = [f"the scan ({', '.join(found.exposed)})"] if found.exposed else []
    if lowered := found.declassification:
        said.append(f"a declassification to {lowered.level} ({lowered.actor}: {lowered.reason})")
    origins = [origin for origin, level in found.origins.items() if level is found.level]
    said += ["its contract"] if own in origins and not lowered else sorted(set(origins) - {own})
    return ", ".join(said) or "the default"


def scan(project: Folder = None) -> Output:
    """List the emails, phone numbers and card numbers in columns that are not marked for them. It fails on any.

    Example: tidegate access scan
    """
    from tidegate.quality.classification import scanning
    from tidegate.quality.classification.exposures import read_exposures
    from tidegate.storage.records.state import read_state

    context = opened(project)
    scanning.catch_up(context, asked=True)
    with context.ledger.read() as tx:
        found = read_exposures(tx, context.project, read_state(tx))
    lines = [
        f"{prose.subject(each.table, prose.span(each.partitions[0], each.partitions[-1]))}: {line}."
        for each in found
        for line in each.lines()
    ]
    advice = "Take the values out, classify the column as pii, or list the harmless kinds under its `mayHold`."
    value = [{"table": each.table, "partitions": each.partitions, "columns": each.columns} for each in found]
    if unknown := scanning.unscanned_lines(context):
        raise TidegateError("\n".join([*lines, *unknown]))
    if found:
        return Output(value, [*lines, advice], Exit.DATA_SAID_NO)
    return Output(value, ["The scan finds nothing in what is accepted or published."])


def declassify(
    product: ProductName,
    column: ColumnName,
    to: Annotated[str, typer.Option(metavar="CLASS", help="public, internal, confidential or pii.")],
    reason: Reason,
    project: Folder = None,
) -> Output:
    """Record that a column no longer gives away the classified ones that it is made from.

    Example: tidegate access declassify daily_sales customers --to internal --reason "only a count"
    """
    from tidegate.operations import classifying

    return told(classifying.declassify(opened(project), product, column, to, reason))


def reclassify(product: ProductName, column: ColumnName, reason: Reason, project: Folder = None) -> Output:
    """Take a declassification back.

    Example: tidegate access reclassify daily_sales customers --reason "some groups have one member"
    """
    from tidegate.operations import classifying

    return told(classifying.reclassify(opened(project), product, column, reason))


def add_to(app: typer.Typer) -> None:
    group = typer.Typer(help="Classes of columns, roles, and the scan for personal data.", no_args_is_help=True)
    for command in (show, scan, declassify, reclassify):
        register(group, command)
    app.add_typer(group, name="access", rich_help_panel="Governing")
