"""Reads the ledger's facts at one instant, and hands them to the functions that decide."""

from collections.abc import Collection
from dataclasses import replace

from sqlalchemy import Connection

from tidegate.pipeline.gate.plan import Scope
from tidegate.pipeline.labels import incident_data
from tidegate.pipeline.labels.derivation import read_labels
from tidegate.pipeline.labels.snapshots import current_snapshot
from tidegate.pipeline.release.survey import survey
from tidegate.pipeline.status.copies import copy_statuses
from tidegate.pipeline.status.tables import table_statuses
from tidegate.pipeline.status.values import Status
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.records import incidents


def read_status(tx: Connection, context: Context, products: Collection[str] = ()) -> Status:
    """With `products`, leave out what is neither one of them, nor behind one, nor a copy of one."""
    context = with_added_copies(context)
    project = context.project
    asked = tuple(products or project.products)
    names = {name for each in asked for name in (each, *project.ancestors(each))} if products else set(project.tables)
    labels = read_labels(tx, project)
    found = survey(tx, context, Scope(tuple(name for name in project.products if name in names)))
    found = replace(found, state=replace(found.state, published=labels.by_product))
    still_open = tuple(each for each in incidents.still_open(tx) if not products or not names.isdisjoint(each.tables))
    bad_batches = incident_data.of_open_incidents(tx, project, labels.by_product).batches
    tables = {each.name: each for each in table_statuses(project, names, found, labels, still_open, bad_batches)}
    snapshot = current_snapshot(tx, project, labels)
    copies = {each.name: each for each in copy_statuses(tx, context, snapshot, set(asked))}
    holds = tuple(hold for hold in found.state.holds if not products or hold.subject in {*names, *copies})
    return Status(snapshot.release, tables, copies, holds, still_open, found)
