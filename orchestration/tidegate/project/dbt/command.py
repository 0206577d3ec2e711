"""The one place that invokes dbt: in this process, silently, with telemetry off, on a database of Tidegate's own."""

import json
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from tidegate.project.dbt.private_api import env_var_reads, forget_deprecations, settings_taken_as_valid
from tidegate.project.dbt.variables import shown_to_dbt
from tidegate.project.project import DbtTarget

# dbt keeps its flags, adapters and connection in globals.
_ONE_AT_A_TIME = threading.RLock()
# dbt's variables that are no flag's.
_OTHER_SWITCHES = ("DBT_ENGINE_", "DBT_ENV_CUSTOM_ENV_", "DBT_RECORDER_", "DBT_PP_")


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    """DuckDB starts a relative path from the working directory, which all threads share."""
    with _ONE_AT_A_TIME, chdir(folder):
        yield


@contextmanager
def _without_flags_from_the_environment() -> Iterator[None]:
    """They are meant for the user's own runs: DBT_SAMPLE would drop rows, and DBT_EXCLUDE_RESOURCE_TYPES tests."""
    from dbt.cli.main import cli

    named = [option.envvar or () for command in (cli, *cli.commands.values()) for option in command.params]
    flags = {name for each in named for name in ([each] if isinstance(each, str) else each)}
    hidden = {
        name: os.environ.pop(name)
        for name in list(os.environ)
        # Another thread may be looking for the user's profile. dbt is given its own.
        if (name in flags or name.startswith(_OTHER_SWITCHES)) and not name.endswith("PROFILES_DIR")
    }
    try:
        yield
    finally:
        os.environ.update(hidden)


def database_file(target: DbtTarget) -> str:
    # DuckDB names a database after its file.
    return f"{target.database}.duckdb"


def invoke(
    arguments: Sequence[str],
    project_folder: Path,
    work_folder: Path,
    database_folder: Path,
    target: DbtTarget,
    *,
    manifest: Any = None,
    on_event: Callable[[Any], None] | None = None,
    spark: bool = False,
    variables: set[str] | None = None,
) -> Any:
    """Run a dbt command, writing only below `work_folder`, and return its `dbtRunnerResult`.

    The environment variables that the project asks for are added to `variables`.
    """
    os.environ["DO_NOT_TRACK"] = "1"
    from dbt.cli.main import dbtRunner

    output: dict[str, object] = {
        "type": "duckdb",
        "path": str(database_folder / database_file(target)),
        "schema": target.schema,
        "keep_open": False,
        "threads": 1,
        "settings": dict(target.settings),
    }
    if arguments[0] in ("build", "test"):
        output["plugins"] = [{"module": module} for module in target.plugins]
        output["module_paths"] = [str(project_folder / path) for path in target.module_paths]
    if spark:
        output = {"type": "spark", "method": "session", "host": "unused", "schema": target.schema, "threads": 1}
    profiles = {target.profile: {"target": target.name, "outputs": {target.name: output}}}
    (work_folder / "profiles.yml").write_text(json.dumps(profiles))
    # Spelled out even where they are defaults, so that the project's own `flags` cannot change them.
    flags = {
        "--project-dir": project_folder,
        "--profiles-dir": work_folder,
        "--profile": target.profile,
        "--target": target.name,
        "--vars": target.vars,
        "--target-path": work_folder / "target",
        "--log-path": work_folder / "logs",
        "--log-level": "none",
        "--log-level-file": "none",
    }
    switches = ["--no-send-anonymous-usage-stats", "--no-use-colors", "--no-fail-fast", "--no-defer", "--no-print"]
    command = [*arguments, *switches, *(str(part) for flag in flags.items() for part in flag)]
    with (
        working_in(project_folder),
        env_var_reads(shown_to_dbt(target), set() if variables is None else variables),
        _without_flags_from_the_environment(),
        settings_taken_as_valid() if manifest else nullcontext(),
    ):
        forget_deprecations()
        result = dbtRunner(manifest, [on_event] if on_event else []).invoke(command)
    if isinstance(result.exception, KeyboardInterrupt | SystemExit):
        raise result.exception
    return result
