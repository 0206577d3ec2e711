"""What a project does unlike `dbt build` by design. What may call for an edit is a warning, in `dbt/differences.py`."""

from collections.abc import Iterable, Iterator

from tidegate import prose
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.dbt.selection import with_rows
from tidegate.project.project import Project
from tidegate.project.settings.monitors import MonitorSettings
from tidegate.project.source_files import SourceFiles


def differences(project: Project, dbt: ParsedDbt, sources: SourceFiles, monitors: MonitorSettings) -> list[str]:
    """Return each difference that applies, with the tables or tests that it applies to."""
    graph = Graph(dbt.document(), sources, project.target)
    found = [*_left_out(project, graph), *_columns(project), *_sources(project), *_builds(project, graph)]
    found.append(("Monitors can stop what dbt would build.", filter(monitors.enforces, project.tables)))
    return [f"{prose.some(listed)}: {what}" for what, names in found if (listed := sorted(names))]


def shown(found: list[str]) -> list[str]:
    return ["Unlike dbt:", *(f"  {line}" for line in found)] if found else []


def _left_out(project: Project, graph: Graph) -> Iterator[tuple[str, Iterable[str]]]:
    published = {product.node for product in project.products.values()}
    yield (
        "Not published. The settings `select` and `exclude` decide that.",
        map(graph.name, with_rows(graph) - published),
    )
    tests = [test["unique_id"] for test in graph.of_type("test", "unit_test") if not constraints.about(test)]
    yield (
        "Never run, since a dbt test has to be on a published table, or on one that such a table is built from.",
        (graph.name(test) for test in tests if test not in project.nodes),
    )


def _columns(project: Project) -> Iterator[tuple[str, Iterable[str]]]:
    yield (
        "The contract fixes the columns and types. Others are left out, converted or blocked until it is updated, "
        "and its rules can block what dbt would build.",
        [*project.feeds, *(name for name, product in project.products.items() if product.has_contract)],
    )
    plain_json = (t.name for t in project.tables.values() if any(c.type == "JSON" and not c.native for c in t.columns))
    yield "A JSON `null` becomes NULL.", plain_json


def _sources(project: Project) -> Iterator[tuple[str, Iterable[str]]]:
    tables = [feed.table for feed in project.feeds.values() if feed.table.landing]
    landed = [table for table in tables if not table.is_extracted and not (table.landing and table.landing.dlt)]
    yield "Deleting a file does not remove its rows.", (table.name for table in landed)
    yield (
        f"A file is not read if its name has no date, or one before {project.start}. One from the future has to wait.",
        (table.name for table in landed if table.landing and "{partition" in table.landing.path),
    )
    yield (
        "A partition is read once it has ended, and a change to it is missed once it is past the `lookback`.",
        (table.name for table in tables if table.is_extracted and table.grain),
    )
    yield (
        "Data that is older than its `freshness` stops a release, where `dbt build` does not check.",
        (table.name for table in project.tables.values() if table.service.freshness),
    )


def _builds(project: Project, graph: Graph) -> Iterator[tuple[str, Iterable[str]]]:
    products = project.products.values()
    yield (
        "A partition is built from its `inputWindow`. It waits until all of that has arrived, and misses a row that "
        "lands outside it.",
        (product.name for product in products if product.table.window),
    )
    yield (
        "After a change to the code, a test or a table without partitions, published partitions stay as they are "
        "until a backfill.",
        (product.name for product in products if product.table.grain),
    )
    histories = {product.node for product in products if product.keeps_history}
    yield "The history advances only when an input or the code changes.", map(graph.name, histories)
    configs = {
        node: graph.nodes[node]["config"] for node in project.nodes.keys() - histories - {*graph.hooks.own_tables}
    }
    yield (
        "Built afresh from all inputs, so is_incremental() is false.",
        (graph.name(n) for n, c in configs.items() if c.get("materialized") == "incremental" and not is_microbatch(c)),
    )
