"""Proposes a product's partitions and `inputWindow`, and checks them by building partitions from that window alone."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

from tidegate import sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.dbt_session import Session
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.operations.adoption.origins import differ
from tidegate.operations.adoption.samples import PARTITION, TableSample, partition_of
from tidegate.project.contracts.tables import Column, Window
from tidegate.project.dbt.features import microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.partitions import Grain

_WINDOWS = (Window(0, 0), Window(1, 0), Window(0, 1), Window(1, 1), Window(2, 0), Window(6, 0), Window(7, 0))
_MOST_CHECKED = 40


@dataclass(frozen=True)
class ProposedWindow:
    column: str
    # None if each partition has to read all of its inputs.
    window: Window | None
    checked: int
    sample: TableSample


@dataclass
class Windows:
    space: LocalWorkspace
    session: Session
    graph: Graph
    start: date
    # Of every feed and product. A proposal changes its product's.
    samples: dict[str, TableSample]
    # Of the models that were built, and of the tests that passed.
    compiled: Mapping[str, str]

    def propose(self, product: str) -> ProposedWindow | None:
        """Ask for a product only after those that it reads."""
        inside, met = self.graph.walk_up(self.graph.parents(product), self.samples)
        models = self.models({*inside, product})
        dated = [self.samples[node] for node in met if self.samples[node].grain]
        built = inside | {product}
        if not (dated and product in models and self._are_whole(dated, met) and all(map(self.is_plain, built))):
            return None
        judged = {*built, *(node for node in met if node.startswith("source."))}
        tests = [n for n in self.compiled if n.startswith("test.") and judged.intersection(self.graph.judged_by(n))]
        grain, keys, whole = dated[0].grain, dated[0].partitions, self.samples[product]
        assert grain
        reach = self._lookback_below(product, grain)
        try:
            # With a short history, a wide window would pass by holding all of it.
            for least in (each for each in _WINDOWS if 2 * (each.before + each.after + 1) <= len(keys)):
                window = Window(max(least.before, reach), max(least.after, reach))
                for column in self._date_columns(whole, grain, keys):
                    rows = f"(select *, {partition_of(column, grain)} as {PARTITION} from {whole.rows})"
                    sample = replace(whole, rows=rows, grain=grain, partitions=keys)
                    with suppress(EngineError):
                        self._narrow(product, models, met, partition_of(column, grain))
                        if checked := self._check(product, sample, window, tests):
                            self.samples[product] = sample
                            return ProposedWindow(column.name, window, checked, sample)
            return None
        finally:
            for node in (product, *met):
                self.session.bind(self.graph.relation(node), self.samples[node].for_dbt())

    def models(self, nodes: set[str]) -> list[str]:
        """Return those that a view of their compiled SQL can stand for, in the order of their build."""
        built = (node for node in self.graph.in_order(nodes) if node.startswith("model.") and node in self.compiled)
        return [node for node in built if not self.graph.is_function(node)]

    def _lookback_below(self, product: str, grain: Grain) -> int:
        """A late row that a microbatch model goes back for has to get through the products above it."""
        batched = (node for node in self.graph.of_type("model") if microbatch.is_microbatch(node["config"]))
        below = (node for node in batched if product in self.graph.walk_up([node["unique_id"]])[0])
        return max((microbatch.reach(node["config"], grain) for node in below), default=0)

    def _are_whole(self, dated: list[TableSample], met: set[str]) -> bool:
        """A partition waits for its own in each input, so a gap in one of them would never be published."""
        grain, keys = dated[0].grain, dated[0].partitions
        assert grain
        first = self.start.isoformat()[: len(keys[0])] if keys else ""
        hidden = self.graph.walk_up(node for node in met if not self.samples[node].grain)[0]
        return (
            bool(keys)
            and all(each.partitions == tuple(grain.keys(first, keys[-1])) for each in dated)
            and not any(self.samples[node].grain for node in hidden if node in self.samples)
        )

    def is_plain(self, node: str) -> bool:
        found = self.graph.nodes[node]
        return found.get("language") != "python" and not found["config"].get("post-hook")

    def _date_columns(self, sample: TableSample, grain: Grain, keys: tuple[str, ...]) -> list[Column]:
        rows, span = sample.rows, f"between {sql.text(keys[0])} and {sql.text(keys[-1])}"
        return [
            column
            for column in sample.columns
            if column.type in ("DATE", "TIMESTAMP", "TIMESTAMPTZ")
            if self.space.value(f"select bool_and(coalesce({partition_of(column, grain)} {span}, false)) from {rows}")
        ]

    def _narrow(self, product: str, models: list[str], met: set[str], partition: str) -> None:
        """Make the inputs views of one window, and the models views of their compiled SQL."""
        for node in (node for node in met if self.samples[node].grain):
            within = f"{PARTITION} between getvariable('first') and getvariable('last')"
            self.session.bind(self.graph.relation(node), self.samples[node].for_dbt(within))
        for node in models:
            own = f" where {partition} = getvariable('own')" if node == product else ""
            self.session.bind(self.graph.relation(node), f"(from (\n{self.compiled[node]}\n){own})")

    def _check(self, product: str, sample: TableSample, window: Window, tests: list[str]) -> int:
        """Return how many partitions were built again, or 0 as soon as one differs or fails a test."""
        assert sample.grain
        keys = sample.partitions[:: -1 - (len(sample.partitions) - 1) // _MOST_CHECKED]
        built = self.graph.target.name_of(self.graph.relation(product))
        for key in keys:
            bounds = {"own": 0, "first": -window.before, "last": window.after}
            for name, steps in bounds.items():
                self.space.run(f"set variable {sql.name(name)} = {sql.text(sample.grain.shift(key, steps))}")
            if differ(self.space, built, sample.for_dbt(f"{PARTITION} = {sql.text(key)}")):
                return 0
            if any(self.space.rows(f"from (\n{self.compiled[test]}\n) limit 1") for test in tests):
                return 0
        return len(keys)
