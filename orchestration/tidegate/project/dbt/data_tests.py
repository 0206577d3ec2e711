"""Where each dbt data test is judged: by a rule of a contract that repeats it, in a build, or on whole tables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule, Severity, Threshold
from tidegate.project.contracts.tables import Column, Load, Table
from tidegate.project.dbt.features import constraints
from tidegate.project.dbt.graph import Graph
from tidegate.project.project import DbtNode, Feed, Product, RepeatedTest, WholeTableTest

# Those that no failing rows can meet.
_ABOVE_NONE = r"!=0|<>0|>\d+|>=[1-9]\d*"
_REFERENCES = ("relationships", "dbt_utils.relationships_where", "foreign_key constraint")


def with_tests_placed(
    graph: Graph, feeds: Mapping[str, Feed], products: Mapping[str, Product], nodes: Mapping[str, DbtNode]
) -> dict[str, Product]:
    holders: list[Feed | Product] = [*feeds.values(), *products.values()]
    tests = {name: node for name, node in nodes.items() if graph.nodes[name]["resource_type"] == "test"}
    placer = _Placer(graph, {each.node: each for each in holders}, tests)
    return {name: placer.placed(product) for name, product in products.items()} if tests else dict(products)


@dataclass
class _Placer:
    graph: Graph
    # By their nodes.
    holders: Mapping[str, Feed | Product]
    tests: Mapping[str, DbtNode]

    def placed(self, product: Product) -> Product:
        own = [test for test in product.nodes if test in self.tests]
        repeated = [found for test in own if (found := self._repeated(test, product))]
        # A feed's rule stands in only if it has judged every batch, which the ledger knows.
        in_contract = {each.node for each in repeated if each.table == product.name}
        whole = [self._whole(test) for test in own if test not in in_contract and self._needs_whole(test, product)]
        elsewhere = in_contract | {each.node for each in whole}
        # The models that only those tests read are not built either.
        theirs = self.graph.walk_up(elsewhere, self.holders)[0]
        kept = [*self.graph.parents(product.node), *(node for node in product.nodes if node not in theirs)]
        referring = [
            replace(self._whole(test), refers_to_it=True)
            for test in self.tests
            if test not in own and self._kinds[test] in _REFERENCES and product.node in self.graph.parents(test)
        ]
        return replace(
            product,
            repeated_tests=tuple(repeated),
            whole_table_tests=(*whole, *referring),
            not_in_builds=tuple(sorted(theirs - self.graph.walk_up(kept, self.holders)[0])),
        )

    @cached_property
    def _kinds(self) -> dict[str, str | None]:
        from tidegate.project.dbt.row_tests import known_test

        known = {test: known_test(self.graph, self.graph.nodes[test]) for test in self.tests}
        return known | {test: f"{each.kind} constraint" for test, each in self._constraints.items()}

    @cached_property
    def _constraints(self) -> dict[str, constraints.Constraint]:
        """By the tests that stand for them."""
        return {
            test: each
            for test in self.tests
            if (about := constraints.about(self.graph.nodes[test]))
            for each in constraints.enforced(self.graph.nodes[about["model"]])
            if (each.column, each.position) == (about["column"], about["position"])
        }

    def _whole(self, test: str) -> WholeTableTest:
        inside, met = self.graph.walk_up([test], self.holders)
        return WholeTableTest(test, tuple(sorted(inside)), tuple(sorted(self.holders[node].name for node in met)))

    def _needs_whole(self, test: str, product: Product) -> bool:
        from tidegate.project.dbt.row_tests import takes_rows_singly

        inside, met = self.graph.walk_up([test], self.holders)
        if not any(_is_built_in_part(self.holders[node].table, product) for node in met):
            return False
        return not all(takes_rows_singly(self.graph, node) for node in inside)

    def _repeated(self, test: str, product: Product) -> RepeatedTest | None:
        """Find a rule that fails whenever the test does, and with no less effect."""
        from tidegate.project.dbt.row_tests import counts_rows

        known = self.tests[test]
        holder = self.holders.get(known.judges[0]) if len(known.judges) == 1 else None
        if holder is None or (isinstance(holder, Product) and holder is not product):
            return None
        if not counts_rows(self.graph.nodes[test], _ABOVE_NONE):
            return None
        # Even a test that warns can be made to fail by dbt's `warn_error`.
        rule = next(filter(_always_blocks, self._as_strict(test, holder)), None)
        return RepeatedTest(test, holder.name, rule.id) if rule else None

    def _as_strict(self, test: str, holder: Feed | Product) -> Iterator[Rule]:
        kind, table = self._kinds[test], holder.table
        given = (self.graph.nodes[test].get("test_metadata") or {}).get("kwargs", {})
        names = self._constraints[test].columns if test in self._constraints else [given.get("column_name")]
        named = set(_names(table, names))
        column = _column(table, names[0]) if len(names) == 1 else None
        for rule in table.rules:
            is_its = column is not None and rule.column == column.name
            match kind, rule.test:
                case "not_null" | "not_null constraint", rules.Missing(values) if is_its and None in values:
                    yield rule
                case "unique" | "unique constraint", rules.Unique(columns, _, True) if named >= {*columns}:
                    yield rule
                case "primary_key constraint", rules.Unique(columns, _, True) if named >= {*columns}:
                    if named <= _never_empty(table) - {None}:
                        yield rule
                case "dbt_utils.unique_combination_of_columns", rules.Unique(columns, nullable, True):
                    parts = [_column(table, name) for name in given.get("combination_of_columns") or ()]
                    # To that test, two empty values are the same.
                    if {*columns} <= {each.name for each in parts if each} & {*nullable, *_never_empty(table)}:
                        yield rule
                case "accepted_values", rules.Allowed(values, None) if column and is_its and values is not None:
                    if {*map(str, accepted_values(column, given))} >= {*values}:
                        yield rule
                # A batch is judged once, and what it refers to may go later.
                case "relationships" | "foreign_key constraint", rules.Reference(columns, name, to):
                    parents = [self.holders.get(node) for node in self.graph.parents(test) if node != holder.node]
                    for other in (each.table for each in parents if each and each.name == name):
                        pairs = _names(table, names), _names(other, self._referred_columns(test, given))
                        if isinstance(holder, Product) and pairs == (columns, to):
                            yield rule

    def _referred_columns(self, test: str, given: Mapping[str, object]) -> Sequence[object]:
        if test not in self._constraints:
            return [given.get("field")]
        target = constraints.reference(self.graph.manifest, self._constraints[test])
        return target.columns if target else []


def _always_blocks(rule: Rule) -> bool:
    return rule.severity is Severity.ERROR and rule.threshold == Threshold()


def _never_empty(table: Table) -> set[str | None]:
    blocking = filter(_always_blocks, table.rules)
    return {rule.column for rule in blocking if isinstance(rule.test, rules.Missing) and None in rule.test.values}


def _is_built_in_part(table: Table, product: Product) -> bool:
    """Tell whether a build of some of a product's partitions can lack rows of a table."""
    if table.name == product.name:
        return table.grain is not None
    is_input = table.name in (*product.feeds, *product.upstream)
    return bool(is_input and product.table.window and table.grain and table.load is Load.APPEND)


def _column(table: Table, name: object) -> Column | None:
    return next((each for each in table.columns if each.name.lower() == str(name).strip('"').lower()), None)


def _names(table: Table, written: Sequence[object]) -> tuple[str | None, ...]:
    return tuple(found.name if (found := _column(table, name)) else None for name in written)


def accepted_values(column: Column, given: Mapping[str, object]) -> tuple[str | int, ...]:
    """Return the values that an `accepted_values` test allows, or none unless the meaning of each in SQL is plain."""
    values = given.get("values")
    if not isinstance(values, list) or not all(type(value) in (str, int) for value in values):
        return ()
    if column.type == "VARCHAR" and given.get("quote", True):
        # dbt writes each between quotes as it is, so a quote in a value is doubled.
        texts = list(map(str, values))
        is_plain = not any("{{" in text or "'" in text.replace("''", "") for text in texts)
        return tuple(dict.fromkeys(text.replace("''", "'") for text in texts)) if is_plain else ()
    return tuple(dict.fromkeys(values)) if column.is_numeric and all(type(value) is int for value in values) else ()
