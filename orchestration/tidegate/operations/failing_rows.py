"""Failing rows, read back from the store and masked."""

import shutil
from pathlib import Path

from tidegate import sql
from tidegate.engines.export_text import with_text_replaced, without_formulas
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.quality.classification.masking import Masker
from tidegate.quality.classification.patterns import REDACTED
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Result


def _readable(space: LocalWorkspace, context: Context, masker: Masker, result: Result, file: str | None) -> str:
    """Return a query for the rows as text, with a value that could not be converted shown as it was written."""
    assert result.failing
    stored = sql.read_parquet([context.store.path(result.failing)])
    columns = space.columns(stored)
    shown = [f"{sql.text(file)} as file", f"{sql.LINE} as line"] if file and sql.LINE in columns else []
    for name in columns:
        if not name.startswith(sql.RESERVED_PREFIX):
            value = f"{sql.name(name)}::varchar"
            value = f"coalesce({sql.MISTYPED}[{sql.text(name)}], {value})" if sql.MISTYPED in columns else value
            if masker.hides(name, anywhere=masker.is_foreign(result)):
                value = f"if({value} is null, null, {sql.text(REDACTED)})"
            shown.append(f"{value} as {sql.name(name + '_' if shown and name.lower() in ('file', 'line') else name)}")
    return f"select {', '.join(shown)} from {stored}"


def failing_rows(
    context: Context, table: str, result: Result, file: str | None, limit: int
) -> list[dict[str, str | int | None]]:
    if not result.failing:
        return []
    masker = masker_for(context, table)
    with open_workspace() as space:
        names, found = space.stream(f"{_readable(space, context, masker, result, file)} limit {int(limit)}")
        rows = [[masker.said(cell) if isinstance(cell, str) else cell for cell in row] for row in found]
        return [dict(zip(names, row, strict=True)) for row in rows]


def export_failing_rows(context: Context, table: str, results: list[Result], file: str | None, path: Path) -> int:
    """Write every failing row of every rule to a CSV file, and return how many there are."""
    masker = masker_for(context, table)
    with open_workspace() as space:
        parts = [
            f"select {sql.text(result.rule)} as broken_rule, * from ({_readable(space, context, masker, result, file)})"
            for result in results
            if result.failing
        ]
        rows = " union all by name ".join(parts or ["select '' as broken_rule where false"])
        rows, written = with_text_replaced(space, f"({rows})", without_formulas), space.new_file(".csv")
        count = int(space.value(f"copy {rows} to {sql.text(str(written))} (format csv, header)"))
        shutil.copyfile(written, path)
    return count
