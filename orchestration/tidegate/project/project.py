"""The frozen value that a valid project is read into."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cache, cached_property, lru_cache

from pydantic import TypeAdapter

from tidegate import sql
from tidegate.errors import Problem, TidegateError, suggest
from tidegate.project.contracts.copies import Copy
from tidegate.project.contracts.rules import Severity
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import WHOLE, Calendar, Grain


@dataclass(frozen=True)
class Relation:
    schema: str
    identifier: str
    # Only where it is not the target's own.
    database: str | None = None


@dataclass(frozen=True)
class DbtTarget:
    """What a scratch database takes over from the user's profile and environment."""

    profile: str
    name: str = "tidegate"
    database: str = "warehouse"
    schema: str = "main"
    settings: tuple[tuple[str, str], ...] = ()
    extensions: tuple[str, ...] = ()
    plugins: tuple[str, ...] = ()
    module_paths: tuple[str, ...] = ()
    # As JSON.
    vars: str = "{}"
    # All that `env_var()` finds. A secret has no value here. Without a record, it finds this process's variables.
    environment: tuple[tuple[str, str | None], ...] | None = None

    def relation(self, database: str | None, schema: str, identifier: str) -> Relation:
        return Relation(schema, identifier, database if (database or "").lower() != self.database.lower() else None)

    def place(self, relation: Relation) -> tuple[str, str, str]:
        return relation.database or self.database, relation.schema, relation.identifier

    def name_of(self, relation: Relation) -> str:
        return sql.name(*self.place(relation))


@dataclass(frozen=True)
class DbtNode:
    """A model, seed or test."""

    id: str
    name: str
    file: str
    is_test: bool = False
    severity: Severity = Severity.ERROR
    # For a test: the nodes whose rows it judges.
    judges: tuple[str, ...] = ()
    # For a model: how it is built, in words.
    rebuilt: str = ""
    # Its SQL or its columns may depend on the data.
    asks_rows: bool = False
    # A fingerprint of its SQL and settings, or of a seed's file. Empty in projects that version 0.1 recorded.
    code: str = ""
    # For a test: what it counts as when dbt warns, and when dbt fails it or cannot run it.
    on_warning: Severity | None = None
    on_failure: Severity | None = None

    @property
    def rule(self) -> str:
        return f"dbt.{self.name}"

    def severity_after(self, status: str) -> Severity:
        """`status` is dbt's."""
        if status == "warn":
            return self.on_warning or (Severity.WARNING if self.severity is Severity.ERROR else self.severity)
        return (self.on_failure if status in ("fail", "error") else None) or self.severity


@dataclass(frozen=True)
class Feed:
    table: Table
    node: str
    relation: Relation

    @property
    def name(self) -> str:
        return self.table.name


@dataclass(frozen=True)
class WholeTableTest:
    """A dbt test that looks across rows, of which a build of some partitions has only a part."""

    node: str
    # The test, and the models between it and the feeds and products that it reads.
    nodes: tuple[str, ...]
    tables: tuple[str, ...]
    # It is another table's test of a reference, which this product can break by losing rows.
    refers_to_it: bool = False


@dataclass(frozen=True)
class RepeatedTest:
    """A dbt test that cannot fail unless a blocking rule of a contract does."""

    node: str
    table: str
    rule: str


@dataclass(frozen=True)
class Product:
    table: Table
    node: str
    relation: Relation
    # What its rows are made from, looking through models that are not products.
    feeds: tuple[str, ...]
    upstream: tuple[str, ...]
    # Feeds and products that only its dbt tests read.
    tested_against: tuple[str, ...]
    # Every dbt node that has to run for it, itself and its tests included.
    nodes: tuple[str, ...]
    # A fingerprint of those nodes and of its contract.
    code: str
    # A build goes on from its published rows, as a snapshot does.
    keeps_history: bool = False
    # A fingerprint of the rows from before Tidegate, which its first build goes on from.
    earlier_history: str | None = None
    whole_table_tests: tuple[WholeTableTest, ...] = ()
    repeated_tests: tuple[RepeatedTest, ...] = ()
    # Of its `nodes`: the tests that the gate or its contract judges instead, and the models that only they read.
    not_in_builds: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def has_contract(self) -> bool:
        return self.table.contract != self.node

    @property
    def is_seed(self) -> bool:
        return self.node.startswith("seed.")


@dataclass(frozen=True)
class Project:
    """Feeds come after those that they refer to, and products after those that they read."""

    digest: str
    start: date
    calendar: Calendar
    target: DbtTarget
    feeds: dict[str, Feed]
    products: dict[str, Product]
    nodes: dict[str, DbtNode]
    copies: dict[str, Copy]
    warnings: tuple[Problem, ...] = ()

    @cached_property
    def holders(self) -> dict[str, Feed | Product]:
        return {**self.feeds, **self.products}

    @cached_property
    def has_days_off(self) -> bool:
        return any(table.service.holidays or len(set(table.service.weekdays)) < 7 for table in self.tables.values())

    @cached_property
    def tables(self) -> dict[str, Table]:
        return {name: holder.table for name, holder in self.holders.items()}

    def product(self, name: str) -> Product:
        if name not in self.products:
            kind = "a feed, not a product" if name in self.feeds else "no product"
            raise TidegateError(f"{name} is {kind}. {suggest(name, self.products)}")
        return self.products[name]

    def table(self, name: str) -> Table:
        if name not in self.tables:
            raise TidegateError(f"{name} is no feed or product. {suggest(name, self.tables)}")
        return self.tables[name]

    def first_key(self, grain: Grain) -> str:
        return self.calendar.key_at(grain, self.calendar.begins_on(self.start))

    def last_key(self, name: str, now: datetime) -> str:
        """Return the latest partition that a table may have: the one under way, unless a feed looks ahead.

        A product reaches as far as the feeds behind it, so a month that is under way gives all of its days.
        """
        table = self.tables[name]
        if table.grain is None:
            return WHOLE
        keys = [table.grain.shift(self.calendar.key_at(table.grain, now), table.look_ahead)]
        for feed in self.ancestors(name) & self.feeds.keys():
            if grain := self.tables[feed].grain:
                period = self.calendar.period(grain, self.last_key(feed, now))
                keys.append(self.calendar.overlapping(table.grain, period).last)
        return max(keys)

    def is_early(self, name: str, partition: str, now: datetime) -> bool:
        table = self.tables.get(name)
        # A key from before a change of grain cannot be placed.
        return table is not None and partition > self.last_key(name, now) and table.can_hold(partition)

    def ancestors(self, name: str) -> set[str]:
        """Return every feed and product that a product is built from, at any distance."""
        found = {name}
        for product in reversed(self.products.values()):
            if product.name in found:
                found.update(product.feeds, product.upstream)
        return found - {name}

    def descendants(self, name: str) -> list[str]:
        found = [name]
        for product in self.products.values():
            if not set(found).isdisjoint((*product.feeds, *product.upstream)):
                found.append(product.name)
        return found[1:]

    def released_with(self, name: str) -> list[str]:
        """Return the other products of a product's contract."""
        contract = self.products[name].table.contract
        return [other for other in self.products if other != name and self.tables[other].contract == contract]

    def to_json(self) -> str:
        return _adapter().dump_json(self).decode()

    @staticmethod
    @lru_cache(maxsize=4)
    def from_json(content: str) -> "Project":
        return _adapter().validate_json(content)


@cache
def _adapter() -> TypeAdapter[Project]:
    return TypeAdapter(Project)
