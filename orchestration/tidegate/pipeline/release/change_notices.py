"""Tells the owners of a product's consumers when its columns change, or its contract does in a breaking way."""

from collections.abc import Iterable

from sqlalchemy import Connection

from tidegate import digests
from tidegate.alerts.notices import find_notice, queue_notice
from tidegate.pipeline.gate.breaking_changes import breaking, columns_differ, needs_rebuild
from tidegate.project.contract_changes import changes
from tidegate.project.contracts.tables import Table
from tidegate.quality.lineage import steps
from tidegate.storage.context import Context, last_project
from tidegate.storage.records import published_contracts, releases


def of_release(tx: Connection, context: Context, products: Iterable[str]) -> None:
    """Call it before the rows that have passed the gate are published."""
    contracts = published_contracts.read(tx)
    for name in sorted(contracts.keys() & set(products)):
        _queue(tx, context, contracts[name].table, context.project.tables[name])


def of_rollback(tx: Connection, context: Context, before: dict[str, published_contracts.PublishedContract]) -> None:
    for name, now in published_contracts.read(tx).items():
        product = context.project.products.get(name)
        if product and name in before and needs_rebuild(product.table, {name: now}):
            _queue(tx, context, before[name].table, now.table)


def of_edits(context: Context) -> None:
    """Other columns reach readers with the next delivery, unless `versioned_changes` keeps them for a release."""
    with context.ledger.read() as tx:
        contracts = published_contracts.read(tx)
        edited = [
            (contracts[name].table, product.table)
            for name, product in context.project.products.items()
            if name in contracts
            if columns_differ(contracts[name].table, product.table) and not needs_rebuild(product.table, contracts)
        ]
        # A slow run may hold a project from before the release, which is no change.
        is_latest = bool(edited) and last_project(tx) == context.project.digest
        untold = is_latest and any(not find_notice(tx, key) for pair in edited for key in _audience(tx, context, *pair))
    if untold:
        with context.ledger.write() as tx:
            for old, new in edited if published_contracts.read(tx) == contracts else ():
                _queue(tx, context, old, new)


def _queue(tx: Connection, context: Context, old: Table, new: Table) -> None:
    if not (columns_differ(old, new) or breaking(old, new)):
        return
    versions = old.contract_version, new.contract_version
    title = f"{new.name} has {'a breaking' if breaking(old, new) else 'a compatible'} change"
    title += " from version {} to {}".format(*versions) if all(versions) and len(set(versions)) > 1 else ""
    lines = [
        f"{'Breaking' if each.breaking else 'Compatible'}: {each.message}."
        for each in changes({old.name: old}, {new.name: new})
    ]
    for key, (owner, readers) in _audience(tx, context, old, new).items():
        queue_notice(tx, context, key, owner, title, [*lines, f"You read it through {', '.join(readers)}."])


def _audience(tx: Connection, context: Context, old: Table, new: Table) -> dict[str, tuple[str | None, list[str]]]:
    """Return each owner with their consumers, by a key that is the same until the product is next released."""
    project, name = context.project, new.name
    built = steps.latest_keys(tx).get(name)
    owners = {each.name: each.owner for each in steps.read(context.store, built[1]).exposures} if built else {}
    owners |= {each.name: each.owner for each in project.copies.values() if name in each.products}
    own_team = new.owner or context.home.settings.alerts.default_team
    below = (each.table for each in project.products.values() if name in each.upstream)
    owners |= {table.name: table.owner for table in below if table.owner not in (None, own_team)}
    release = max((entry.release for entry in releases.published(tx).get(name, {}).values()), default=0)
    change = (name, release, new.contract_version, [(each.name, each.type) for each in new.columns])
    change_id = digests.of(change, [each.message for each in breaking(old, new)])
    return {
        f"contract/{digests.of(change_id, owner)[:32]}": (
            owner,
            sorted(each for each in owners if owners[each] == owner),
        )
        for owner in dict.fromkeys(owners.values())
    }
