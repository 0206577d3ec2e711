"""The manifest as a graph, cut at feeds and products."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any

from tidegate import digests
from tidegate.project import dbt_side_effects
from tidegate.project.contracts.rules import SEVERITY_WORDS, Severity
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.features.build_steps import switched_inputs
from tidegate.project.dbt.features.hooks import Hooks
from tidegate.project.documents import YamlNode
from tidegate.project.project import DbtNode, DbtTarget, Relation
from tidegate.project.source_files import SourceFiles

# Settings that change no row and no test's outcome.
_COSMETIC = ("meta", "tags", "docs", "persist_docs", "group", "access", "grants")


def seeds_behind(sources: Iterable[Mapping[str, Any]], seeds: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """Return the seed of each source that is only another name for one, by their ids."""

    def place(node: Mapping[str, Any], name: str) -> tuple[str, ...]:
        return tuple(str(node[key]).lower() for key in ("database", "schema", name))

    by_place = {place(seed, "alias"): seed["unique_id"] for seed in seeds}
    return {s["unique_id"]: by_place[at] for s in sources if (at := place(s, "identifier")) in by_place}


@dataclass(frozen=True)
class Graph:
    manifest: dict[str, Any]
    sources: SourceFiles
    target: DbtTarget

    @cached_property
    def nodes(self) -> dict[str, Any]:
        parts = ("nodes", "sources", "unit_tests", "functions")
        listed = (each for part in parts for each in self.manifest.get(part, {}).items())
        # dbt switches off a test of a model that is missing or disabled, but may leave it among the nodes.
        return {name: node for name, node in listed if node["config"].get("enabled", True)}

    @cached_property
    def macros(self) -> dict[str, str]:
        return {
            m["name"]: m["macro_sql"]
            for m in self.manifest["macros"].values()
            if dbt_side_effects.is_users(m["package_name"])
        }

    @cached_property
    def hooks(self) -> Hooks:
        return Hooks(self.manifest)

    @cached_property
    def seeds_behind(self) -> dict[str, str]:
        return seeds_behind(self.of_type("source"), self.of_type("seed"))

    @cached_property
    def by_relation(self) -> dict[tuple[str, str], set[str]]:
        """Nodes by their schema and table, in lower case."""
        found: dict[tuple[str, str], set[str]] = {}
        for node in self.of_type("source", "model", "seed", "snapshot"):
            at = self.relation(node["unique_id"])
            found.setdefault((at.schema.lower(), at.identifier.lower()), set()).add(node["unique_id"])
        return found

    def name(self, node: str) -> str:
        found = self.nodes[node]
        return str(found["name"]) + (f"_v{found['version']}" if found.get("version") else "")

    def is_function(self, node: str) -> bool:
        found = self.nodes[node]
        return bool(found["resource_type"] == "function" or found["config"].get("materialized") == "table_function")

    def code(self, node: str) -> str:
        return dbt_side_effects.with_macros(self.nodes[node].get("raw_code") or "", self.macros)

    def file(self, node: dict[str, Any]) -> str:
        """dbt names a package's files from the package's own folder."""
        if constraint := constraints.about(node):
            return self.file(self.nodes[constraint["model"]])
        path: str = node["original_file_path"].replace("\\", "/").removeprefix("./")
        if node["package_name"] == self.manifest["metadata"]["project_name"]:
            return path
        return next((name for name in self.sources.dbt if name.endswith(f"/{node['package_name']}/{path}")), path)

    def of_type(self, *kinds: str) -> list[dict[str, Any]]:
        return [node for node in self.nodes.values() if node["resource_type"] in kinds]

    def parents(self, node: str) -> list[str]:
        named = self.nodes[node].get("depends_on", {}).get("nodes", ())
        if node.startswith("unit_test."):
            named = [*named, *switched_inputs(self.manifest, self.nodes[node])]
        return sorted({self.seeds_behind.get(parent, parent) for parent in named})

    def walk_up(self, starts: Iterable[str], stops: Collection[str] = ()) -> tuple[set[str], set[str]]:
        """Return the nodes at and above `starts` that lie before any of `stops`, and the stops that were met."""
        inside: set[str] = set()
        met: set[str] = set()
        waiting = list(starts)
        while waiting:
            node = waiting.pop()
            if node in stops:
                met.add(node)
            elif node not in inside:
                inside.add(node)
                waiting.extend(self.parents(node))
        return inside, met

    def in_order(self, nodes: Collection[str]) -> list[str]:
        """Return each of the nodes after those that it is built from."""
        above = {node: self.parents(node) for node in sorted(self.walk_up(nodes)[0])}
        return [node for node in TopologicalSorter(above).static_order() if node in nodes]

    def judged_by(self, test: str) -> list[str]:
        """A generic test judges the node that it is declared on, whatever else it reads."""
        node = self.nodes[test]
        if node.get("attached_node"):
            return [node["attached_node"]]
        if constraint := constraints.about(node):
            return [constraint["model"]]
        if node["resource_type"] == "unit_test":
            return list(node["depends_on"]["nodes"][:1])
        declared_on = node.get("test_metadata", {}).get("kwargs", {}).get("model", "")
        parents = self.parents(test)
        return [parent for parent in parents if f"'{self.nodes[parent]['name']}')" in declared_on] or parents

    def relation(self, node: str) -> Relation:
        found = self.nodes[node]
        return self.target.relation(found["database"], found["schema"], found.get("identifier") or found["alias"])

    def place(self, node: dict[str, Any]) -> YamlNode:
        file = self.file(node)
        return self.sources.place(file, *([node["name"]] if file.endswith((".yml", ".yaml")) else []))

    def describe(self, node_id: str) -> DbtNode:
        node = self.nodes[node_id]
        is_test = node["resource_type"] in ("test", "unit_test")
        # dbt itself knows only warn and error; `meta.tidegate.severity` takes a contract's words.
        extra = (node["config"].get("meta") or {}).get("tidegate")
        given, own = extra.get("severity") if isinstance(extra, dict) else None, node["config"].get("severity", "error")
        word = given or own
        if is_test and str(word).lower() not in SEVERITY_WORDS:
            raise self.place(node).error(f"{word} is no severity.", f"Use one of {', '.join(SEVERITY_WORDS)}.")
        severity = SEVERITY_WORDS[str(word).lower() if is_test else "error"]
        return DbtNode(
            id=node_id,
            name=self.name(node_id),
            file=self.file(node),
            is_test=is_test,
            severity=severity,
            judges=tuple(self.judged_by(node_id)) if is_test else (),
            asks_rows=node.get("language") == "python" or dbt_side_effects.queries_at_compile_time(self.code(node_id)),
            code=digests.of(self._node_code(node)),
            # A test of dbt's severity error warns only below its `error_if`, and that stays a warning.
            on_warning=severity if str(own).lower() == "warn" else None,
            # dbt fails even a test that only warns, under `warn_error` or if its SQL is wrong.
            on_failure=None if given else Severity.ERROR,
        )

    def code_digest(self, nodes: Iterable[str]) -> str:
        return digests.of(self._shared_code, [self._node_code(self.nodes[node]) for node in sorted(nodes)])

    def _node_code(self, node: dict[str, Any]) -> object:
        config = {key: value for key, value in node["config"].items() if key not in _COSMETIC}
        # dbt does not hash the content of a large seed.
        files = [self.file(node)] if "root_path" in node else []
        files += [
            name
            for path in dbt_side_effects.files_read(node.get("raw_code") or "")
            for name in self.sources.data_files(path)
        ]
        seed = [self.sources.file_digests.get(f"dbt/{name}") for name in files]
        written = [node.get(key) for key in ("raw_code", "test_metadata", "given", "expect", "overrides")]
        written += [node[key] for key in ("arguments", "returns") if key in node]
        written += [(each.column, each.declared) for each in constraints.enforced(node)]
        return node["unique_id"], written, config, seed, (node["config"].get("meta") or {}).get("tidegate")

    @cached_property
    def _shared_code(self) -> str:
        """Macros and vars can reach any model, in ways that parsing cannot see."""
        macros = {
            name: macro["macro_sql"]
            for name, macro in self.manifest["macros"].items()
            if dbt_side_effects.is_users(macro["package_name"])
        }
        plugins = [name for path in self.target.module_paths for name in self.sources.data_files(f"{path}/*.py")]
        files = [self.sources.file_digests[f"dbt/{name}"] for name in ("dbt_project.yml", *plugins)]
        return digests.of(macros, files, self.target.settings, self.target.vars)
