"""What the stored files are: whose rows each one holds, and as what."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from sqlalchemy import Connection, select

from tidegate import prose
from tidegate.project.contracts.tables import Table
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.steps import Build
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.ledger.schema.incidents import pins
from tidegate.storage.records import batches, versions
from tidegate.storage.records.incidents import PinKind
from tidegate.storage.store.files import EXPIRED


class FileForm(StrEnum):
    ORIGINAL = "original bytes"
    TYPED = "typed rows"
    FAILING = "failing rows"
    VERSION = "version"
    SNAPSHOT = "snapshot of a copy"


@dataclass(frozen=True)
class FileContent:
    table: Table
    form: FileForm
    # The batches, versions or incidents that have this very file.
    of: tuple[str, ...]


def read_file_contents(tx: Connection, context: Context) -> dict[str, FileContent]:
    """By key. Nothing is known of a file that is missing here, except that it can be searched as text."""
    tables, found = _tables_ever(tx, context), dict[str, FileContent]()
    for key, name, form, what in _uses(tx, context):
        if key and key != EXPIRED and name in tables:
            known = found.get(key) or FileContent(tables[name], form, ())
            found[key] = replace(known, of=tuple(dict.fromkeys((*known.of, what))))
    return found


def _tables_ever(tx: Connection, context: Context) -> dict[str, Table]:
    """Old files have the columns of their day, so each table gets its earlier shapes too."""
    shapes: dict[str, dict[str, Table]] = {}
    recorded: list[str] = list(tx.scalars(select(schema.projects.c.digest).order_by(schema.projects.c.turn)))
    for project in (*(project_named(tx, digest) for digest in recorded), context.project):
        for name, table in project.tables.items():
            for each in (*table.earlier, table):
                shapes.setdefault(name, {}).pop(each.digest, None)
                shapes[name][each.digest] = each
    return {name: replace([*own.values()][-1], earlier=tuple(own.values())[:-1]) for name, own in shapes.items()}


def _uses(tx: Connection, context: Context) -> Iterator[tuple[str | None, str, FileForm, str]]:
    judged: dict[tuple[int | None, int | None], tuple[str, str]] = {}
    for batch in batches.find(tx):
        what = f"batch {batch.id} ({batch.name}, {batch.state})"
        judged[batch.id, None] = batch.feed, what
        yield batch.original, batch.feed, FileForm.ORIGINAL, what
        yield batch.rows, batch.feed, FileForm.TYPED, what
        yield batch.rejected, batch.feed, FileForm.FAILING, what
    for version in versions.find(tx):
        what = prose.subject(f"version {version.id}", version.partition and f"({version.partition})")
        judged[None, version.id] = version.product, what
        yield from ((key, version.product, FileForm.VERSION, what) for key in (version.rows, version.adjusted))
    audits, results = schema.audits.c, schema.results.c
    failing = select(results.failing, audits.batch_id, audits.version_id).join_from(schema.results, schema.audits)
    for row in tx.execute(failing.where(results.failing.is_not(None))):
        name, what = judged[row.batch_id, row.version_id]
        yield row.failing, name, FileForm.FAILING, what
    for pin in tx.execute(select(pins).where(pins.c.kind != PinKind.CODE)):
        copy = context.project.copies.get(pin.name) if pin.kind == PinKind.COPY else None
        for key in pin.files:
            form = FileForm.SNAPSHOT if copy else FileForm.ORIGINAL if key.startswith("originals/") else FileForm.TYPED
            yield key, copy.product if copy else pin.name, form, f"evidence of incident {pin.incident_id}"


def every_build(tx: Connection, context: Context) -> dict[str, Build]:
    keys: list[str] = list(tx.scalars(select(lineage.builds.c.steps).distinct()))
    return {key: steps.read(context.store, key) for key in keys}
