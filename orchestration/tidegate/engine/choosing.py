"""The scratch space that a project's `engine` asks for."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from tidegate.engine.database import Scratch, scratch
from tidegate.project.dbt.command import database_file
from tidegate.project.project import DbtTarget
from tidegate.project.settings import Home


def scratch_for(home: Home) -> AbstractContextManager[Scratch]:
    """Rules and comparisons that are given this space run on its `executors`."""
    if home.settings.engine == "duckdb":
        return scratch(home.settings.memory_limit)
    from tidegate.engine.spark.driver import driver

    return driver(home)


@contextmanager
def scratch_for_dbt(home: Home, target: DbtTarget) -> Iterator[Scratch]:
    if home.settings.engine == "duckdb":
        with scratch(home.settings.memory_limit, database_file(target)) as space:
            yield space
        return
    with scratch_for(home) as space:
        from tidegate.engine.spark.building import own_catalog

        with own_catalog(space.executors):
            yield space.executors
