"""The files that make up one state of a project: its contracts and its dbt code."""

import hashlib
import os
import zipfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tidegate import digests
from tidegate.errors import InvalidProject, Problem
from tidegate.project import documents
from tidegate.project.settings import FILE_NAME, Home

_DBT_FILES = ("dbt_project.yml", "packages.yml", "dependencies.yml", "package-lock.yml", "selectors.yml", ".dbtignore")
_DBT_FOLDERS = {
    "model-paths": "models",
    "seed-paths": "seeds",
    "test-paths": "tests",
    "macro-paths": "macros",
    "snapshot-paths": "snapshots",
    "analysis-paths": "analyses",
    "docs-paths": "docs",
    "function-paths": "functions",
    "packages-install-path": "dbt_packages",
}
_NOT_CODE = ("__pycache__", "integration_tests")


@dataclass(frozen=True)
class Sources:
    """Contents by path. `contracts` are named as messages show them, and `dbt` from the dbt project's folder."""

    contracts: dict[str, bytes]
    dbt: dict[str, bytes]
    dbt_folder: str
    # Kept apart, and never stored: a profile may hold credentials.
    profiles: bytes | None

    @cached_property
    def file_digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in self._archived().items()}

    @property
    def digest(self) -> str:
        return digests.of(self.file_digests, hashlib.sha256(self.profiles or b"").hexdigest())

    def shown(self, dbt_path: str) -> str:
        return Path(self.dbt_folder, dbt_path).as_posix()

    def place(self, dbt_path: str, *clues: str) -> documents.Node:
        """Point at a dbt file: at the first line with the last clue that follows lines with the earlier ones."""
        lines = self.dbt.get(dbt_path, b"").decode(errors="replace").splitlines()
        found = 0
        for clue in clues:
            found = next((index for index in range(found, len(lines)) if clue in lines[index]), found)
        return documents.Node(self.shown(dbt_path), found + 1)

    def _archived(self) -> dict[str, bytes]:
        contracts = {f"contracts/{name.replace('../', '').lstrip('/')}": text for name, text in self.contracts.items()}
        return contracts | {f"dbt/{name}": content for name, content in self.dbt.items()}

    def write_archive(self, path: Path) -> None:
        with zipfile.ZipFile(path, "w") as archive:
            for name, content in sorted(self._archived().items()):
                # A ZipInfo's date is fixed, so one state always gives one archive.
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)

    def write_dbt(self, folder: Path) -> None:
        for name, content in self.dbt.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)


def read_sources(home: Home) -> Sources:
    contracts, dbt = home.path(home.settings.contracts), home.path(home.settings.dbt_project)
    missing = [
        Problem(FILE_NAME, 1, f"There is no {home.shown(path)}.", f"Create it, or set `{setting}` to the right folder.")
        for setting, path in (("contracts", contracts), ("dbt_project", dbt / "dbt_project.yml"))
        if not path.exists()
    ]
    if missing:
        raise InvalidProject(missing)
    config = documents.parse((dbt / "dbt_project.yml").read_bytes(), home.shown(dbt / "dbt_project.yml"))
    paths = [dbt / name for name in _DBT_FILES if (dbt / name).is_file()]
    for key, default in _DBT_FOLDERS.items():
        for entry in config[key].one_or_many():
            if Path(entry.text).is_absolute() or ".." in Path(entry.text).parts:
                raise entry.error(
                    f"{entry.text} lies outside the dbt project.", "Move it in, or link to it from there."
                )
        for folder in [entry.text for entry in config[key].one_or_many()] or [default]:
            paths.extend(_files_below(dbt / folder))
    profiles = dbt / "profiles.yml"
    return Sources(
        contracts={
            home.shown(path): path.read_bytes() for path in _files_below(contracts) if path.suffix in (".yaml", ".yml")
        },
        dbt={path.relative_to(dbt).as_posix(): path.read_bytes() for path in paths if path != profiles},
        dbt_folder=home.shown(dbt),
        profiles=profiles.read_bytes() if profiles.is_file() else None,
    )


def _files_below(folder: Path) -> list[Path]:
    found: list[Path] = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _NOT_CODE]
        found.extend(Path(parent, name) for name in files if not name.startswith("."))
    return sorted(path for path in found if path.is_file())
