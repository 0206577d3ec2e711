"""Reads a project from its files, reporting every mistake that one pass can find."""

import os
from dataclasses import replace
from pathlib import Path

from tidegate import digests
from tidegate.errors import Problem
from tidegate.project import differences
from tidegate.project.dbt.exposures import read_copies
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.matching import match_tables
from tidegate.project.dbt.parsing import ParsedDbt, parse
from tidegate.project.dbt.profile import read_target
from tidegate.project.documents import Problems
from tidegate.project.odcs.linking import read_tables
from tidegate.project.partitions import Calendar
from tidegate.project.project import Project
from tidegate.project.roles import role_problems
from tidegate.project.settings import FILE_NAME, Settings
from tidegate.project.sources import Sources


def assemble(settings: Settings, sources: Sources, folder: Path, earlier: ParsedDbt | None) -> tuple[Project, set[str]]:
    """Parse dbt into `folder`, and return the project with the environment variables that shaped it."""
    problems = Problems()
    if not sources.contracts:
        problems.append(Problem(FILE_NAME, 1, f"{settings.contracts} holds no contract.", "Add a NAME.odcs.yaml file."))
    tables = read_tables(sources.contracts, problems)
    variables: set[str] = set()
    with problems:
        target = read_target(sources, variables, problems)
        parsed, read_by_dbt = parse(sources, target, folder, earlier)
        variables |= read_by_dbt
    problems.raise_errors()
    graph = Graph(parsed.document(), sources)
    feeds, products = match_tables(tables, graph, target, problems)
    environment = {name: os.environ.get(name) for name in variables if not name.startswith("DBT_ENV_SECRET")}
    nodes = {}
    for node in sorted({node for product in products.values() for node in product.nodes}):
        with problems:
            nodes[node] = graph.describe(node)
    project = Project(
        digest="",
        start=settings.start,
        calendar=Calendar(settings.timezone),
        target=target,
        feeds=feeds,
        products={
            name: replace(product, code=digests.of(product.code, environment, settings.timezone))
            for name, product in products.items()
        },
        nodes=nodes,
        copies=read_copies(graph, products, problems),
    )
    problems.extend(role_problems(project, settings))
    problems.extend(differences.problems(project))
    problems.raise_errors()
    project = replace(project, warnings=tuple(problems))
    return replace(project, digest=digests.of(project.to_json(), sources.file_digests)), variables
