"""A project in a temporary folder, driven as a user would drive it."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import pytest

from tidegate import clock
from tidegate.frontends.cli.main import execute
from tidegate.operations import execution
from tidegate.operations.definitions.recovery import Backfill
from tidegate.operations.runs import pipeline_run, requests
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import load_context

SHARED = Path(__file__).parents[2] / "shared"


def shared(relative):
    if not (SHARED / relative).exists():
        pytest.skip(f"the public test data is not at {SHARED / relative}")
    return SHARED / relative


def needs(found, what):
    """Skip on a laptop that lacks a program, and fail in CI, which has to install it."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def day(number):
    return f"2026-05-{number:02}"


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def tidegate(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = execute([str(argument) for argument in arguments])
    return Ran(status, out.getvalue(), err.getvalue())


@dataclass
class Shop:
    root: Path

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def read(self, name):
        return (self.root / name).read_text()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new))

    def append(self, name, text):
        self.write(name, self.read(name) + text)

    def land(self, number, *amounts, suffix="", state="paid", branch="01"):
        """Land one day's receipts, with keys of that day and file."""
        rows = [f"R{number}{suffix}-{n},{branch},{state},{amount}\n" for n, amount in enumerate(amounts, 1)]
        return self.write(
            f"landing/receipts/{day(number)}{suffix}.csv", "receipt,branch,state,amount\n" + "".join(rows)
        )

    def context(self):
        return load_context(find_project(self.root))

    def run(self, first=None, last=None):
        """Do what `tidegate run` does, without the second or two that Dagster adds."""
        context = self.context()
        return pipeline_run.carry_out(context, requests.everything(context.project, first, last))

    def backfill(self, product, first=None, last=None, outdated=False, publish=True):
        context = self.context()
        scope = requests.backfill_scope(context.project, product, first, last, outdated)
        return pipeline_run.carry_out(context, requests.RunRequest(scope, publish=publish))

    def execute(self, given):
        """Ask for an operation, without the Dagster run that the command line would start."""
        return execution.execute(given, execution.Caller(self.root))

    def restate(self, product, first, last, **options):
        return self.execute(Backfill(product=product, first=first, last=last, no_publish=True, **options)).report

    def cli(self, *arguments):
        return tidegate(*arguments, "--project", self.root)

    def json(self, *arguments):
        return self.cli(*arguments, "--json").json

    def start(self, *arguments, code=None, **options):
        """Start the command, or some Python, in a process of its own."""
        command = [sys.executable, "-c", code] if code else [sys.executable, "-m", "tidegate"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.Popen([*command, *arguments], cwd=self.root, text=True, **options)

    def rows(self, statement, *options):
        ran = self.cli("query", statement, *options, "--json")
        assert ran.status == 0, ran.err
        return [tuple(row.values()) for row in ran.json]

    def totals(self, product="takings", *options):
        """Return the published total of each day of the month."""
        return dict(self.rows(f"select day(day), sum(total)::double from {product} group by 1", *options))

    def labels(self, product="takings"):
        found = self.rows(f"select partition, label from tidegate_labels where product = '{product}'")
        return {int(partition[-2:]): label for partition, label in found}

    def releases(self):
        return [release["kind"] for release in self.json("history")["releases"]]


def refused(report):
    """Return the names of the gate's objections, by product and day of the month."""
    return {
        (product, int(partition[-2:] or 0)): [objection.name for objection in verdict.objections]
        for (product, partition), verdict in report.decision.verdicts.items()
        if verdict.objections
    }


def released(report):
    return {(product, int(partition[-2:] or 0)) for product, partition in report.decision.released}


def at(moment):
    """Set the clock to a time in May 2026, such as `04 06:30`."""
    return clock.fixed_at(datetime.fromisoformat(f"2026-05-{moment}Z"))


def custom(**properties):
    listed = ", ".join(f"{{property: {name}, value: {value}}}" for name, value in properties.items())
    return f"customProperties: [{listed}]"
