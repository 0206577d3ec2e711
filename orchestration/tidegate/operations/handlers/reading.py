"""Reading published rows, which goes on the audit log."""

import json
from collections.abc import Iterator
from dataclasses import replace

from tidegate import extras, prose, sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import TidegateError
from tidegate.governance.query_log import note_query
from tidegate.operations.definitions.daily import Query, Read
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult
from tidegate.pipeline.labels import snapshots
from tidegate.pipeline.queries.incident_views import create_ops_views
from tidegate.pipeline.queries.role_queries import chosen_role, query_as, rows_as


def query(call: Call, given: Query) -> OperationResult:
    context = call.context
    snapshot, count = snapshots.read_snapshot(context, given.release), None
    role = chosen_role(context, given.role)
    try:
        if role is not None:
            columns, rows = query_as(context, snapshot, role, given.sql)
        else:
            with open_workspace(context.home.settings.memory_limit) as space:
                create_ops_views(context, space, named_in=given.sql)
                columns, rows = snapshots.query(space, context.store, snapshot, given.sql)
        count = len(rows)
    finally:
        note_query(
            context, snapshot.project, given.sql, count, f"{given.reason} (as {role})".strip() if role else given.reason
        )
    # JSON objects cannot hold one name twice.
    names = [f"{name}_{seen}" if (seen := columns[:index].count(name)) else name for index, name in enumerate(columns)]

    def lines() -> Iterator[str]:
        yield from table(names, rows)
        yield f"({prose.count(len(rows), 'row')})"

    return OperationResult((dict(zip(names, row, strict=True)) for row in rows), lines())


def read(call: Call, given: Read) -> OperationResult:
    extras.require("arrow", "Reading published rows as Arrow")
    context, product = call.context, given.product
    snapshot = snapshots.read_snapshot(context, given.release)
    calendar, grain = snapshot.project.calendar, snapshot.project.product(product).table.grain
    if (given.first or given.last) and not grain:
        raise TidegateError(f"{product} has no partitions. Leave out `first` and `last`.")
    keys = calendar.overlapping(grain, calendar.between(given.first, given.last))
    wanted = {key: entry for key, entry in snapshot.by_product.get(product, {}).items() if key in keys}
    labels = {key: label for name, key, label, *_ in snapshot.labels() if name == product and key in keys}
    with open_workspace(context.home.settings.memory_limit) as space:
        part, role = (
            replace(snapshot, by_product={**snapshot.by_product, product: wanted}),
            chosen_role(context, given.role),
        )
        rows = (
            part.native_rows(context.store, product) if role is None else rows_as(context, space, part, role, product)
        )
        found = space.arrow(f"from {rows}")
    note_query(context, snapshot.project, f"select * from {sql.name(product)}", found.num_rows, given.reason)
    metadata = {"release": str(snapshot.release), "labels": json.dumps(labels)}
    return OperationResult(found.replace_schema_metadata(metadata), ())
