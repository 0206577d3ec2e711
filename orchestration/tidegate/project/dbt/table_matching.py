"""Matches contracts' tables with dbt's sources and models, and works out what each product is built from."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tidegate import digests
from tidegate.errors import Problem, suggest
from tidegate.next_action import NextAction
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Severity
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.dbt.differences import differences
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.limits import refusals
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.project import Feed, Product
from tidegate.project.source_files import HISTORY_FOLDER


def find_owners(tables: dict[str, Table], graph: Graph, problems: Problems) -> dict[str, Table]:
    """Return the contracts' tables by the dbt node that each describes."""
    owners: dict[str, Table] = {}
    for table in tables.values():
        with problems:
            node = _find_node(table, graph)["unique_id"]
            if node in owners:
                raise YamlNode(table.file, table.line).error(
                    f"{owners[node].name} describes {node} too.", "Keep one contract for this table."
                )
            owners[node] = table
    return owners


def keeps_history(graph: Graph, node: str, listed: Collection[str]) -> bool:
    config = graph.nodes[node]["config"]
    extra = (config.get("meta") or {}).get("tidegate")
    # `full_refresh: false` is how dbt is told that a table cannot be built again.
    # But dbt advises it for every microbatch model.
    said = graph.name(node) in listed or (config.get("full_refresh") is False and not is_microbatch(config))
    said = said or (isinstance(extra, dict) and bool(extra.get("history")))
    return config.get("materialized") == "snapshot" or (config.get("materialized") == "incremental" and said)


def unsupported(graph: Graph, nodes: Iterable[str], owners: Mapping[str, Table]) -> Iterator[Problem]:
    for node_id in sorted(nodes):
        node = graph.nodes[node_id]
        name, place = node["name"], graph.place(node)
        yield from (place.problem(*refusal) for refusal in refusals(graph, node))
        if node["resource_type"] == "source" and node_id not in owners:
            yield place.problem(
                f"A product reads the source {_qualified(node)}, which has no contract.",
                f"Describe {name} in a contract that says where its rows come from, or draft one with: "
                f"{NextAction('init')}",
            )
        if node_id in owners and node["config"].get("materialized") == "ephemeral":
            yield place.problem(f"{name} is ephemeral, so it has no rows to publish.", "Make it a view or a table.")
        if node_id in owners and graph.is_function(node_id):
            remedy = "Give the contract to a model that selects from it."
            yield place.problem(f"{name} is a function, so it has no rows to publish.", remedy)
        if node_id in owners and node_id in graph.seeds_behind:
            yield place.problem(f"The source {_qualified(node)} is a seed's table.", "Give the seed the contract.")


def match_tables(
    owners: dict[str, Table], graph: Graph, history: Collection[str], problems: Problems
) -> tuple[dict[str, Feed], dict[str, Product]]:
    feeds = {
        table.name: Feed(table, node, graph.relation(node))
        for node, table in owners.items()
        if node.startswith("source.")
    }
    tests = _tests_by_product(graph, owners)
    products = {
        table.name: _product(node, tests[node], owners, graph, node in history)
        for node, table in owners.items()
        if node in tests
    }
    built = sorted({node for product in products.values() for node in product.nodes})
    problems.extend([*unsupported(graph, built, owners), *differences(graph, built, products.values())])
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
    place = YamlNode(table.file, table.line)
    for name in filter(None, (table.physical_name, table.name)):
        sources = [node for node in graph.of_type("source") if name in (node["name"], _qualified(node))]
        models = [
            node
            for node in graph.of_type("model", "seed", "snapshot")
            if name in (graph.name(node["unique_id"]), node["unique_id"].partition(".")[2])
            or (node["name"] == name and node.get("version") == node.get("latest_version"))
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
        suggest(table.name, (node["name"] for node in graph.of_type("source", "model", "seed", "snapshot"))),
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


def _is_needed(constraint: Mapping[str, Any], product: str, table: Table, history: bool) -> bool:
    """A constraint's test is left out where DuckDB itself holds all the rows to the constraint."""
    if not constraint or constraint["kind"] == constraints.FOREIGN_KEY:
        return True
    return (history and constraint["model"] == product) or bool(table.grain and constraint["kind"] in constraints.KEYS)


def _product(node: str, tests: list[str], owners: dict[str, Table], graph: Graph, history: bool) -> Product:
    inside, met = _own_nodes(node, owners, graph)
    tests = [test for test in tests if _is_needed(constraints.about(graph.nodes[test]), node, owners[node], history)]
    for_tests, met_by_tests = graph.walk_up(tests, owners)
    table = owners[node]
    # A model has no reason to leave out a column that its contract promises.
    # What is published is all that the next build of a history gets, so a column that is left out would be lost.
    binding = (rules.Present, rules.NoNewColumns) if history else (rules.Present,)
    strict = tuple(
        replace(rule, severity=Severity.ERROR) if isinstance(rule.test, binding) else rule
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
        code=digests.of(graph.code_digest(inside | for_tests), table.digest, history),
        keeps_history=history,
        earlier_history=graph.sources.file_digests.get(f"dbt/{HISTORY_FOLDER}/{graph.name(node)}.parquet"),
    )
