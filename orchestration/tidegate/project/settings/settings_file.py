"""`tidegate.yaml`: finding it, reading it, and the paths that follow from it."""

import os
import re
from dataclasses import dataclass
from datetime import date, time
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator

from tidegate.errors import TidegateError, suggest
from tidegate.project import documents
from tidegate.project.documents import Problems, Section, YamlNode, matching
from tidegate.project.settings import environments
from tidegate.project.settings.access import AccessSettings
from tidegate.project.settings.cluster import PathOrS3Url, S3Settings, WorkerSettings
from tidegate.project.settings.console import ConsoleSettings
from tidegate.project.settings.governance import GovernanceSettings
from tidegate.project.settings.incidents import IncidentSettings
from tidegate.project.settings.lineage import LineageSettings
from tidegate.project.settings.monitors import MonitorSettings
from tidegate.project.settings.routes import AlertSettings, Team
from tidegate.project.settings.site import SiteSettings
from tidegate.project.settings.spark import SparkSettings

FILE_NAME = "tidegate.yaml"
PROJECT_VARIABLE = "TIDEGATE_PROJECT"
_VARIABLE = re.compile(r"\$\{(\w+)\}")
# Here an unset `${NAME}` is left as it is, for its user to report: a missing pager key must not stop a `hold`.
_NEEDED_LATER = ("teams", "alerts", "lineage", "access", "governance", "console")
# A server or a sensor reads the same file again and again.
_parse = lru_cache(maxsize=8)(documents.parse)


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"Use a name like Europe/Berlin. {suggest(name, available_timezones())}") from None
    return name


def _written_as_a_date(value: object) -> object:
    # Pydantic would take a bare number for seconds since 1970.
    if not isinstance(value, date) and not re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        raise ValueError("Write a date like 2026-03-01")
    return value


Day = Annotated[date, BeforeValidator(_written_as_a_date)]
Words = Annotated[tuple[str, ...], BeforeValidator(lambda value: value.split() if isinstance(value, str) else value)]


class DrillSettings(Section):
    target_minutes: float = Field(default=30, gt=0, le=10**6)
    # Where the copies are made. Only on the store's own volume can they link to its files.
    folder: str | None = None
    quarterly: bool = True
    # Who is invited. Default: the owners of the products.
    team: str | None = None
    # Tidegate writes this into a drill's copy, whose project is then confined to its folder.
    is_copy: bool = False


class Settings(Section):
    start: Day
    timezone: Annotated[str, AfterValidator(known_zone)] = "UTC"
    contracts: str = "contracts"
    dbt_project: str = "dbt_project"
    dbt_profiles: str | None = None
    dbt_target: str | None = None
    dbt_vars: dict[str, Any] = {}
    dbt_timeout_seconds: float = Field(default=3600, gt=0)
    # dbt's selectors, for the models that are published even without a contract.
    select: Words = ()
    exclude: Words = ()
    # Incremental models that go on from their published rows.
    history: Words = ()
    landing: PathOrS3Url | dict[str, str] = {}
    copies: dict[str, str | None] = {}
    state: str = ".tidegate"
    ledger: str | None = None
    store: PathOrS3Url | None = None
    warehouse: PathOrS3Url = "published.duckdb"
    s3: S3Settings = S3Settings()
    catalogs: dict[str, dict[str, str]] = {}
    workers: WorkerSettings | None = None
    engine: Literal["duckdb", "spark"] = "duckdb"
    spark: SparkSettings = SparkSettings()
    mode: Literal["guard", "observe"] = "guard"
    siblings_wait: bool = False
    versioned_changes: bool = False
    strict_contracts: bool = False
    monitors: MonitorSettings = MonitorSettings()
    memory_limit: Annotated[str, matching(r"\d+(\.\d+)? ?[MGT]i?B", "Write a size like 2GB")] | None = None
    run_at: time = time(6)
    settle_seconds: float = Field(default=30, ge=0)
    teams: dict[str, Annotated[Team, BeforeValidator(lambda value: {} if value is None else value)]] = {}
    alerts: AlertSettings = AlertSettings()
    incidents: IncidentSettings = IncidentSettings()
    drills: DrillSettings = DrillSettings()
    lineage: LineageSettings = LineageSettings()
    governance: GovernanceSettings = GovernanceSettings()
    access: AccessSettings = AccessSettings()
    site: SiteSettings = SiteSettings()
    console: ConsoleSettings = ConsoleSettings()

    @field_validator("run_at", mode="before")
    @classmethod
    def _written_as_a_time(cls, value: object) -> object:
        if not re.fullmatch(r"\d\d?:\d\d", str(value)):
            raise ValueError("Write a time of day like 06:00")
        return str(value).zfill(5)

    @field_validator("workers")
    @classmethod
    def _can_share_the_ledger(cls, value: WorkerSettings | None, info: ValidationInfo) -> WorkerSettings | None:
        ledger = info.data.get("ledger") or ""
        if value and not ledger.startswith("postgresql"):
            raise ValueError("Workers share the ledger, so set `ledger` to a postgresql:// URL")
        if value and ledger.partition("://")[2] == value.dagster.partition("://")[2]:
            raise ValueError("Give Dagster another database than the ledger's")
        return value


