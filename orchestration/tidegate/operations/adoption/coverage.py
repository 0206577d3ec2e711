"""What stops bad data in a project as it stands, and what would get through."""

from tidegate import prose
from tidegate.project.contracts import rules
from tidegate.project.contracts.rules import Severity
from tidegate.project.project import Project


def _with_unique_rule(project: Project, severity: Severity) -> list[str]:
    return [
        name
        for name, table in project.tables.items()
        if any(isinstance(rule.test, rules.Unique) and rule.severity is severity for rule in table.rules)
    ]


def guarded(project: Project, *, has_monitors: bool) -> list[str]:
    contracts = len(project.feeds) + sum(product.has_contract for product in project.products.values())
    tests = sum(node.is_test and node.severity is Severity.ERROR for node in project.nodes.values())
    warnings = sum(rule.severity is Severity.WARNING for table in project.tables.values() for rule in table.rules)
    keyed = _with_unique_rule(project, Severity.ERROR)
    lines = [
        contracts and f"A value of the wrong type is stopped in the {prose.count(contracts, 'table')} with a contract.",
        keyed and f"A repeated key is stopped in {prose.some(keyed)}.",
        tests and f"Your {prose.count(tests, 'dbt test')} can stop a release.",
        warnings and f"{prose.count(warnings, 'rule')} in the contracts can give a warning.",
        has_monitors
        and "Monitors stop a gross change of a whole table from its second load on. After about a week's loads they "
        "also watch volume, levels, empty values, codes and repeats.",
    ]
    return [line for line in lines if isinstance(line, str)]


def not_guarded(project: Project, *, has_monitors: bool) -> list[str]:
    keyed, warned = (_with_unique_rule(project, severity) for severity in (Severity.ERROR, Severity.WARNING))
    bare = {name: product.node for name, product in project.products.items() if not product.has_contract}
    keyless = [name for name in project.tables if name not in (*keyed, *warned, *bare)]
    weak = [name for name in warned if name not in keyed]
    untimed = [name for name, feed in project.feeds.items() if not feed.table.service.promises_anything]
    seeds = [name for name, node in bare.items() if node.startswith("seed.")]
    lines = [
        keyless and f"No contract names a key for {prose.some(keyless)}. If there is one, mark it `primaryKey`.",
        weak and f"A repeated key only warns in {prose.some(weak)}. If that key is right, mark it `primaryKey`.",
        untimed and f"No deadline is set for {prose.some(untimed)}. Add one under `slaProperties`.",
        seeds and f"Seeds without a contract have only their dbt tests: {prose.some(seeds)}.",
        not has_monitors and "Changes in volume, levels and codes that no rule describes. Set `monitors` to stop them.",
        "A wrong value that looks usual, and a mistake in a model that no test describes.",
    ]
    return [line for line in lines if isinstance(line, str)]
