"""What a case of the comparison is, and the changes that it can make to a project."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import duckdb

from tests.harness import Shop

Change = Callable[[Shop], object]
DATABASE = "dev.duckdb"


@dataclass(frozen=True)
class Named:
    """Differences that are allowed, as long as `init` and `validate` each say `words` of every subject."""

    # One of: missing, types, rows, blocked, passed.
    kind: str
    subjects: str
    words: str
    # The step in which they first show.
    since: int = 0
    # What they name in place of the subjects: the table that the others follow from, or the package that keeps them.
    cause: str = ""


@dataclass(frozen=True)
class Case:
    name: str
    # The first makes the project. Each is followed by a build on both sides.
    steps: Sequence[Change]
    # The steps after which plain dbt fails, counted from 0.
    failing: Collection[int] = ()
    named: Sequence[Named] = ()
    # dbt has been building it before `init`.
    built_before: bool = False
    # A source is a seed's table, and dbt does not know to load that first.
    seed_first: bool = False
    environment: Mapping[str, str] = field(default_factory=dict)
    in_sample: bool = False


FIXED_BY_CONTRACT = "The contract fixes the columns and types"
NEVER_RUN = "Never run"
NOT_PUBLISHED = "Not published"


def write(files):
    return lambda shop: [shop.write(name, text) for name, text in files.items()]


def project(files, **config):
    output = {"type": "duckdb", "path": DATABASE, "settings": {"autoinstall_known_extensions": False}}
    profiles = {"test": {"target": "dev", "outputs": {"dev": output}}}
    config = {**config, "name": "test", "profile": "test"}
    return write({"profiles.yml": json.dumps(profiles), "dbt_project.yml": json.dumps(config), **files})


def append(name, *lines):
    return lambda shop: shop.write(name, "\n".join([shop.read(name).rstrip("\n"), *lines, ""]))


def edit(name, old, new):
    return lambda shop: shop.edit(name, old, new)


def drop_line(name, start):
    return lambda shop: shop.write(name, re.sub(rf"(?m)^{re.escape(start)}.*\n?", "", shop.read(name)))


def remove(name):
    return lambda shop: (shop.root / name).unlink()


def sql(*statements):
    def run(shop):
        with duckdb.connect(shop.root / DATABASE) as db:
            for statement in statements:
                db.execute(statement.replace("{database}", "dev").replace("{schema}", "main"))

    return run


def together(*changes):
    return lambda shop: [change(shop) for change in changes]
