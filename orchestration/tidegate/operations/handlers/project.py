"""`validate` and `plan`: checking a project, and a change to it."""

import textwrap
from collections.abc import Iterator
from dataclasses import asdict

from tidegate import prose
from tidegate.alerts.coverage import route_problems
from tidegate.errors import InvalidProject
from tidegate.incidents.playbooks.definition import playbook_problems
from tidegate.incidents.review.change_freeze import refused_changes
from tidegate.operations.adoption.preview.build import preview, sandbox
from tidegate.operations.adoption.preview.markdown import markdown
from tidegate.operations.definitions.setup import Plan, Validate
from tidegate.operations.execution import Call
from tidegate.operations.result import OperationResult, refused_if
from tidegate.pipeline.build.trial_build import trial_build
from tidegate.project import contract_changes, unlike_dbt
from tidegate.project.contract_changes import ContractChange
from tidegate.project.dbt.variables import ignored_flags
from tidegate.project.documents import Problems
from tidegate.project.git_history import tables_at
from tidegate.project.odcs.links import read_tables
from tidegate.project.settings.settings_file import find_project
from tidegate.project.source_files import read_sources
from tidegate.project.strict_checks import recommendations, strict_problems, unknown_overrides
from tidegate.quality.classification.validation import review
from tidegate.storage.context import Context


def validate(call: Call, given: Validate) -> OperationResult:
    context = call.load()
    call.caller.progress("Trying the models")
    sources = read_sources(context.home)
    problems = [*context.project.warnings, *trial_build(context, sources)]
    problems += [*route_problems(context.project, context.home), *playbook_problems(context.home)]
    of_access, unused = review(context)
    problems += [*of_access, *ignored_flags(context.project.target)]
    problems += unknown_overrides(context.project, context.home.settings)
    if given.strict:
        problems += strict_problems(context.project, context.home.settings)
    if any(not problem.warning for problem in problems):
        raise InvalidProject(problems)
    found = context.project
    rules = sum(len(table.rules) for table in found.tables.values())
    rules += sum(node.is_test for node in found.nodes.values())
    counts = [
        prose.count(len(found.feeds), "feed"),
        prose.count(len(found.products), "product"),
        prose.count(len(found.copies), "copy", "copies"),
        prose.count(rules, "rule"),
    ]
    value: dict[str, object] = {"feeds": list(found.feeds), "products": list(found.products)}
    value |= {"problems": list(map(asdict, problems)), "unused": list(map(asdict, unused))}
    value["rebuilt"] = rebuilt = {node.name: node.rebuilt for node in found.nodes.values() if node.rebuilt}
    value["recommended"] = advice = list(recommendations(found, context.home.settings))
    assert context.dbt
    value["unlike_dbt"] = unlike = unlike_dbt.differences(found, context.dbt, sources, context.home.settings.monitors)
    lines = [*map(str, (*problems, *unused)), *_ways(rebuilt), *unlike_dbt.shown(unlike), *advice]
    lines.append(f"The project is valid: {', '.join(counts)}.")
    if given.against is None:
        return OperationResult(value, lines)
    changes = _changes_since(context, given.against)
    lines += [f"{'breaking  ' if each.breaking else 'compatible'}  {each.table}: {each.message}" for each in changes]
    refused = dict.fromkeys(each.file for each in changes if each.refused)
    lines += [
        f"{file} has a breaking change. Raise its major version, or make the change compatible." for file in refused
    ]
    lines += [] if changes else [f"No contract has changed since {given.against}."]
    frozen = refused_changes(context, given.against)
    judged = {"changes": list(map(asdict, changes)), "frozen": [each.budget.product for each in frozen]}
    return OperationResult(value | judged, [*lines, *map(str, frozen)], refused_if(refused or frozen))


def _ways(rebuilt: dict[str, str]) -> Iterator[str]:
    for way in sorted(set(rebuilt.values())):
        names = ", ".join(name for name in rebuilt if rebuilt[name] == way)
        yield from (way, *textwrap.wrap(names, 116, initial_indent="  ", subsequent_indent="  "))


def _changes_since(context: Context, reference: str) -> list[ContractChange]:
    now = read_tables(read_sources(context.home).contracts, Problems())
    return contract_changes.changes(tables_at(context.home, reference), now)


def plan(call: Call, given: Plan) -> OperationResult:
    with sandbox(find_project(call.folder, given.against), call.home, call.caller.progress) as context:
        found = preview(context, given.first, given.last)
    value = {**asdict(found), "blocked": found.blocked}
    return OperationResult(value, markdown(found), refused_if(found.blocked))
