"""The columns that models give when no contract narrows them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

from tidegate import sql
from tidegate.engines.local.dbt_session import Session
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.source_columns import SourceColumn, match
from tidegate.engines.relations import stored_rows
from tidegate.errors import InvalidProject
from tidegate.operations.adoption.drafts import DraftColumn, DraftContract
from tidegate.operations.adoption.guesses import guess_personal
from tidegate.operations.adoption.samples import take
from tidegate.operations.adoption.updates.column_changes import Observed
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.contracts.types import as_native, column_of, no_native_rows
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.parsing import ParsedDbt, dbt_problem
from tidegate.project.dbt.table_matching import keeps_history
from tidegate.project.dbt.variables import without_secrets
from tidegate.project.settings.settings_file import Settings


@dataclass(frozen=True)
class BuiltModels:
    space: LocalWorkspace
    graph: Graph
    settings: Settings

    def build(
        self, dbt: ParsedDbt, owners: Mapping[str, Table], nodes: Collection[str], rows: Mapping[str, str]
    ) -> None:
        """Build `nodes` on the stored `rows` of the other tables. Each reads the others' columns as they come."""
        graph = self.graph
        session = Session(self.space, graph.target, self.settings.timezone)
        inside, met = graph.walk_up(nodes, owners.keys() - set(nodes))
        for node in met:
            table = owners[node]
            session.bind(graph.relation(node), as_native(table, rows.get(table.name) or stored_rows(table, ())))
        for node in (node for node in nodes if keeps_history(graph, node, self.settings.history)):
            # dbt decides what becomes of the columns of a table that is there already.
            session.bind(graph.relation(node), no_native_rows(owners[node]), "table")
        results = session.build(dbt, inside, read_afterwards=nodes)[1]
        if failed := [ran for ran in results if ran.status == "error"]:
            raise InvalidProject(
                dbt_problem(
                    without_secrets(ran.message, graph.target),
                    graph.sources,
                    graph.file(graph.nodes[ran.node.unique_id]),
                )
                for ran in failed
            )

    def _rows(self, node: str) -> str:
        return self.graph.target.name_of(self.graph.relation(node))

    def _columns(self, node: str) -> dict[str, Column]:
        types = self.space.columns(self._rows(node)).items()
        return {name: column_of(name, type) for name, type in types if not name.startswith(sql.RESERVED_PREFIX)}

    def observe(self, node: str, table: Table) -> Observed:
        columns = self._columns(node)
        own = {
            field.header: name
            for name, field in match([SourceColumn(n, "") for n in columns], table, table.name).items()
        }
        said = {name.lower(): each["description"].strip() for name, each in self.graph.nodes[node]["columns"].items()}
        new = [DraftColumn(each, said.get(name.lower(), "")) for name, each in columns.items() if name not in own]
        if new:
            sample = take(self.space, self._rows(node), [each.column for each in new])
            guess_personal(self.space, DraftContract(table.name, new, []), sample)
        absent = [name for name in table.column_names if name not in own.values()]
        return Observed([own.get(name, name) for name in columns], {each.column.name: each for each in new}, absent)

    def retyped(self, node: str, table: Table, renamed: Mapping[str, str]) -> Iterator[Column]:
        """A contract may narrow a model's type on purpose. It has to follow only where a value no longer fits."""
        columns = self._columns(node)
        kept = tuple(replace(each, name=renamed.get(each.name, each.name)) for each in table.columns)
        differing = tuple(each for each in kept if each.name in columns and columns[each.name].type != each.type)
        if differing:
            rows = f"(select {sql.names(each.name for each in differing)} from {self._rows(node)})"
            typed = conform(self.space, rows, replace(table, columns=differing)).relation
            misfits = self.space.rows(f"select distinct unnest(map_keys({sql.MISTYPED})) from {typed} order by 1")
            yield from (columns[name] for (name,) in misfits)
