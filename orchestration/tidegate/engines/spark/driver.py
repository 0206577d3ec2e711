"""The workspace of a project on Spark: DuckDB reads files here, and the executors do the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate import extras
from tidegate.engines.spark import PATTERN_MARK
from tidegate.engines.workspace import Workspace, open_workspace
from tidegate.errors import TidegateError
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.project.settings.spark import SparkSettings

if TYPE_CHECKING:
    from tidegate.engines.spark.executors import Executors

SCRATCH_FOLDER = "spark-scratch"


@dataclass(frozen=True)
class Driver(Workspace):
    settings: SparkSettings
    shared: Path

    @property
    def executors(self) -> Workspace:
        return self._executors

    @cached_property
    def _executors(self) -> "Executors":
        """Spark starts only when there is work for it."""
        from tidegate.engines.spark.cluster import connect
        from tidegate.engines.spark.executors import Executors

        cluster = connect(self.settings, self.folder.parent)
        return Executors(self.db, self.folder, self._serial, cluster, self, self.shared)


@contextmanager
def driver(home: ProjectPaths) -> Iterator[Workspace]:
    extras.require("spark", "`engine: spark`")
    settings = home.settings.spark
    shared = home.path(settings.folder) if settings.folder else home.state
    if found := PATTERN_MARK.search(str(shared)):
        raise TidegateError(
            f"Spark takes the {found[0]} in {shared} for a pattern. Set `spark.folder` to a plainer path."
        )
    (shared / SCRATCH_FOLDER).mkdir(parents=True, exist_ok=True)
    with open_workspace(home.settings.memory_limit, within=shared / SCRATCH_FOLDER) as own:
        space = Driver(own.db, own.folder, own._serial, settings, shared)
        try:
            yield space
        finally:
            if "_executors" in vars(space):
                space._executors.close()
