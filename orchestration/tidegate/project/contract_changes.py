"""How a contract changed, and whether its readers and writers can go on as before."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from tidegate.project.contracts import rules
from tidegate.project.contracts.tables import Column, Table

Compatibility = tuple[bool, str]
BREAKING, COMPATIBLE = True, False


@dataclass(frozen=True)
class ContractChange:
    table: str
    file: str
    message: str
    breaking: bool
    # Breaking, and the contract's major version did not rise.
    refused: bool


def changes(before: Mapping[str, Table], after: Mapping[str, Table]) -> list[ContractChange]:
    versions = {table.contract: table.contract_version for table in after.values()}
    found = []
    for name in sorted(before.keys() | after.keys()):
        old, new = before.get(name), after.get(name)
        table = new or before[name]
        version = new.contract_version if new else versions.get(table.contract, "")
        announced = old is not None and major(version) > major(old.contract_version)
        found += [
            ContractChange(name, table.file, message, breaking, breaking and not announced)
            for breaking, message in _of_table(old, new)
        ]
    return found


def major(version: str) -> int:
    digits = re.match(r"v?(\d+)", version)
    return int(digits[1]) if digits else -1


def _removal(what: str, deprecated: bool) -> Compatibility:
    return not deprecated, f"{what} is removed, {'after' if deprecated else 'without'} being deprecated"


def _of_table(old: Table | None, new: Table | None) -> Iterator[Compatibility]:
    if old is None or new is None:
        yield _removal("the table", old.deprecated) if old else (COMPATIBLE, "the table is new")
        return
    if set(old.key) != set(new.key):
        yield BREAKING, f"the key changes from {', '.join(old.key) or 'none'} to {', '.join(new.key) or 'none'}"
    for what in ("grain", "partition_column", "load"):
        if getattr(old, what) != getattr(new, what):
            yield BREAKING, f"the {what.replace('_', ' ')} changes from {getattr(old, what)} to {getattr(new, what)}"
    for column in old.columns:
        if column.name in new.column_names:
            yield from _of_column(column, new.column(column.name))
        else:
            yield _removal(column.name, column.deprecated)
    for column in new.columns:
        if column.name not in old.column_names:
            yield column.required, f"{column.name} is a new {'required' if column.required else 'optional'} column"
    yield from _of_rules(old, new)
    if old.owner != new.owner:
        yield COMPATIBLE, f"the owner changes from {old.owner} to {new.owner}"
    if old.service != new.service:
        yield COMPATIBLE, "the service levels change"
    if old.dialect != new.dialect:
        yield COMPATIBLE, "the way that its files are read changes"


def _of_column(old: Column, new: Column) -> Iterator[Compatibility]:
    if old.type != new.type:
        yield BREAKING, f"{old.name} changes its type from {old.type.lower()} to {new.type.lower()}"
    if old.timezone != new.timezone:
        yield BREAKING, f"{old.name} changes its time zone from {old.timezone} to {new.timezone}"
    if old.required != new.required:
        yield new.required, f"{old.name} becomes {'required' if new.required else 'optional'}"
    if new.deprecated and not old.deprecated:
        yield COMPATIBLE, f"{old.name} is deprecated"
    if old.description != new.description:
        yield COMPATIBLE, f"{old.name} is described differently"
    meanings = {code.value: code.meaning for code in new.codes}
    for code in old.codes:
        meaning = meanings.pop(code.value, None)
        if meaning is None:
            yield BREAKING, f"{old.name} loses the code {code.value}"
        elif _words(code.meaning) and _words(meaning) != _words(code.meaning):
            yield BREAKING, f'{old.name}: {code.value} meant "{code.meaning}", and now means "{meaning}"'
    for value in meanings:
        yield COMPATIBLE, f"{old.name} gains the code {value}"


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|[<>=]", text.casefold())


def _of_rules(old: Table, new: Table) -> Iterator[Compatibility]:
    """Leave out the rules that only restate a column, a key or a code: those changes are told above."""
    shared = {None, *(set(old.column_names) & set(new.column_names))}
    told = {"primary_key", *(f"{name}.{part}" for name in shared for part in ("present", "type", "required", "enum"))}
    before, after = (
        {
            rule.id: replace(rule, line=0)
            for rule in table.rules
            if rule.column in shared and rule.id not in told and not isinstance(rule.test, rules.InPartition)
        }
        for table in (old, new)
    )
    for name in sorted(before.keys() | after.keys()):
        if before.get(name) != after.get(name):
            how = "is new" if name not in before else "changes" if name in after else "is gone"
            yield COMPATIBLE, f"the rule {name} {how}"
