"""The links between the tables of several contracts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from tidegate.errors import Problem, nearest, suggest
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.tables import Table
from tidegate.project.documents import Problems, YamlNode
from tidegate.project.odcs.contracts import Contract, ReadingMode, read_contract


def read_tables(files: Mapping[str, bytes], problems: Problems, mode: ReadingMode | None = None) -> dict[str, Table]:
    contracts = []
    for file, content in files.items():
        with problems:
            contracts.append(read_contract(content, file, problems, mode))
    # Links into a contract that could not be read would only add false mistakes.
    whole = all(problem.warning for problem in problems)
    return link(contracts, problems if whole else Problems())


def link(contracts: Sequence[Contract], problems: Problems) -> dict[str, Table]:
    """Return all tables by name, with every name in a relationship or a query resolved."""
    tables: dict[str, Table] = {}
    files: dict[str, str] = {}
    older = [contract for contract in contracts if any(table.accept_until for table in contract.tables)]
    for contract in contracts:
        if contract in older:
            continue
        if files.setdefault(contract.id, contract.file) != contract.file:
            message = f"{files[contract.id]} has the id {contract.id} too."
            remedy = "Give each contract its own id, or give an older version `acceptUntil`."
            problems.append(Problem(contract.file, 1, message, remedy))
        for table in contract.tables:
            if twin := next((other for other in tables.values() if other.name.lower() == table.name.lower()), None):
                message = f"{table.name} is already described at {twin.file}:{twin.line}."
                remedy = "Remove one. If they are two tables, rename one and give its dbt name as physicalName."
                problems.append(table.problem(message, remedy))
            tables.setdefault(table.name, table)
    names = {key: name for contract in contracts for key, name in contract.names_by_id.items()}

    def resolved(table: Table) -> Table:
        return replace(table, rules=tuple(_resolve(rule, table, tables, names, problems) for rule in table.rules))

    linked = {name: resolved(table) for name, table in tables.items()}
    for table in (table for contract in older for table in contract.tables):
        with problems:
            current = _successor(table, linked)
            linked[table.name] = replace(current, earlier=(*current.earlier, resolved(table)))
    return linked


def _successor(table: Table, tables: dict[str, Table]) -> Table:
    place, current = YamlNode(table.file, table.line), tables.get(table.name)
    if current is None or current.contract != table.contract or current.contract_version == table.contract_version:
        message = f"{table.name} is accepted until {table.accept_until}, but no later version follows it."
        raise place.error(message, f"Add one with the id {table.contract} and another version, or remove acceptUntil.")
    paths = [each.landing and each.landing.path for each in (table, current)]
    if paths[0] != paths[1] or (table.grain, table.load) != (current.grain, current.load) or not table.landing:
        message = f"Two versions of {table.name} can be accepted side by side only if they land in the same way."
        raise place.error(message, "Give both the same path, grain and load.")
    return current


def _resolve(
    rule: Rule, table: Table, tables: dict[str, Table], names: dict[tuple[str, ...], str], problems: Problems
) -> Rule:
    place = YamlNode(table.file, rule.line)

    def table_named(written: str) -> str:
        found = nearest(names.get((written,), written) if written not in tables else written, tables, cutoff=1)
        if found is None:
            raise place.error(f"No contract describes a table {written}.", suggest(written, tables))
        return found

    def columns_named(owner: Table, written: Iterable[str]) -> tuple[str, ...]:
        found = tuple(name if name in owner.column_names else names.get((owner.name, name), name) for name in written)
        for name in found:
            if name not in owner.column_names:
                raise place.error(f"{owner.name} has no column {name}.", suggest(name, owner.column_names))
        return found

    test = rule.test
    with problems:
        if isinstance(test, rules.Query):
            return replace(rule, test=replace(test, tables=tuple(table_named(name) for name in test.tables)))
        if isinstance(test, rules.Reference):
            target = tables[table_named(test.table)]
            ends = columns_named(table, test.columns), columns_named(target, test.to_columns)
            for own, other in zip(map(table.column, ends[0]), map(target.column, ends[1]), strict=True):
                if own.type != other.type and not (own.is_numeric and other.is_numeric):
                    raise place.error(
                        f"{own.name} is {own.type.lower()}, but {target.name}.{other.name} is {other.type.lower()}.",
                        "Give both ends of the relationship one type.",
                    )
            return replace(rule, test=rules.Reference(ends[0], target.name, ends[1]))
    return rule
