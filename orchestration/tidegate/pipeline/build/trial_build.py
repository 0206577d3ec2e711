"""Builds every product on no rows, to find the mistakes in models and SQL rules that parsing cannot see."""

from collections.abc import Iterator

from tidegate import prose
from tidegate.engines.errors import EngineError
from tidegate.engines.queries.row_rules import RowsUnderTest
from tidegate.engines.readers.results import TypedRelation
from tidegate.engines.workspace import Workspace
from tidegate.errors import Problem
from tidegate.next_action import NextAction
from tidegate.pipeline.build.attempt import ABOUT_THE_CODE, attempt
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.project.contracts.rules import Query, Severity, Unrunnable
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.parsing import dbt_problem
from tidegate.project.partitions import WHOLE
from tidegate.project.project import Project
from tidegate.project.source_files import SourceFiles
from tidegate.storage.context import Context
from tidegate.storage.records.state import LedgerState


def trial_build(context: Context, sources: SourceFiles) -> list[Problem]:
    project = context.project
    targets = {
        name: [project.first_key(product.table.grain) if product.table.grain else WHOLE]
        for name, product in project.products.items()
    }
    if not targets:
        return []
    problems = []
    with attempt(context, ProjectedState(project, LedgerState()), targets) as made:
        for product in project.products.values():
            made.go_past_failed_tests(product)
            if any(project.nodes[node].asks_rows and not project.nodes[node].is_test for node in product.nodes):
                continue
            for node, run in made.failures(product).items():
                if run.status == "error" and ABOUT_THE_CODE.search(run.message):
                    problems.append(dbt_problem(run.message, sources, project.nodes[node].file))
            if typed := made.typed_relations.get(product.name):
                problems += _shape_problems(product.table, typed, sources.shown(project.nodes[product.node].file))
        for table in project.tables.values():
            problems += _query_problems(made.space, project, table)
    return problems


def _shape_problems(table: Table, typed: TypedRelation, model: str) -> Iterator[Problem]:
    for name in typed.absent:
        message = f"The model {model} gives no column {name}."
        remedy = f"Add the column to the model. If it was renamed or removed, run: {NextAction('contract update')}"
        yield Problem(table.file, table.column(name).line, message, remedy)
    if typed.unexpected:
        extra = f"{prose.count(len(typed.unexpected), 'column')} outside the contract"
        message = f"The model {model} gives {extra}: {', '.join(typed.unexpected)}."
        remedy = f"Only a contract's columns are published. To add the others: {NextAction('contract update')}"
        yield Problem(table.file, table.line, message, remedy, warning=True)


def _query_problems(space: Workspace, project: Project, table: Table) -> Iterator[Problem]:
    for rule in table.rules:
        if isinstance(rule.test, Unrunnable):
            message = f"The rule {rule.id} cannot be run: {rule.test.reason}."
            yield Problem(table.file, rule.line, message, rule.test.remedy, warning=rule.severity is not Severity.ERROR)
        if isinstance(rule.test, Query):
            empty = {name: space.relation(project.tables[name], ()) for name in (table.name, *rule.test.tables)}
            evaluation = space.evaluate(RowsUnderTest(table, TypedRelation(empty[table.name])))
            try:
                space.columns(evaluation.query(rule.test.statement, empty))
            except EngineError as error:
                message = f"The query of {rule.id} cannot be run: {error}"
                yield Problem(table.file, rule.line, message, "Correct it.")
