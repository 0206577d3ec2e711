"""Tells a command whether Dagster's instance is level with the ledger, without the seconds that importing it takes."""

from pathlib import Path

from tidegate import digests
from tidegate.frontends.dagster.instance import instance_folder
from tidegate.frontends.dagster.sync.view import DagsterView, read_view
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.context import Context


def _file(home: ProjectPaths) -> Path:
    return home.cache / "dagster-shown"


def _stamp(home: ProjectPaths, view: DagsterView) -> str:
    """An instance on SQLite has its assets' events in one file, so a wipe changes this too."""
    folder = instance_folder(home)
    events = folder / "history/runs/index.db"
    return digests.of(view.digest, folder, events.exists() and events.stat().st_mtime_ns)


def is_level(context: Context) -> bool:
    file = _file(context.home)
    return file.is_file() and file.read_text() == _stamp(context.home, read_view(context))


def record(home: ProjectPaths, shown: DagsterView | None) -> None:
    """Call it once the instance is closed."""
    home.cache.mkdir(parents=True, exist_ok=True)
    _file(home).write_text(_stamp(home, shown) if shown else "")
