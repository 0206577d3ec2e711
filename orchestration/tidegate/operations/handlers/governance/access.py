"""Classes of columns, roles, and the scan for personal data."""

from dataclasses import asdict

from tidegate import prose
from tidegate.errors import TidegateError, suggest
from tidegate.next_action import NextAction
from tidegate.operations.definitions.governance import Declassify, Reclassify, Scan, ShowAccess
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.project.data_classes import DataClass
from tidegate.quality.classification import declassification, scanning
from tidegate.quality.classification.classes import classes_of
from tidegate.quality.classification.exposures import read_exposures
from tidegate.quality.classification.propagation import Classification
from tidegate.quality.classification.role_views import view_for
from tidegate.storage.records.state import read_state


def show(call: Call, given: ShowAccess) -> OperationResult:
    context = call.context
    classes, access = classes_of(context), context.home.settings.access
    if given.role:
        access.role(given.role)
    names = [context.project.table(given.table).name] if given.table else list(context.project.tables)
    views = {
        each: view_for(access, given.role, context.project.tables[each], classes.tables[each])
        for each in context.project.products
        if given.role
    }
    if given.role and given.table and not views.get(given.table):
        raise TidegateError(
            f"The role {given.role} may not read {given.table}. See: {NextAction('access show', role=given.role)}"
        )
    listed, rows = [], []
    for each in names:
        view = views.get(each)
        for column, found in classes.tables[each].items() if view or not given.role else ():
            mask = view.masks.get(column) if view else None
            if given.table or mask or found.level.is_classified or found.declassification:
                listed.append({"table": each, "column": column, **asdict(found), "mask": mask})
                rows.append((each, column, found.level, _source(f"{each}.{column}", found), mask or "as it is"))
    width = 5 if given.role else 4
    header = ("table", "column", "class", "because of", "the role gets it")[:width]
    lines = list(table(header, (row[:width] for row in rows))) if rows else ["No column is classified."]
    readable = {each: view.where for each, view in views.items() if view and each in names}
    for each, where in readable.items():
        lines.append(f"{given.role} reads {each}{f' where {where}' if where else ', every row'}.")
    return OperationResult({"columns": listed, "rows": readable}, lines)


def _source(own: str, found: Classification) -> str:
    said = [f"the scan ({', '.join(found.exposed)})"] if found.exposed else []
    if lowered := found.declassification:
        said.append(f"a declassification to {lowered.level} ({lowered.actor}: {lowered.reason})")
    origins = [origin for origin, level in found.origins.items() if level is found.level]
    said += ["its contract"] if own in origins and not lowered else sorted(set(origins) - {own})
    return ", ".join(said) or "the default"


def scan(call: Call, given: Scan) -> OperationResult:
    context = call.context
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
        return OperationResult(value, [*lines, advice], ExitStatus.REFUSED)
    return OperationResult(value, ["The scan finds nothing in what is accepted or published."])


def declassify(call: Call, given: Declassify) -> OperationResult:
    if given.to.lower() not in list(DataClass):
        raise TidegateError(f"{given.to} is no class. {suggest(given.to, DataClass)}")
    level = DataClass(given.to.lower())
    origins = declassification.declassify(call.context, given.product, given.column, level, given.reason)
    said = (
        f"{given.product}.{given.column} is {level}, though it is made from {', '.join(origins)}. "
        "That covers no other classified column. What the gate has refused goes with the next run or backfill."
    )
    return OperationResult({"level": level, "origins": origins}, [said])


def reclassify(call: Call, given: Reclassify) -> OperationResult:
    declassification.reclassify(call.context, given.product, given.column, given.reason)
    said = f"{given.product}.{given.column} has the class of what it is made from again."
    return OperationResult({}, [f"{said} What is published stays published."])
