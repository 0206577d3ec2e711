"""The files that make up one state of a project: its contracts and its dbt code."""

import glob
import hashlib
import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePath

from tidegate import digests
from tidegate.errors import InvalidProject, Problem
from tidegate.project import documents
from tidegate.project.dbt_side_effects import files_read
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths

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
_OLDER_KEYS = {"model-paths": "source-paths", "seed-paths": "data-paths"}
# What lies in a package's folder and is none of its code, unless the package says so.
_BESIDE_A_PROJECT = ("target", "logs", "dbt_packages", "venv", "integration_tests")
_PROPERTIES = re.compile(rb"^(models|sources|seeds|snapshots|unit_tests|data_tests|exposures|macros)\s*:", re.MULTILINE)
HISTORY_FOLDER = "tidegate_history"
# For each path that a model reads without a source.
MOST_DATA_BYTES = 64 << 20


@dataclass(frozen=True)
class SourceFiles:
    """Contents by path. `contracts` are named as messages show them, and `dbt` from the dbt project's folder."""

    contracts: dict[str, bytes]
    dbt: dict[str, bytes]
    dbt_folder: str
    # Kept apart, and never stored: a profile may hold credentials.
    profiles: bytes | None
    profiles_file: str = "profiles.yml"

    @cached_property
    def file_digests(self) -> dict[str, str]:
        return {name: hashlib.sha256(content).hexdigest() for name, content in self._archived().items()}

    @property
    def digest(self) -> str:
        return digests.of(self.file_digests, hashlib.sha256(self.profiles or b"").hexdigest())

    def shown(self, dbt_path: str) -> str:
        return Path(self.dbt_folder, dbt_path).as_posix()

    def data_files(self, pattern: str) -> list[str]:
        written = PurePath(pattern).as_posix().replace("**/", "*")
        return sorted(name for name in self.dbt if fnmatchcase(name, written))

    def place(self, dbt_path: str, *clues: str) -> documents.YamlNode:
        """Point at a dbt file: at the first line with the last clue that follows lines with the earlier ones."""
        lines = self.dbt.get(dbt_path, b"").decode(errors="replace").splitlines()
        found = 0
        for clue in clues:
            found = next((index for index in range(found, len(lines)) if clue in lines[index]), found)
        return documents.YamlNode(self.shown(dbt_path), found + 1)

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


def read_sources(home: ProjectPaths) -> SourceFiles:
    contracts, dbt = home.path(home.settings.contracts), home.path(home.settings.dbt_project)
    missing = [
        Problem(FILE_NAME, 1, f"There is no {home.shown(path)}.", f"Create it, or set `{setting}` to the right folder.")
        for setting, path in (("contracts", contracts), ("dbt_project", dbt / "dbt_project.yml"))
        if not path.exists() and not (setting == "contracts" and home.settings.select)
    ]
    if missing:
        raise InvalidProject(missing)
    config = documents.parse((dbt / "dbt_project.yml").read_bytes(), home.shown(dbt / "dbt_project.yml"))
    paths = [dbt / name for name in _DBT_FILES if (dbt / name).is_file()]
    for key, default in _DBT_FOLDERS.items():
        entries = config[key if key in config else _OLDER_KEYS.get(key, key)].one_or_many()
        for folder in [_folder(entry, home) for entry in entries] or [default]:
            paths.extend(_code_below(dbt / folder))
    profiles = _find_profiles(home, dbt, config["profile"].text)
    paths += _files_below(dbt / HISTORY_FOLDER) + _plugin_files(dbt, profiles, config["profile"].text)
    code = {path.relative_to(dbt).as_posix(): path.read_bytes() for path in paths}
    written = [
        path
        for path in _files_below(contracts)
        if path.suffix in (".yaml", ".yml") and (path.name != "profiles.yml" or b"apiVersion" in path.read_bytes())
    ]
    return SourceFiles(
        contracts={home.shown(path): path.read_bytes() for path in written},
        dbt=code | {name: (dbt / name).read_bytes() for name in _data_files(dbt, code)},
        dbt_folder=home.shown(dbt),
        profiles=profiles.read_bytes() if profiles else None,
        profiles_file=home.shown(profiles) if profiles else "",
    )


def read_profile_files(home: ProjectPaths) -> SourceFiles:
    """Return only as much as it takes to read the dbt profile."""
    dbt = home.path(home.settings.dbt_project)
    config = (dbt / "dbt_project.yml").read_bytes()
    profiles = _find_profiles(home, dbt, documents.parse(config, home.shown(dbt / "dbt_project.yml"))["profile"].text)
    content, shown = (profiles.read_bytes(), home.shown(profiles)) if profiles else (None, "")
    return SourceFiles({}, {"dbt_project.yml": config}, home.shown(dbt), content, shown)


