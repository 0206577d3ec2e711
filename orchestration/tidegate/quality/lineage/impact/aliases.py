"""Which names stand for the same data: by spelling, the settings, producers' symlinks and Dagster's asset keys."""

from dataclasses import dataclass, field
from functools import cached_property

from sqlalchemy import Connection, select

from tidegate.errors import suggest
from tidegate.quality.lineage import names
from tidegate.quality.lineage.index import dataset_ids
from tidegate.quality.lineage.names import Dataset
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema import lineage

_datasets, _symlinks = lineage.datasets, lineage.symlinks


def of_copy(context: Context, copy: str) -> Dataset:
    return names.own(context, f"copies/{copy}")


@dataclass
class Aliases:
    tx: Connection
    context: Context
    unknown: list[str] = field(default_factory=list)
    _joined: dict[Dataset, set[Dataset]] = field(default_factory=dict)
    _groups: dict[Dataset, dict[Dataset, int | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        context, project = self.context, self.context.project
        for name, holder in project.holders.items():
            # dagster-openlineage names an asset by its key: a source's two names, or a model's schema and name.
            path = holder.node.split(".")[2:] if name in project.feeds else [name]
            schema = holder.relation.schema.removeprefix(f"{project.target.schema}_")
            for key in (path, [schema, name]):
                self._join(names.own(context, name), names.own(context, "/".join(key)))
        for name, aliases in context.home.settings.lineage.aliases.items():
            if name not in project.tables and name not in project.copies:
                remedy = suggest(name, [*project.tables, *project.copies])
                self.unknown.append(f"The aliases of {name} have no effect: it is no feed, product or copy. {remedy}")
            ours = names.own(context, name) if name in project.tables else of_copy(context, name)
            for alias in aliases:
                self._join(ours, Dataset(alias.namespace, alias.name))

    def _join(self, one: Dataset, other: Dataset) -> None:
        self._joined.setdefault(one, set()).add(other)
        self._joined.setdefault(other, set()).add(one)

    @cached_property
    def _spellings(self) -> dict[str, set[str]]:
        """The namespaces of imported events, by their usual spelling."""
        found: dict[str, set[str]] = {}
        namespaces: list[str] = list(self.tx.scalars(select(_datasets.c.namespace).distinct()))
        for namespace in namespaces:
            found.setdefault(names.usual_namespace(namespace), set()).add(namespace)
        return found

    def _respelled(self, dataset: Dataset) -> set[Dataset]:
        usual = names.usual_namespace(dataset.namespace)
        return {Dataset(namespace, dataset.name) for namespace in (usual, *self._spellings.get(usual, ()))}

    def of_place(self, place: Dataset, product: str) -> list[Dataset]:
        """Return the names under which other tools may read a product's rows in a copy."""
        tables = [names.by_convention(place), *names.in_warehouse(self.context, place, product)]
        relative = [
            Dataset(written, table.name)
            for table in tables
            for written in self._spellings
            if names.may_mean(written, table.namespace)
        ]
        return list(dict.fromkeys([place, *tables, *relative]))

    def group(self, dataset: Dataset) -> dict[Dataset, int | None]:
        """Return all of a dataset's names, each with its number if an imported event has it."""
        if dataset not in self._groups:
            found: dict[Dataset, int | None] = {}
            waiting = {dataset}
            while waiting:
                ids = dataset_ids(self.tx, waiting)
                found |= {name: ids.get(name) for name in waiting}
                others = select(_symlinks.c.other_id).where(_symlinks.c.dataset_id.in_(ids.values()))
                rows = self.tx.execute(select(_datasets).where(_datasets.c.id.in_(others))).all() if ids else []
                joined = {
                    other for name in waiting for other in self._respelled(name).union(self._joined.get(name, ()))
                }
                waiting = (joined | {Dataset(row.namespace, row.name) for row in rows}) - found.keys()
            self._groups |= dict.fromkeys(found, found)
        return self._groups[dataset]

    def ids(self, dataset: Dataset) -> list[int]:
        return [number for number in self.group(dataset).values() if number]

    def table(self, dataset: Dataset) -> str | None:
        """Return the feed or product that a dataset is, if it is one."""
        ours = (name for name in sorted(self.group(dataset)) if name == names.own(self.context, name.name))
        return next((name.name for name in ours if name.name in self.context.project.tables), None)
