"""Runs `dbt parse` on a private copy of the dbt project, and keeps the manifest beside that copy."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidegate.errors import InvalidProject, Problem
from tidegate.project.dbt.command import invoke
from tidegate.project.project import DbtTarget
from tidegate.project.sources import Sources


@dataclass(frozen=True)
class ParsedDbt:
    """Builds run on this copy, so that what ran is what was recorded, however the user edits meanwhile."""

    folder: Path

    @property
    def code(self) -> Path:
        return self.folder / "dbt"

    def document(self) -> dict[str, Any]:
        manifest: dict[str, Any] = json.loads((self.folder / "manifest.json").read_bytes())
        return manifest

    def manifest(self) -> Any:
        """Return a fresh manifest: dbt changes the one that it runs."""
        from dbt.contracts.graph.manifest import Manifest
        from dbt.parser.manifest import extended_mashumuro_decoder

        manifest: Any = Manifest.from_msgpack(
            (self.folder / "manifest.msgpack").read_bytes(), decoder=extended_mashumuro_decoder
        )
        for node in manifest.nodes.values():
            # The copy has moved since it was parsed, and a seed remembers where its package was.
            if node.resource_type == "seed":
                node.root_path = str(self.code / Path(node.root_path).relative_to(self._parsed_at()))
        manifest.build_flat_graph()
        return manifest

    def _parsed_at(self) -> Path:
        return Path((self.folder / "parsed_at").read_text())


def parse(sources: Sources, target: DbtTarget, folder: Path) -> tuple[ParsedDbt, set[str]]:
    """Return the parsed copy, and the environment variables that parsing read."""
    from dbt.parser.manifest import extended_mashumaro_encoder

    parsed = ParsedDbt(folder)
    sources.write_dbt(parsed.code)
    with tempfile.TemporaryDirectory(prefix="tidegate-") as work:
        result = invoke(["parse", "--no-partial-parse", "--write-json"], parsed.code, Path(work), target)
        if not result.success:
            raise InvalidProject([dbt_problem(str(result.exception).replace(f"{parsed.code}/", ""), sources)])
        (folder / "manifest.json").write_bytes(Path(work, "target", "manifest.json").read_bytes())
    (folder / "manifest.msgpack").write_bytes(result.result.to_msgpack(extended_mashumaro_encoder))
    (folder / "parsed_at").write_text(str(parsed.code.resolve()))
    return parsed, set(result.result.env_vars)


def dbt_problem(message: str, sources: Sources, file: str | None = None) -> Problem:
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
        lines = sources.dbt[file].decode(errors="replace").splitlines() or [""]
        line = 1 + max(range(len(lines)), key=lambda index: len(set(words) & set(re.findall(r"\w+", lines[index]))))
    elif numbered := re.search(r"\bline (\d+)", message):
        line = int(numbered[1])
    elif quoted := re.findall(r"'([\w.]+)'", message):
        line = sources.place(file, quoted[-1].rpartition(".")[2]).line
    summary = " ".join(re.split(r"\n\s*(?:LINE \d+:|-{10})", message)[0].split()).rstrip(".")
    return Problem(sources.shown(file), line, f"dbt says: {summary}.", "Correct the file, then run: tidegate validate")
