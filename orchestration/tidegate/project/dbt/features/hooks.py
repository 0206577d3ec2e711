"""Which hooks a build runs, and the tables that hooks and packages keep for themselves, such as a log of runs."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tidegate.project import dbt_side_effects

_WRITTEN = re.compile(
    r"\b(?:insert\s+(?:or\s+\w+\s+)?into|merge\s+into|delete\s+from|truncate(?:\s+table)?|update(?!\s+set\b))\s+"
    r"""((?:\{\{.*?\}\}|"[^"\n]+"|[\w.])+)""",
    re.IGNORECASE | re.DOTALL,
)
_REF = r"""ref\(\s*(?:['"]\w+['"]\s*,\s*)?['"](\w+)['"]"""
_CREATES = re.compile(r"\bcreate\b", re.IGNORECASE)
_UPKEEP = re.compile(r"\s*(create\s+index|comment\s+on|analyze|vacuum)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Hooks:
    manifest: Mapping[str, Any]
    _texts: dict[str, str] = field(default_factory=dict)

    @cached_property
    def _nodes(self) -> dict[str, Any]:
        return dict(self.manifest["nodes"])

    @cached_property
    def _tables(self) -> dict[str, Any]:
        return {name: node for name, node in self._nodes.items() if node["resource_type"] in ("model", "seed")}

    @cached_property
    def operations(self) -> dict[str, Any]:
        """The hooks of `on-run-start` and `on-run-end`."""
        return {name: node for name, node in self._nodes.items() if node["resource_type"] == "operation"}

    @cached_property
    def _macros(self) -> dict[str, str]:
        macros = self.manifest["macros"].values()
        return {m["name"]: m["macro_sql"] for m in macros if dbt_side_effects.is_users(m["package_name"])}

    def with_macros(self, code: str) -> str:
        if code not in self._texts:
            self._texts[code] = dbt_side_effects.with_macros(code, self._macros)
        return self._texts[code]

    def of(self, node: str) -> list[str]:
        """Return the code of a node's hooks. An operation is its own."""
        if node in self.operations:
            return [self.operations[node]["raw_code"]]
        config = self._nodes[node]["config"] if node in self._nodes else {}
        return [hook["sql"] for key in ("pre-hook", "post-hook") for hook in config.get(key) or ()]

    def is_at_end(self, node: str) -> bool:
        return node in self.operations and "on-run-end" in self.operations[node]["tags"]

    def is_of_a_package(self, node: str) -> bool:
        return bool(self._nodes[node]["package_name"] != self.manifest["metadata"]["project_name"])

    @cached_property
    def own_tables(self) -> dict[str, str | None]:
        """The tables that are about dbt's runs and not about the data, each with the package that keeps it, if any."""
        hooked = [node for node in self._nodes if self.of(node)]
        packages = {package for node in hooked for package in (self._nodes[node]["package_name"], *self._calls(node))}
        found: dict[str, str | None] = {
            table: None for node in hooked for table in self.written_by(node) if not self._parents(table)
        }
        left = {name for name, node in self._tables.items() if node["resource_type"] == "model"}
        left = {name for name in left if self.is_of_a_package(name) and self._nodes[name]["package_name"] in packages}
        while without_data := {name for name in left if found.keys() >= set(self._parents(name))}:
            found |= {name: self._nodes[name]["package_name"] for name in without_data}
            left -= without_data
        return found

    def _parents(self, node: str) -> list[str]:
        return list(self._nodes[node]["depends_on"].get("nodes", ()))

    def _calls(self, node: str) -> set[str]:
        """Return the packages whose macros it calls, at any depth."""
        macros, seen = self.manifest["macros"], set[str]()
        waiting = list(self._nodes[node]["depends_on"]["macros"]) if node in self._nodes else []
        while waiting:
            if (name := waiting.pop()) in macros and name not in seen:
                seen.add(name)
                waiting += macros[name]["depends_on"]["macros"]
        return {macros[name]["package_name"] for name in seen}

    def written_by(self, node: str) -> set[str]:
        """Return the other models and seeds whose rows its hooks change."""
        names = {name for code in self.of(node) for name in _targets(self.with_macros(code)) if name}
        return self._called(names) - {node}

    def _called(self, names: Collection[str]) -> set[str]:
        tables = self._tables.items() if names else ()
        return {name for name, node in tables if node["name"].lower() in names or node["alias"].lower() in names}

    def touched_by(self, operation: str) -> set[str]:
        """Return the nodes that it reads or writes."""
        named = {parts[-1] for parts in dbt_side_effects.tables_named(self.with_macros(self.of(operation)[0]))}
        return {*self._parents(operation), *self._called(named), *self.written_by(operation)}

    def tables_needed(self, nodes: Collection[str]) -> set[str]:
        """Return the own tables that have to be there before these nodes and operations run."""
        if not self.own_tables:
            return set()
        packages = {p for node in nodes if node in self._nodes and not self._keeps(node) for p in self._calls(node)}
        used = {*nodes, *(table for node in nodes for table in self.written_by(node))}
        used |= {table for node in nodes if node in self.operations for table in self.touched_by(node)}
        packages |= {package for table in used if (package := self.own_tables.get(table))}
        return {table for table, package in self.own_tables.items() if table in used or package in packages}

    def _keeps(self, node: str) -> bool:
        """Whether it is an operation of a package that keeps tables."""
        return node in self.operations and self.operations[node]["package_name"] in self.own_tables.values()

    def only_records_the_run(self, operation: str) -> bool:
        return self.is_at_end(operation) and self._keeps(operation)

    def why_not_run(self, node: str, code: str) -> tuple[str, str] | None:
        """Return what one of a node's hooks does that no build may or need do, and what to do instead."""
        text = self.with_macros(code)
        if dbt_side_effects.leaves_the_build(text):
            return "writes a file or attaches a database", "To deliver a file, declare a copy on an exposure."
        written = list(_targets(text))
        if written and all(written) and not _CREATES.search(text) and self._known.isdisjoint(written):
            return f"writes to {written[0]}, which the project does not create", "Check that no model relies on it."
        if self.is_at_end(node) and text.strip() and all(map(_UPKEEP.match, text.strip("; \n").split(";"))):
            return "only indexes, comments or analyzes tables", "It changes no published row."
        return None

    @cached_property
    def _known(self) -> set[str]:
        """Every name that a table in a build may have."""
        written = [code for node, each in self._nodes.items() for code in (each.get("raw_code") or "", *self.of(node))]
        creating = (text for text in map(self.with_macros, written) if _CREATES.search(text))
        names = {word for text in creating for word in re.findall(r"\w+", text)}
        names |= {each[key] for each in self._nodes.values() for key in ("name", "alias")}
        names |= {source["identifier"] for source in self.manifest["sources"].values()}
        return {name.lower() for name in names}


def _targets(code: str) -> Iterator[str | None]:
    """Yield the name of each table that it writes to, in lower case, or None where only running it would tell."""
    for target in _WRITTEN.findall(code):
        if variable := re.fullmatch(r"\{\{\s*(\w+)\s*\}\}", target):
            found = re.search(rf"\bset\s+{variable[1]}\s*=\s*{_REF}", code)
        else:
            found = re.fullmatch(rf"\{{\{{\s*{_REF}[^{{}}]*\}}\}}", target) or re.search(r'(?:^|\.)"?(\w+)"?$', target)
        yield found[1].lower() if found else None
