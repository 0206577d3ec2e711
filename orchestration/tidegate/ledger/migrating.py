"""Brings a ledger to the current format. Imported only when there is something to do: Alembic is slow to load."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from tidegate.errors import TidegateError
from tidegate.ledger import schema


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
