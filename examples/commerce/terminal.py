"""Types commands for the demo: it shows each one, runs it, and lets its output through."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Any

# Both run in this interpreter, so the virtual environment need not be activated.
_PROGRAMS = {"python": [sys.executable], "tidegate": [sys.executable, "-m", "tidegate"]}


class Surprise(Exception):
    """A command did not end as the story says."""


class Terminal:
    def __init__(self, folder: Path, **variables: str) -> None:
        self._folder = folder
        self._environment = os.environ | variables

    def say(self, text: str) -> None:
        print("\n" + textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# "), flush=True)

    def export(self, name: str, value: str) -> None:
        self._show(f"export {name}={shlex.quote(value)}")
        self._environment[name] = value

    def type(self, command: str, status: int = 0) -> None:
        self._show(command)
        self._run(command, status, stdout=None)

    def ask(self, command: str) -> Any:
        """Return a command's JSON value without showing it, for what a person would read off the screen."""
        return json.loads(self._run(f"{command} --json", 0, stdout=subprocess.PIPE))

    def _show(self, command: str) -> None:
        print(f"\n\x1b[1m$ {command}\x1b[0m" if sys.stdout.isatty() else f"\n$ {command}", flush=True)

    def _run(self, command: str, status: int, stdout: int | None) -> bytes:
        program, *arguments = shlex.split(command)
        done = subprocess.run([*_PROGRAMS[program], *arguments], cwd=self._folder, env=self._environment, stdout=stdout)
        if done.returncode != status:
            raise Surprise(f"The demo stopped: `{command}` exited {done.returncode}, where {status} was expected.")
        return done.stdout
