"""Types commands for the demo: it shows each one, runs it, and lets its output through."""

import contextlib
import io
import json
import os
import shlex
import shutil
import sys
import textwrap
from importlib import import_module
from pathlib import Path
from typing import Any

from tidegate.frontends.cli.main import execute


class Surprise(Exception):
    """A command did not end as the story says."""


def say(text: str) -> None:
    print("\n" + textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# "), flush=True)


def cd(folder: Path) -> None:
    if folder != Path.cwd():
        _show(f"cd {shlex.quote(os.path.relpath(folder) if folder.is_relative_to(Path.cwd()) else str(folder))}")
        os.chdir(folder)


def export(name: str, value: str) -> None:
    _show(f"export {name}={shlex.quote(value)}")
    os.environ[name] = value


def cp(source: Path, target: str) -> None:
    _show(shlex.join(["cp", *["-r"] * source.is_dir(), os.path.relpath(source), str(Path(target).parent)]))
    if source.is_dir():
        shutil.copytree(source, target, dirs_exist_ok=True)
    else:
        shutil.copyfile(source, target)


def run(command: str, status: int = 0) -> None:
    _show(command)
    _run(command, status)


def ask(command: str) -> Any:
    """Return a command's JSON value without showing it, for what a person would read off the screen."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        _run(f"{command} --json", 0)
    return json.loads(printed.getvalue())


def _show(command: str) -> None:
    print(f"\n\x1b[1m$ {command}\x1b[0m" if sys.stdout.isatty() else f"\n$ {command}", flush=True)


def _run(command: str, status: int) -> None:
    """All in this process, so that Dagster and dbt are imported once."""
    program, *arguments = shlex.split(command)
    if program == "python":
        import_module(arguments[1]).main(arguments[2:])
    elif (ended := execute(arguments)) != status:
        raise Surprise(f"The demo stopped: `{command}` exited {ended}, where {status} was expected.")
    sys.stdout.flush()
