"""Builds every product on no rows, to find the mistakes in models that parsing cannot see."""

from tidegate import prose
from tidegate.errors import Problem
from tidegate.ledger.context import Context
from tidegate.ledger.state import State
from tidegate.project.dbt.parsing import dbt_problem
from tidegate.project.partitions import WHOLE
from tidegate.project.sources import Sources
from tidegate.publishing.attempt import ABOUT_THE_CODE, attempt
from tidegate.publishing.inputs import Prospect


def trial_build(context: Context, sources: Sources) -> list[Problem]:
    project = context.project
    targets = {
        name: [project.first_key(product.table.grain) if product.table.grain else WHOLE]
        for name, product in project.products.items()
    }
    if not targets:
        return []
    problems = []
    with attempt(context, Prospect(project, State()), targets) as made:
        for product in project.products.values():
            made.go_past_failed_tests(product)
            for node, run in made.failures(product).items():
                if run.status == "error" and ABOUT_THE_CODE.search(run.message):
                    problems.append(dbt_problem(run.message, sources, project.nodes[node].file))
            if reading := made.readings.get(product.name):
                table, model = product.table, sources.shown(project.nodes[product.node].file)
                for name in reading.absent:
                    message = f"The model {model} gives no column {name}."
                    problems.append(
                        Problem(table.file, table.column(name).line, message, "Add it there, or remove it here.")
                    )
                if reading.unexpected:
                    extra = f"{prose.count(len(reading.unexpected), 'column')} outside the contract"
                    message = f"The model {model} gives {extra}: {', '.join(reading.unexpected)}."
                    remedy = "Only a contract's columns are published, tested and passed on."
                    problems.append(Problem(table.file, table.line, message, remedy, warning=True))
    return problems
