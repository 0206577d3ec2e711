"""Work on whole files that has to be done whatever state a cluster is in, such as a rollback's delivery."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.engines import factory
from tidegate.engines.errors import PassingFailure
from tidegate.engines.local.workspace import Item, LocalWorkspace, Made, open_workspace
from tidegate.errors import TidegateError
from tidegate.project.settings.settings_file import ProjectPaths

if TYPE_CHECKING:
    from tidegate.engines.workspace import Workspace

_LOG = logging.getLogger("tidegate.spark")


@dataclass
class NearFiles:
    """What holds for the work of `Workspace.near_the_files` holds here too."""

    # Whoever does the work sees its folder.
    local: LocalWorkspace
    _cluster: "Workspace | None" = None

    @property
    def is_elsewhere(self) -> bool:
        return self._cluster is not None

    def run(self, work: Callable[[LocalWorkspace], Made], beside: Path | None = None) -> Made:
        """`beside` is an unused name in a folder that the work writes to. Only those who see that folder get it."""
        if not self._cluster:
            return work(self.local)
        with ExitStack() as stack:
            if beside:
                beside.touch()
                stack.callback(beside.unlink, missing_ok=True)
            (made,) = self.each(lambda space, _: work(space), [beside])
        return made

    def each(self, work: Callable[[LocalWorkspace, Item], Made], items: Sequence[Item]) -> Iterator[Made]:
        if self._cluster:
            try:
                yield from list(self._cluster.near_the_files(work, items))
                return
            except PassingFailure as error:
                self._cluster = None
                _say_why(error)
        yield from (work(self.local, item) for item in items)


@contextmanager
def near_files(home: ProjectPaths, *, sparing: bool = False) -> Iterator[NearFiles]:
    """It uses a cluster only if this process has executors there already, so it never waits for one."""
    with ExitStack() as stack:
        cluster = None
        if factory.has_executors(home):
            with _else_here():
                cluster = stack.enter_context(factory.workspace_for(home))
        here = open_workspace(home.settings.memory_limit, sparing=sparing)
        yield NearFiles(cluster.local if cluster else stack.enter_context(here), cluster)


def start_cluster(home: ProjectPaths) -> None:
    """Call this first where there may be many rows, and time to wait for executors."""
    if factory.uses_cluster(home) and factory.has_executors(home) is None:
        with _else_here(), factory.workspace_for(home) as space:
            list(space.near_the_files(lambda local, item: None, [None]))


@contextmanager
def _else_here() -> Iterator[None]:
    try:
        yield
    except (TidegateError, OSError) as error:
        _say_why(error)


def _say_why(error: Exception) -> None:
    _LOG.warning(f"Warning: this machine reads and writes the files itself. {error}")
