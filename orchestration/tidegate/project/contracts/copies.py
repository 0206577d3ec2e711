"""What a consumer really reads."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import PurePath

from tidegate.project.contracts.comparison_settings import ComparisonSettings
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.data_classes import DataClass
from tidegate.project.settings.cluster import is_on_s3

VARIABLE = re.compile(r"\$\{(\w+)\}")
_SERVER = re.compile(r"postgres(ql)?(\+\w+)?://.*|\$\{\w+\}", re.IGNORECASE)
_DATABASE_SUFFIXES = (".duckdb", ".ddb", ".db", ".sqlite", ".sqlite3")


class CopyFormat(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    EXCEL = "excel"
    # A table in a database file.
    DUCKDB = "duckdb"
    POSTGRESQL = "postgresql"
    ICEBERG = "iceberg"
    # Any other file, which Tidegate may be able to read.
    FILE = "file"
    # A consumer that has only a query.
    NONE = "none"


@dataclass(frozen=True)
class Address:
    kind: CopyFormat
    # A path, or a URL with its `${NAME}`s unfilled.
    location: str
    # The schema, if one is named, and the table.
    table: tuple[str, ...] = ()

    @property
    def is_remote(self) -> bool:
        """Whether it is on S3, or in an Iceberg catalog."""
        return self.kind is CopyFormat.ICEBERG or is_on_s3(self.location)


def read_address(target: str) -> Address:
    location, _, table = target.rpartition("#")
    in_a_catalog = target.startswith("iceberg://")
    has_tables = in_a_catalog or _SERVER.fullmatch(location) or location.lower().endswith(_DATABASE_SUFFIXES)
    if not (location and has_tables):
        location, table = target, ""
    written = re.findall(r'"((?:[^"]|"")+)"|([^.]+)', table)
    parts = tuple(quoted.replace('""', '"') or plain for quoted, plain in written)
    if in_a_catalog:
        return Address(CopyFormat.ICEBERG, location, parts)
    if _SERVER.fullmatch(location):
        return Address(CopyFormat.POSTGRESQL, location, parts)
    if location.lower().endswith(_DATABASE_SUFFIXES):
        return Address(CopyFormat.DUCKDB, location, parts)
    by_suffix = {".csv": CopyFormat.CSV, ".parquet": CopyFormat.PARQUET, ".xlsx": CopyFormat.EXCEL}
    kind = by_suffix.get(PurePath(target).suffix.lower(), CopyFormat.FILE) if target else CopyFormat.NONE
    return Address(kind, target)


@dataclass(frozen=True)
class Hook:
    """A command to run, or else a URL to post to."""

    command: tuple[str, ...] = ()
    url: str = ""
    headers: tuple[tuple[str, str], ...] = ()
    timeout: float = 60


@dataclass(frozen=True)
class Consent:
    """The product that says who agrees to what, its column for the person, and the copy's own."""

    table: str
    key: str
    purpose: str
    column: str


@dataclass(frozen=True)
class Copy:
    name: str
    product: str
    # As it was written, so it holds no credentials. Empty for a consumer that has only a query.
    target: str
    managed: bool = True
    owner: str | None = None
    description: str = ""
    # None stands for all.
    columns: tuple[str, ...] | None = None
    where: str | None = None
    provisional: bool = False
    # Sending it rows sets off something that cannot be undone.
    side_effects: bool = False
    escape_formulas: bool = True
    after_delivery: Hook | None = None
    # How an unmanaged copy is spelled, and how far it may differ.
    dialect: Dialect = field(default_factory=Dialect)
    comparison: ComparisonSettings = field(default_factory=ComparisonSettings)
    # Repeats the consumer's task. Each row of the answer has to meet `expect`.
    query: str | None = None
    expect: str | None = None
    # The other products that a consumer without a copy depends on.
    also_reads: tuple[str, ...] = ()
    # The highest class that it may carry.
    clearance: DataClass | None = None
    # It holds what this role sees.
    role: str | None = None
    # In PostgreSQL: the roles that get grants, row-level security and a view each.
    roles: tuple[str, ...] = ()
    # It holds only the rows of people who agree to its purpose.
    consent: Consent | None = None

    @property
    def address(self) -> Address:
        return read_address(self.target)

    @property
    def products(self) -> tuple[str, ...]:
        return self.product, *self.also_reads
