"""What `versioned_changes` asks of a change to a product's contract, and what readers get until it is released."""

import re
from collections.abc import Mapping
from dataclasses import replace

from tidegate.next_action import REASON, NextAction
from tidegate.project.contract_changes import ContractChange, changes
from tidegate.project.contracts.copies import Copy
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Project
from tidegate.storage.records.published_contracts import PublishedContract
from tidegate.storage.records.state import LedgerState

CONTRACT = "contract"


def breaking(old: Table, new: Table) -> list[ContractChange]:
    return [each for each in changes({old.name: old}, {new.name: new}) if each.breaking]


def columns_differ(old: Table, new: Table) -> bool:
    return {(each.name, each.type) for each in old.columns} != {(each.name, each.type) for each in new.columns}


def needs_rebuild(table: Table, contracts: Mapping[str, PublishedContract]) -> bool:
    """Whether a breaking change gives it other columns than its published rows have."""
    old = contracts.get(table.name) if table.versioned else None
    return bool(
        old and old.table.digest != table.digest and columns_differ(old.table, table) and breaking(old.table, table)
    )


def refusal(table: Table, state: LedgerState) -> str | None:
    """A model without a contract has no version to raise."""
    published = state.contracts.get(table.name)
    if not (published and table.versioned and table.contract_version and published.table.contract_version):
        return None
    old, version = published.table, table.contract_version
    if not (found := breaking(old, table)):
        return None
    what = f"its contract has a breaking change ({'; '.join(each.message for each in found)})"
    if found[0].refused:
        action = NextAction("contract update", table.name)
        return f"{what}, and no major version above {old.contract_version}. Undo the change, or raise it with: {action}"
    # Taking the demand out of the contract does not spare the change that comes with it.
    if (old.needs_approval or table.needs_approval) and (table.name, version) not in state.approvals:
        action = NextAction("contract approve", table.name, version, reason=REASON)
        return f"{what}, and {table.owner or 'its owner'} has not approved version {version}. To approve it: {action}"
    return None


def as_published(project: Project, contracts: Mapping[str, PublishedContract]) -> Project:
    """Give each product that waits to be rebuilt the columns that its published rows have."""
    waiting = {name: contracts[name] for name, each in project.products.items() if needs_rebuild(each.table, contracts)}
    if not waiting:
        return project
    products = {
        name: replace(each, table=_with_columns_of(waiting[name].table, each.table)) if name in waiting else each
        for name, each in project.products.items()
    }
    copies = dict(project.copies)
    for name, published in waiting.items():
        unreleased = set(project.tables[name].column_names) - set(published.table.column_names)
        for copy in published.project.copies.values():
            if copy.name in copies and name in copy.products:
                copies[copy.name] = _without(unreleased, copies[copy.name], copy)
    return replace(project, products=products, copies=copies)


def _with_columns_of(old: Table, new: Table) -> Table:
    """A column that stays has today's classification."""
    today = {(each.name, each.type): each for each in new.columns}
    return replace(
        new,
        columns=tuple(today.get((each.name, each.type), each) for each in old.columns),
        rules=old.rules,
        key=old.key,
        partition_column=old.partition_column,
        amounts=old.amounts,
        comparison=old.comparison,
        contract_version=old.contract_version,
    )


def _without(unreleased: set[str], copy: Copy, earlier: Copy) -> Copy:
    """Where a copy already names a column that is not released, it goes on as it was declared before."""

    def names_one(text: str | None) -> bool:
        return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text or "", re.IGNORECASE) for name in unreleased)

    if unreleased.intersection(copy.columns or ()):
        copy = replace(copy, columns=earlier.columns)
    if names_one(copy.where) and earlier.where:
        copy = replace(copy, where=earlier.where)
    return replace(copy, query=earlier.query, expect=earlier.expect) if names_one(copy.query) else copy
