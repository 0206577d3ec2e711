"""While a product's error budget is spent, the only changes to it are those that repair something."""

import re
from dataclasses import dataclass

from tidegate.pipeline.service_levels.budgets import Budget, read_budgets
from tidegate.project import git_history
from tidegate.storage.context import Context
from tidegate.storage.records import findings, incidents

_CITATION = re.compile(r"\b(incident|action)[ #:-]*(\d{1,9})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Frozen:
    budget: Budget
    files: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"{self.budget} It is frozen, and {', '.join(self.files)} changed. Cite what the change repairs, as "
            "`incident N` or `action N`, in a commit message or a comment."
        )


def refused_changes(context: Context, reference: str) -> list[Frozen]:
    opted_in = [name for name, product in context.project.products.items() if product.table.service.freezes]
    with context.ledger.read() as tx:
        spent = [budget for budget in read_budgets(tx, context, opted_in) if budget.is_spent]
        citable = {("action", each.id) for each in findings.find(tx) if each.action}
        citable |= {("incident", each.id) for each in incidents.find(tx)}
    if not spent:
        return []
    home = context.home
    folders = [home.path(home.settings.contracts), home.path(home.settings.dbt_project)]
    words = "\n".join(git_history.words_since(folder, reference) for folder in folders)
    if any((kind.lower(), int(number)) in citable for kind, number in _CITATION.findall(words)):
        return []
    contracts, code = (git_history.changed_since(folder, reference) for folder in folders)
    found = []
    for budget in spent:
        product = context.project.products[budget.product]
        own = {context.project.nodes[node].file for node in product.nodes}
        # Which models a macro or a project setting reaches is not recorded, so each counts for all.
        shared = [name for name in code if name.startswith("macros/") or name == "dbt_project.yml"]
        files = [home.shown(folders[1] / name) for name in code if name in own or name in shared]
        files += [shown for name in contracts if (shown := home.shown(folders[0] / name)) == product.table.file]
        found += [Frozen(budget, tuple(files))] if files else []
    return found
