"""`init` in a dbt project. It only adds files: none that is there is changed."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Any

from tidegate import clock, sql
from tidegate.engines.local import syntax
from tidegate.engines.local.dbt_session import Session
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.errors import InvalidProject, Problem, TidegateError
from tidegate.operations.adoption import coverage, scaffold
from tidegate.operations.adoption.drafting import draft_all
from tidegate.operations.adoption.drafts import DraftContract, written
from tidegate.operations.adoption.origins import SourceOrigins
from tidegate.operations.adoption.survey import DbtSurvey
from tidegate.project import documents, unlike_dbt
from tidegate.project.dbt.command import database_file, working_in
from tidegate.project.dbt.features.microbatch import is_microbatch
from tidegate.project.dbt.graph import Graph
from tidegate.project.dbt.parsing import parse
from tidegate.project.dbt.profile import hooked_databases, read_profile
from tidegate.project.dbt.selection import selected
from tidegate.project.dbt.table_matching import find_owners
from tidegate.project.dbt.variables import ignored_flags
from tidegate.project.documents import Problems
from tidegate.project.loading import load
from tidegate.project.odcs.links import read_tables
from tidegate.project.settings.monitors import MonitorSettings, Sensitivity
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths, Settings, find_project, known_zone
from tidegate.project.source_files import HISTORY_FOLDER, read_sources


@dataclass(frozen=True)
class InitOptions:
    # Values for tidegate.yaml.
    settings: Mapping[str, Any] = field(default_factory=dict)
    # By source table, the column whose days are its partitions.
    partition_by: Mapping[str, str] = field(default_factory=dict)


@dataclass
class Adopted:
    written: list[str] = field(default_factory=list)
    feeds: list[DraftContract] = field(default_factory=list)
    products: list[DraftContract] = field(default_factory=list)
    without_contract: list[str] = field(default_factory=list)
    # The reason, by dbt's selector.
    left_out: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    guarded: list[str] = field(default_factory=list)
    not_guarded: list[str] = field(default_factory=list)
    unlike_dbt: list[str] = field(default_factory=list)


def find_dbt_project(root: Path) -> str | None:
    if (root / "dbt_project.yml").is_file():
        return "."
    below = sorted(path.parent.name for path in root.glob("[!.]*/dbt_project.yml"))
    if len(below) > 1:
        raise TidegateError(f"There are dbt projects in {', '.join(below)}. Choose one with --dbt-project.")
    return below[0] if below else None


def adopt(root: Path, options: InitOptions, progress: Callable[[str], None]) -> Adopted:
    is_new = not (root / FILE_NAME).exists()
    home, adopted = _home(root, options, is_new), Adopted()
    progress("Reading the dbt project")
    sources, problems = read_sources(home), Problems()
    profile = read_profile(sources, home.settings, set(), problems)
    if is_new:
        home = _changed(home, timezone=_zone(profile.timezone), **_profiles_folder(home, sources.profiles_file))
    with open_workspace(home.settings.memory_limit, database_file(profile.target)) as space:
        dbt, _ = parse(sources, profile.target, space.folder / "parsed", None)
        graph = Graph(dbt.document(), sources, profile.target)
        owners = find_owners(read_tables(sources.contracts, problems), graph, problems)
        problems.raise_errors()
        wanted = selected(graph, dbt, profile.target, home.settings.select, home.settings.exclude)
        if not wanted:
            selection = " ".join(home.settings.select)
            raise TidegateError(f"{selection} selects no model or seed. Try it with: dbt ls --select")
        space.run(f"set TimeZone = {sql.text(home.settings.timezone)}")
        session = Session(space, profile.target, home.settings.timezone)
        origins = SourceOrigins(space, home, hooked_databases(graph) | profile.databases, profile.target.extensions)
        survey = DbtSurvey(space, session, graph, origins, wanted, owners, progress)
        with working_in(home.path(home.settings.dbt_project)):
            survey.carry_out(dbt, options.partition_by)
            files = _files(space, home, survey, adopted, is_new)
    for name, content in files.items():
        home.path(name).parent.mkdir(parents=True, exist_ok=True)
        with home.path(name).open("xb") as file:
            file.write(content)
        adopted.written.append(name)
    progress("Checking what was written")
    try:
        loaded = load(find_project(root, ""))
    except InvalidProject as invalid:
        adopted.problems = list(invalid.problems)
    else:
        project = loaded.project
        adopted.problems = [*project.warnings, *ignored_flags(project.target)]
        adopted.without_contract = [name for name, product in project.products.items() if not product.has_contract]
        monitors = find_project(root, "").settings.monitors
        adopted.unlike_dbt = unlike_dbt.differences(project, loaded.dbt, loaded.sources, monitors)
        has_monitors = monitors.sensitivity.enforces
        adopted.guarded = coverage.guarded(project, has_monitors=has_monitors)
        adopted.not_guarded = coverage.not_guarded(project, has_monitors=has_monitors)
        if home.settings.mode == "observe":
            adopted.not_guarded.insert(0, "While `mode` is observe, nobody is paged and no copy is delivered.")
    return adopted


def _changed(home: ProjectPaths, **settings: object) -> ProjectPaths:
    return replace(home, settings=home.settings.model_copy(update=settings))


def _home(root: Path, options: InitOptions, is_new: bool) -> ProjectPaths:
    if not is_new:
        if fixed := ", ".join(sorted(options.settings.keys() - {"select", "exclude"})):
            raise TidegateError(f"{FILE_NAME} is there already, and init changes no file. Set {fixed} in it.")
        home = find_project(root, "")
        return _changed(home, **{"select": home.settings.select or ("*",), **options.settings})
    values = {"start": clock.now().date(), "select": ["*"], **options.settings}
    others = (path for path in (root / "contracts").rglob("*.y*ml") if b"DataContract" not in path.read_bytes())
    if any(others):
        values["contracts"] = "tidegate_contracts"
    if (root / "published.duckdb").exists():
        values["warehouse"] = "tidegate_published.duckdb"
    return ProjectPaths(root, documents.read_model(Settings, documents.YamlNode("the command line", 1), values))


def _zone(of_profile: str | None) -> str:
    """Without a setting, dbt's DuckDB follows the machine. Writing that down keeps the rows the same anywhere."""
    zone = of_profile or syntax.ask("select current_setting('TimeZone')")[0][0]
    try:
        return "UTC" if zone.endswith("UTC") else known_zone(zone)
    except ValueError:
        return "UTC"


