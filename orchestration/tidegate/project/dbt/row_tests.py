"""Proves of a dbt test or model that it takes each row by itself. Whatever is not understood here is not proven."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from sqlglot import exp

from tidegate.engines.errors import EngineError
from tidegate.engines.local import syntax
from tidegate.project.dbt.graph import Graph
from tidegate.project.sql_reading import is_one_select, tree_of

_PARENT = "tidegate_parent"
# For well-known tests, a query that has all the SQL that their arguments can bring.
_KNOWN = {
    "not_null": "select {{ column_name }} from {{ model }}",
    "accepted_values": "select {{ column_name }}, {{ 1 if quote != false else values|join(',') }} from {{ model }}",
    "dbt_utils.not_accepted_values": "select {{ column_name }}, {{ 1 if quote != false else values|join(',') }} from {{ model }}",  # noqa: E501
    "dbt_utils.not_empty_string": "select {{ column_name }} from {{ model }}",
    "dbt_utils.expression_is_true": "select {{ column_name }} {{ expression }} from {{ model }}",
    "dbt_utils.accepted_range": "select {{ column_name }}, {{ min_value }}, {{ max_value }} from {{ model }}",
}
_DEFAULTS = {"column_name": "", "quote": True, "min_value": 0, "max_value": 0}
_OWN_TEST = re.compile(r"\s*\{%-?\s*(?:test\s+|macro\s+test_)\w+\s*(\(.*)\{%-?\s*end(?:test|macro)\s*-?%\}\s*", re.S)
_CALLED = re.compile(r"(\w+)\"?\s*\(")
_ACROSS_ROWS = (exp.AggFunc, exp.Window, exp.Join, exp.SetOperation, exp.Pivot, exp.TableSample, exp.Distinct)
_CLAUSES = {"expressions", "from", "from_", "where", "with", "with_", "order"}


def known_test(graph: Graph, node: Mapping[str, Any]) -> str | None:
    """Return the name of a generic test of dbt's or of dbt_utils', unless the project has put its own in its place."""
    about = node.get("test_metadata")
    if not about:
        return None
    package = about.get("namespace") or "dbt"
    replaced = any(
        macro["name"].rpartition("__")[2] == f"test_{about['name']}" and macro["package_name"] not in (package, "dbt")
        for macro in graph.manifest["macros"].values()
    )
    return None if replaced else f"{package}.{about['name']}".removeprefix("dbt.")


def counts_rows(node: Mapping[str, Any], thresholds: str = r"!=0|<>0|>0|>=1") -> bool:
    """Tell whether a test's verdict is that of its number of failing rows, held to one of the `thresholds`."""
    said = {key: "".join(str(node["config"].get(key)).lower().split()) for key in ("fail_calc", "warn_if", "error_if")}
    return said.pop("fail_calc") == "count(*)" and all(re.fullmatch(thresholds, each) for each in said.values())


def takes_rows_singly(graph: Graph, node_id: str) -> bool:
    node = graph.nodes[node_id]
    config = node["config"]
    if node.get("language") != "sql" or len(graph.parents(node_id)) != 1 or config.get("post-hook"):
        return False
    if node["resource_type"] == "test":
        where = config.get("where")
        if not counts_rows(node) or (where and not is_row_by_row(f"select * from {_PARENT} where {where}")):
            return False
    elif config.get("materialized") not in ("view", "table", "ephemeral", "incremental"):
        return False
    try:
        return is_row_by_row(_rendered(graph, node))
    except Exception:
        # Its Jinja needs more of dbt than is given here, and users' Jinja can raise anything.
        return False


def _rendered(graph: Graph, node: Mapping[str, Any]) -> str:
    environment = SandboxedEnvironment(undefined=StrictUndefined)
    environment.globals.update(dict.fromkeys(("ref", "source"), lambda *_, **__: _PARENT))
    environment.globals.update(config=lambda *_, **__: "", is_incremental=lambda: False)
    about = node.get("test_metadata")
    if not about:
        return environment.from_string(node["raw_code"]).render()
    given = {name: value for name, value in about["kwargs"].items() if name != "model"}
    if "{{" in str(given) or "{%" in str(given):
        return ""
    if template := _KNOWN.get(known_test(graph, node) or ""):
        return environment.from_string(template).render({**_DEFAULTS, **given, "model": _PARENT})
    macros = [graph.manifest["macros"][each] for each in node["depends_on"]["macros"]]
    own = [_OWN_TEST.fullmatch(each["macro_sql"]) for each in macros if each["name"] == f"test_{about['name']}"]
    if len(own) != 1 or not own[0]:
        return ""
    call = f"{{% macro query{own[0][1]}{{% endmacro %}}{{{{ query(**given) }}}}"
    return environment.from_string(call).render(given={**given, "model": _PARENT})


@cache
def is_row_by_row(statement: str) -> bool:
    """Tell whether a query only filters the rows of its one table, and works out values from each."""
    try:
        tree = tree_of(statement) if is_one_select(statement) else None
    except EngineError:
        return False
    if tree is None or tree.find(*_ACROSS_ROWS):
        return False
    names = {_PARENT, *(each.alias.lower() for each in tree.find_all(exp.CTE))}
    tables = [".".join(part.name for part in each.parts).lower() for each in tree.find_all(exp.Table)]
    # sqlglot takes some of DuckDB's aggregates for plain functions, and does not know others.
    scalar, other = _functions()
    return (
        _PARENT in tables
        and names.issuperset(tables)
        and all(map(_is_plain_step, tree.find_all(exp.Select)))
        and other.isdisjoint(name.lower() for name in _CALLED.findall(statement))
        and scalar.issuperset(each.name.lower() for each in tree.find_all(exp.Anonymous))
    )


def _is_plain_step(select: exp.Select) -> bool:
    holder = select.parent
    while isinstance(holder, exp.Subquery):
        holder = holder.parent
    plain = _CLAUSES.issuperset(name for name, clause in select.args.items() if clause)
    return plain and (holder is None or isinstance(holder, exp.From | exp.CTE))


@cache
def _functions() -> tuple[frozenset[str], frozenset[str]]:
    """Return the names of DuckDB's scalar functions, and of its others. A macro may hide an aggregate."""
    kinds = syntax.ask("select distinct function_name, function_type = 'scalar' from duckdb_functions()")
    other = frozenset(name for name, is_scalar in kinds if not is_scalar) - {"nullif", "split_part"}
    return frozenset(name for name, _ in kinds) - other, other
