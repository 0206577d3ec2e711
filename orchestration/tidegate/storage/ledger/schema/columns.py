"""The kinds of column that the ledger's tables share."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Column, DateTime, Dialect, ForeignKey, Integer, MetaData, Table, Text, TypeDecorator


class Moment(TypeDecorator[datetime]):
    """An instant. SQLite keeps no zone, so every instant goes in and comes out as UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)


def table(name: str, *parts: Any) -> Table:
    return Table(name, metadata, *parts)


def id_table(name: str, *parts: Any) -> Table:
    """The database numbers its rows, in a first column `id`."""
    return table(name, Column("id", Integer, primary_key=True), *parts)


def keys(*names: str) -> list[Column[str]]:
    return [Column(name, Text, primary_key=True) for name in names]


def required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def texts(*names: str) -> list[Column[str]]:
    return required(Text, *names)


def link(name: str, target: str, **options: Any) -> Column[Any]:
    return Column(name, ForeignKey(target), **{"nullable": False, **options})


def moment(name: str) -> Column[datetime]:
    return Column(name, Moment, nullable=False)