def _profiles_folder(home: ProjectPaths, found: str) -> dict[str, str]:
    """A profile that only this shell's DBT_PROFILES_DIR points to would be missed by a scheduler."""
    folder = home.path(found).parent
    usual = (home.root, home.path(home.settings.dbt_project), Path("~/.dbt").expanduser())
    is_usual = not found or os.path.realpath(folder) in map(os.path.realpath, usual)
    return {} if is_usual or home.settings.dbt_profiles else {"dbt_profiles": home.shown(folder)}


def _selector(graph: Graph, node: str) -> str:
    found = graph.nodes[node]
    if "source_name" in found:
        return f"source:{found['source_name']}.{found['name']}+"
    return f"{found['name']}.v{found['version']}+" if found.get("version") else f"{found['name']}+"


def _files(
    space: LocalWorkspace, home: ProjectPaths, survey: DbtSurvey, adopted: Adopted, is_new: bool
) -> dict[str, bytes]:
    graph, needed = survey.graph, survey.needed()
    adopted.left_out = {_selector(graph, node): why for node, why in survey.left_out.items()}
    if not survey.wanted:
        reasons = "".join(f"\n  {name.rstrip('+')}: {why}" for name, why in adopted.left_out.items())
        raise TidegateError(f"No selected model can be built, so nothing was written.{reasons}")
    samples = (origin.sample for node, origin in survey.feeds.items() if node in needed)
    firsts = [sample.partitions[0] for sample in samples if sample.partitions]
    first = min((date.fromisoformat(f"{key}-01"[:10]) for key in firsts), default=home.settings.start)
    owner = scaffold.TEAM if is_new else next(iter(home.settings.teams), None)
    drafts = draft_all(survey, owner, first if is_new and not survey.owners else None)
    adopted.feeds = [draft for node, draft in drafts.items() if node in survey.feeds]
    adopted.products = [draft for node, draft in drafts.items() if node not in survey.feeds]
    files = {f"{home.settings.contracts}/{draft.file_name}": written(draft).encode() for draft in drafts.values()}
    for node, sample in survey.earlier.items():
        if node in drafts:
            name = home.shown(home.path(home.settings.dbt_project) / HISTORY_FOLDER / f"{graph.name(node)}.parquet")
            files[name] = space.write_parquet(f"from {sample.rows}").read_bytes()
            adopted.notes.append(
                f"{name} holds real rows: its history so far. Delete it once every environment has published it."
            )
    if taken := [name for name in files if home.path(name).exists()]:
        raise TidegateError(f"{', '.join(taken)} would be overwritten, so nothing was written. Move it away.")
    explained = {node: why for node, why in survey.histories.items() if why and node in needed}
    histories = {graph.name(node): f"{why[0].upper()}{why[1:]}." for node, why in explained.items()}
    adopted.notes += _notes(survey, histories)
    if personal := [f"{d.name}.{each.column.name}" for d in drafts.values() for each in d.columns if each.is_personal]:
        adopted.notes.append(f"Marked as personal, by their values: {', '.join(personal)}. Mark any others yourself.")
    if not is_new:
        adopted.notes += _settings_to_add(home, adopted.left_out, histories, first)
        return files
    monitors = MonitorSettings(sensitivity=Sensitivity.NORMAL)
    stricter = {"siblings_wait": True, "versioned_changes": True, "strict_contracts": True}
    settings = _changed(home, start=first, monitors=monitors, **stricter).settings
    files[FILE_NAME] = scaffold.settings_text(settings, adopted.left_out, histories).encode()
    files |= {name: text.encode() for name, text in scaffold.CODE_LOCATION.items() if not home.path(name).exists()}
    if "workspace.yaml" not in files:
        adopted.notes.append(
            "You already have a workspace.yaml, which was not changed. "
            "Add tidegate_definitions.py to it, as the location `tidegate`."
        )
    return files


