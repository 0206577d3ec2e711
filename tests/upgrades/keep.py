"""Keeps a release's state, what its program printed, and its public names: `python -m tests.upgrades.keep VERSION`.

Run it once for each release, after writing VERSION/calls.py.
"""

import inspect
import json
import os
import shutil
import subprocess
import sys
from dataclasses import fields, is_dataclass
from pathlib import Path
from tempfile import gettempdir

import typer

import tidegate
from tests.harness import Shop, at, day
from tests.incidents.support import declare
from tests.storage.parts import split
from tidegate.frontends.cli.commands import build_app
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.project.settings.settings_file import Settings
from tidegate.storage.ledger import schema

HERE = Path(__file__).parent


def run_program(program, root):
    environment = os.environ | {"TIDEGATE_NOW": "2026-05-08T06:00Z", "TIDEGATE_ACTOR": "on-call"}
    ran = subprocess.run([sys.executable, program], cwd=root, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    return json.loads(ran.stdout)


def public_names(root):
    def commands(command, path):
        yield from (f"{path} {word}" for each in command.params for word in each.opts if word.startswith("-"))
        for name, below in getattr(command, "commands", {}).items():
            yield from commands(below, f"{path} {name}")

    def python(name):
        own = getattr(tidegate, name)
        parts = inspect.signature(own).parameters if inspect.isfunction(own) else ()
        return [
            f"python {name} {part}".strip()
            for part in ("", *parts, *(f.name for f in (fields(own) if is_dataclass(own) else ())))
        ]

    schema, repository = Settings.model_json_schema(), build_definitions(root).get_repository_def()
    groups = {"Settings": schema, **schema["$defs"]}
    return sorted(
        {
            *commands(typer.main.get_command(build_app()), "tidegate"),
            *(line for name in tidegate.__all__ for line in python(name)),
            *(f"setting {name}" for group in groups.values() for name in group.get("properties", ())),
            *(f"job {job.name}" for job in repository.get_all_jobs() if not job.name.startswith("__")),
            *(f"sensor {each.name}" for each in repository.sensor_defs),
            *(f"schedule {each.name}" for each in repository.schedule_defs),
            *(f"asset {key.to_user_string()}" for key in repository.asset_graph.get_all_asset_keys()),
        }
    )


def play(shop):
    """Three releases, a waiver, a quarantine, an alert, an incident, a hold, a token, a delta and rows in parts."""
    many = "".join(f"B{number},Town {number % 9}\n" for number in range(6000))
    shop.write("landing/branches.csv", f"branch,town\n01,Ely\n02,Rye\n{many}")
    with at("04 06:00"):
        for number, amount in {1: 15, 2: 20, 3: 30}.items():
            shop.land(number, amount)
        shop.run()
    with at("06 06:00"):
        shop.append("landing/branches.csv", "03,Deal\n")
        shop.land(4, -7)
        shop.land(5, 50, state="lost")
        shop.run()
        shop.cli("waive", "takings", "not-negative", "--reason", "a refund")
        shop.run()
    with at("07 06:00"):
        declare(shop)
        shop.land(2, 21)
        shop.backfill("takings", day(2), day(2))
        shop.cli("hold", "takings", "--reason", "until the tills have answered")
        assert shop.cli("token", "create", "reports", "--can", "read").status == 0
        store = split(shop, [schema.versions.c.rows])
        assert any(each.is_delta for each in store.listing())


def keep(version):
    os.environ["TIDEGATE_ACTOR"] = "on-call"
    folder = HERE / version
    assert not (folder / "printed.json").exists(), f"{version} is kept already."
    # The ledger records where it delivered, so the folder has a plain name.
    shop = Shop(shutil.copytree(HERE.parent / "shop", Path(gettempdir(), "shop")))
    # In a process of its own, whose end leaves the ledger as one file.
    subprocess.run([sys.executable, "-m", __spec__.name, "--play", shop.root], check=True)
    for unneeded in ("cache", "logs", "store/.leases"):
        shutil.rmtree(shop.root / ".tidegate" / unneeded)
    (shop.root / "published.duckdb").unlink()
    shutil.make_archive(str(folder / "project"), "xztar", shop.root)
    (folder / "printed.json").write_text(json.dumps(run_program(folder / "calls.py", shop.root), indent=1) + "\n")
    (folder / "names.txt").write_text("\n".join(public_names(shop.root)) + "\n")
    shutil.rmtree(shop.root)


if __name__ == "__main__":
    play(Shop(Path(sys.argv[2]))) if sys.argv[1] == "--play" else keep(sys.argv[1])
