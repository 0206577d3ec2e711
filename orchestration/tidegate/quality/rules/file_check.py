"""Files against one contract, with no project: what a producer runs before sending."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tidegate import clock, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.factory import in_process
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.queries.row_rules import RowConditions, RowsUnderTest
from tidegate.engines.readers.conform import conform
from tidegate.engines.readers.files import read_file
from tidegate.engines.readers.results import RowFilter, RowFilters, TypedRelation, UnreadableFile
from tidegate.engines.relations import no_rows
from tidegate.errors import TidegateError, suggest
from tidegate.project.contracts import rules
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.rules import READABLE, Group, Severity
from tidegate.project.contracts.tables import Table
from tidegate.project.documents import Problems
from tidegate.project.odcs.contracts import ReadingMode, read_contract
from tidegate.project.odcs.links import link
from tidegate.project.partitions import Grain
from tidegate.quality.rules.parts import Part, Parts
from tidegate.quality.rules.row_rejection import reject_failing_rows
from tidegate.quality.rules.rule_context import RuleContext, peers_of
from tidegate.quality.rules.runner import RuleRunner
from tidegate.storage.ledger.types import Outcome, Result
from tidegate.storage.store.files import Store

_SIEVE_FROM_BYTES = 16 << 20


@dataclass(frozen=True)
class CheckedFile:
    file: str
    rows: int
    results: list[Result]
    readable: bool = True

    @property
    def passed(self) -> bool:
        """A skipped rule is said aloud, and is left to the project that can run it."""
        return not any(result.blocks and result.outcome is not Outcome.SKIPPED for result in self.results)


def read_tables(contract: Path, problems: Problems | None = None) -> dict[str, Table]:
    """`problems` receives the contract's warnings."""
    problems = Problems() if problems is None else problems
    read = read_contract(contract.read_bytes(), str(contract), problems, ReadingMode(measures=False))
    problems.raise_errors()
    # Other contracts are not here, so rules that name their tables stay as written, and are skipped.
    tables = link([replace(read, tables=tuple(replace(table, accept_until=None) for table in read.tables))], Problems())
    if not tables:
        raise TidegateError(f"{contract} describes no table. Add one under `schema`.")
    return tables


def table_for(tables: dict[str, Table], path: Path, named: str | None) -> Table:
    if named and named not in tables:
        raise TidegateError(f"The contract has no table {named}. {suggest(named, tables)}")
    hinted = [name for name in tables if len(tables) == 1 or name in (path.name.partition(".")[0], path.parent.name)]
    fitting = [named] if named else hinted
    if len(fitting) != 1:
        raise TidegateError(f"The contract describes {', '.join(tables)}. Say which {path.name} holds, with --table.")
    if not tables[fitting[0]].columns:
        raise TidegateError(f"{fitting[0]} has no columns in the contract. List them under `properties`.")
    return tables[fitting[0]]


def _partition_in_name(table: Table, path: Path) -> str | None:
    if not table.grain or not table.landing:
        return None
    pattern, parts = PathPattern(table.landing.path, table.grain), path.absolute().parts
    for name in ("/".join(parts[-count:]) for count in range(1, len(parts))):
        try:
            if pattern.has_partition and pattern.matches(name):
                return pattern.partition(name)
        except ValueError:
            break
    return None


def _sieve(space: LocalWorkspace, subject: RowsUnderTest) -> RowFilters:
    """Give each column the condition under which one of its row rules fails."""
    table, needed = subject.table, set[str]()
    conditions: dict[str, list[str]] = {name: [] for name in table.column_names}
    for rule in table.rules:
        if isinstance(rule.test, rules.Query):
            needed.update(table.column_names)
        if isinstance(rule.test, rules.Unique | rules.Reference):
            needed.update(rule.test.columns, rule.test.to_columns if isinstance(rule.test, rules.Reference) else ())
        if isinstance(rule.test, rules.InPartition | rules.MultipleOf) and rule.column:
            conditions.pop(rule.column, None)
    for rule in table.rules:
        if isinstance(rule.test, rules.RowTest) and rule.column in conditions:
            conditions[rule.column].append(RowConditions(space.dialect, subject).breaks(rule))
    filters = {name: RowFilter(f"({' or '.join(own) or 'false'})", name in needed) for name, own in conditions.items()}
    listed = ", ".join(each.condition for each in filters.values())
    try:
        space.rows(f"select {listed} from {conform(space, f'({no_rows(table)})', table).relation}")
    except EngineError:
        # A rule that cannot be run has to show as errored, and not as an unreadable file.
        return {}
    return filters


def check(
    files: Sequence[tuple[Path, Table]], partition: str | None, timezone: str, memory_limit: str | None = None
) -> Iterator[CheckedFile]:
    """Judge each file as a batch. Keys must also be unique across the files, as they must in the project."""
    earlier: dict[str, list[Part]] = {}
    with open_workspace(memory_limit) as space:
        runner = RuleRunner(in_process(space), Store(space.folder / "store") if len(files) > 1 else None)
        for position, (path, table) in enumerate(files):
            known, grain = partition or _partition_in_name(table, path), table.grain or Grain.DAY
            # Where the partition is unknown, a column that is filled from it still needs a value, and one of its own.
            key = (known or grain.shift(grain.key(clock.now()), -position)) if table.grain else ""
            try:
                own_format = table.landing.format if table.landing and not path.suffix else None
                large = path.is_file() and path.stat().st_size >= _SIEVE_FROM_BYTES
                unread = RowsUnderTest(table, TypedRelation(""), path.name, known, timezone)
                filters = _sieve(space, unread) if large else {}
                typed = read_file(
                    space,
                    path,
                    table,
                    name=str(path),
                    format=own_format,
                    partition=key,
                    timezone=timezone,
                    filters=filters,
                )
            except UnreadableFile as error:
                unreadable = Result(READABLE, Group.SCHEMA, Severity.ERROR, Outcome.ERRORED, message=str(error))
                yield CheckedFile(str(path), 0, [unreadable], readable=False)
                continue
            around = RuleContext(peers=peers_of(table, key, Parts.of(earlier.get(table.name, []))))
            subject = RowsUnderTest(table, typed, path.name, known, timezone)
            sifted = reject_failing_rows(runner, subject, table.rules, around, reject_all=False)
            if runner.store:
                rows = runner.keep(f"(select * exclude ({sql.MISTYPED}) from {sifted.kept.relation})")
                earlier.setdefault(table.name, []).append(Part(key, rows, path.name))
            yield CheckedFile(str(path), space.value(f"select count(*) from {typed.relation}"), sifted.results)
