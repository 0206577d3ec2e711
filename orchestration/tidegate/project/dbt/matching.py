"""Matches contracts' tables with dbt's sources and models, and works out what each product is built from."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tidegate import digests
from tidegate.errors import suggest
from tidegate.project import rules
from tidegate.project.dbt.graph import Graph
from tidegate.project.documents import Node, Problems
from tidegate.project.project import DbtTarget, Feed, Product
from tidegate.project.rules import Severity
from tidegate.project.tables import Load, Table


def match_tables(
    tables: dict[str, Table], graph: Graph, target: DbtTarget, problems: Problems
) -> tuple[dict[str, Feed], dict[str, Product]]:
    owners: dict[str, Table] = {}
    for table in tables.values():
        with problems:
            node = _find_node(table, graph)["unique_id"]
            if node in owners:
                raise Node(table.file, table.line).error(
                    f"{owners[node].name} describes {node} too.", "Keep one contract for it."
                )
            owners[node] = table
    problems.raise_errors()
    feeds = {
        table.name: Feed(table, node, graph.relation(node))
        for node, table in owners.items()
        if node.startswith("source.")
    }
    tests = _tests_by_product(graph, owners)
    products = {
        table.name: _product(node, tests[node], owners, graph) for node, table in owners.items() if node in tests
    }
    used = {node for product in products.values() for node in product.nodes} | set(owners)
    for node in sorted(used):
        for message, remedy in _unsupported(graph.nodes[node], node in owners, target):
            problems.append(graph.place(graph.nodes[node]).problem(message, remedy))
    referred = {
        name: {other for rule in feed.table.rules for other in rule.other_tables} for name, feed in feeds.items()
    }
    upstream = {name: set(product.upstream) for name, product in products.items()}
    tested = {name: {*product.upstream, *product.tested_against} for name, product in products.items()}
    return (
        {name: feeds[name] for name in _ordered(referred) or sorted(feeds)},
        {name: products[name] for name in _ordered(tested) or _ordered(upstream)},
    )


def _ordered(needs: Mapping[str, set[str]]) -> list[str]:
    """Return each name after those that it needs, or nothing if they need each other."""
    try:
        within = {name: sorted(needs[name] & needs.keys() - {name}) for name in sorted(needs)}
        return list(TopologicalSorter(within).static_order())
    except CycleError:
        return []


def _find_node(table: Table, graph: Graph) -> dict[str, Any]:
    place = Node(table.file, table.line)
    for name in filter(None, (table.physical_name, table.name)):
        sources = [node for node in graph.of_type("source") if name in (node["name"], _qualified(node))]
        models = [
            node
            for node in graph.of_type("model", "seed")
            if node["name"] == name and node.get("version") == node.get("latest_version")
        ]
        found = sources if sources and (table.landing or not models) else models
        if len(found) > 1:
            raise place.error(
                f"{name} could be {' or '.join(node['unique_id'] for node in found)}.",
                "Say which with `physicalName: source_name.table_name`.",
            )
        if found:
            return found[0]
    raise place.error(
        f"{table.name} is named like no dbt source table and no dbt model.",
        suggest(table.name, (node["name"] for node in graph.of_type("source", "model", "seed"))),
    )


def _qualified(source: dict[str, Any]) -> str:
    return f"{source['source_name']}.{source['name']}"


def _own_nodes(product: str, owners: dict[str, Table], graph: Graph) -> tuple[set[str], set[str]]:
    inside, met = graph.walk_up(graph.parents(product), owners)
    return inside | {product}, met


def _tests_by_product(graph: Graph, owners: dict[str, Table]) -> dict[str, list[str]]:
    """Give each test to the products whose rows pass through what it judges."""
    judged: dict[str, set[str]] = {}
    for node in owners:
        if not node.startswith("source."):
            inside, met = _own_nodes(node, owners, graph)
            judged[node] = inside | {stop for stop in met if stop.startswith("source.")}
    above = {product: graph.walk_up([product])[0] for product in judged}
    tests: dict[str, list[str]] = {product: [] for product in judged}
    for test in (node["unique_id"] for node in graph.of_type("test", "unit_test")):
        subjects = set(graph.judged_by(test))
        touched = [product for product in judged if subjects & judged[product]]
        # As in dbt, a test that compares a model with its descendant stops only the descendant.
        for product in [product for product in touched if subjects <= above[product]] or touched:
            tests[product].append(test)
    return tests


def _product(node: str, tests: list[str], owners: dict[str, Table], graph: Graph) -> Product:
    inside, met = _own_nodes(node, owners, graph)
    for_tests, met_by_tests = graph.walk_up(tests, owners)
    table = owners[node]
    # A model has no reason to leave out a column that its contract promises.
    strict = tuple(
        replace(rule, severity=Severity.ERROR) if isinstance(rule.test, rules.Present) else rule
        for rule in table.rules
        if not isinstance(rule.test, rules.SameTypes)
    )
    return Product(
        table=replace(table, rules=strict, landing=None, load=Load.APPEND),
        node=node,
        relation=graph.relation(node),
        feeds=tuple(sorted(owners[stop].name for stop in met if stop.startswith("source."))),
        upstream=tuple(sorted(owners[stop].name for stop in met if not stop.startswith("source."))),
        tested_against=tuple(sorted(owners[stop].name for stop in met_by_tests - met - {node})),
        nodes=tuple(sorted(inside | for_tests)),
        code=digests.of(graph.code_digest(inside | for_tests), table.digest),
    )


def _unsupported(node: dict[str, Any], has_contract: bool, target: DbtTarget) -> Iterator[tuple[str, str]]:
    kind, name, materialized = node["resource_type"], node["name"], node["config"].get("materialized")
    if kind == "source" and not has_contract:
        yield (
            f"A product reads the source {_qualified(node)}, which has no contract.",
            f"Describe {name} in a contract, with a local server that says where its files land.",
        )
    if kind in ("snapshot", "function"):
        yield f"{name} is a {kind}, which Tidegate cannot build.", "Keep it out of what products are built from."
    if materialized == "external":
        yield f"{name} would write its file before the audit.", "Make it a table, and declare a copy on an exposure."
    if node["config"].get("incremental_strategy") == "microbatch" and materialized == "incremental":
        yield f"{name} is a microbatch model, whose rows depend on the clock.", "Use another incremental strategy."
    if has_contract and materialized == "ephemeral":
        yield f"{name} is ephemeral, so it has no rows to publish.", "Make it a view or a table."
    if kind in ("source", "model", "seed") and node["database"] != target.database:
        yield f"{name} is in the database {node['database']}; a build has only {target.database}.", "Remove `database`."
