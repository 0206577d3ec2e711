"""Splits a build into dbt invocations. Most need one; dbt itself counts on tables that an earlier run left behind."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import Any

from tidegate.errors import TidegateError
from tidegate.project.dbt.features.hooks import Hooks

TAG = "tidegate_selected"


@dataclass(frozen=True)
class Step:
    # `build` or `test`.
    command: str
    nodes: Collection[str]
    # The `on-run-start` and `on-run-end` hooks that run with it.
    operations: Collection[str] = ()

    @property
    def arguments(self) -> tuple[str, ...]:
        shared = (self.command, "--select", f"tag:{TAG}", "--indirect-selection", "empty", "--no-write-json")
        return (*shared, "--no-empty") if self.command == "build" else shared


def build_in_steps(
    hooks: Hooks,
    nodes: Collection[str],
    existing: Callable[[Collection[str]], Collection[str]],
    run: Callable[[Step], tuple[Any, list[Any]]],
) -> tuple[Any, list[Any]]:
    """Return the manifest and what became of each node. `existing` picks the nodes that have a relation now."""
    units = hooks.manifest["unit_tests"]
    late = {node for node in nodes if node in units and _inputs_beside_its_parents(hooks.manifest, units[node])}
    operations = {operation for operation in hooks.operations if not hooks.only_records_the_run(operation)}
    for operation in [operation for operation in operations if hooks.is_at_end(operation)]:
        absent = hooks.touched_by(operation) - {*nodes, *hooks.own_tables}
        if absent and absent.difference(existing(absent)):
            operations.remove(operation)
    own, steps = hooks.tables_needed({*nodes, *operations}), []
    if first := own and (own.difference(existing(own)) | own.intersection(nodes)):
        setting_up = [each for each in operations if hooks.is_of_a_package(each) and not hooks.is_at_end(each)]
        steps.append(run(Step("build", first, [each for each in setting_up if not hooks.touched_by(each)])))
    if (rest := set(nodes) - late - own) or not (steps or late):
        steps.append(run(Step("build", rest, operations)))
    results = [ran for _, each in steps for ran in each]
    failed = {ran.node.unique_id for ran in results if ran.status not in ("success", "pass", "warn")}
    _check_hooks(hooks, results, failed)
    if late := {test for test in late if failed.isdisjoint(units[test]["depends_on"]["nodes"])}:
        steps.append(run(Step("test", late)))
        results += steps[-1][1]
    return steps[-1][0], [ran for ran in results if ran.node.unique_id in nodes]


def _check_hooks(hooks: Hooks, results: list[Any], failed: set[str]) -> None:
    for ran in (ran for ran in results if ran.node.resource_type == "operation" and ran.status == "error"):
        # If it lacks a model that failed or was skipped, that failure is the one to report.
        if not hooks.is_at_end(ran.node.unique_id) or failed.isdisjoint(hooks.touched_by(ran.node.unique_id)):
            raise TidegateError(f"A dbt hook failed: {ran.message}\nCorrect it in dbt_project.yml.")


def _inputs_beside_its_parents(manifest: Mapping[str, Any], test: Mapping[str, Any]) -> set[str]:
    """A fixture takes its types from the real table, and dbt runs a unit test once its model's parents are there."""
    parents = manifest["nodes"][test["depends_on"]["nodes"][0]]["depends_on"]["nodes"]
    there = {node["name"] for name in parents if (node := manifest["nodes"].get(name) or manifest["sources"].get(name))}
    typed = (given["input"].strip() for given in test["given"] if given["format"] != "sql")
    named = (re.findall(r"""[(,]\s*['"]([^'"]+)['"]""", each) or [each] for each in typed)
    return {names[-1] for names in named if there.isdisjoint(names)}


def switched_inputs(manifest: Mapping[str, Any], test: Mapping[str, Any]) -> list[str]:
    """Return the models and seeds that a unit test's model reads only under the test's overrides."""
    model = manifest["nodes"][test["depends_on"]["nodes"][0]]
    names = _inputs_beside_its_parents(manifest, test) if any((test.get("overrides") or {}).values()) else ()
    written = f"{model['raw_code']} {test.get('overrides')}"
    return [
        node["unique_id"]
        for node in (manifest["nodes"].values() if names else ())
        if node["resource_type"] in ("model", "seed") and node is not model and node["name"] in names
        if re.search(rf"""['"]{re.escape(node["name"])}['"]""", written)
    ]