def _folder(entry: documents.YamlNode, home: ProjectPaths) -> str:
    folder = entry.text
    if "{" in folder:
        from tidegate.project.yaml_jinja import Renderer

        folder = Renderer(set(), home.settings)(entry)
    if not _is_inside(folder):
        raise entry.error(f"{folder} lies outside the dbt project.", "Move it in, or link to it from there.")
    return folder


def _find_profiles(home: ProjectPaths, dbt: Path, name: str) -> Path | None:
    """Look where dbt does. A file that many projects share counts only if it has this one's profile."""
    if home.settings.dbt_profiles:
        path = home.path(home.settings.dbt_profiles) / "profiles.yml"
        if not path.is_file():
            raise InvalidProject([Problem(FILE_NAME, 1, f"There is no {home.shown(path)}.", "Correct `dbt_profiles`.")])
        return path
    named = os.environ.get("DBT_ENGINE_PROFILES_DIR") or os.environ.get("DBT_PROFILES_DIR")
    folders = [*([dbt / Path(named).expanduser()] if named else []), dbt, home.root, Path("~/.dbt").expanduser()]
    for path in (folder / "profiles.yml" for folder in folders):
        if path.is_file() and (path.parent == dbt or "{" in name or _has_profile(path, name)):
            return path
    return None


def _has_profile(path: Path, name: str) -> bool:
    return bool(name) and name.encode() in path.read_bytes() and name in documents.parse(path.read_bytes(), str(path))


def _is_inside(path: str) -> bool:
    return not Path(path).is_absolute() and ".." not in Path(path).parts and "://" not in path


def _plugin_files(dbt: Path, profiles: Path | None, name: str) -> list[Path]:
    if profiles is None or b"module_paths" not in profiles.read_bytes():
        return []
    outputs = documents.parse(profiles.read_bytes(), str(profiles))[name]["outputs"]
    folders = {each.text for output in outputs for each in output["module_paths"] if _is_inside(each.text)}
    return [path for folder in sorted(folders) for path in _files_below(dbt / folder) if path.suffix == ".py"]


def _data_files(dbt: Path, code: dict[str, bytes]) -> list[str]:
    """Return the files that models read without a source. They are recorded with the code, as seeds are."""
    texts = (text.decode(errors="replace") for name, text in code.items() if name.endswith((".sql", ".py")))
    found: list[str] = []
    for pattern in sorted({path for text in texts for path in files_read(text) if _is_inside(path)}):
        names = [name for name in glob.glob(pattern, root_dir=dbt, recursive=True) if (dbt / name).is_file()]  # noqa: PTH207
        if sum((dbt / name).stat().st_size for name in names) <= MOST_DATA_BYTES:
            found += (PurePath(name).as_posix() for name in names)
    return found


def _code_below(folder: Path) -> list[Path]:
    """dbt reads every folder, whatever its name. A profile may hold credentials, but a model can be named so too."""
    found = _files_below(folder, _is_beside_a_project)
    return [path for path in found if path.name != "profiles.yml" or _PROPERTIES.search(path.read_bytes())]


def _is_beside_a_project(folder: Path) -> bool:
    project = folder.with_name("dbt_project.yml")
    if not (_is_hidden(folder) or folder.name in _BESIDE_A_PROJECT) or not project.is_file():
        return folder.name == ".git"
    try:
        config = documents.parse(project.read_bytes(), str(project))
    except InvalidProject:
        # Whether a package's file will do is for dbt to say.
        return True
    named = (entry.text for key in _DBT_FOLDERS if key.endswith("-paths") for entry in config[key].one_or_many())
    tops = {PurePath(path).as_posix().partition("/")[0] for path in named}
    return folder.name not in tops and not ("." in tops and folder.name == "integration_tests")


def _is_hidden(path: Path) -> bool:
    return path.name.startswith(".")


def _files_below(folder: Path, is_skipped: Callable[[Path], bool] = _is_hidden) -> list[Path]:
    found: list[Path] = []
    for parent, folders, files in os.walk(folder, onerror=_unlisted, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__" and not is_skipped(Path(parent, name))]
        kept = (name for name in files if not name.startswith(".") and not name.endswith((".duckdb", ".wal")))
        found.extend(Path(parent, name) for name in kept)
    for path in found:
        if path.suffix in (".yaml", ".yml", ".sql") and path.is_symlink() and not path.exists():
            place = documents.YamlNode(str(path), 1)
            raise place.error("This file links to a file that is not there.", "Fix or remove the link.")
    return sorted(path for path in found if path.is_file())


def _unlisted(error: OSError) -> None:
    """A contract or a test that is passed over would be a rule that never runs."""
    if not isinstance(error, FileNotFoundError | NotADirectoryError):
        message = f"The folder cannot be listed ({error.strerror})."
        raise InvalidProject([Problem(str(error.filename), 1, message, "Check its permissions.")])
