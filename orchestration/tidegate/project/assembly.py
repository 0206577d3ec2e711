"""Reads a project from its files, reporting every mistake that one pass can find."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tidegate import digests
from tidegate.errors import Problem, suggest
from tidegate.project import reconciliation
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.data_tests import with_tests_placed
from tidegate.project.dbt.exposures import read_copies
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.limits import how_rebuilt, limit_warnings
from tidegate.project.dbt.parsing import ParsedDbt, parse
from tidegate.project.dbt.profile import Profile, read_profile
from tidegate.project.dbt.selection import implied_tables, selected
from tidegate.project.dbt.source_freshness import freshness_warnings
from tidegate.project.dbt.spark_limits import spark_problems
from tidegate.project.dbt.table_matching import find_owners, keeps_history, match_tables, unsupported
from tidegate.project.dbt.variables import DBT_SECRET, computed_names, named_in, record, shaping_rows
from tidegate.project.documents import Problems
from tidegate.project.odcs.contracts import ReadingMode
from tidegate.project.odcs.links import read_tables
from tidegate.project.partitions import Calendar
from tidegate.project.project import Feed, Project
from tidegate.project.relocation import relocate_copies, relocate_feeds
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths, Settings
from tidegate.project.source_files import SourceFiles
from tidegate.project.table_roles import role_problems


def assemble(
    home: ProjectPaths, sources: SourceFiles, folder: Path, earlier: ParsedDbt | None
) -> tuple[Project, set[str]]:
    """Parse dbt into `folder`, and return the project with the environment variables that shaped it."""
    problems, settings = Problems(), home.settings
    if not sources.contracts and not settings.select:
        problems.append(Problem(FILE_NAME, 1, f"{settings.contracts} holds no contract.", "Add a NAME.odcs.yaml file."))
    tables = read_tables(
        sources.contracts, problems, ReadingMode(settings.strict_contracts, settings.engine != "spark")
    )
    variables: set[str] = set()
    with problems:
        profile = read_profile(sources, settings, variables, problems)
        parsed, read_by_dbt = parse(sources, profile.target, folder, earlier)
        variables |= read_by_dbt
    problems.raise_errors()
    named = named_in(sources)
    target = replace(profile.target, environment=record(named | read_by_dbt))
    graph = Graph(parsed.document(), sources, target)
    relocate_copies(graph.manifest, settings.copies, problems)
    owners = find_owners(relocate_feeds(tables, settings.landing, problems), graph, problems)
    problems.extend(_history_problems(graph, settings))
    problems.raise_errors()
    owners |= _without_contracts(owners, graph, parsed, settings, problems)
    history = {node for node in owners if keeps_history(graph, node, settings.history)}
    feeds, products = match_tables(owners, graph, history, problems)
    variables |= shaping_rows(graph) & os.environ.keys()
    environment = {name: os.environ.get(name) for name in variables if not name.startswith(DBT_SECRET)}
    nodes = {}
    for node in sorted({node for product in products.values() for node in product.nodes}):
        with problems:
            known = graph.describe(node)
            how = "" if known.is_test else how_rebuilt(graph.nodes[node], node in history)
            nodes[node] = replace(known, rebuilt=how)
        problems.extend(computed_names(graph, node))
    for built in (*(graph.nodes[node] for node in nodes), *graph.of_type("operation")):
        problems.extend(limit_warnings(graph, built))
    project = Project(
        digest="",
        start=settings.start,
        calendar=Calendar(settings.timezone),
        target=target,
        feeds=feeds,
        products={
            name: replace(
                product,
                table=replace(product.table, versioned=settings.versioned_changes),
                code=digests.of(product.code, environment, settings.timezone),
            )
            for name, product in with_tests_placed(graph, feeds, products, nodes).items()
        },
        nodes=nodes,
        copies=read_copies(graph, products, problems),
    )
    problems.extend(role_problems(project, settings))
    problems.extend(_warehouse_problems(home, profile, feeds))
    problems.extend(spark_problems(project, graph) if settings.engine == "spark" else ())
    problems.extend(reconciliation.problems(project))
    problems.extend(freshness_warnings(graph, feeds))
    problems.raise_errors()
    project = replace(project, warnings=tuple(problems))
    return replace(project, digest=digests.of(project.to_json(), sources.file_digests)), variables | named


def _without_contracts(
    owners: dict[str, Table], graph: Graph, dbt: ParsedDbt, settings: Settings, problems: Problems
) -> dict[str, Table]:
    """Return a table for each selected model, and for each history: publishing it is what keeps it."""
    wanted = selected(graph, dbt, graph.target, settings.select, settings.exclude)
    if settings.select and not wanted:
        problems.append(Problem(FILE_NAME, 1, "`select` matches no model.", "Try it with: dbt ls --select"))
    wanted |= {node for node in graph.walk_up([*wanted, *owners])[0] if keeps_history(graph, node, settings.history)}
    wanted -= owners.keys()
    problems.extend(unsupported(graph, {*graph.walk_up(wanted, owners)[0], *owners}, owners))
    problems.raise_errors()
    implied = implied_tables(wanted, owners, graph, dbt, settings.timezone, problems) if wanted else {}
    problems.raise_errors()
    return implied


def _history_problems(graph: Graph, settings: Settings) -> Iterator[Problem]:
    able = [graph.name(n["unique_id"]) for n in graph.of_type("model") if n["config"]["materialized"] == "incremental"]
    for name in settings.history:
        if name not in able:
            message = f"`history` names {name}, which is not an incremental model."
            yield Problem(FILE_NAME, 1, message, suggest(name, able))


def _warehouse_problems(home: ProjectPaths, profile: Profile, feeds: dict[str, Feed]) -> Iterator[Problem]:
    own = [home.path(home.settings.dbt_project) / Path(path).expanduser() for path in profile.databases.values()]
    own += [home.path(feed.table.landing.path) for feed in feeds.values() if feed.table.landing]
    if os.path.realpath(home.path(home.settings.warehouse)) in map(os.path.realpath, own):
        message = f"{home.settings.warehouse} is one of your own databases, and each release would replace it."
        yield Problem(FILE_NAME, 1, message, "Set `warehouse` to another file.")
