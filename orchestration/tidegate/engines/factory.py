"""The workspace that a project's `engine` asks for."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from tidegate.engines.workspace import Workspace, open_workspace
from tidegate.project.project import DbtTarget
from tidegate.project.settings.settings_file import ProjectPaths


def workspace_for(home: ProjectPaths) -> AbstractContextManager[Workspace]:
    """Rules and comparisons that are given this space run on its `executors`."""
    if home.settings.engine == "duckdb":
        return open_workspace(home.settings.memory_limit)
    from tidegate.engines.spark.driver import driver

    return driver(home)


@contextmanager
def workspace_for_dbt(home: ProjectPaths, target: DbtTarget) -> Iterator[Workspace]:
    from tidegate.project.dbt.command import database_file

    if home.settings.engine == "duckdb":
        with open_workspace(home.settings.memory_limit, database_file(target), sparing=True) as space:
            yield space
        return
    with workspace_for(home) as space:
        from tidegate.engines.spark.dbt_build import own_catalog

        with own_catalog(space.executors):
            yield space.executors
