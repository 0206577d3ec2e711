"""Users' own dbt projects, and plain dbt to compare with."""

import contextlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import duckdb

from tests.harness import Shop

PROJECTS = Path(__file__).with_name("projects")


@dataclass
class Own(Shop):
    dbt_folder: str = "."
    database: str = ""

    @classmethod
    def copy(cls, name, folder, **facts):
        return cls(shutil.copytree(PROJECTS / name, folder / f"the {name}"), **facts)

    def sql(self, statements):
        with contextlib.chdir(self.root / self.dbt_folder), duckdb.connect() as db:
            db.execute(statements)

    def dbt(self, *arguments):
        command = [sys.executable, "-c", "from dbt.cli.main import cli; cli()", *arguments]
        quiet = {**os.environ, "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
        ran = subprocess.run(command, cwd=self.root / self.dbt_folder, env=quiet, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout + ran.stderr

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def succeeds(self, *arguments):
        ran = self.cli(*arguments)
        assert ran.status == 0, ran.out + ran.err
        return ran.out

    def tables(self, file, settings="", but=()):
        """Return the types and the rows of each table and view."""
        with contextlib.chdir(self.root / self.dbt_folder), duckdb.connect(self.root / file, read_only=True) as db:
            db.execute(settings or "select 1")
            found = {}
            for schema, name in db.execute("select table_schema, table_name from information_schema.tables").fetchall():
                if schema not in but and not name.startswith("tidegate_"):
                    relation = f'"{schema}"."{name}"'
                    types = [row[:2] for row in db.execute(f"describe {relation}").fetchall()]
                    rows = db.execute(f"select columns(*)::varchar from {relation} order by all nulls last").fetchall()
                    found[f"{schema}.{name}"] = types, rows
            return found
