"""Loads a project, from a cache by content where it can: parsing dbt takes seconds, and most runs change nothing."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path

from tidegate import clock, digests
from tidegate.project.dbt.parsing import ParsedDbt
from tidegate.project.project import Project
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.project.source_files import SourceFiles, read_sources

_UNUSED_FOR_SECONDS = 7 * 24 * 3600
# The settings that a project is made from.
_SHAPING = {
    "start",
    "timezone",
    "dbt_target",
    "dbt_vars",
    "select",
    "exclude",
    "history",
    "landing",
    "copies",
    "warehouse",
    "engine",
    "versioned_changes",
    "strict_contracts",
}


@dataclass(frozen=True)
class LoadedProject:
    project: Project
    sources: SourceFiles
    dbt: ParsedDbt


def load(home: ProjectPaths) -> LoadedProject:
    """Raises `InvalidProject` with every mistake found."""
    sources, settings = read_sources(home), home.settings
    shaping = (settings.model_dump(include=_SHAPING), sorted(settings.teams), sources.dbt_folder)
    folder = home.cache / "projects" / digests.of(sources.digest, shaping, _reader_version())[:32]
    entry = _find(folder) or _add(home, sources, folder)
    os.utime(folder)
    project = Project.from_json((entry / "project.json").read_text(encoding="utf-8"))
    return LoadedProject(project, sources, ParsedDbt(entry))


def _environment_digest(variables: list[str]) -> str:
    return digests.of([(name, os.environ.get(name)) for name in variables])[:16]


def _find(folder: Path) -> Path | None:
    for listed in folder.glob("[!.]*/variables.json"):
        if listed.parent.name == _environment_digest(json.loads(listed.read_bytes())):
            return listed.parent
    return None


def _newest(projects: Path) -> ParsedDbt | None:
    entries = list(projects.glob("*/[!.]*/variables.json"))
    return ParsedDbt(max(entries, key=lambda path: path.stat().st_mtime).parent) if entries else None


def _add(home: ProjectPaths, sources: SourceFiles, folder: Path) -> Path:
    from tidegate.project.assembly import assemble

    folder.mkdir(parents=True, exist_ok=True)
    (home.state / ".gitignore").write_text("*\n")
    for other in folder.parent.iterdir():
        if other != folder and other.stat().st_mtime < clock.machine_seconds() - _UNUSED_FOR_SECONDS:
            shutil.rmtree(other, ignore_errors=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".") as staging:
        staged = Path(staging, "entry")
        project, variables = assemble(home, sources, staged, _newest(folder.parent))
        (staged / "project.json").write_text(project.to_json(), encoding="utf-8")
        (staged / "variables.json").write_text(json.dumps(sorted(variables)))
        entry = folder / _environment_digest(sorted(variables))
        try:
            staged.rename(entry)
        except OSError:
            # Another process got there first, with the same content.
            if not entry.exists():
                raise
    return entry


@cache
def _reader_version() -> str:
    """An entry is only as good as the code that made it."""
    own = [digests.of_file(path) for path in sorted(Path(__file__).parent.rglob("*.py"))]
    return digests.of(own, version("dbt-core"), version("dbt-duckdb"))
