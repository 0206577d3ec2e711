"""What a store's files alone say of a ledger. Version 0.1.0 wrote no mark, and a mark can outlive the files."""

import json
from collections.abc import Iterable

from sqlalchemy import Connection, select

from tidegate.storage.ledger import file_references, schema
from tidegate.storage.store.files import EXPIRED, Store, StoredFile

# Files that nothing names, and that may be all that is left of what a lost ledger recorded.
KEPT = ".kept.json"
FOREIGN = "belongs to another store"
_SAMPLED = 3


def sample_of_files(tx: Connection) -> list[str]:
    """Return the keys of the last few batches' bytes and of the last few versions' rows, and of the first."""
    return [key for newest in (True, False) for key in _sample(tx, newest, _SAMPLED)]


def _sample(tx: Connection, newest: bool, count: int) -> list[str]:
    keys: list[str] = []
    for column in (schema.batches.c.original, schema.versions.c.rows):
        order = column.table.c.id.desc() if newest else column.table.c.id
        keys += tx.scalars(select(column).where(column != EXPIRED).order_by(order).limit(count))
    return keys


def is_missing(tx: Connection, store: Store) -> bool:
    keys = sample_of_files(tx)
    return bool(keys) and not any(map(store.has, keys))


def has_rows(store: Store) -> bool:
    return any(_folder(each) in ("originals", "batches", "versions") for each in store.listing())


def unnamed(tx: Connection, store: Store) -> list[StoredFile]:
    names = file_references.named(tx, store)
    return [each for each in store.listing() if file_references.stem(each.key) not in names]


def why_not_its_ledger(tx: Connection, store: Store) -> str | None:
    """A killed run leaves unnamed files too, so this asks for more than that."""
    strays = unnamed(tx, store)
    folders = set(map(_folder, strays))
    if not folders & {"originals", "batches", "versions"}:
        return None
    if not tx.execute(select(schema.batches.c.id).limit(1)).first():
        # A first run stores the project, and then files that have landed, before it records any batch.
        archives: list[str] = list(tx.scalars(select(schema.projects.c.archive)))
        return "is empty" if "versions" in folders or not any(map(store.has, archives)) else None
    if is_missing(tx, store):
        return FOREIGN
    if not all(map(store.has, _sample(tx, True, 1))):
        return "is older than the store, or belongs to another"
    # Nothing is built from a file until the ledger names it, so one kill cannot leave both of these.
    keys = {each.key for each in strays}
    last = max(each.written_at for each in store.listing() if each.key not in keys)
    later = {_folder(each) for each in strays if each.written_at >= last}
    return "is older than the store" if {"originals", "versions"} <= later else None


def kept(store: Store) -> set[str]:
    return set(json.loads(store.note(KEPT) or b"[]"))


def keep(store: Store, files: Iterable[StoredFile]) -> None:
    if keys := {each.key for each in files if not each.key.endswith(".partial")}:
        store.write_note(KEPT, json.dumps(sorted(keys | kept(store))).encode())


def _folder(stored: StoredFile) -> str:
    return stored.key.partition("/")[0]
