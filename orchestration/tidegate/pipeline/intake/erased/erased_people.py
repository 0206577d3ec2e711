"""Remembers erased people by keyed hashes, and knows them again in a file that lands."""

import hashlib
import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import Connection, select

from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.errors import TidegateError
from tidegate.grouping import grouped
from tidegate.pipeline.intake.erased import files
from tidegate.pipeline.intake.erased.personal_columns import PersonalColumns, find_personal_columns
from tidegate.pipeline.intake.erased.replacement import Editor, Person, Swap, keyed_hash
from tidegate.pipeline.intake.erased.words import WORD, anchor, is_email, normal
from tidegate.project.contracts.tables import Table
from tidegate.project.settings.settings_file import unset_variables
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add_all, records
from tidegate.storage.ledger.schema.governance import marks, requests

KEY_NOTE = ".erasure-key"
_SHORTEST_KEY = 16


@dataclass(frozen=True)
class ErasedPerson:
    request_id: int
    feed: str
    key: str
    token: str
    anchor: str
    start: int
    length: int
    digest: str
    column: str
    stand_in: str
    everywhere: bool


def read_secret(context: Context) -> bytes:
    """Refuse any other key than that of earlier erasures: it would let those people back in unnoticed."""
    with context.ledger.read() as tx:
        used: set[str] = set(tx.scalars(select(requests.c.key_check).where(requests.c.key_check != "")))
    written, store = context.home.settings.governance.erasure_key, context.store
    if unset := unset_variables(written or ""):
        raise TidegateError(f"The environment variable {unset[0]}, for governance.erasure_key, is not set. Export it.")
    if written is not None and len(written) < _SHORTEST_KEY:
        raise TidegateError(f"governance.erasure_key could be guessed. Use {_SHORTEST_KEY} characters or more.")
    if written is None and not used and not store.note(KEY_NOTE):
        store.write_note(KEY_NOTE, secrets.token_hex(32).encode(), only_if_new=True)
    written = written or (store.note(KEY_NOTE) or b"").decode().strip()
    secret = hashlib.sha256(written.encode(errors="surrogateescape")).digest()
    if used - {key_check(secret)}:
        raise TidegateError(
            "The erasure key is not the one that earlier erasures used, so erased people would go unnoticed. Set "
            f"governance.erasure_key as it was, or restore {context.home.shown(store.place(KEY_NOTE))}."
        )
    return secret


def key_check(secret: bytes) -> str:
    return keyed_hash(secret, "")


def remember(tx: Connection, secret: bytes, request: int, person: Person) -> None:
    """A name may be a later customer's too, so it will only be looked for in the person's own rows."""
    identifiers = [(column, *pair) for column, known in person.identifiers.items() for pair in known.items()]
    others = [("", value, new) for value, new in (person.details | person.everywhere).items()]
    rows = [
        {
            "request_id": request,
            "anchor": keyed_hash(secret, first[0]),
            "start": first[1],
            "length": len(value),
            "digest": keyed_hash(secret, value),
            "column": column,
            "stand_in": new,
            "everywhere": value in person.everywhere and bool(column or is_email(value)),
        }
        for column, value, new in (*identifiers, *others)
        if (first := anchor(value))
    ]
    add_all(tx, marks, rows)


def read_erased_people(tx: Connection) -> list[ErasedPerson]:
    joined = select(marks, requests.c.feed, requests.c.column.label("key"), requests.c.token).join(requests)
    return records(ErasedPerson, tx, joined.order_by(marks.c.id))


def remover_of(context: Context, feed: str, known: Sequence[ErasedPerson]) -> Callable[[LocalWorkspace, Path], Path]:
    """It returns a feed's file, or one in which tokens stand in for those who were erased. It needs no ledger."""
    by_key = grouped(known, lambda mark: (mark.feed, mark.key))
    groups = [(find_personal_columns(context.project, *key), own) for key, own in by_key.items()]
    return partial(_without_erased, read_secret(context), context.project.tables[feed], groups)


def _without_erased(
    secret: bytes,
    table: Table,
    groups: Sequence[tuple[PersonalColumns, Sequence[ErasedPerson]]],
    space: LocalWorkspace,
    path: Path,
) -> Path:
    for places, own in groups:
        text = files.text_of(space, path, Editor(Swap([], places, secret), table))
        people: dict[int, Person] = {}
        for mark, value in _recognised(secret, own, text):
            person = people.setdefault(mark.request_id, Person(mark.token))
            (person.identifiers.setdefault(mark.column, {}) if mark.column else person.details)[value] = mark.stand_in
            if mark.everywhere:
                person.everywhere[value] = mark.stand_in
        editor = Editor(Swap(list(people.values()), places, secret), table)
        path = (files.rewrite(space, path, editor) if people else None) or path
    return path


def _recognised(secret: bytes, known: Sequence[ErasedPerson], text: str) -> Iterator[tuple[ErasedPerson, str]]:
    by_anchor = grouped(known, lambda mark: mark.anchor)
    words = set(WORD.findall(text))
    # A number may be padded.
    for word in {word.lstrip("0") for word in words if word.startswith("0") and word.isdigit()}:
        yield from ((m, word) for m in by_anchor.get(keyed_hash(secret, word), ()) if m.anchor == m.digest)
    met = {word: found for word in words if (found := by_anchor.get(keyed_hash(secret, word.lower())))}
    for place in WORD.finditer(text) if met else ():
        for mark in met.get(place[1], ()):
            start = max(place.start() - mark.start, 0)
            value = normal(text[start : start + mark.length])
            if keyed_hash(secret, value) == mark.digest:
                yield mark, value
