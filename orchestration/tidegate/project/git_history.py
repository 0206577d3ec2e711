"""The contracts as they were at a git reference, and what has changed since."""

import subprocess
from dataclasses import replace
from pathlib import Path

from tidegate.errors import InvalidProject, TidegateError
from tidegate.project.contracts.tables import Table
from tidegate.project.documents import Problems
from tidegate.project.odcs.links import read_tables
from tidegate.project.settings.settings_file import ProjectPaths


def tables_at(home: ProjectPaths, reference: str) -> dict[str, Table]:
    folder = home.path(home.settings.contracts)
    commit = _commit(folder, reference)
    names = _git(folder, reference, "ls-tree", "-r", "-z", "--name-only", commit).decode().split("\0")
    problems = Problems()
    files = {
        name: _git(folder, reference, "cat-file", "blob", f"{commit}:./{name}")
        for name in names
        if name.endswith((".yaml", ".yml"))
    }
    tables = read_tables({home.shown(folder / name): content for name, content in files.items()}, problems)
    if errors := [replace(problem, file=f"{reference}:{problem.file}") for problem in problems if not problem.warning]:
        raise InvalidProject(errors)
    return tables


def changed_since(folder: Path, reference: str) -> list[str]:
    """Return the files below a folder that differ from the reference, committed or not."""
    changed = _git(folder, reference, "diff", "--name-only", "--relative", "-z", _commit(folder, reference), "--", ".")
    new = _git(folder, reference, "ls-files", "--others", "--exclude-standard", "-z")
    return [name for name in (changed + new).decode(errors="replace").split("\0") if name]


def words_since(folder: Path, reference: str) -> str:
    """Return the messages of the commits since the reference, and the lines that were added below a folder."""
    commit = _commit(folder, reference)
    added = (line for line in _git(folder, reference, "diff", commit, "--", ".").splitlines() if line.startswith(b"+"))
    messages = _git(folder, reference, "log", "--format=%B", f"{commit}..HEAD")
    return b"\n".join([messages, *added]).decode(errors="replace")


def _commit(folder: Path, reference: str) -> str:
    found = _git(folder, reference, "rev-parse", "--verify", "--end-of-options", f"{reference}^{{commit}}")
    return found.decode().strip()


def _git(folder: Path, reference: str, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, check=False)
    except FileNotFoundError:
        raise TidegateError("Comparing with a git reference needs git. Install it.") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()
        raise TidegateError(f"git cannot read {reference} ({said}). Name a branch, tag or commit that is fetched.")
    return done.stdout
