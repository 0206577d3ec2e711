"""Stored rows in several files, without a cluster."""

from sqlalchemy import select, update

from tidegate import sql
from tidegate.engines.local.workspace import open_workspace
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.incidents import pins

ROWS = (schema.batches.c.rows, schema.versions.c.rows, schema.versions.c.adjusted, schema.results.c.failing)


def split(project, columns=ROWS):
    """Leave the store as a run on a cluster would."""
    context = project.context()
    store, wholes = context.store, {}
    with context.ledger.write() as tx, open_workspace() as space:
        for column in columns:
            for key in set(tx.scalars(select(column).where(column.like("%.parquet")))):
                rows = sql.read_parquet([store.path(key)])
                new = in_parts(store, key.partition("/")[0], rows, space.value(f"select count(*) from {rows}"))
                tx.execute(update(column.table).where(column == key).values({column.name: new}))
                wholes[key] = new
        for number, files in tx.execute(select(pins.c.id, pins.c.files)).all():
            tx.execute(update(pins).where(pins.c.id == number).values(files=[wholes.get(key, key) for key in files]))
    parts = {part for each in store.listing() for part, _ in store.parts(each.key)}
    store.remove(list(wholes.keys() - parts))
    return store


def in_parts(store, folder, rows, count):
    """Store each row by itself, after a part without any."""
    with open_workspace() as space:
        cuts = [
            (f"from {rows} limit {size} offset {at}", size) for at, size in [(0, 0), *((n, 1) for n in range(count))]
        ]
        return store.put_parts(folder, [(store.put(folder, space.write_parquet(q), ".parquet"), n) for q, n in cuts])
