"""Runs the real commands in child processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]


def run_module(module, *arguments):
    # A developer's own Dagster instance and clock must stay out of the tests.
    environment = {name: value for name, value in os.environ.items() if name not in ("DAGSTER_HOME", "TIDEGATE_NOW")}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, cwd=REPOSITORY, env=environment, capture_output=True, text=True)


def tidegate(project, *arguments, status=0):
    """Return the command's JSON value, once it has exited with `status`."""
    done = run_module("tidegate", *arguments, "--project", project, "--json")
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)
