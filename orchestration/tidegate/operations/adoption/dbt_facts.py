"""What a dbt project says of its tables: descriptions, and the keys, codes and references that its tests demand."""

from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tidegate.operations.adoption.drafts import DraftColumn, DraftContract
from tidegate.project.contracts.rules import Severity
from tidegate.project.dbt.data_tests import accepted_values
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.graph import Graph


def add_facts(drafts: Mapping[str, DraftContract], graph: Graph) -> None:
    """`drafts` are by dbt node."""
    for node, draft in drafts.items():
        draft.description = graph.nodes[node]["description"].strip()
        for name, said in graph.nodes[node]["columns"].items():
            if column := draft.column(name):
                column.description = said["description"].strip()
                kinds = {each.kind for each in constraints.enforced(graph.nodes[node]) if each.column == name}
                column.required = bool(kinds & {"not_null", "primary_key"})
                column.unique = bool(kinds & {"unique", "primary_key"})
    combinations: dict[str, list[str]] = {}
    refers: dict[str, set[str]] = {}
    for node, test, kind, given in _binding_tests(graph):
        if node not in drafts:
            continue
        column = drafts[node].column(str(given.get("column_name", "")))
        if kind == "dbt_utils.unique_combination_of_columns" and isinstance(given.get("combination_of_columns"), list):
            combinations.setdefault(node, given["combination_of_columns"])
        elif column is None or column.column.type == "JSON":
            continue
        elif kind == "not_null":
            column.required = True
        elif kind == "unique":
            column.unique = True
        elif kind == "accepted_values":
            column.codes = accepted_values(column.column, given)
        elif kind == "relationships":
            other = next((parent for parent in graph.parents(test) if parent != node), node)
            if other in drafts and (target := drafts[other].column(str(given.get("field", "")))):
                address = f"{drafts[other].name}.{target.column.name}"
                if address.count(".") == 1 and "/" not in address and _can_refer(node, column, other, target, refers):
                    column.refers_to.append(address)
    for node, draft in drafts.items():
        draft.key = _key(draft, combinations.get(node, []))


def _binding_tests(graph: Graph) -> Iterator[tuple[str, str, str, dict[str, Any]]]:
    """A test that warns, filters its rows, allows some failures or is redefined may say less than a rule would."""
    from tidegate.project.dbt.row_tests import counts_rows, known_test

    for test in graph.of_type("test"):
        kind, name = known_test(graph, test), test["unique_id"]
        strict = kind and not test["config"].get("where") and counts_rows(test)
        if strict and graph.describe(name).severity is Severity.ERROR and len(judged := graph.judged_by(name)) == 1:
            yield judged[0], name, str(kind), test["test_metadata"]["kwargs"]


def _can_refer(node: str, own: DraftColumn, other: str, target: DraftColumn, refers: dict[str, set[str]]) -> bool:
    """Tables that wait for each other would never be accepted, and no feed can wait for a product."""
    alike = own.column.type == target.column.type or (own.column.is_numeric and target.column.is_numeric)
    if not alike or (node.startswith("source.") and not other.startswith("source.")):
        return False
    try:
        TopologicalSorter({**refers, node: {*refers.get(node, ()), other}}).prepare()
    except CycleError:
        return False
    refers.setdefault(node, set()).add(other)
    return True


def _key(draft: DraftContract, combination: list[str]) -> tuple[str, ...]:
    single = [(each.column.name,) for each in draft.columns if each.unique and each.required]
    parts = [part for name in combination if (part := draft.column(str(name))) and part.required]
    return single[0] if single else tuple(part.column.name for part in parts) if len(parts) == len(combination) else ()
