"""The Dagster instance that the command line and the UI share, and the UI itself."""

import json
import os
import sys
from pathlib import Path
from typing import NoReturn

from tidegate import extras
from tidegate.errors import TidegateError
from tidegate.listening import LOOPBACK, listen
from tidegate.project.settings.settings_file import PROJECT_VARIABLE, ProjectPaths

LOCATION = "tidegate"
_ALONE = "telemetry:\n  enabled: false\n"
# The URLs can hold passwords, so the file only names variables.
_ON_WORKERS = """\
storage:
  postgres:
    postgres_url: {env: TIDEGATE_DAGSTER_STORAGE}
run_launcher:
  module: dagster_celery.launcher
  class: CeleryRunLauncher
  config:
    broker: {env: TIDEGATE_BROKER}
    backend: {env: TIDEGATE_BROKER}
"""


def instance_folder(home: ProjectPaths) -> Path:
    """Use the user's own instance if `DAGSTER_HOME` names one, but never for a drill: its sensors would tell of it."""
    if home.settings.drills.is_copy:
        # Dagster writes to that folder even when it is given another instance.
        os.environ.pop("DAGSTER_HOME", None)
    if workers := home.settings.workers:
        extras.require("celery", "The `workers` setting")
        # dagster-postgres works only with this driver.
        storage = workers.dagster.replace("postgresql://", "postgresql+psycopg2://", 1)
        os.environ.update(TIDEGATE_DAGSTER_STORAGE=storage, TIDEGATE_BROKER=workers.broker)
    if os.environ.get("DAGSTER_HOME"):
        return Path(os.environ["DAGSTER_HOME"]).expanduser().resolve()
    folder = home.state / ("dagster-workers" if home.settings.workers else "dagster")
    if home.settings.workers and "[" in str(folder):
        raise TidegateError(
            f"Dagster cannot find its settings in {folder}, because the path has a bracket. "
            "Set `state` to another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "dagster.yaml").exists():
        (folder / "dagster.yaml").write_text(_ALONE + (_ON_WORKERS if home.settings.workers else ""))
        # Else the UI opens with a form for a newsletter. The setting for that is missed in a path with a bracket.
        (folder / ".nux").mkdir(exist_ok=True)
        (folder / ".nux/nux.yaml").write_text("seen: 1\n")
    return folder


def prepare_ui(home: ProjectPaths, port: int) -> list[str]:
    """Return the command for Dagster's web server and daemon, on loopback: the UI has no login."""
    listen(LOOPBACK, port).close()
    workspace = home.root / "workspace.yaml"
    if not workspace.exists():
        workspace = home.cache / "workspace.yaml"
        workspace.parent.mkdir(parents=True, exist_ok=True)
        module = {
            "module_name": "tidegate.defs.location",
            "location_name": LOCATION,
            "working_directory": str(home.root),
        }
        workspace.write_text(json.dumps({"load_from": [{"python_module": module}]}))
    # `dagster dev` announces a successor that ignores workspace.yaml and is not installed with Dagster.
    dev = [sys.executable, "-W", "ignore", "-m", "dagster", "dev", "--log-level", "warning"]
    return [*dev, "--workspace", str(workspace), "--host", LOOPBACK, "--port", str(port)]


def become_ui(home: ProjectPaths, command: list[str]) -> NoReturn:
    environment = {
        "DAGSTER_HOME": str(instance_folder(home)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
        PROJECT_VARIABLE: str(home.root),
    }
    os.chdir(home.root)
    # Dagster's logs are no part of the command's output.
    os.dup2(2, 1)
    os.execve(command[0], command, os.environ | environment)
