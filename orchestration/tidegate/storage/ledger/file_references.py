"""Which stored files are named, and so have to stay.

No list says where to look. A key has a form of its own, so every text and JSON column of the ledger is searched for
it, and then each stored JSON file that was found. A table that is added later is covered from its first row.
"""

from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

from sqlalchemy import JSON, Column, ColumnElement, Connection, String, Table, Text, cast, delete, func, literal, select

from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.schema import policy
from tidegate.storage.store.files import KEY, Store

# These only say something about a file. They keep none alive, and their rows go with it.
_REMARKS = (policy.scans.c.file,)
LOOKS_LIKE_A_KEY = "%/__/%"


def text_columns(*but: Column[Any]) -> Iterator[tuple[Table, list[Column[Any]], ColumnElement[str]]]:
    """Yield each table, its columns that can hold text, and those as one text."""
    for table in schema.every_table().tables.values():
        columns = [c for c in table.columns if isinstance(c.type, String | JSON) and all(c is not each for each in but)]
        if texts := [func.coalesce(cast(column, Text), "") for column in columns]:
            yield table, columns, reduce(_joined, texts, literal(""))


def _joined(one: ColumnElement[str], other: ColumnElement[str]) -> ColumnElement[str]:
    return one.concat(" ").concat(other)


def stem(key: str) -> str:
    """Return a key without its suffix, which is how text is searched for it."""
    found = KEY.match(key)
    return found[0] if found else key


def named(tx: Connection, store: Store, ignoring: Mapping[str, ColumnElement[bool]] | None = None) -> set[str]:
    """Return the stems. `ignoring` leaves some rows of some tables out."""
    found: set[str] = set()
    for table, _, text in text_columns(*_REMARKS):
        query = select(text).where(text.like(LOOKS_LIKE_A_KEY))
        if ignoring and table.name in ignoring:
            query = query.where(~ignoring[table.name])
        found.update(key for value in tx.scalars(query) for key in KEY.findall(value))
    unread, documents = set(found), {stem(each.key): each.key for each in store.listing() if each.key.endswith(".json")}
    while unread:
        if key := documents.get(unread.pop()):
            inside = set(KEY.findall(store.file(key).read_text(errors="replace"))) - found
            found |= inside
            unread |= inside
    return found


def forget_remarks(tx: Connection, keys: list[str]) -> None:
    for column in _REMARKS:
        for chunk in in_chunks(keys):
            tx.execute(delete(column.table).where(column.in_(chunk)))