def _notes(survey: DbtSurvey, histories: Mapping[str, str]) -> list[str]:
    notes = [f"{name} keeps history. {why}" for name, why in histories.items()]
    for node in sorted(survey.wanted - survey.histories.keys() - survey.owners.keys()):
        config = survey.graph.nodes[node]["config"]
        if config["materialized"] == "incremental" and not is_microbatch(config):
            notes.append(
                f"{survey.graph.name(node)} is rebuilt from scratch in each run. "
                "If it must keep earlier rows, list it under `history`."
            )
    if failing := ", ".join(survey.failing_tests):
        notes.append(f"These dbt tests find failing rows today, and may stop a release: {failing}.")
    if stale := ", ".join(survey.stale_feeds):
        notes.append(
            f"These sources fail dbt's `error_after` today, which stops a release: {stale}. "
            "To only be warned, change `freshness` to `freshnessWarning` in their contracts."
        )
    return notes


def _settings_to_add(
    home: ProjectPaths, left_out: Mapping[str, str], histories: Mapping[str, str], first: date
) -> list[str]:
    now = find_project(home.root, "").settings
    missing = {
        "select": [each for each in home.settings.select if each not in now.select and each != "*" not in now.select],
        "exclude": [each for each in left_out if now.select and each not in now.exclude],
        "history": list(histories),
    }
    notes = [f"In {FILE_NAME}, add to `{key}`: {', '.join(values)}" for key, values in missing.items() if values]
    if first < now.start:
        notes.append(f"In {FILE_NAME}, set `start` to {first}, or earlier files are ignored.")
    return notes
