"""The manifest as a graph, cut at feeds and products."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tidegate import digests
from tidegate.project.documents import Node
from tidegate.project.project import DbtNode, Relation
from tidegate.project.rules import SEVERITY_WORDS
from tidegate.project.sources import Sources

# Settings that change no row and no test's outcome.
_COSMETIC = ("meta", "tags", "docs", "persist_docs", "group", "access", "grants")


@dataclass(frozen=True)
class Graph:
    manifest: dict[str, Any]
    sources: Sources

    @cached_property
    def nodes(self) -> dict[str, Any]:
        return {**self.manifest["nodes"], **self.manifest["sources"], **self.manifest.get("unit_tests", {})}

    def of_type(self, *kinds: str) -> list[dict[str, Any]]:
        return [node for node in self.nodes.values() if node["resource_type"] in kinds]

    def parents(self, node: str) -> list[str]:
        return sorted(set(self.nodes[node].get("depends_on", {}).get("nodes", ())))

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

    def judged_by(self, test: str) -> list[str]:
        """A generic test judges the node that it is declared on, whatever else it reads."""
        node = self.nodes[test]
        if node.get("attached_node"):
            return [node["attached_node"]]
        declared_on = node.get("test_metadata", {}).get("kwargs", {}).get("model", "")
        parents = self.parents(test)
        return [parent for parent in parents if f"'{self.nodes[parent]['name']}')" in declared_on] or parents

    def relation(self, node: str) -> Relation:
        found = self.nodes[node]
        return Relation(found["schema"], found.get("identifier") or found["alias"])

    def place(self, node: dict[str, Any]) -> Node:
        file = node["original_file_path"]
        return self.sources.place(file, *([node["name"]] if file.endswith((".yml", ".yaml")) else []))

    def describe(self, node_id: str) -> DbtNode:
        node = self.nodes[node_id]
        is_test = node["resource_type"] in ("test", "unit_test")
        # dbt itself knows only warn and error; `meta.tidegate.severity` takes a contract's words.
        extra = (node["config"].get("meta") or {}).get("tidegate")
        word = (extra.get("severity") if isinstance(extra, dict) else None) or node["config"].get("severity", "error")
        if is_test and str(word).lower() not in SEVERITY_WORDS:
            raise self.place(node).error(f"{word} is no severity.", f"Use one of {', '.join(SEVERITY_WORDS)}.")
        return DbtNode(
            id=node_id,
            name=node["name"] + (f"_v{node['version']}" if node.get("version") else ""),
            file=node["original_file_path"],
            is_test=is_test,
            severity=SEVERITY_WORDS[str(word).lower() if is_test else "error"],
            judges=tuple(self.judged_by(node_id)) if is_test else (),
        )

    def code_digest(self, nodes: Iterable[str]) -> str:
        return digests.of(self._shared_code, [self._node_code(self.nodes[node]) for node in sorted(nodes)])

    def _node_code(self, node: dict[str, Any]) -> object:
        config = {key: value for key, value in node["config"].items() if key not in _COSMETIC}
        # dbt does not hash the content of a large seed.
        seed = self.sources.file_digests.get(f"dbt/{node['original_file_path']}") if "root_path" in node else None
        written = [node.get(key) for key in ("raw_code", "test_metadata", "given", "expect", "overrides")]
        return node["unique_id"], written, config, seed, (node["config"].get("meta") or {}).get("tidegate")

    @cached_property
    def _shared_code(self) -> str:
        """Macros and vars can reach any model, in ways that parsing cannot see."""
        macros = {
            name: macro["macro_sql"]
            for name, macro in self.manifest["macros"].items()
            if macro["package_name"] not in ("dbt", "dbt_duckdb")
        }
        return digests.of(macros, self.sources.file_digests["dbt/dbt_project.yml"])
