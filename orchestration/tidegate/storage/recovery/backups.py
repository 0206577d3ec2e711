"""Automatic backups of the ledger. They are notes in the store, which has the files that they name."""

import gzip
import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import select

from tidegate import clock, scratch
from tidegate.storage.ledger import checkpoints
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.ledger_copy import copy_rows
from tidegate.storage.ledger.schema.governance import marks, requests
from tidegate.storage.store.files import Store

FOLDER = ".backups"
# The ledgers that restores have replaced.
REPLACED = ".replaced"
# Who was erased, as the ledger has it: in keyed hashes. No backup may be restored that does not know of them.
ERASURES = ".erasures.json"
_NAME = re.compile(r"(\d{12})-(\d+)\.sqlite\.gz")
_MOST, _FEWEST, _MOST_BYTES = 5, 2, 1 << 30
# A smaller SQLite file is copied in a fraction of a second.
_SMALL_BYTES = 8 << 20
_SECONDS_BETWEEN_SLOW_ONES = 3600


class Backup(NamedTuple):
    checkpoint: int
    # In seconds since 1970.
    made_at: int

    @property
    def note(self) -> str:
        return f"{FOLDER}/{self.checkpoint:012}-{self.made_at}.sqlite.gz"


def listed(store: Store) -> list[Backup]:
    """The latest is last."""
    found = filter(None, map(_NAME.fullmatch, store.notes(FOLDER)))
    return sorted(Backup(int(each[1]), int(each[2])) for each in found)


def is_behind(ledger: Ledger, backups: list[Backup]) -> bool:
    with ledger.read() as tx:
        mark = checkpoints.latest(tx)
    return mark is not None and (not backups or backups[-1].checkpoint < mark.number)


def is_due(ledger: Ledger, store: Store) -> bool:
    """A command that changed nothing makes none, unless there is none at all."""
    if not ledger.marker or not ledger.marker.may_write or not is_behind(ledger, backups := listed(store)):
        return False
    if not backups:
        return True
    is_quick = not ledger.is_on_a_server and Path(ledger.shown).stat().st_size < _SMALL_BYTES
    is_old = abs(clock.machine_seconds() - backups[-1].made_at) >= _SECONDS_BETWEEN_SLOW_ONES
    return ledger.marker.has_advanced and (is_quick or is_old)


def make(ledger: Ledger, store: Store, *, drop_earlier: bool = False) -> None:
    with scratch.folder() as folder:
        copy = snapshot(ledger, path := Path(folder, "ledger.sqlite"))
        with copy.read() as tx:
            mark = checkpoints.latest(tx)
        copy.close()
        content = packed(path)
    made = Backup(mark.number if mark else 0, int(clock.machine_seconds()))
    store.write_note(made.note, content)
    count = max(_FEWEST, min(_MOST, _MOST_BYTES // len(content)))
    kept = {each.note for each in ([made] if drop_earlier else listed(store)[-count:])}
    for note in (f"{FOLDER}/{name}" for name in store.notes(FOLDER)):
        # A later one may be half written by another process. An earlier one that is, a kill has left.
        if note not in kept and note < (made.note if drop_earlier else min(kept, default="")):
            store.remove_note(note)


def snapshot(ledger: Ledger, path: Path) -> Ledger:
    """Copy the ledger of one instant to a new SQLite file, without the old text in its free pages."""
    if ledger.is_on_a_server:
        copy = Ledger(path)
        with ledger.read() as source, copy.write() as target:
            copy_rows(source, target)
        return copy
    ledger.vacuum_into(path)
    return Ledger(path)


def packed(path: Path) -> bytes:
    with path.open("rb") as file, scratch.folder() as folder:
        with gzip.open(archive := Path(folder, "ledger.sqlite.gz"), "wb", compresslevel=1) as packing:
            shutil.copyfileobj(file, packing)
        return archive.read_bytes()


def note_erasures(ledger: Ledger, store: Store) -> None:
    with ledger.read() as tx:
        erasures = [dict(row) for row in tx.execute(select(requests).where(requests.c.kind == "erasure")).mappings()]
        hashes = [dict(row) for row in tx.execute(select(marks)).mappings()]
    if erasures:
        store.write_note(ERASURES, json.dumps({"requests": erasures, "marks": hashes}, default=str).encode())
