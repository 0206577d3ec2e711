"""Works out the whole update: feeds first, then the models on them, then the versions."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from tidegate import sql
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError, suggest
from tidegate.operations.adoption.updates.column_changes import ColumnChanges, Observed, additions, find_renames
from tidegate.operations.adoption.updates.contract_files import ContractFiles
from tidegate.operations.adoption.updates.feed_columns import observe_feed
from tidegate.operations.adoption.updates.model_columns import BuiltModels
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.project.contract_changes import changes, major
from tidegate.project.contracts.tables import Load, Table
from tidegate.project.dbt.command import database_file, working_in
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.parsing import ParsedDbt, parse
from tidegate.project.dbt.profile import read_profile
from tidegate.project.dbt.table_matching import find_owners
from tidegate.project.documents import Problems
from tidegate.project.odcs.links import read_tables
from tidegate.project.relocation import relocate_feeds
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.project.source_files import read_sources
from tidegate.storage.context import Context
from tidegate.storage.records.state import LedgerState, read_state


@dataclass(frozen=True)
class UpdateOptions:
    table: str | None = None
    # By table, the new name of each old one.
    renames: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    may_guess: bool = True


@dataclass
class Update:
    files: ContractFiles
    tables: dict[str, Table]
    columns: dict[str, ColumnChanges] = field(default_factory=dict)
    # By file: from which version to which.
    versions: dict[str, tuple[str, str]] = field(default_factory=dict)
    # The tables that could not be compared with anything, and why.
    unread: dict[str, str] = field(default_factory=dict)

    def apply(self, planned: Mapping[str, ColumnChanges]) -> None:
        if planned := {name: each for name, each in planned.items() if each != ColumnChanges()}:
            self.columns |= planned
            self.tables = self.files.apply(planned)


def work_out(
    home: ProjectPaths, recorded: Context | None, options: UpdateOptions, progress: Callable[[str], None]
) -> Update:
    """It does not load the project, which may be valid only after the update. `recorded` has the rows to build on."""
    sources, problems = read_sources(home), Problems()
    before = read_tables(sources.contracts, problems)
    profile = read_profile(sources, home.settings, set(), problems)
    problems.raise_errors()
    for name in filter(None, (options.table, *options.renames)):
        if name not in before:
            raise TidegateError(f"No contract describes a table {name}. {suggest(name, before)}")
        if options.table not in (None, name):
            raise TidegateError(f"--rename names {name}, and only {options.table} is being updated. Leave one out.")
    update, (state, stored) = Update(ContractFiles(sources.contracts), before), _stored(recorded)
    with open_workspace(home.settings.memory_limit, database_file(profile.target)) as space:
        progress("Reading the dbt project")
        dbt, _ = parse(sources, profile.target, space.folder / "parsed", None)
        graph = Graph(dbt.document(), sources, profile.target)
        owners = find_owners(relocate_feeds(before, home.settings.landing, problems), graph, problems)
        problems.raise_errors()
        chosen = {node: table for node, table in owners.items() if options.table in (None, table.name)}
        feeds = [table for node, table in chosen.items() if node.startswith("source.") and table.landing]
        with working_in(home.path(home.settings.dbt_project)):
            progress("Reading the feeds")
            _update_feeds(update, space, home, feeds, profile.target.extensions, options)
            progress("Building the models")
            space.run(f"set TimeZone = {sql.text(home.settings.timezone)}")
            rows = {name: _rows(update, name, files) for name, files in stored.items() if files and name in before}
            current = {node: update.tables[table.name] for node, table in owners.items()}
            nodes = [node for node in chosen if not node.startswith("source.")]
            _update_products(update, BuiltModels(space, graph, home.settings), dbt, current, nodes, rows, options)
    # `load` means nothing for a product, and a project does not keep it.
    published = {
        name: replace(each.table, load=before[name].load)
        for name, each in state.contracts.items()
        if name in before and each.table.contract_version and options.table in (None, name)
    }
    for file in dict.fromkeys(table.file for table in before.values()):
        _raise_version(update, file, before, published)
    update.tables = update.files.tables()
    return update


def _stored(context: Context | None) -> tuple[LedgerState, dict[str, list[Path]]]:
    if context is None:
        return LedgerState(), {}
    with context.ledger.read() as tx:
        state = read_state(tx)
    projected = ProjectedState(context.project, state)
    return state, {name: context.store.paths(projected.whole(name)) for name in context.project.tables}


def _rows(update: Update, name: str, files: list[Path]) -> str:
    """Stored rows may have a column under the name that it had before this update."""
    table, renamed = update.tables[name], update.columns.get(name, ColumnChanges()).renamed
    earlier = tuple(replace(table.column(new), name=old) for old, new in renamed.items())
    values = {each: sql.name(each) for each in table.column_names}
    values |= {new: f"coalesce({sql.names((new, old))})" for old, new in renamed.items()}
    selected = ", ".join(f"{value} as {sql.name(each)}" for each, value in values.items())
    return f"(select {selected} from {stored_rows(replace(table, columns=table.columns + earlier), files)})"


def _renames(table: Table, seen: Observed, options: UpdateOptions) -> dict[str, str]:
    return find_renames(table, seen, options.renames.get(table.name, {}), may_guess=options.may_guess)


def _update_feeds(
    update: Update,
    space: LocalWorkspace,
    home: ProjectPaths,
    feeds: list[Table],
    extensions: tuple[str, ...],
    options: UpdateOptions,
) -> None:
    planned = {}
    for table in feeds:
        try:
            seen = observe_feed(space, home, table, extensions)
        except TidegateError as error:
            update.unread[table.name] = str(error)
            continue
        renamed = _renames(table, seen, options)
        planned[table.name] = ColumnChanges(additions(seen, renamed), aliased=renamed, retyped=list(seen.widened))
        if table.load is Load.SNAPSHOT and not table.grain:
            # No earlier rows stay beside the new ones, so models get the new name, as they do in dbt.
            aliased = {new: old for old, new in renamed.items()}
            planned[table.name] = replace(planned[table.name], renamed=renamed, aliased=aliased)
        if absent := ", ".join(name for name in seen.absent if name not in renamed):
            update.files.notes.append(
                f"The newest data of {table.name} lacks {absent}. That may be a fault, so its contract keeps that."
            )
    update.apply(planned)


def _update_products(
    update: Update,
    models: BuiltModels,
    dbt: ParsedDbt,
    owners: Mapping[str, Table],
    nodes: list[str],
    rows: Mapping[str, str],
    options: UpdateOptions,
) -> None:
    graph, planned = models.graph, {}
    for node in nodes:
        inside, met = graph.walk_up([node], owners.keys() - set(nodes))
        if any(graph.describe(each).asks_rows for each in inside) and not all(owners[n].name in rows for n in met):
            update.unread[owners[node].name] = "Its columns may depend on rows, and not all its inputs have any here."
    if nodes := [node for node in nodes if owners[node].name not in update.unread]:
        models.build(dbt, owners, nodes, rows)
    for node, table in ((node, owners[node]) for node in nodes):
        seen = models.observe(node, table)
        renamed = _renames(table, seen, options)
        removed = [name for name in seen.absent if name not in renamed]
        retyped = list(models.retyped(node, table, renamed))
        planned[table.name] = ColumnChanges(additions(seen, renamed), renamed, removed=removed, retyped=retyped)
    update.apply(planned)


def _raise_version(update: Update, file: str, before: Mapping[str, Table], published: Mapping[str, Table]) -> None:
    """A breaking change that was made by hand since the last release needs its version too."""
    own = {name: table for name, table in update.tables.items() if table.file == file}
    version = next(iter(own.values())).contract_version
    released = {name: table for name, table in published.items() if name in own}
    found = [*changes({name: before[name] for name in own}, own), *changes(released, own)]
    if any(each.refused for each in found):
        highest = max(0, major(version), *(major(table.contract_version) for table in released.values()))
        raised = f"{'v' * version.startswith('v')}{highest + 1}.0.0"
    elif file in update.files.edited():
        parts = re.match(r"(v?\d+)(?:\.(\d+))?", version)
        raised = f"{parts[1]}.{int(parts[2] or 0) + 1}.0" if parts else "0.1.0"
    else:
        return
    update.files.set_version(file, raised)
    update.versions[file] = version, raised
