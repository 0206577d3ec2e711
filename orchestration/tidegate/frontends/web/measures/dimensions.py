"""The dimension of quality that each rule belongs to."""

import re

from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Rule
from tidegate.project.project import DbtNode, Project
from tidegate.project.settings.site import Dimension

# The standard's other two words.
_SYNONYMS = {"conformity": Dimension.VALIDITY, "coverage": Dimension.COMPLETENESS}
_BY_TEST: dict[type, Dimension] = {
    rules.Missing: Dimension.COMPLETENESS,
    rules.RowCount: Dimension.COMPLETENESS,
    rules.Query: Dimension.ACCURACY,
    rules.Reconcile: Dimension.ACCURACY,
    rules.Reference: Dimension.CONSISTENCY,
    rules.Unique: Dimension.UNIQUENESS,
}
# dbt names a generic test after its macro, and then after its model and columns.
_BY_MACRO = {
    "not_null|at_least_one|expect_column_values_to_not_be_null|expect_table_row_count": Dimension.COMPLETENESS,
    "unique|expect_column_values_to_be_unique|expect_compound_columns_to_be_unique": Dimension.UNIQUENESS,
    "relationships|equal_rowcount|equality|cardinality_equality": Dimension.CONSISTENCY,
    "accepted_values|accepted_range|not_accepted_values|not_empty_string|expect_column_value": Dimension.VALIDITY,
    "recency|expect_row_values_to_have_recent_data": Dimension.TIMELINESS,
}


def of_rule(rule: Rule) -> Dimension:
    if rule.dimension:
        return _SYNONYMS.get(rule.dimension) or Dimension(rule.dimension)
    if isinstance(rule.test, rules.Drift):
        return Dimension.COMPLETENESS if rule.test.statistic in ("rows", "nulls") else Dimension.ACCURACY
    return _BY_TEST.get(type(rule.test), Dimension.VALIDITY)


def of_dbt_node(node: DbtNode) -> Dimension:
    if not node.is_test:
        return Dimension.VALIDITY
    name = re.sub(r"^(dbt_utils_|dbt_expectations_)?(source_)?", "", node.name)
    return next((each for macros, each in _BY_MACRO.items() if re.match(macros, name)), Dimension.ACCURACY)


def of_table(project: Project, name: str) -> dict[str, Dimension]:
    """Return the dimension of each rule that the table has today."""
    found = {rule.id: of_rule(rule) for rule in project.tables[name].rules}
    if name in project.feeds:
        return found | {rules.READABLE: Dimension.VALIDITY}
    product = project.products[name]
    nodes = (project.nodes[node] for node in (*product.nodes, *(test.node for test in product.whole_table_tests)))
    return found | {node.rule: of_dbt_node(node) for node in nodes}