@dataclass(frozen=True)
class ProjectPaths:
    """A project's folder and its settings: all that containing and looking things up need."""

    root: Path
    settings: Settings
    # None for the default one.
    environment: str | None = None

    def path(self, relative: str) -> Path:
        return self.root / Path(relative).expanduser()

    def shown(self, path: Path | str) -> str:
        if isinstance(path, str):
            return path
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    def database(self, written: str) -> str:
        """Return a database's URL or absolute path, with each `${NAME}` filled in. Never store the result."""

        def variable(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise TidegateError(f"The environment variable {match[1]} is not set. Export it.")
            return os.environ[match[1]]

        location = re.sub(r"^(duckdb|sqlite):///", "", _VARIABLE.sub(variable, written))
        return location if "://" in location else str(self.path(location))

    @property
    def state(self) -> Path:
        return self.path(self.settings.state)

    @property
    def cache(self) -> Path:
        return self.state / "cache"

    @property
    def spark_scratch(self) -> Path:
        return self.path(self.settings.spark.folder or self.settings.state) / "spark-scratch"

    @property
    def store(self) -> Path:
        return self.path(self.settings.store) if self.settings.store else self.state / "store"

    @property
    def ledger(self) -> Path | str:
        """A SQLite file, or a database URL."""
        ledger = self.settings.ledger
        if ledger is None:
            return self.state / "ledger.sqlite"
        if ledger.startswith("sqlite:///") or "://" not in ledger:
            return self.path(ledger.removeprefix("sqlite:///"))
        return ledger


def find_project(folder: Path | None = None, environment: str | None = None) -> ProjectPaths:
    """Read the settings in `folder`, or in `TIDEGATE_PROJECT`, or in the nearest folder at or above this one.

    Without an `environment`, `TIDEGATE_ENV` chooses. An empty name stands for the default.
    """
    environment = (os.environ.get(environments.VARIABLE) if environment is None else environment) or None
    named = folder or (Path(os.environ[PROJECT_VARIABLE]) if os.environ.get(PROJECT_VARIABLE) else None)
    searched = [named.resolve()] if named else [Path.cwd(), *Path.cwd().parents]
    for root in searched:
        if (root / FILE_NAME).is_file():
            return ProjectPaths(root, read_settings((root / FILE_NAME).read_bytes(), environment), environment)
    raise TidegateError(
        f"There is no {FILE_NAME} in {searched[0]}{'' if named else ' or above it'}. "
        "Change to a project's folder, or name one with --project."
    )


def read_settings(content: bytes, environment: str | None = None) -> Settings:
    document = environments.chosen(_parse(content, FILE_NAME), environment, Settings.model_fields)
    problems = Problems()
    expanded = _expand(document, problems) if document else {}
    problems.raise_errors()
    return documents.read_model(Settings, document, expanded)


def _expand(node: YamlNode, problems: Problems, depth: int = 0) -> object:
    def variable(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            problems.append(node.problem(f"The environment variable {match[1]} is not set.", "Export it."))
        return os.environ.get(match[1], match[0])

    if isinstance(node.value, dict):
        return {
            key: _expand(child, Problems() if key in _NEEDED_LATER and not depth else problems, depth + 1)
            for key, child in node.children.items()
        }
    if isinstance(node.value, list):
        return [_expand(child, problems, depth + 1) for child in node]
    return _VARIABLE.sub(variable, node.value) if isinstance(node.value, str) else node.value


def unset_variables(text: str) -> list[str]:
    """Return the names that a value under `teams`, `alerts` or `lineage` still waits for."""
    return [name for name in _VARIABLE.findall(text) if name not in os.environ]
