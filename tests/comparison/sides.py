"""One project in two folders: plain dbt builds the one, and Tidegate the other."""

import contextlib
import re
from dataclasses import dataclass

import duckdb
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner

from tests.harness import Shop
from tidegate import sql
from tidegate.errors import TidegateError
from tidegate.operations.definitions.daily import Run
from tidegate.operations.result import ExitStatus


@dataclass(frozen=True)
class Table:
    types: list[tuple[str, str]]
    rows: list[tuple[str | None, ...]]


@dataclass(frozen=True)
class DbtBuild:
    # The name of each model, seed and snapshot, by its table.
    names: dict[str, str]
    # The tables that could not be built, were skipped, or failed a test of their own.
    bad: set[str]
    # dbt's message for each node that failed.
    failed: dict[str, str]


def dbt(shop: Shop, command: str):
    quiet = ["--log-level", "none", "--log-level-file", "none", "--no-write-json", "--no-send-anonymous-usage-stats"]
    with contextlib.chdir(shop.root):
        try:
            ran = dbtRunner().invoke([command, "--profiles-dir", ".", *quiet])
        finally:
            DuckDBConnectionManager.close_all_connections()
    assert not ran.exception, ran.exception
    return ran


def dbt_build(shop: Shop, seed_first: bool) -> DbtBuild:
    assert not seed_first or dbt(shop, "seed").success
    built = dbt(shop, "build")
    results = built.result.results
    nodes = [ran.node for ran in results if ran.node.resource_type in ("model", "seed", "snapshot")]
    tables = {node.unique_id: f"{node.schema}.{node.alias}".lower() for node in nodes}
    failed = [ran for ran in results if ran.status in ("error", "fail", "partial success")]
    bad = {ran.node.unique_id for ran in results if ran.status == "skipped" or ran in failed}
    for node in (ran.node for ran in failed if ran.node.resource_type == "test"):
        bad.update([node.attached_node] if getattr(node, "attached_node", None) else node.depends_on.nodes)
    assert built.success == (not failed)
    return DbtBuild(
        {tables[node.unique_id]: node.name for node in nodes},
        {tables[node] for node in bad & tables.keys()},
        {ran.node.name: ran.message for ran in failed},
    )


def adopt(shop: Shop) -> dict[str, str]:
    """Return what `init` and `validate` say."""
    init = shop.cli("init")
    assert init.status == 0, init.out + init.err
    # Monitors are there to stop what dbt would let through.
    shop.write("tidegate.yaml", re.sub(r"(?m)^monitors:.*\n(?:[ -].*\n)*", "", shop.read("tidegate.yaml")))
    validate = shop.cli("validate")
    assert validate.status == 0, validate.out + validate.err
    assert ["Monitors can stop what dbt would build" in each.out for each in (init, validate)] == [True, False]
    return {"init": init.out, "validate": validate.out}


def tidegate_run(shop: Shop) -> str | None:
    """Return what the run said, if it did not end well."""
    try:
        result = shop.execute(Run())
    except TidegateError as error:
        return str(error)
    return (
        None
        if result.status is ExitStatus.FINE
        else " ".join(x for x in result.lines if not re.match("Alert|Incident| ", x))
    )


def now() -> str:
    with duckdb.connect() as db:
        return db.execute("select now()::timestamp::varchar").fetchall()[0][0]


def read_tables(shop: Shop, file: str, began: list[str]) -> dict[str, Table]:
    """`began` has the time at which each step so far began."""
    if not (shop.root / file).exists():
        return {}
    with contextlib.chdir(shop.root), duckdb.connect(file, read_only=True) as db:
        listed = db.execute("select table_schema, table_name from information_schema.tables").fetchall()
        return {".".join(place).lower(): _table(db, sql.name(*place), began) for place in listed}


def _table(db, relation, began):
    try:
        types = [row[:2] for row in db.execute(f"describe {relation}").fetchall()]
        values = ", ".join(_value(name, kind, dict(types), began) for name, kind in types)
        return Table(types, db.execute(f"select {values} from {relation} order by all nulls last").fetchall())
    except duckdb.Error as error:
        # dbt does not read a view that it creates.
        return Table([], [(str(error),)])


def _value(name, kind, types, began):
    """The two sides cannot take a snapshot at one instant, so its times are compared by the step that they lie in."""

    def by_step(column, otherwise):
        steps = (f"when {column} between '{at}' and now() then 'step {n}'" for n, at in reversed([*enumerate(began)]))
        return f"case {' '.join(steps)} else {otherwise}::varchar end"

    if name == "dbt_scd_id" and types.get("dbt_updated_at") == "TIMESTAMP":
        return by_step("dbt_updated_at", name)
    is_snapshot_time = kind == "TIMESTAMP" and re.search("(?i)_(valid_from|valid_to|updated_at)$", name)
    return by_step(sql.name(name), sql.name(name)) if is_snapshot_time else f"{sql.name(name)}::varchar"
