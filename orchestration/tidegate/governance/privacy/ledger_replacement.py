"""Swaps values and keys of stored files in the ledger, in whichever table and column they stand."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, delete, false, func, or_, select, update

from tidegate.pipeline.intake.erased.replacement import Swap
from tidegate.storage.context import Context
from tidegate.storage.ledger import file_references, schema
from tidegate.storage.ledger.schema import governance
from tidegate.storage.ledger.schema.incidents import pins
from tidegate.storage.records import audit_log
from tidegate.storage.store.files import KEY

_AUDIT_WORDING = ("actor", "subject", "reason", "statement")


@dataclass(frozen=True)
class LedgerReplacement:
    swap: Swap
    # By stem.
    moved: Mapping[str, str]
    # Their pins go on naming the files as they were.
    held_incidents: Collection[int] = ()

    def text(self, text: str) -> str:
        return KEY.sub(lambda key: self.moved.get(key[0], key[0]), self.swap.text(text))

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        return self.text(value) if isinstance(value, str) else value


@dataclass(frozen=True)
class LedgerCell:
    column: Column[Any]
    # The row's primary key, by column name.
    row: dict[str, Any]
    value: Any


def cells_to_change(tx: Connection, rewording: LedgerReplacement) -> Iterator[LedgerCell]:
    """Reading the whole ledger is slow, so this is for a reading transaction."""
    # Under another name, a landed file would be taken in a second time.
    for table, columns, text in file_references.text_columns(schema.batches.c.name):
        tests = [func.lower(text).contains(needle, autoescape=True) for needle in rewording.swap.needles]
        tests += [text.like(file_references.LOOKS_LIKE_A_KEY)] if rewording.moved else []
        for row in tx.execute(select(table).where(or_(false(), *tests))).mappings():
            for column in columns:
                is_held = column is pins.c.files and row["incident_id"] in rewording.held_incidents
                if not is_held and rewording.value(value := row[column.name]) != value:
                    yield LedgerCell(column, {key.name: row[key.name] for key in table.primary_key}, value)


def change(tx: Connection, context: Context, rewording: LedgerReplacement, cells: Collection[LedgerCell]) -> None:
    entries = {cell.row["id"] for cell in cells if cell.column.table is governance.audit_log}
    reworded = [
        replace(entry, **{name: rewording.value(getattr(entry, name)) for name in _AUDIT_WORDING})
        for number in sorted(entries)
        for entry in audit_log.entries(tx, governance.audit_log.c.id == number)
    ]
    if reworded:
        audit_log.reword(tx, context, reworded)
    # A row's key changes last, since its other cells are found by it.
    for cell in sorted(cells, key=lambda cell: cell.column.primary_key):
        if cell.column.table is not governance.audit_log:
            _change_cell(tx, cell, rewording.value)


def _change_cell(tx: Connection, cell: LedgerCell, reworded: Callable[[Any], Any]) -> None:
    table = cell.column.table

    def at(row: Mapping[str, Any]) -> list[ColumnElement[bool]]:
        return [table.c[name] == value for name, value in row.items()]

    # It may have changed since it was read.
    new = reworded(tx.scalar(select(cell.column).where(*at(cell.row))))
    twin = select(cell.column).where(*at(cell.row | {cell.column.name: new}))
    if cell.column.primary_key and new is not None and tx.execute(twin).first():
        tx.execute(delete(table).where(*at(cell.row)))
    else:
        tx.execute(update(table).where(*at(cell.row)).values({cell.column.name: new}))
