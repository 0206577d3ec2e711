"""What `validate --strict` demands of a source agreement, beyond what is needed to run, and what it recommends."""

from collections.abc import Iterator

from tidegate.errors import Problem, suggest
from tidegate.next_action import NextAction
from tidegate.project.contracts import rules
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Project
from tidegate.project.settings.settings_file import FILE_NAME, Settings


def strict_problems(project: Project, settings: Settings) -> Iterator[Problem]:
    for feed in project.feeds.values():
        table = feed.table
        if not table.owner:
            yield table.problem(f"The feed {table.name} has no owner.", "Add `team: {name: TEAM}`.")
        elif table.owner not in settings.teams or not settings.teams[table.owner].notify:
            message = f"Nothing can reach {table.owner}, the owner of {table.name}."
            yield table.problem(message, f"Give teams.{table.owner} a `notify` route in tidegate.yaml.")
    for table in project.tables.values():
        yield from _undescribed(table)


def recommendations(project: Project, settings: Settings) -> Iterator[str]:
    """Name the stricter settings that `init` writes, where a project has not chosen either way."""
    if "siblings_wait" not in settings.model_fields_set and len(project.products) > 1:
        yield (
            "Recommended: set `siblings_wait: true` in tidegate.yaml. Without it, when one product is blocked, "
            "the others that are built from the same new input are published, as provisional."
        )
    if "versioned_changes" not in settings.model_fields_set and project.products:
        yield (
            "Recommended: set `versioned_changes: true` in tidegate.yaml. Without it, a column that is renamed or "
            "removed in a contract changes for readers at once, with no new version."
        )
    recorded = [f"{table.name}.{rule.id}" for table in project.tables.values() for rule in table.rules if rule.strict]
    if "strict_contracts" not in settings.model_fields_set and recorded:
        yield (
            "Recommended: set `strict_contracts: true` in tidegate.yaml. Without it, a value that breaks a nested "
            f"property, a number format or a physical type is only recorded, as for {recorded[0]}."
        )
    if "monitors" not in settings.model_fields_set:
        yield (
            "Recommended: set `monitors: {sensitivity: normal}` in tidegate.yaml. Without it, a load that is unlike "
            "the earlier ones is only recorded. To see what it would have stopped: "
            f"{NextAction('replay', sensitivity='normal')}"
        )


def unknown_overrides(project: Project, settings: Settings) -> Iterator[Problem]:
    known = [
        name
        for table in project.tables.values()
        for name in (table.name, *(f"{table.name}.{c}" for c in table.column_names))
    ]
    for name in settings.monitors.overrides.keys() - set(known):
        message = f"monitors.overrides names {name}, which is no table or column, so it has no effect."
        yield Problem(FILE_NAME, 1, message, suggest(name, known), warning=True)


def _undescribed(table: Table) -> Iterator[Problem]:
    for column in table.columns:
        if not column.description:
            message = f"{table.name}.{column.name} has no description."
            yield Problem(table.file, column.line, message, "Say what it holds, under `description`.")
        explained = {code.value for code in column.codes if code.meaning}
        coded = (
            value
            for rule in table.rules
            if rule.column == column.name and isinstance(rule.test, rules.Allowed)
            for value in rule.test.values or ()
        )
        if bare := [value for value in dict.fromkeys(coded) if value not in explained]:
            message = f"{table.name}.{column.name} does not say what these codes mean: {', '.join(bare)}."
            yield Problem(table.file, column.line, message, "List each under `enum`, with a `description`.")
