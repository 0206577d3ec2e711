"""Brings a ledger to the current format. Imported only when there is something to do: Alembic is slow to load."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from tidegate import sql
from tidegate.errors import TidegateError
from tidegate.storage.ledger import schema


def alembic_config(tx: Connection) -> Config:
    config = Config(attributes={"connection": tx})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    return config


def migrate(tx: Connection, current: str | None) -> None:
    config = alembic_config(tx)
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    if current is not None and current not in known:
        raise TidegateError(
            f"The ledger has format {current}, and this Tidegate knows formats up to {schema.REVISION}. "
            "It was left untouched. Upgrade Tidegate."
        )
    command.upgrade(config, "head")
    if tx.dialect.name == "postgresql":
        _sort_text_by_bytes(tx)


def _sort_text_by_bytes(tx: Connection) -> None:
    """As SQLite and Python do. A language's order skips punctuation, and would put batches in another order."""
    by_language = tx.exec_driver_sql(
        "select table_name, array_agg(column_name::text) as names from information_schema.columns "
        "where table_schema = current_schema() and data_type = 'text' and collation_name is null group by 1"
    )
    known = schema.every_table().tables
    for row in by_language.mappings().all():
        if (table := row["table_name"]) in known:
            changes = ", ".join(f'alter {sql.name(column)} type text collate "C"' for column in row["names"])
            tx.exec_driver_sql(f"alter table {sql.name(table)} {changes}")
