"""What a contract's rules say, in a form that no engine has shaped yet."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field

# The rule that a file can be read at all. Every feed has it.
READABLE = "readable"
# The rule that a batch's partition has begun. It has a result only where it fails.
BEGUN = "begun"
# The rule that a load is like the table's earlier ones. A finding takes a name that says what moved.
MONITORS, FINDING_PREFIX = "monitors", "monitor."
# The SQL variable that `{partition}` stands for in a query.
PARTITION_VARIABLE = "tidegate_partition"


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


SEVERITY_WORDS = {
    "critical": Severity.ERROR,
    "error": Severity.ERROR,
    "high": Severity.ERROR,
    "major": Severity.WARNING,
    "warning": Severity.WARNING,
    "warn": Severity.WARNING,
    "medium": Severity.WARNING,
    "minor": Severity.INFO,
    "low": Severity.INFO,
    "info": Severity.INFO,
}


class Group(StrEnum):
    """Rules are shown in Dagster as one asset check for each group."""

    SCHEMA = "schema"
    KEYS = "keys"
    VALUES = "values"
    REFERENCES = "references"
    DRIFT = "drift"
    SOURCE = "source"
    CUSTOM = "custom"
    DBT = "dbt_tests"
    MONITORS = "monitors"


GROUP_DESCRIPTIONS = {
    Group.SCHEMA: "The contract's columns are there, and every value has its column's type.",
    Group.KEYS: "Keys and unique columns do not repeat.",
    Group.VALUES: "Required values are there, within their lists, ranges and patterns.",
    Group.REFERENCES: "Every reference points to a row that exists.",
    Group.DRIFT: "The partition looks like the ones before it.",
    Group.SOURCE: "Row counts and sums equal those that the source system gives.",
    Group.CUSTOM: "The contract's own SQL rules hold.",
    Group.DBT: "The dbt models build, and their tests pass.",
    Group.MONITORS: "The load is like the table's earlier ones, in ways for which nobody wrote a rule.",
}

_COMPARISONS: dict[str, tuple[str, Callable[..., bool]]] = {
    "mustBe": ("{}", operator.eq),
    "mustNotBe": ("anything but {}", operator.ne),
    "mustBeGreaterThan": ("more than {}", operator.gt),
    "mustBeGreaterOrEqualTo": ("at least {}", operator.ge),
    "mustBeLessThan": ("less than {}", operator.lt),
    "mustBeLessOrEqualTo": ("at most {}", operator.le),
    # The standard excludes the bounds.
    "mustBeBetween": ("more than {} and less than {}", lambda value, low, high: low < value < high),
    "mustNotBeBetween": ("at most {} or at least {}", lambda value, low, high: not low < value < high),
}
OPERATORS = tuple(_COMPARISONS)


@dataclass(frozen=True)
class Threshold:
    operator: str = "mustBe"
    bounds: tuple[Decimal, ...] = (Decimal(0),)
    percent: bool = False
    # In version 3.0 a rule may have several operators, which must all hold.
    also: tuple["Threshold", ...] = ()

    def allows(self, value: Decimal) -> bool:
        return _COMPARISONS[self.operator][1](value, *self.bounds) and all(each.allows(value) for each in self.also)

    def __str__(self) -> str:
        unit = "%" if self.percent else ""
        own = _COMPARISONS[self.operator][0].format(*(f"{bound:f}{unit}" for bound in self.bounds))
        return " and ".join((own, *map(str, self.also)))


@dataclass(frozen=True)
class Present:
    """The column is in the file, or in the model's result."""

    kind: Literal["present"] = "present"


@dataclass(frozen=True)
class NoNewColumns:
    kind: Literal["no_new_columns"] = "no_new_columns"


@dataclass(frozen=True)
class SameTypes:
    """A file that has types of its own gives each column the kind that the contract names."""

    kind: Literal["same_types"] = "same_types"


@dataclass(frozen=True)
class Typed:
    """Every value converts to the column's type without loss."""

    kind: Literal["typed"] = "typed"


@dataclass(frozen=True)
class InPartition:
    kind: Literal["in_partition"] = "in_partition"


@dataclass(frozen=True)
class Missing:
    """Counts rows that hold one of `values`; None stands for NULL."""

    values: tuple[str | None, ...] = (None,)
    kind: Literal["missing"] = "missing"


@dataclass(frozen=True)
class Allowed:
    """Counts values that are outside `values` or do not match `pattern`. NULL is left to `Missing`."""

    values: tuple[str, ...] | None = None
    pattern: str | None = None
    kind: Literal["allowed"] = "allowed"


@dataclass(frozen=True)
class Bound:
    """Each value, or its length, compares so with `limit`."""

    comparison: Literal[">=", ">", "<=", "<", "="]
    limit: str
    of_length: bool = False
    kind: Literal["bound"] = "bound"


@dataclass(frozen=True)
class MultipleOf:
    step: str
    kind: Literal["multiple_of"] = "multiple_of"


