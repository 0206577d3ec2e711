"""The models that `select` publishes without a contract, and the tables that stand in for one."""

import json
import os
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tidegate import digests
from tidegate.errors import TidegateError
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.tables import Table
from tidegate.project.contracts.types import column_of, no_native_rows
from tidegate.project.dbt.command import database_file, invoke
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.parsing import ParsedDbt, dbt_problem
from tidegate.project.documents import Problems
from tidegate.project.project import DbtTarget


def with_rows(graph: Graph) -> set[str]:
    """Return the models, seeds and snapshots that have rows of their own, and so can be published."""
    found = {node["unique_id"] for node in graph.of_type("model", "seed", "snapshot")}
    found -= {node for node in found if graph.nodes[node]["config"]["materialized"] == "ephemeral"}
    return found - {*filter(graph.is_function, found), *graph.hooks.own_tables}


def selected(
    graph: Graph, dbt: ParsedDbt, target: DbtTarget, select: Sequence[str], exclude: Sequence[str]
) -> set[str]:
    """Return those that can be published, of the nodes that dbt's selectors match."""
    buildable = with_rows(graph)
    if not select or (tuple(select) == ("*",) and not exclude):
        return buildable if select else set()
    arguments = ["ls", "--output", "json", "--output-keys", "unique_id", "--no-write-json", "--select", *select]
    arguments += ["--exclude", *exclude] if exclude else []
    with tempfile.TemporaryDirectory(prefix="tidegate-") as work:
        result = invoke(arguments, dbt.code, Path(work), Path(os.devnull), target, manifest=dbt.manifest(target))
    if result.exception:
        raise TidegateError(
            f"dbt cannot read the selection {' '.join(select)}: {' '.join(str(result.exception).split())}"
        )
    return buildable & {json.loads(line)["unique_id"] for line in result.result}


def implied_tables(
    nodes: Collection[str],
    owners: Mapping[str, Table],
    graph: Graph,
    dbt: ParsedDbt,
    timezone: str,
    problems: Problems,
) -> dict[str, Table]:
    """Build the nodes on no rows, to learn their columns."""
    from tidegate.engines.local.dbt_session import Session
    from tidegate.engines.local.workspace import open_workspace

    inside, met = graph.walk_up(nodes, owners)
    found, taken = {}, {table.name.lower(): table for table in owners.values()}
    with open_workspace(file_name=database_file(graph.target)) as space:
        session = Session(space, graph.target, timezone)
        for node in met:
            session.bind(graph.relation(node), no_native_rows(owners[node]))
        for ran in session.build(dbt, inside, read_afterwards=nodes)[1]:
            node = ran.node.unique_id
            if ran.status == "error":
                problem = dbt_problem(ran.message, graph.sources, graph.file(graph.nodes[node]))
                remedy = f"Correct the model. If it cannot be built on no rows, give {graph.name(node)} a contract."
                problems.append(replace(problem, remedy=remedy))
            elif node in nodes and ran.status == "success":
                described = space.columns(session.name_of(graph.relation(node)))
                found[node] = table = _table(graph, node, described)
                if (twin := taken.setdefault(table.name.lower(), table)) is not table:
                    message = f"{table.name} is also the name of the table at {twin.file}:{twin.line}."
                    remedy = "Rename that one, and give its dbt name as physicalName."
                    problems.append(graph.place(graph.nodes[node]).problem(message, remedy))
    return found


def _table(graph: Graph, node_id: str, types: Mapping[str, str]) -> Table:
    node = graph.nodes[node_id]
    said = {name.lower(): column["description"].strip() for name, column in node["columns"].items()}
    columns = tuple(replace(column_of(*each), description=said.get(each[0].lower(), "")) for each in types.items())
    # Its columns were learnt without rows. If real rows give others, publishing would lose them unnoticed.
    shape = [Rule("no_new_columns", rules.NoNewColumns())]
    for column in columns:
        shape += [Rule(f"{column.name}.present", rules.Present(), column.name)]
        shape += [Rule(f"{column.name}.type", rules.Typed(), column.name)]
    place = graph.place(node)
    return Table(
        name=graph.name(node_id),
        columns=columns,
        rules=tuple(shape),
        contract=node_id,
        description=node["description"].strip(),
        digest=digests.of(list(types.items())),
        file=place.file,
        line=place.line,
    )
