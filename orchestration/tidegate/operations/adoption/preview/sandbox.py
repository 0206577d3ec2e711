"""Today's files over an environment's data. Its ledger and its store are only read."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tidegate.errors import TidegateError
from tidegate.operations.drills.project_copy import copy_ledger
from tidegate.pipeline.intake.replay import Overlay
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context, load_context, open_store
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.recovery import pairing


@contextmanager
def sandbox(real: ProjectPaths, own: ProjectPaths, progress: Callable[[str], None]) -> Iterator[Context]:
    """`own` is the caller's environment, which keeps the cache. Nothing that is queued here is ever sent."""
    if isinstance(real.ledger, Path) and not real.ledger.is_file():
        raise TidegateError(f"There is no ledger at {real.ledger}. Name the environment that publishes with --against.")
    with TemporaryDirectory(prefix="tidegate-") as folder:
        places = {"state": str(own.state), "ledger": f"{folder}/ledger.sqlite", "store": f"{folder}/store"}
        # `site` may name the environment's own folder for logs.
        apart = {**places, "site": own.settings.site, "workers": None}
        home = replace(real, settings=real.settings.model_copy(update=apart))
        progress("Reading the ledger")
        # Whatever is cached of the environment goes in the caller's state folder.
        seen = {"ledger": str(real.ledger), "store": _store_of(real)}
        stored = open_store(read := replace(home, settings=home.settings.model_copy(update=seen)))
        copy_ledger(pairing.checked(read, stored, may_migrate=False), copy := Ledger(home.ledger))
        progress("Reading the project")
        yield replace(load_context(home, copy), store=Overlay(home.store, stored), progress=progress)


def _store_of(home: ProjectPaths) -> str:
    return str(open_store(home).place())
