"""Operations that were asked for and may still be running. Each is a folder, so it outlasts its request and the server.

Whoever carries a task out holds the lock on its folder. A task with no lock and no result was interrupted.
"""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from tidegate import clock, digests
from tidegate.errors import TidegateError
from tidegate.frontends.console.identity import Identity
from tidegate.frontends.console.permissions import only_reads
from tidegate.frontends.console.task_process import PROGRESS, REQUEST, RESULT, carry_out, read_action, write
from tidegate.next_action import NextAction
from tidegate.operations.formatting import jsonable
from tidegate.operations.operation import Effect, Input
from tidegate.operations.result import ExitStatus
from tidegate.project.settings.settings_file import ProjectPaths

_KEPT_SECONDS = 7 * 24 * 3600
_INTERRUPTED = "It was interrupted before it ended. Nothing is half published, so ask for it again."


class NoSuchTask(TidegateError):
    pass


@dataclass(frozen=True)
class Task:
    id: str
    operation: str
    values: Mapping[str, Any]
    actor: str
    is_running: bool
    progress: str = ""
    status: ExitStatus = ExitStatus.FINE
    # As `--json` prints it.
    value: Any = None
    lines: list[str] = field(default_factory=list)
    error: str | None = None
    # Those behind its lines, by command line.
    actions: Mapping[str, NextAction] = field(default_factory=dict)


class Tasks:
    def __init__(self, home: ProjectPaths) -> None:
        self._home, self._folder = home, home.state / "tasks"

    def start(self, given: Input, identity: Identity, key: str) -> str:
        """Return its id. The same person, key and input give the task that they gave before."""
        request, folder = self._place(given, identity, key)
        with self._turn():
            if (folder / REQUEST).exists():
                return folder.name
            folder.mkdir(exist_ok=True)
            lock = os.open(folder, os.O_RDONLY)
            fcntl.flock(lock, fcntl.LOCK_EX)
            write(folder / REQUEST, request)
        is_quick = given.operation.effect in (Effect.READS, Effect.WRITES) and not given.operation.is_long
        threading.Thread(target=_here if is_quick else _in_a_process, args=(folder, lock), daemon=not is_quick).start()
        return folder.name

    def has_started(self, given: Input, identity: Identity, key: str) -> bool:
        return (self._place(given, identity, key)[1] / REQUEST).exists()

    def _place(self, given: Input, identity: Identity, key: str) -> tuple[dict[str, object], Path]:
        request = {
            "operation": given.operation.name,
            "values": jsonable({name: getattr(given, name) for name in (p.name for p in given.operation.parameters)}),
            "records": not only_reads(given),
            "actor": identity.name,
            "verified": identity.verified,
            "project": str(self._home.root),
        }
        return request, self._folder / digests.of(request, key)[:32]

    def read(self, task: str, wait: float = 0) -> Task:
        """`wait` is how many seconds to give it to end."""
        folder, deadline = self._folder / task, clock.steady_seconds() + wait
        if not re.fullmatch(r"[0-9a-f]{32}", task) or not (folder / REQUEST).exists():
            raise NoSuchTask("There is no such task. One is kept for a week, and what it did stays on the audit log.")
        while (is_running := _is_locked(folder)) and clock.steady_seconds() < deadline:
            time.sleep(0.02)
        request = _read(folder / REQUEST)
        asked = (task, request["operation"], request["values"], request["actor"])
        if result := _read(folder / RESULT):
            actions = {command: read_action(each) for command, each in result.pop("actions").items()}
            return Task(*asked, False, **result | {"status": ExitStatus(result["status"]), "actions": actions})
        if is_running:
            return Task(*asked, True, _read(folder / PROGRESS) or "Starting")
        return Task(*asked, False, status=ExitStatus.FAILED, error=_INTERRUPTED)

    def _turn(self) -> FileLock:
        self._folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self._folder / ".lock")

    def remove_old(self) -> None:
        for folder in self._folder.glob("*/"):
            if clock.machine_seconds() - folder.stat().st_mtime > _KEPT_SECONDS and not _is_locked(folder):
                shutil.rmtree(folder)


def _here(folder: Path, lock: int) -> None:
    try:
        carry_out(folder)
    finally:
        os.close(lock)


def _in_a_process(folder: Path, lock: int) -> None:
    """dbt changes its process's directory and needs its main thread. A new session lets it outlive the server."""
    command = [sys.executable, "-P", "-m", carry_out.__module__, str(folder)]
    try:
        with (folder / "log.txt").open("w") as log:
            process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[lock], start_new_session=True
            )
    finally:
        os.close(lock)
    process.wait()


def _is_locked(folder: Path) -> bool:
    probe = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(probe, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(probe)
    return False


def _read(path: Path) -> Any:
    with suppress(FileNotFoundError):
        return json.loads(path.read_bytes())
    return None
