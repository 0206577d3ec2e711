"""The `reconcile` custom property: how a product's rows are meant to differ from those that it is built from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local import syntax
from tidegate.errors import InvalidProject, Problem, suggest
from tidegate.project.contracts.tables import Table
from tidegate.project.documents import Section, YamlNode, read_model
from tidegate.project.project import Product, Project


class DeclaredDifference(Section):
    # A condition that the rows which are kept meet.
    filter: str | None = None
    # Columns of the source. Of rows that agree in them, the first by `order` is kept.
    deduplicate: tuple[str, ...] | None = Field(default=None, min_length=1)
    order: str | None = None
    # Columns of the product. Both sides are grouped by them, and their other columns are summed.
    aggregate: tuple[str, ...] | None = None
    reason: str = Field(min_length=1)

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if [self.filter, self.deduplicate, self.aggregate].count(None) != 2 or self.filter == "":
            raise ValueError("Give one of filter, deduplicate and aggregate")
        if self.order and not self.deduplicate:
            raise ValueError("Only deduplicate takes an order")
        return self


class Declaration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    source: str = Field(alias="from")
    differences: tuple[DeclaredDifference, ...] = ()
    # Columns of the product, each with its value in a row of the source. Default: those of the same name.
    columns: dict[str, str] = {}


@dataclass(frozen=True)
class Reconciliation:
    """A declaration, with its defaults filled in."""

    source: Table
    # Filters and deduplications, in order.
    steps: tuple[DeclaredDifference, ...]
    aggregation: DeclaredDifference | None
    columns: dict[str, str]
    # Empty if rows have to be compared whole.
    key: tuple[str, ...]

    def after(self, steps: int, rows: str) -> str:
        """Return the source's rows as the product's columns, once the first `steps` have been taken."""
        for step in self.steps[:steps]:
            if step.deduplicate:
                # The remaining columns break ties, so that every reading keeps the same row.
                order = ", ".join(filter(None, (step.order, sql.names(self.source.column_names))))
                first = f"row_number() over (partition by {sql.names(step.deduplicate)} order by {order}) = 1"
                rows = f"(select * from {rows} qualify {first})"
            else:
                rows = f"(select * from {rows} where (\n{step.filter}\n))"
        values = ", ".join(f"(\n{value}\n) as {sql.name(name)}" for name, value in self.columns.items())
        return f"(select {values} from {rows})"

    def grouped(self, rows: str) -> str:
        """Bring rows with the product's columns to the level at which they are compared."""
        if not self.aggregation:
            return f"(select {sql.names(self.columns)} from {rows})"
        values = (
            sql.name(name) if name in self.key else f"sum({sql.name(name)}) as {sql.name(name)}"
            for name in self.columns
        )
        return f"(select {', '.join(values)} from {rows} group by all)"


def reconciliation(project: Project, product: Product) -> Reconciliation | None:
    """Return what a product declares, if anything. Raises `InvalidProject`."""
    table, sources = product.table, (*product.feeds, *product.upstream)
    if not table.declared:
        return None
    place = YamlNode(table.file, table.line)
    declared = read_model(Declaration, place, table.declared)
    if declared.source not in sources:
        raise place.error(f"{table.name} does not read {declared.source} itself.", suggest(declared.source, sources))
    source = project.tables[declared.source]
    steps = tuple(each for each in declared.differences if each.aggregate is None)
    if steps != declared.differences[: len(steps)] or len(declared.differences) > len(steps) + 1:
        raise place.error(f"{table.name} declares a difference after its aggregate.", "Put the aggregate last.")
    aggregation = next(iter(declared.differences[len(steps) :]), None)
    dated = (table.partition_column,) if table.partition_column else ()
    groups = tuple(dict.fromkeys((*dated, *(aggregation.aggregate or ())))) if aggregation else ()
    alike = [
        column.name
        for column in table.columns
        if column.name in source.column_names and (column.is_numeric or not aggregation)
    ]
    named = (*dated, *groups, *(() if declared.columns else alike))
    columns = {name: sql.name(name) for name in named} | declared.columns
    for name in columns:
        if name not in table.column_names:
            raise place.error(f"{table.name} has no column {name} to reconcile.", suggest(name, table.column_names))
        if name not in declared.columns and name not in source.column_names:
            raise place.error(f"{source.name} has no column {name}.", "Say under `columns` how it is worked out.")
        if aggregation and name not in groups and not table.column(name).is_numeric:
            raise place.error(f"{name} is no number, so it cannot be summed.", "List it under `aggregate`.")
    if not columns.keys() - set(groups):
        raise place.error(f"{table.name} has nothing to hold to {source.name}.", "List some `columns`.")
    key = groups if aggregation else table.key if set(table.key) <= columns.keys() else ()
    return Reconciliation(source, steps, aggregation, columns, key)


def problems(project: Project) -> Iterator[Problem]:
    for feed in project.feeds.values():
        if feed.table.declared:
            message = f"{feed.name} is a feed, so it is built from nothing that it could be reconciled with."
            yield feed.table.problem(message, "Move `reconcile` to a product's contract.")
    for product in project.products.values():
        place = YamlNode(product.table.file, product.table.line)
        try:
            if each := reconciliation(project, product):
                for text in filter(None, (*each.columns.values(), *(step.filter for step in each.steps))):
                    expression(place, text)
                rows = each.grouped(each.after(len(each.steps), sql.name(each.source.name)))
                check_select(place, f"`reconcile` of {product.name}", f"select * from {rows}", [each.source])
        except InvalidProject as invalid:
            yield from invalid.problems


def expression(place: YamlNode, text: str) -> str:
    """Return one SQL expression in brackets, which a comment at its end cannot swallow."""
    try:
        syntax.check_expression(text)
    except EngineError as error:
        message = f"`{text}` is not one SQL expression: {error.headline}."
        raise place.error(message, "Write it in DuckDB's dialect.") from None
    return f"(\n{text}\n)"


def check_select(place: YamlNode, what: str, statement: str, tables: Sequence[Table]) -> None:
    """Raise `InvalidProject` unless the statement runs on these tables, and reads nothing else."""
    columns = {
        table.name: ", ".join(f"{sql.name(each.name)} {each.type}" for each in table.columns) for table in tables
    }
    try:
        if len(syntax.selects(statement)) != 1:
            raise place.error(f"The {what} is several statements.", "Remove the semicolon.")
        syntax.run_without_files(
            [*(f"create table {sql.name(name)} ({its})" for name, its in columns.items()), statement]
        )
    except EngineError as error:
        message = f"The {what} cannot be run: {str(error).rstrip('.')}."
        raise place.error(message, f"It can read only {', '.join(columns)}.") from None
