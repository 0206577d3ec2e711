"""Opens the project's Dagster instance from a command, and tags the runs that a command makes in it."""

import os
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from filelock import FileLock
from sqlalchemy.exc import DatabaseError

from tidegate.errors import TidegateError
from tidegate.frontends.dagster.instance import LOCATION, instance_folder
from tidegate.frontends.dagster.private_api import repository_tag, shared_sqlite_engines
from tidegate.project.settings.settings_file import ProjectPaths

# Dagster takes its folder for a pattern, and misses dagster.yaml where the path has a bracket.
_NO_TELEMETRY = {"telemetry": {"enabled": False}}


@contextmanager
def open_instance(home: ProjectPaths) -> Iterator[dg.DagsterInstance]:
    os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
    folder = instance_folder(home)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        # Dagster creates its SQLite tables without a lock.
        with FileLock(folder / ".opening.lock"):
            # Given a folder, this is the lasting instance that its dagster.yaml describes.
            instance = dg.DagsterInstance.local_temp(str(folder), _NO_TELEMETRY)
        with instance, shared_sqlite_engines(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield instance
    except (DatabaseError, sqlite3.Error) as error:
        raise TidegateError(
            f"Dagster's storage in {folder} cannot be used: {getattr(error, 'orig', error)}. "
            "Check that it is reachable and writable, and that its disk has room."
        ) from error


def run_tags(actor: str) -> dict[str, str]:
    return {**repository_tag(LOCATION), "user": actor}
