"""A contract's schema object, as Tidegate understands it."""

from dataclasses import dataclass, field, replace
from datetime import date
from enum import StrEnum
from typing import Any

from tidegate.errors import Problem, TidegateError, suggest
from tidegate.project.contracts.comparison_settings import ComparisonSettings
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.rules import Rule
from tidegate.project.contracts.service_levels import ServiceLevels
from tidegate.project.data_classes import DataClass, PersonalPattern
from tidegate.project.partitions import Grain, grain_of

# Under `compensate`, readers get this column too: 0 in a row as first published, then 1, 2, ... for each key.
ADJUSTMENT = "tidegate_adjustment"
# In a column's formats: a year of two digits from 2000 on, as in the JDK. With %y, 69 is 1969.
YEAR_FROM_2000 = "%Ey"
# The names of a table and of one of its columns.
TableColumn = tuple[str, str]


class VersionPolicy(StrEnum):
    REPLACE = "replace"
    REVISE = "revise"
    COMPENSATE = "compensate"


class Load(StrEnum):
    APPEND = "append"
    UPSERT = "upsert"
    SNAPSHOT = "snapshot"


@dataclass(frozen=True)
class Code:
    value: str
    meaning: str = ""


@dataclass(frozen=True)
class Column:
    name: str
    # One of VARCHAR, BOOLEAN, SMALLINT, INTEGER, BIGINT, DECIMAL(p,s), DOUBLE, DATE, TIME, TIMESTAMP, TIMESTAMPTZ
    # and JSON.
    type: str = "VARCHAR"
    required: bool = False
    description: str = ""
    classification: str | None = None
    deprecated: bool = False
    codes: tuple[Code, ...] = ()
    # Other headers under which a file may carry it.
    aliases: tuple[str, ...] = ()
    # Accepted spellings of a date or time besides ISO 8601, as strptime patterns, tried in order.
    formats: tuple[str, ...] = ()
    # The zone of its wall times: of a TIMESTAMPTZ that is written without an offset, and of every TIMESTAMP.
    timezone: str = "UTC"
    # The DuckDB type in which models and the warehouse get it, where contracts have no word for that.
    native: str | None = None
    # A feed's typed rows leave it empty.
    dropped: bool = False
    # What the scan is to pass over here.
    may_hold: tuple[PersonalPattern, ...] = ()
    line: int = 1

    @property
    def is_numeric(self) -> bool:
        return self.type.startswith(("SMALLINT", "INTEGER", "BIGINT", "DECIMAL", "DOUBLE"))

    @property
    def is_temporal(self) -> bool:
        return self.type.startswith(("DATE", "TIME"))


@dataclass(frozen=True)
class Window:
    """How many partitions before and after its own a product partition is built from."""

    before: int = 0
    after: int = 0


@dataclass(frozen=True)
class DltTable:
    """A table that dlt loads."""

    dataset: str
    table: str
    # For a nested table: those above it, from the root down.
    parents: tuple[str, ...] = ()
    # Whether an empty root table counts as loaded. It looks the same while dlt is replacing its rows.
    may_be_empty: bool = False


@dataclass(frozen=True)
class Landing:
    """Where a feed's files arrive. `path` may hold `{partition}`, `*` and `?`."""

    path: str
    format: str
    line: int = 1
    # For a feed that is extracted: `path` is then the database, and this gives one partition's rows.
    query: str | None = None
    # How many of the latest partitions each run extracts again, to catch late changes.
    lookback: int = 0
    dlt: DltTable | None = None
    # Whether S3 is reached with the dbt profile's secrets.
    dbt_secrets: bool = False


@dataclass(frozen=True)
class CatalogEntry:
    """What helps people to find a table. A term is a `businessName`."""

    domain: str = ""
    tags: tuple[str, ...] = ()
    term: str = ""
    column_tags: dict[str, tuple[str, ...]] = field(default_factory=dict)
    column_terms: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    rules: tuple[Rule, ...] = ()
    key: tuple[str, ...] = ()
    grain: Grain | None = None
    partition_column: str | None = None
    window: Window | None = None
    load: Load = Load.APPEND
    # How many partitions after the one under way a feed may deliver.
    look_ahead: int = 0
    policy: VersionPolicy = VersionPolicy.REPLACE
    # Under `compensate`: the columns that add up.
    amounts: tuple[str, ...] = ()
    landing: Landing | None = None
    dialect: Dialect = field(default_factory=Dialect)
    comparison: ComparisonSettings = field(default_factory=ComparisonSettings)
    # What dbt calls it, where that is not `name`.
    physical_name: str | None = None
    contract: str = ""
    contract_version: str = ""
    deprecated: bool = False
    # Whether it was read as under `strict_contracts`.
    strict: bool = False
    # For a product: whether `versioned_changes` is set, and whether its owner has to approve a breaking change.
    versioned: bool = False
    needs_approval: bool = False
    # Older versions of a feed's contract that are still accepted, each until its `accept_until`.
    earlier: tuple["Table", ...] = ()
    accept_until: date | None = None
    service: ServiceLevels = field(default_factory=ServiceLevels)
    # The `reconcile` custom property, as it was written.
    declared: dict[str, Any] = field(default_factory=dict)
    owner: str | None = None
    tier: int | None = None
    # The highest class that a product may carry.
    clearance: DataClass | None = None
    description: str = ""
    listing: CatalogEntry = field(default_factory=CatalogEntry)
    # A fingerprint of all that decides how rows are read and judged; wording and layout are left out.
    digest: str = ""
    file: str = ""
    line: int = 1

    @property
    def is_extracted(self) -> bool:
        return self.landing is not None and self.landing.query is not None

    @property
    def row_order(self) -> tuple[str, ...]:
        """A version's rows have a fixed order, so that the same rows give the same file and are stored once."""
        return tuple(dict.fromkeys((*self.key, *self.column_names)))

    @property
    def series(self) -> str:
        """For the store: its name if each load is the whole table, and so tends to be much like the last."""
        return self.name if self.grain is None or self.load is Load.SNAPSHOT else ""

    @property
    def column_names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def as_read(self) -> "Table":
        """The table that readers and copies get."""
        if self.policy is not VersionPolicy.COMPENSATE:
            return self
        columns = (*self.columns, Column(ADJUSTMENT, "INTEGER", required=True))
        return replace(self, columns=columns, key=(*self.key, ADJUSTMENT) if self.key else ())

    def can_hold(self, partition: str) -> bool:
        return (grain_of(partition) if partition else None) is self.grain

    def column(self, name: str) -> Column:
        if found := next((column for column in self.columns if column.name == name), None):
            return found
        raise TidegateError(f"{self.name} has no column {name}. {suggest(name, self.column_names)}")

    def problem(self, message: str, remedy: str, *, warning: bool = False) -> Problem:
        return Problem(self.file, self.line, message, remedy, warning)
