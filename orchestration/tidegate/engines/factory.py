"""The one place that chooses an engine."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING

from tidegate import extras
from tidegate.errors import TidegateError
from tidegate.project.project import DbtTarget
from tidegate.project.settings.settings_file import ProjectPaths

# A command that judges nothing loads no engine.
if TYPE_CHECKING:
    from tidegate.engines.local.workspace import LocalWorkspace
    from tidegate.engines.workspace import Workspace


def workspace_for(home: ProjectPaths, target: DbtTarget | None = None) -> "AbstractContextManager[Workspace]":
    """Open a workspace of the project's engine. With dbt's `target`, it can build."""
    if not uses_cluster(home):
        return _on_duckdb(home, target)
    extras.require("spark", "`engine: spark`")
    from tidegate.engines.spark import PATTERN_MARK

    if found := PATTERN_MARK.search(str(shared := home.spark_scratch.parent)):
        raise TidegateError(
            f"Spark takes the {found[0]} in {shared} for a pattern. Set `spark.folder` to a plainer path."
        )
    from tidegate.engines.spark.workspace import open_spark

    return open_spark(home, builds=target is not None)


def uses_cluster(home: ProjectPaths) -> bool:
    return home.settings.engine != "duckdb"


def has_executors(home: ProjectPaths) -> bool | None:
    """Return None unless this process is on the project's cluster. It starts nothing, and loads no engine."""
    if not uses_cluster(home) or "tidegate.engines.spark.cluster" not in sys.modules:
        return None
    from tidegate.engines.spark import cluster

    return cluster.has_executors(home.settings.spark)


def in_process(local: "LocalWorkspace") -> "Workspace":
    """Give the operations for rows that are in this process already, whatever the project's engine."""
    from tidegate.engines.duckdb_engine import DuckDBWorkspace

    return DuckDBWorkspace(local)


@contextmanager
def _on_duckdb(home: ProjectPaths, target: DbtTarget | None) -> "Iterator[Workspace]":
    from tidegate.engines.local.workspace import open_workspace

    file = None
    if target:
        from tidegate.project.dbt.command import database_file

        file = database_file(target)
    with open_workspace(home.settings.memory_limit, file, sparing=target is not None) as local:
        yield in_process(local)
