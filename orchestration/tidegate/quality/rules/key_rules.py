"""Uniqueness and relationships."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate import prose, sql
from tidegate.engines.relations import no_rows
from tidegate.engines.workspace import Workspace
from tidegate.project.contracts.rules import Reference, Rule, Unique
from tidegate.quality.rules.parts import Part
from tidegate.quality.rules.results import RowsUnderTest, RuleFinding, against_threshold, evaluate_count, first_example
from tidegate.storage.ledger.types import Outcome
from tidegate.storage.store.files import Store

_POSITION = f"{sql.RESERVED_PREFIX}position"


def evaluate_unique(
    workspace: Workspace, subject: RowsUnderTest, rule: Rule, total: int, peers: Sequence[Part], store: Store | None
) -> RuleFinding:
    """Count the rows that repeat a key. The failing rows include the first to hold it, which people need to see."""
    assert isinstance(rule.test, Unique)
    columns = rule.test.columns
    key = sql.names(columns)
    filled = " and ".join(f"{sql.name(name)} is not null" for name in columns if name not in rule.test.nullable)
    own = f"(select * from {subject.relation} where {filled or 'true'})"
    equal = " and ".join(
        f"own.{sql.name(name)} {'is not distinct from' if name in rule.test.nullable else '='} other.{sql.name(name)}"
        for name in columns
    )
    repeated = workspace.new_name("repeated")
    keys = f"select {key}, count(*) - 1 as {_POSITION} from {own} group by all having count(*) > 1"
    holder = None
    if peers and store:
        stored = sql.read_parquet(store.paths(part.rows for part in peers))
        others = f"({no_rows(subject.table)} union all by name select *, file_index as {_POSITION} from {stored})"
        held = workspace.new_name("held")
        workspace.run(
            f"create temp table {held} as select {key}, {_POSITION} from {others} other semi join {own} own on {equal}"
        )
        holder = workspace.value(f"select min({_POSITION}) from {held}")
        if holder is not None:
            keys = (
                f"select {key}, count(*) - 1 + (exists (from {held} other where {equal}))::int as {_POSITION} "
                f"from {own} own group by {key}"
            )
    if holder is None and workspace.ascends(own, key):
        return evaluate_count(rule, 0, total)
    workspace.run(f"create temp table {repeated} as from ({keys}) where {_POSITION} > 0")
    count = int(workspace.value(f"select coalesce(sum({_POSITION}), 0) from {repeated}"))
    finding = evaluate_count(rule, count, total)
    if finding.outcome is Outcome.PASSED:
        return finding
    failing = f"select own.* from {own} own semi join {repeated} other on {equal}"
    # A key's surplus is counted from its last row, which leaves the first unless another batch holds it already.
    own_key = ", ".join(sql.name("own", name) for name in columns)
    from_last = f"row_number() over (partition by {own_key} order by own.{sql.LINE} desc)"
    at_fault = f"select own.* from {own} own join {repeated} other on {equal} qualify {from_last} <= other.{_POSITION}"
    example = first_example(workspace, subject, at_fault, [sql.name(name) for name in columns])
    elsewhere = "" if holder is None else f", already held by {peers[holder].name}"
    duplicates = prose.count(count, "duplicate")
    message = f"{' + '.join(columns)} has {duplicates}{example}{elsewhere}{against_threshold(finding)}"
    return replace(finding, message=message, failing=failing if count else None, at_fault=at_fault)


def evaluate_reference(
    workspace: Workspace, subject: RowsUnderTest, rule: Rule, total: int, target: str
) -> RuleFinding:
    """As with a foreign key, a row with an empty part refers to nothing and passes."""
    test = rule.test
    assert isinstance(test, Reference)
    filled = " and ".join(f"own.{sql.name(name)} is not null" for name in test.columns)
    pairs = zip(test.columns, test.to_columns, strict=True)
    equal = " and ".join(f"own.{sql.name(own)} = other.{sql.name(other)}" for own, other in pairs)
    failing = f"select own.* from {subject.relation} own anti join {target} other on {equal} where {filled}"
    count = workspace.value(f"select count(*) from ({failing})")
    finding = evaluate_count(rule, count, total)
    if finding.outcome is Outcome.PASSED:
        return finding
    example = first_example(workspace, subject, failing, [sql.name(name) for name in test.columns])
    message = f"{' + '.join(test.columns)} has {prose.count(count, 'value')} not found in {test.table}{example}"
    return replace(finding, message=message, failing=failing)
