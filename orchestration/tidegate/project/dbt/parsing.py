"""Runs `dbt parse` on a private copy of the dbt project, and keeps the manifest beside that copy."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tidegate.errors import InvalidProject, Problem, TidegateError
from tidegate.next_action import NextAction
from tidegate.project import documents
from tidegate.project.dbt.command import invoke
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.features.hooks import Hooks
from tidegate.project.dbt.private_api import load_manifest, save_manifest
from tidegate.project.dbt.variables import HIDDEN, is_secret, named_in
from tidegate.project.project import DbtTarget, Relation
from tidegate.project.source_files import HISTORY_FOLDER, SourceFiles

_CODE_FOLDER = "tidegate_dbt_copy"
_SAVED = "manifest.msgpack"


@dataclass(frozen=True)
class ParsedDbt:
    """Builds run on this copy, so that what ran is what was recorded, however the user edits meanwhile."""

    folder: Path

    @property
    def code(self) -> Path:
        return self.folder / _CODE_FOLDER

    def earlier_history(self, model: str) -> Path | None:
        """Return the rows that a model had gathered before Tidegate first built it."""
        path = self.code / HISTORY_FOLDER / f"{model}.parquet"
        return path if path.is_file() else None

    def document(self) -> dict[str, Any]:
        manifest: dict[str, Any] = json.loads((self.folder / "manifest.json").read_bytes())
        return manifest

    @cached_property
    def hooks(self) -> Hooks:
        return Hooks(self.document())

    def relations(self, nodes: Collection[str], target: DbtTarget) -> dict[str, Relation]:
        known = {**self.hooks.manifest["nodes"], **self.hooks.manifest["sources"]}
        found = {name: known[name] for name in nodes if name in known}
        return {
            name: target.relation(node["database"], node["schema"], node.get("identifier") or node["alias"])
            for name, node in found.items()
        }

    def manifest(self, target: DbtTarget, *, spark: bool = False) -> Any:
        """Return a fresh manifest: dbt changes the one that it runs. Only a build needs the one with Spark's macros."""
        file = self.folder / (f"manifest-spark-{version('dbt-spark')}.msgpack" if spark else _SAVED)
        if manifest := load_manifest(file, self.code):
            return manifest
        with tempfile.TemporaryDirectory(prefix="tidegate-") as work:
            arguments = ["parse", "--no-partial-parse", "--no-write-json"]
            result = invoke(arguments, self.code, Path(work), Path(os.devnull), target, spark=spark)
        if not result.success:
            said = " ".join(str(result.exception).split())
            raise TidegateError(f"dbt cannot read the project{' for Spark' if spark else ''}: {said}\nCorrect it.")
        _save(result.result, file)
        return result.result


def parse(
    sources: SourceFiles, target: DbtTarget, folder: Path, earlier: ParsedDbt | None
) -> tuple[ParsedDbt, set[str]]:
    """Return the parsed copy, and the environment variables that parsing read. `earlier` only saves time."""
    parsed, named, asked = ParsedDbt(folder), named_in(sources), set[str]()
    if any(name.startswith("DBT_") and name in os.environ for name in named):
        # It may be a flag's, and hidden from dbt's search for what has changed.
        earlier = None
    sources.write_dbt(parsed.code)
    with tempfile.TemporaryDirectory(prefix="tidegate-") as work:
        if earlier and (earlier.folder / _SAVED).exists():
            Path(work, "target").mkdir()
            shutil.copyfile(earlier.folder / _SAVED, Path(work, "target", "partial_parse.msgpack"))

        def read() -> Any:
            # Parsing opens no database, and dbt reuses earlier work only if the profile is the same to the letter.
            arguments, unopened = ["parse", "--partial-parse", "--write-json"], Path(os.devnull)
            result = invoke(arguments, parsed.code, Path(work), unopened, target, variables=asked)
            if not result.success:
                raise InvalidProject([dbt_problem(str(result.exception).replace(f"{parsed.code}/", ""), sources)])
            shutil.copyfile(Path(work, "target", "manifest.json"), folder / "manifest.json")
            return result

        result = read()
        if tests := constraints.tests(parsed.document()):
            _add_tests(parsed.code, sources, tests)
            result = read()
            if tests.keys() - {node["name"] for node in parsed.document()["nodes"].values()}:
                message = "dbt does not find the tests that Tidegate adds for the models' constraints."
                remedy = "Put a plain folder first in `test-paths`, and keep it out of .dbtignore."
                raise InvalidProject([sources.place("dbt_project.yml", "test-paths").problem(message, remedy)])
    _save(result.result, folder / _SAVED)
    # dbt's own list lacks what dbt_project.yml reads. `named_in` has all of that but the names that are worked out.
    return parsed, set(result.result.env_vars) | (asked - named)


def _add_tests(code: Path, sources: SourceFiles, tests: dict[str, str]) -> None:
    listed = documents.parse(sources.dbt["dbt_project.yml"], "dbt_project.yml")["test-paths"].one_or_many()
    folder = code / (listed[0].text if listed else "tests") / "tidegate_constraints"
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in tests.items():
        (folder / f"{name}.sql").write_text(text, encoding="utf-8")


def _save(manifest: Any, file: Path) -> None:
    """dbt keeps each variable's value, only to tell which files it has to parse again."""
    manifest.env_vars.update({name: HIDDEN for name, value in manifest.env_vars.items() if is_secret(name, str(value))})
    save_manifest(manifest, file)


def dbt_problem(message: str, sources: SourceFiles, file: str | None = None) -> Problem:
    """Find the file and line that one of dbt's messages is about."""
    by_length = sorted(sources.dbt, key=len, reverse=True)
    named = [name for name in by_length if name in message] or [
        name for name in by_length if name.partition("/")[2] and name.partition("/")[2] in message
    ]
    file = file or (named[0] if named else "dbt_project.yml")
    line = sources.place(file).line
    if statement := re.search(r"LINE \d+: (?:\.\.\.)?(.*?)(?:\.\.\.)?$", message, re.MULTILINE):
        # DuckDB counts the lines of the compiled statement, so look for its text instead.
        words = re.findall(r"\w+", statement[1])
        lines = sources.dbt.get(file, b"").decode(errors="replace").splitlines() or [""]
        line = 1 + max(range(len(lines)), key=lambda index: len(set(words) & set(re.findall(r"\w+", lines[index]))))
    elif numbered := re.search(r"\bline (\d+)", message):
        line = int(numbered[1])
    elif quoted := re.findall(r"'([\w.]+)'", message):
        line = sources.place(file, quoted[-1].rpartition(".")[2]).line
    summary = " ".join(re.split(r"\n\s*(?:LINE \d+:|-{10})", message)[0].split()).rstrip(".")
    return Problem(
        sources.shown(file), line, f"dbt says: {summary}.", f"Correct the file, then run: {NextAction('validate')}"
    )
