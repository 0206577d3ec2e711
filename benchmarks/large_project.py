"""500 tables with a year of history. One day is really run, and the ledger's rows of it are repeated for the others."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from sqlalchemy import Column, Connection, bindparam, func, insert, select, update

from benchmarks.measuring import Void
from tidegate import clock, digests
from tidegate.incidents.lifecycle.opening import BadData, Declaration, declare
from tidegate.operations.runs import pipeline_run, requests
from tidegate.pipeline.delivery.targets import read_due, targets_of
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.pipeline.labels.snapshots import current_snapshot
from tidegate.pipeline.release import holds
from tidegate.project.settings.incidents import IncidentClass
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import Context, load_context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.ledger.schema.columns import Moment
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.ledger.schema.stages import stages
from tidegate.storage.records.state import read_state
from tidegate.storage.store.files import KEY

SUBJECTS, DAYS, START = 50, 365, date(2025, 1, 1)
NOW = datetime(2026, 1, 1, 9, tzinfo=UTC)
_FEEDS = ("orders", "payments", "refunds")
# Each subject's products, with what they read. A name with a number is another subject's.
_PRODUCTS = {
    **{f"stg_{feed}": (feed,) for feed in _FEEDS},
    "sales": ("stg_orders", "stg_payments"),
    "net_sales": ("sales", "stg_refunds"),
    "daily": ("net_sales",),
    "compared": ("sales", "0:stg_orders"),
}
_LONG = "consolidated_wholesale_and_retail_reporting_for_the_northern_region_after_tax_"
_COLUMNS = [
    {"name": "id", "logicalType": "string", "primaryKey": True},
    {"name": "day", "logicalType": "date", "partitioned": True},
    {"name": "region", "logicalType": "string", "required": True},
    {"name": "amount", "logicalType": "integer", "required": True, "logicalTypeOptions": {"minimum": 0}},
]
# Each after those that it refers to. The rules' results are too many to pass through Python.
_REPEATED = (
    *(schema.batches, schema.input_sets, schema.versions, schema.input_members, schema.audits),
    *(schema.releases, schema.changes, schema.published, schema.events, lineage.builds, lineage.holdings, stages),
)


def table_name(subject: int, part: str) -> str:
    """Every fifth subject has names of some 90 characters, which differ only near their ends."""
    return f"{_LONG if subject % 5 == 1 else 'shop_'}{subject}_{part}"


def create(root: Path) -> None:
    shutil.rmtree(root)
    for path, content in _files():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(content if isinstance(content, str) else json.dumps(content))
    with clock.fixed_at(NOW - timedelta(days=DAYS - 1, hours=3)):
        context = load_context(find_project(root))
        pipeline_run.carry_out(context, requests.everything(context.project, None, None))
    with clock.fixed_at(NOW), context.ledger.write(slow=True) as tx:
        if len(read_state(tx).published) != len(context.project.products):
            raise Void(f"The first day of {root} was not published.")
        _repeat_the_day(tx, context)
    with clock.fixed_at(NOW):
        add_troubles(context)


def add_troubles(context: Context) -> None:
    """Two incidents and a hold. The copies are then recorded as delivered, which would take an hour to do."""
    for subject, part in ((1, "orders"), (7, "sales")):
        week = BadData(table_name(subject, part), "2025-12-20", "2025-12-26")
        declare(context, Declaration(week, IncidentClass.WRONG_VALUE, "The amounts are a hundred times too high"))
    holds.hold(context, table_name(6, "net_sales"), "The refunds look low")
    with context.ledger.write(slow=True) as tx:
        _record_deliveries(tx, context)


def _files() -> Iterator[tuple[str, object]]:
    teams = {f"team_{n}": {"notify": ["console"]} for n in range(10)}
    yield "tidegate.yaml", f"start: {START}\nteams: {json.dumps(teams)}\n"
    yield "dbt_project/dbt_project.yml", {"name": "large", "profile": "large"}
    sources, exposures = [], []
    for subject in range(SUBJECTS):
        team = {"name": f"team_{subject % len(teams)}"}
        for part in (*_FEEDS, *_PRODUCTS):
            name = table_name(subject, part)
            table: dict[str, object] = {"name": name, "description": f"The {part} of a shop.", "properties": _COLUMNS}
            contract: dict[str, object] = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": name, "team": team}
            contract["version"] = "1.0.0"
            promises = [{"property": "timeOfAvailability", "value": "07:00"}, {"property": "quality", "value": 95}]
            contract |= {"status": "active", "domain": f"shop {subject}", "slaProperties": promises, "schema": [table]}
            if part in _FEEDS:
                path = f"landing/{name}/{{partition}}.csv"
                contract["servers"] = [{"server": "landing", "type": "local", "format": "csv", "path": path}]
                rows = (f"{name}-{n},{'north' if n % 3 else 'south'},{n}\n" for n in range(20))
                yield path.format(partition=START), "id,region,amount\n" + "".join(rows)
                sources.append({"name": name})
            else:
                table["customProperties"] = [{"property": "inputWindow", "value": {"before": 0, "after": 0}}]
                yield f"dbt_project/models/{name}.sql", " union ".join(_select(subject, s) for s in _PRODUCTS[part])
            yield f"contracts/{name}.odcs.yaml", contract
        if subject % 2:
            about = {"name": f"export_{subject}", "type": "application", "owner": team}
            copy = {"meta": {"tidegate": {"copy": f"exports/{subject}.csv"}}}
            exposures.append(about | {"depends_on": [f"ref('{table_name(subject, 'daily')}')"], "config": copy})
    yield "dbt_project/models/schema.yml", {"sources": [{"name": "shops", "tables": sources}], "exposures": exposures}


def _select(subject: int, source: str) -> str:
    other, _, part = source.rpartition(":")
    name = table_name(int(other or subject), part)
    relation = f"source('shops', '{name}')" if part in _FEEDS else f"ref('{name}')"
    return f"select id, day, region, amount from {{{{ {relation} }}}}"


def _repeat_the_day(tx: Connection, context: Context) -> None:
    counts = {table: tx.scalar(select(func.max(table.c.id))) for table in _REPEATED if "id" in table.c}

    def later(column: Column[Any]) -> Callable[[Any, int], Any] | None:
        """Return what gives a column's value of so many days later, unless that is the same."""
        if isinstance(column.type, Moment):
            return lambda value, days: value + timedelta(days=days)
        if column.name == "partition":
            return lambda _, days: str(START + timedelta(days=days))
        if column.name == "inputs" or column.table is schema.input_sets:
            return lambda value, days: f"{value} {days}"
        if column.name in ("rows", "original"):
            return partial(_linked, context)
        counted = [key.column.table for key in column.foreign_keys]
        counted = counted or {"id": [column.table], "audit_id": [schema.audits]}.get(column.name, [])
        return (lambda value, days: value + days * counts[counted[0]]) if counted and counted[0] in counts else None

    for table in _REPEATED:
        rows = [dict(row) for row in tx.execute(select(table)).mappings()]
        changing = [(column.name, change) for column in table.columns if (change := later(column))]
        for days in range(1, DAYS):
            add_all(
                tx, table, [row | {name: row[name] and of(row[name], days) for name, of in changing} for row in rows]
            )
    audit, step = schema.results.c.audit_id, counts[schema.audits]
    for days in range(1, DAYS):
        columns = (column + days * step if column is audit else column for column in schema.results.columns)
        tx.execute(
            insert(schema.results).from_select(list(schema.results.columns), select(*columns).where(audit <= step))
        )
    _fingerprint_inputs(tx, context)


