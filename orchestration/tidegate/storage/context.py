"""What every step works with: a project, its ledger and store, and who is acting."""

import getpass
import os
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select, update

from tidegate import clock, scratch
from tidegate.errors import TidegateError
from tidegate.project.drill_isolation import confined
from tidegate.project.project import Project
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.ledger import contract_versions, schema
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.recovery import pairing
from tidegate.storage.store.delta_store import UNPACKED, DeltaStore
from tidegate.storage.store.files import Store

if TYPE_CHECKING:
    from tidegate.project.dbt.parsing import ParsedDbt
    from tidegate.project.loading import LoadedProject


def current_actor() -> str:
    try:
        return os.environ.get("TIDEGATE_ACTOR") or getpass.getuser()
    except (KeyError, OSError):
        return "unknown"


@dataclass(frozen=True)
class Context:
    home: ProjectPaths
    ledger: Ledger
    store: Store
    project: Project
    # Present when the project was loaded from its files, as a build needs it to be.
    dbt: "ParsedDbt | None" = None
    actor: str = field(default_factory=current_actor)
    run: str = field(default_factory=lambda: str(uuid.uuid4()))
    progress: Callable[[str], None] = lambda message: None
    # Whoever is acting has asked to see classified values, and that is on the audit log.
    unmasked: bool = False
    # How the actor's name was proved. Empty where it is taken on trust, as on the command line.
    verified: str = ""


def open_store(home: ProjectPaths) -> Store:
    return DeltaStore.over(_whole_files(home), home.cache / UNPACKED)


def _whole_files(home: ProjectPaths) -> Store:
    if not is_on_s3(url := home.settings.store or ""):
        return Store(home.store, cache=home.cache / "keys")
    from tidegate.storage.store.buckets import Buckets
    from tidegate.storage.store.remote import RemoteStore

    return RemoteStore(home.cache / "store", url.rstrip("/"), Buckets(home.settings.s3))


def open_context(home: ProjectPaths) -> Context:
    """Use the ledger's last valid project, so that it works at once, even while a contract is half edited."""
    return recorded_context(home) or load_context(home)


def recorded_context(home: ProjectPaths) -> Context | None:
    store = open_store(home)
    if pairing.has_no_file(home):
        # No ledger is made until the project's files have said which copies to look at.
        pairing.refuse_if_lost(home, store)
        return None
    ledger = pairing.open_ledger(home, store)
    with ledger.read() as tx:
        digest = last_project(tx)
        return Context(home, ledger, store, _as_seen_from(home, project_named(tx, digest))) if digest else None


def try_context(home: ProjectPaths) -> Context:
    """Load the project from its files without recording it, to try out contracts that may never be kept."""
    store, project = open_store(home), _load(home).project
    return Context(home, pairing.open_ledger(home, store, project), store, project)


def load_context(home: ProjectPaths, stand_in: Ledger | None = None) -> Context:
    """Load the project from its files, and record it as the last valid one.

    A `stand_in` is a temporary copy of the ledger, which leaves no mark in the store.
    """
    loaded, store = _load(home), open_store(home)
    context = Context(home, stand_in or pairing.open_ledger(home, store, loaded.project), store, loaded.project)
    _register(context, loaded)
    return replace(context, dbt=loaded.dbt)


def _load(home: ProjectPaths) -> "LoadedProject":
    from tidegate.project.loading import load

    loaded = load(home)
    return replace(loaded, project=_as_seen_from(home, loaded.project))


def _as_seen_from(home: ProjectPaths, project: Project) -> Project:
    return confined(project) if home.settings.drills.is_copy else project


def last_project(tx: Connection) -> str | None:
    return tx.scalar(select(schema.projects.c.digest).order_by(schema.projects.c.turn.desc()).limit(1))


def project_named(tx: Connection, digest: str) -> Project:
    document = select(schema.projects.c.document).where(schema.projects.c.digest == digest)
    return Project.from_json(tx.execute(document).scalar_one())


def edited_since_loaded(context: Context) -> bool:
    from tidegate.project.source_files import read_sources

    with context.ledger.read() as tx:
        recorded = tx.scalar(select(schema.projects.c.sources).filter_by(digest=context.project.digest))
    try:
        return bool(read_sources(context.home).digest != recorded)
    except (TidegateError, OSError):
        return True


def _register(context: Context, loaded: "LoadedProject") -> None:
    project, projects = loaded.project, schema.projects
    with context.ledger.read() as tx:
        known = tx.scalar(select(projects.c.sources).where(projects.c.digest == project.digest))
        if last_project(tx) == project.digest and known == loaded.sources.digest:
            return
    with scratch.folder() as folder:
        loaded.sources.write_archive(Path(folder, "project.zip"))
        archive = context.store.put("projects", Path(folder, "project.zip"), ".zip")
    with context.ledger.write() as tx:
        latest = {"turn": tx.scalar(select(schema.turns.c.turn)), "sources": loaded.sources.digest}
        if not tx.execute(update(projects).where(projects.c.digest == project.digest).values(latest)).rowcount:
            first = {"digest": project.digest, "document": project.to_json(), "archive": archive}
            add_all(tx, projects, [first | latest | {"first_loaded_at": clock.now()}])
            contract_versions.register(tx, project)
