"""A product's rows in a release, or as they would be if its newest builds were published."""

from tidegate import prose
from tidegate.engines.relations import stored_rows
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.contracts.tables import Table
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.records import releases, versions


def open_release(context: Context, product: str, which: str) -> tuple[str, Table, str, tuple[str, ...]]:
    """Return the rows, their contract, the project's time zone, and notes.

    `which` is a release's number, `published` or `candidate`.
    """
    project, notes = context.project, []
    with context.ledger.read() as tx:
        if which.isdigit():
            project = project_named(tx, releases.get(tx, int(which)).project)
        table = project.product(product).table
        by_product = releases.published_at(tx, int(which)) if which.isdigit() else releases.published(tx)
        chosen = {partition: entry.version for partition, entry in by_product.get(product, {}).items()}
        if which == "candidate":
            built = versions.find(tx, schema.versions.c.product == product)
            chosen |= {version.partition: version for version in built if version.rows}
            newest = {version.partition: version for version in built}
            if failed := sorted(partition for partition, version in newest.items() if not version.rows):
                notes.append(
                    f"The newest build of {prose.subject(product, prose.span(failed[0], failed[-1]))} failed in "
                    f"{prose.count(len(failed), 'partition')}. The candidate has the build before it there, if any."
                )
            if not chosen:
                status = NextAction("status", product)
                raise TidegateError(f"Nothing of {product} has been built. See why with: {status}")
    if not chosen:
        notes.append(f"{product}@{which} holds no partition.")
    files = context.store.paths(version.rows for _, version in sorted(chosen.items()) if version.rows)
    return stored_rows(table, files), table, project.calendar.timezone, tuple(notes)
