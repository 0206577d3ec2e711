"""A copy's own columns and rows, as SQL. Writing and verifying share it."""

from dataclasses import replace

from tidegate import sql
from tidegate.engines.export_text import with_text_replaced, without_formulas
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.labels.snapshots import ReleaseSnapshot
from tidegate.project.contracts.copies import Copy, CopyFormat
from tidegate.project.contracts.tables import Table
from tidegate.project.contracts.types import as_native
from tidegate.quality.classification.copy_access import CopyAccess
from tidegate.storage.store.files import Store


def rows_for(space: LocalWorkspace, store: Store, snapshot: ReleaseSnapshot, copy: Copy, terms: CopyAccess) -> str:
    """Return a relation of what the copy holds, with text spelled as its format needs."""
    rows = snapshot.rows(store, copy.product)
    rows = terms.consents.over(rows, snapshot.project, store) if terms.consents else rows
    columns = copy.columns or snapshot.project.tables[copy.product].as_read.column_names
    rows = f"({terms.select(f'(from {rows} where {copy.where})' if copy.where else rows, columns)})"
    if copy.where or terms.view or terms.grantees:
        # Only conditions are read in the project's zone. Instants are written in UTC.
        space.run(f"set TimeZone = {sql.text(snapshot.project.calendar.timezone)}")
        rows = sql.read_parquet([space.write_parquet(f"from {rows}")])
        space.run("set TimeZone = 'UTC'")
    if copy.name == WAREHOUSE:
        return _as_read_back(space, snapshot.project.tables[copy.product], rows)
    if copy.address.kind is CopyFormat.CSV and copy.managed and copy.escape_formulas:
        return with_text_replaced(space, rows, without_formulas)
    return rows


def _as_read_back(space: LocalWorkspace, table: Table, rows: str) -> str:
    """The warehouse has dbt's own types, and is read through Parquet, where wide integers are decimals anyway."""
    typed = tuple(each for each in table.columns if each.native and not each.type.startswith("DECIMAL"))
    if not typed:
        return rows
    return sql.read_parquet([space.write_parquet(f"from {as_native(replace(table, columns=typed), rows)}")])
