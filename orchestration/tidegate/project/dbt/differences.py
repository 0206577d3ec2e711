"""Where a project that Tidegate builds still differs from `dbt build`, apart from the SQL of single models."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from tidegate import prose
from tidegate.errors import Problem
from tidegate.grouping import grouped
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.partitions import Grain
from tidegate.project.project import Product

_CREATES_A_TABLE = re.compile(r"\bcreate\s+(or\s+replace\s+)?(table|view)\b", re.IGNORECASE)
_IS_DEFAULT = re.compile(r"^[^#\n]*\bdefault *: *(?!false)\S", re.IGNORECASE | re.MULTILINE)
_KEEP_DBT = "To keep them, go on running dbt beside Tidegate."


def differences(graph: Graph, nodes: Collection[str], products: Collection[Product]) -> Iterator[Problem]:
    """`nodes` are those that builds run."""
    yield from _own_tables(graph, nodes, {product.node for product in products})
    yield from _not_kept(graph, nodes)
    yield from _default_selector(graph)
    for node in nodes:
        yield from _foreign_keys(graph, graph.nodes[node])
    for product in products:
        yield from _batches(graph, product)
        if cut := [c.name for c in product.table.columns if (c.native, c.type) == ("TIMESTAMP_NS", "TIMESTAMP")]:
            message = f"{product.name} is blocked if a value of {', '.join(cut)} is finer than a microsecond."
            remedy = "Cast it to timestamp, or keep it whole with `logicalType: string` in a contract."
            yield _warning(graph, product.node, message, remedy)


def _warning(graph: Graph, node: str, message: str, remedy: str) -> Problem:
    return graph.place(graph.nodes[node]).problem(message, remedy, warning=True)


def _names(graph: Graph, nodes: Iterable[str]) -> str:
    return prose.some(sorted(map(graph.name, nodes)))


def _own_tables(graph: Graph, nodes: Collection[str], published: Collection[str]) -> Iterator[Problem]:
    hooks = graph.hooks
    own = {table: package for table, package in sorted(hooks.own_tables.items()) if table not in published}
    for package, tables in grouped(own, lambda table: own[table] or "").items():
        keeper = f"The package {package} keeps" if package else "Hooks keep"
        ends = any(hooks.only_records_the_run(o) and n["package_name"] == package for o, n in hooks.operations.items())
        message = (
            f"{keeper} {prose.count(len(tables), 'table')} about dbt's runs ({_names(graph, tables)}). Such tables are "
            f"neither published nor tested, and start afresh in each build{', which skips its on-run-end hook' * ends}."
        )
        yield graph.sources.place("dbt_project.yml").problem(message, _KEEP_DBT, warning=True)
    tests = [node for node in nodes if graph.nodes[node]["resource_type"] == "test"]
    if comparing := [test for test in tests if hooks.tables_needed([test])]:
        message = f"These tests find no earlier run to compare with: {_names(graph, comparing)}."
        yield _warning(graph, comparing[0], message, "They may pass where dbt, which keeps earlier runs, fails them.")
    for node in sorted({*nodes} - {*own, *tests}):
        if read := (own.keys() & graph.parents(node)) - hooks.written_by(node):
            message = f"{graph.name(node)} finds nothing of earlier runs in {_names(graph, read)}."
            yield _warning(graph, node, message, "Check that its result does not rely on them.")


def _not_kept(graph: Graph, nodes: Collection[str]) -> Iterator[Problem]:
    hooks, config = graph.hooks, {node: graph.nodes[node]["config"] for node in nodes}
    hooked = (node for node in (*nodes, *hooks.operations) if not hooks.only_records_the_run(node))
    kinds = {
        "the tables that these hooks create": [
            node
            for node in hooked
            if node not in hooks.own_tables and not (node in hooks.operations and hooks.is_of_a_package(node))
            if any(_CREATES_A_TABLE.search(hooks.with_macros(code)) for code in hooks.of(node))
        ],
        "these functions": [node for node in graph.nodes if graph.is_function(node)],
        "the `store_failures` tables of these tests": [node for node in nodes if config[node].get("store_failures")],
        "the grants, indexes and comments of these models": [
            node for node in nodes if any(config[node].get(key) for key in ("grants", "indexes", "persist_docs"))
        ],
    }
    for what, found in kinds.items():
        if found:
            yield _warning(graph, found[0], f"The published warehouse lacks {what}: {_names(graph, found)}.", _KEEP_DBT)


def _default_selector(graph: Graph) -> Iterator[Problem]:
    if found := _IS_DEFAULT.search(graph.sources.dbt.get("selectors.yml", b"").decode(errors="replace")):
        message = "The default selector does not apply, so every test of a published table is run."
        remedy = "Leave models out with `exclude` in tidegate.yaml, and a test with `enabled: false`."
        yield graph.sources.place("selectors.yml", found[0]).problem(message, remedy, warning=True)


def _foreign_keys(graph: Graph, node: dict[str, Any]) -> Iterator[Problem]:
    for key in (each for each in constraints.enforced(node) if each.kind == constraints.FOREIGN_KEY):
        if not (target := constraints.reference(graph.manifest, key)) or not (table := target.node):
            continue
        keys = [_plain(each.columns) for each in constraints.enforced(table) if each.kind in constraints.KEYS]
        has_key = _plain(target.columns) in keys or "source_name" in table
        if not has_key or table["schema"].lower() != node["schema"].lower():
            message = (
                f"Only the rows of {node['name']} are checked against {table['name']}. In dbt, its foreign key also "
                f"needs that to be a table in the same schema, with a key on {', '.join(target.columns)}."
            )
            yield _warning(graph, node["unique_id"], message, "Check that dbt builds it.")


def _plain(columns: Iterable[str]) -> set[str]:
    return {column.strip('"').lower() for column in columns}


def _batches(graph: Graph, product: Product) -> Iterator[Problem]:
    table = product.table
    for node in (node for node in product.nodes if is_microbatch(graph.nodes[node]["config"])):
        remedy = "Check that no reader relies on those rows."
        if product.keeps_history and node == product.node:
            said = "keeps history, so a row that changes before its lookback stays as it was"
        elif table.window:
            reach = prose.count(table.window.after, str(table.grain))
            said = f"misses a row that lands outside the inputWindow of {product.name}, such as over {reach} late"
        else:
            said = "is built again for every batch, where dbt goes back only by its lookback"
            remedy = "To build less, give it partitioned sources, partitions and an inputWindow."
        waits = " A month is published once all of its days are there." * (table.grain is Grain.MONTH)
        yield _warning(graph, node, f"The microbatch model {graph.name(node)} {said}.{waits}", remedy)