def _linked(context: Context, key: str, days: int) -> str:
    """The same bytes under another name."""
    digest = digests.of(key, days)
    new = KEY.sub(f"{key.partition('/')[0]}/{digest[:2]}/{digest}", key)
    if not (path := context.store.root / new).exists():
        path.parent.mkdir(exist_ok=True)
        os.link(context.store.path(key), path)
    return new


def _fingerprint_inputs(tx: Connection, context: Context) -> None:
    """Give each version the fingerprints that a run would have given it, or all would be due."""
    state = read_state(tx)
    projected, renamed, moved = ProjectedState(context.project, state), {}, []
    for name, product in context.project.products.items():
        for key, entry in list(state.published[name].items())[1:]:
            inputs = projected.inputs(product, key)
            renamed[entry.version.inputs] = inputs.digest
            moved.append({"number": entry.version.id, "inputs": inputs.digest, "triggers": inputs.triggers})
    add_all(tx, schema.input_sets, [{"digest": digest} for digest in set(renamed.values())])
    tx.execute(update(schema.versions).where(schema.versions.c.id == bindparam("number")), moved)
    members = update(schema.input_members).where(schema.input_members.c.inputs == bindparam("old"))
    tx.execute(members, [{"old": old, "inputs": new} for old, new in renamed.items()])


def _record_deliveries(tx: Connection, context: Context) -> None:
    snapshot = current_snapshot(tx, context.project)
    for target in targets_of(context):
        due = read_due(tx, target, snapshot)
        held = {"content": due.content, "rows": due.rows, "release_id": snapshot.release, "portions": due.partitions}
        tx.execute(update(deliveries).where(deliveries.c.copy == target.name).values(held))