@dataclass(frozen=True)
class UniqueItems:
    kind: Literal["unique_items"] = "unique_items"


ValueTest = Typed | Missing | Allowed | Bound | MultipleOf
# Into each item of an array, each key or value of a map, or the property that has one of these names.
Step = Literal["items", "keys", "values"] | tuple[str, ...]


@dataclass(frozen=True)
class Nested:
    """Counts rows in whose JSON column any value at `path` fails `test`."""

    name: str
    path: tuple[Step, ...]
    # A column's type, OBJECT or ARRAY. JSON stands for any.
    type: str
    test: Annotated[ValueTest | UniqueItems, Field(discriminator="kind")]
    formats: tuple[str, ...] = ()
    timezone: str = "UTC"
    # Some property inside the column is classified, so no message quotes any.
    classified: bool = False
    kind: Literal["nested"] = "nested"


@dataclass(frozen=True)
class RowCount:
    kind: Literal["row_count"] = "row_count"


@dataclass(frozen=True)
class Unique:
    """Counts rows that repeat an earlier row's values. One with an empty part counts only if that is `nullable`."""

    columns: tuple[str, ...]
    nullable: tuple[str, ...] = ()
    whole_table: bool = False
    kind: Literal["unique"] = "unique"


@dataclass(frozen=True)
class Reference:
    columns: tuple[str, ...]
    table: str
    to_columns: tuple[str, ...]
    kind: Literal["reference"] = "reference"


@dataclass(frozen=True)
class Query:
    """One read-only statement that gives one number. `tables` are the other tables that it names."""

    statement: str
    tables: tuple[str, ...] = ()
    kind: Literal["query"] = "query"


@dataclass(frozen=True)
class Drift:
    statistic: Literal["shares", "nulls", "rows", "mean"]
    tolerance: float
    baseline: int
    by_weekday: bool = False
    # The first and last partition of a fixed second baseline, against which a slow creep shows.
    pinned: tuple[str, str] | None = None
    pinned_tolerance: float | None = None
    kind: Literal["drift"] = "drift"


@dataclass(frozen=True)
class Reconcile:
    """The source's own row count and `sums`, from a `query` on its `database` or from a control `file`."""

    sums: tuple[str, ...] = ()
    database: str | None = None
    query: str | None = None
    file: str | None = None
    tolerance: Decimal = Decimal(0)
    kind: Literal["reconcile"] = "reconcile"

    @property
    def per_file(self) -> bool:
        """Whether the totals are those of one landed file, and not of its whole partition."""
        return any(placeholder in (self.file or "") for placeholder in ("{file}", "{stem}"))


@dataclass(frozen=True)
class Unsupported:
    """A rule that Tidegate cannot run. It stays visible, as skipped."""

    reason: str
    kind: Literal["unsupported"] = "unsupported"


@dataclass(frozen=True)
class Unrunnable:
    """A rule whose SQL or pattern the engine does not understand. It is errored, and the other rules run."""

    reason: str
    remedy: str
    kind: Literal["unrunnable"] = "unrunnable"


ShapeTest = Present | NoNewColumns | SameTypes
RowTest = ValueTest | InPartition | Nested
Test = Annotated[
    ShapeTest | RowTest | RowCount | Unique | Reference | Query | Drift | Reconcile | Unsupported | Unrunnable,
    Field(discriminator="kind"),
]

_GROUPS: dict[type, Group] = {
    **dict.fromkeys((Present, NoNewColumns, SameTypes, Typed), Group.SCHEMA),
    Reconcile: Group.SOURCE,
    Unique: Group.KEYS,
    Reference: Group.REFERENCES,
    Drift: Group.DRIFT,
    Query: Group.CUSTOM,
    Unsupported: Group.CUSTOM,
    Unrunnable: Group.CUSTOM,
}


@dataclass(frozen=True)
class Rejection:
    """Up to this many failing rows, and this share of the batch, are left out so that the rest can go on."""

    rows: int
    percent: float


@dataclass(frozen=True)
class Rule:
    id: str
    test: Test
    column: str | None = None
    severity: Severity = Severity.ERROR
    threshold: Threshold = Threshold()
    dimension: str | None = None
    rejection: Rejection | None = None
    line: int = 1
    # Without `strict_contracts`, its failure is only recorded.
    strict: bool = False

    @property
    def group(self) -> Group:
        return _GROUPS.get(type(self.test), Group.VALUES)

    @property
    def other_tables(self) -> tuple[str, ...]:
        if isinstance(self.test, Reference):
            return (self.test.table,)
        return self.test.tables if isinstance(self.test, Query) else ()

    @property
    def fails_by_row(self) -> bool:
        return isinstance(self.test, RowTest | Unique | Reference | Query)

    @property
    def looks_around(self) -> bool:
        """Whether its outcome depends on more than the rows under judgement."""
        whole_table = isinstance(self.test, Unique) and self.test.whole_table
        return whole_table or isinstance(self.test, Drift | Reconcile) or bool(self.other_tables)
