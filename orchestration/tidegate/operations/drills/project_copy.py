"""Makes a drill's copy: a project of its own, which names nothing outside its folder."""

import os
import shutil
from dataclasses import replace
from pathlib import Path, PurePath

from ruamel.yaml import YAML
from sqlalchemy import delete, insert, select, update

from tidegate import clock
from tidegate.errors import TidegateError
from tidegate.project.loading import load
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths, read_settings
from tidegate.project.source_files import SourceFiles
from tidegate.storage.context import Context, load_context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.schema.drills import drills
from tidegate.storage.ledger.schema.restatements import locks, restatements
from tidegate.storage.records.restatements import RestatementState
from tidegate.storage.store.files import DELTA, KEY, Store

ACTOR = "drill"
# The settings that shape rows and name no place. Every other one, of today or added later, has its default.
_KEPT = {
    "start",
    "timezone",
    "engine",
    "memory_limit",
    "dbt_target",
    "dbt_vars",
    "select",
    "exclude",
    "history",
    "monitors",
}
_HEADING = "# A drill's copy. Its feeds, ledger, store and copies are all in this folder, whatever the contracts say.\n"


def drills_folder(home: ProjectPaths) -> Path:
    if home.settings.drills.is_copy:
        raise TidegateError("This is a drill's copy. Go back to the real project, or name it with --project.")
    folder = home.path(home.settings.drills.folder) if home.settings.drills.folder else home.state / "drills"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def settings_of_copy(home: ProjectPaths) -> dict[str, object]:
    real = home.settings
    return real.model_dump(mode="json", include=_KEPT, exclude_none=True) | {
        "contracts": _inside(real.contracts, "contracts"),
        "dbt_project": _inside(real.dbt_project, "dbt_project"),
        "settle_seconds": 0,
        "teams": {name: {"notify": ["console"]} for name in real.teams},
        **({"alerts": {"default_team": real.alerts.default_team}} if real.alerts.default_team else {}),
        "drills": {"is_copy": True},
        "access": {"scan": real.access.scan},
        # Empty, so that a shell which names the environment can use the copy as it is.
        "environments": {home.environment: {}} if home.environment else {},
    }


def _inside(folder: str, otherwise: str) -> str:
    """Keep a folder's name where it can stay: the project is then not parsed again."""
    path = PurePath(folder)
    return otherwise if path.is_absolute() or ".." in path.parts or folder.startswith("~") else folder


def make_copy(real: Context, root: Path) -> Context:
    """Fill the empty folder `root`. The real project is only read."""
    real.progress("Copying the project")
    with (root / FILE_NAME).open("w", encoding="utf-8") as file:
        file.write(_HEADING)
        YAML().dump(settings_of_copy(real.home), file)
    home, loaded = ProjectPaths(root, read_settings((root / FILE_NAME).read_bytes())), load(real.home)
    _write_sources(real.home, loaded.sources, home)
    (root / ".gitignore").write_text("*\n")
    shutil.copytree(loaded.dbt.folder, home.cache / loaded.dbt.folder.relative_to(real.home.cache))
    # In this order, because a file is stored before the ledger names it.
    copy_ledger(real.ledger, Ledger(home.ledger))
    _link_store(real.store, home.store)
    return replace(load_context(home), actor=ACTOR)


def _write_sources(real: ProjectPaths, sources: SourceFiles, copy: ProjectPaths) -> None:
    for name, content in sources.contracts.items():
        path = copy.path(copy.settings.contracts) / real.path(name).relative_to(real.path(real.settings.contracts))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    dbt = copy.path(copy.settings.dbt_project)
    sources.write_dbt(dbt)
    if sources.profiles is not None:
        (dbt / "profiles.yml").touch(0o600)
        (dbt / "profiles.yml").write_bytes(sources.profiles)


def copy_ledger(real: Ledger, copy: Ledger) -> None:
    """Row by row, so that a PostgreSQL ledger becomes a file too."""
    with real.read() as source, copy.write() as tx:
        tx.exec_driver_sql("pragma defer_foreign_keys = on")
        for table in schema.every_table().sorted_tables:
            if table is not drills:
                tx.execute(delete(table))
                for rows in source.execute(select(table).execution_options(yield_per=2000)).mappings().partitions():
                    tx.execute(insert(table), [dict(row) for row in rows])
        # What the real project has yet to send is its own business.
        tx.execute(update(schema.outbox).where(schema.outbox.c.done_at.is_(None)).values(done_at=clock.now()))
        # A stop that a person has placed would pass for a rule that worked.
        tx.execute(delete(locks))
        waiting = restatements.c.state == RestatementState.WAITING
        tx.execute(update(restatements).where(waiting).values(state=RestatementState.DISCARDED, ended_at=clock.now()))
        tx.execute(update(schema.holds).where(schema.holds.c.lifted_at.is_(None)).values(lifted_at=clock.now()))


def _link_store(real: Store, copy: Path) -> None:
    """A stored file is only ever replaced whole, so no write can pass through a hard link."""
    files = [each for each in real.listing() if KEY.match(each.key)]
    for name in (each.key + DELTA for each in files if each.is_delta):
        Store(copy).write(name, real.note(name) or b"")
    keys = [each.key for each in files if not each.is_delta]
    for key, path in zip(keys, real.files(keys), strict=True):
        target = copy / key
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(path, target)
        except OSError:
            shutil.copyfile(path, target)
