"""Turns the constraints of dbt's model contracts into tests, for the rows that DuckDB would not get to check.

A foreign key needs a table to refer to, and a build's inputs are views. A key sees only the partitions that are built
together. A history goes on from a table that has no constraints.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

# The key in a test's `meta`, under which it says which constraint it stands for.
META = "tidegate_constraint"
FOREIGN_KEY, KEYS = "foreign_key", ("primary_key", "unique")
WITHOUT_CONSTRAINTS = ("view", "ephemeral", "table_function")
_REFERENCE = re.compile(r'\s*((?:"[^"]+"|[\w.])+)\s*(?:\(([^()]*)\))?\s*')


@dataclass(frozen=True)
class Constraint:
    node: Mapping[str, Any]
    # The column that it is declared on, or nothing if it is declared on the model, and its place in that list.
    column: str
    position: int
    declared: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return str(self.declared["type"])

    @property
    def columns(self) -> list[str]:
        """As they are written in SQL."""
        if not self.column:
            return list(self.declared.get("columns") or ())
        return [f'"{self.column}"' if self.node["columns"][self.column].get("quote") else self.column]


@dataclass(frozen=True)
class Reference:
    # Missing for a table that a hook creates.
    node: Mapping[str, Any] | None
    written: str
    columns: list[str]


def enforced(node: Mapping[str, Any]) -> Iterator[Constraint]:
    if (node.get("contract") or {}).get("enforced") and node["config"].get("materialized") not in WITHOUT_CONSTRAINTS:
        lists = {"": node.get("constraints") or (), **{name: c["constraints"] for name, c in node["columns"].items()}}
        yield from (Constraint(node, column, *each) for column, held in lists.items() for each in enumerate(held))


def reference(manifest: Mapping[str, Any], key: Constraint) -> Reference | None:
    """Return what a foreign key refers to, unless that is its own table or cannot be told."""
    tables = [node for node in manifest["nodes"].values() if node["resource_type"] in ("model", "seed", "snapshot")]
    tables += manifest["sources"].values()
    if key.declared.get("to") and key.declared.get("to_columns"):
        written, columns = key.declared["to"], list(key.declared["to_columns"])
        said = re.findall(r"""['"]([^'"]+)['"]""", written)
        parents = [node for node in tables if node["unique_id"] in key.node["depends_on"]["nodes"]]
        found = [node for node in parents if node["name"] in said and ("source_name" in node) == ("source(" in written)]
        return Reference(found[0] if found else None, f"{{{{ {written} }}}}", columns)
    if not (named := _REFERENCE.fullmatch(key.declared.get("expression") or "")):
        return None
    *_, schema, name = (part.strip('"').lower() for part in (key.node["schema"], *named[1].split(".")))
    found = [n for n in tables if (n["schema"].lower(), (n.get("identifier") or n["alias"]).lower()) == (schema, name)]
    target = found[0] if found else None
    primary = [each.columns for each in enforced(target) if each.kind == "primary_key"] if target else []
    columns = [column.strip() for column in named[2].split(",")] if named[2] else next(iter(primary), [])
    if not columns or target is key.node:
        return None
    return Reference(target, _ref(target) if target else _literal(named[1]), columns)


def tests(manifest: Mapping[str, Any]) -> dict[str, str]:
    """Return the code of a singular test for each constraint that may need one, by the test's name."""
    found: dict[str, str] = {}
    taken = {node["name"] for node in manifest["nodes"].values()}
    for each in (each for node in manifest["nodes"].values() for each in enforced(node)):
        node, target = each.node, reference(manifest, each) if each.kind == FOREIGN_KEY else None
        if not (query := _failing_rows(each, target)):
            continue
        model = node["name"] + (f"_v{node['version']}" if node.get("version") else "")
        name = "_".join(re.findall(r"\w+", " ".join((each.kind, "constraint", model, *each.columns))))[:200]
        while name in found or name in taken:
            name += "_"
        about = {"model": node["unique_id"], "column": each.column, "position": each.position, "kind": each.kind}
        # Spelled out, since the project's settings for its tests have no bearing on a constraint.
        config = {"enabled": True, "severity": "error", "error_if": "!= 0", "warn_if": "!= 0", "fail_calc": "count(*)"}
        groups = [table.get("group") for table in (node, *([target.node] if target and target.node else []))]
        config["meta"] = {META: about}
        if group := next(filter(None, groups), None):
            config["group"] = group
        found[name] = f"{{{{ config({json.dumps(config, ensure_ascii=False)}) }}}}\n{query}\n"
    return found


def _failing_rows(each: Constraint, target: Reference | None) -> str | None:
    table, columns = _ref(each.node), [_literal(column) for column in each.columns]
    empty = " or ".join(f"{column} is null" for column in columns)
    if target and columns and len(columns) == len(target.columns):
        pairs = zip(columns, map(_literal, target.columns), strict=True)
        same = " and ".join(f"parent.{theirs} = child.{own}" for own, theirs in pairs)
        known = f"exists (select 1 from {target.written} as parent where {same})"
        return f"select * from {table} as child where not ({empty}) and not {known}"
    if each.kind in KEYS and columns:
        key = ", ".join(columns)
        fault = f"count(*) > 1 or {empty}" if each.kind == "primary_key" else f"count(*) > 1 and not ({empty})"
        return f"select {key} from {table} group by {key} having {fault}"
    if each.node["config"]["materialized"] != "incremental":
        return None
    if each.kind == "check" and each.declared.get("expression"):
        return f"select * from {table} where not (\n{_literal(each.declared['expression'])}\n)"
    return f"select * from {table} where {empty}" if each.kind == "not_null" and columns else None


def about(test: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the model and the kind of the constraint that a test stands for, or nothing for any other node."""
    return (test["config"].get("meta") or {}).get(META) or {}


def _ref(node: Mapping[str, Any]) -> str:
    if "source_name" in node:
        return f"{{{{ source({node['source_name']!r}, {node['name']!r}) }}}}"
    version = f", v={node['version']!r}" if node.get("version") else ""
    return f"{{{{ ref({node['package_name']!r}, {node['name']!r}{version}) }}}}"


def _literal(text: str) -> str:
    """Keep Jinja from reading it."""
    return f"{{{{ {text!r} }}}}" if "{" in text else text
