"""How each of Tidegate's steps ends, whether it succeeds or fails: Dagster is brought level with the ledger."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import select

from tidegate.frontends.dagster import resource
from tidegate.frontends.dagster.catalog.partitions import dagster_key
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.sync.writer import AssetPartition, OwnRun, Sync
from tidegate.next_action import recording
from tidegate.operations.runs.report import RunReport
from tidegate.pipeline.delivery.records import DeliveryState
from tidegate.pipeline.verify.verification import verify_copies
from tidegate.project.partitions import WHOLE
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import Context, open_context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.copies import deliveries


def synced(step: resource.Step, work: Callable[[], object], run: Callable[[], OwnRun] = OwnRun) -> Iterator[Any]:
    """Do `work`, sync, and then raise what it raised. `run` is asked afterwards what Dagster expects of the step."""
    try:
        with recording():
            work()
    except Exception:
        try:
            yield from _sync(step, replace(run(), fails=True))
        except Exception as error:
            # The step's own failure is the one to report, and the sensor syncs later.
            step.log.error(f"Assets and checks could not be brought up to date: {error}")
        raise
    yield from _sync(step, run())


def _sync(step: resource.Step, run: OwnRun) -> Iterator[Any]:
    access = resource.access(step)
    # While the project's files are invalid there are no assets.
    if access.catalog is None:
        return
    own = replace(open_context(find_project(access.root)), actor=access.actor, run=step.run.run_id)
    made = {*run.made, *_made_by(own, access.catalog, access.rebuilt.pop(own.run, ()))}
    done = Sync(own, access.catalog, step.instance, replace(run, id=own.run, made=made))
    yield from done.events()
    access.shown = done.shown


def _made_by(own: Context, catalog: Catalog, rebuilt: Iterable[tuple[str, str]]) -> Iterator[AssetPartition]:
    changes, events = schema.changes.c, schema.events.c
    with own.ledger.read() as tx:
        released = select(changes.product, changes.partition).join(schema.releases)
        taken = select(events.subject, events.partition).where(events.run == own.run, events.batch_id.is_not(None))
        rows = [*tx.execute(released.where(schema.releases.c.run == own.run)), *tx.execute(taken)]
        wrote = select(deliveries.c.copy).where(deliveries.c.run == own.run, deliveries.c.state == DeliveryState.DONE)
        written: set[str] = set(tx.scalars(wrote))
    yield from ((key, WHOLE) for name, key in catalog.targets.items() if name in written)
    for name, partition in {*rebuilt, *((str(row[0]), str(row[1])) for row in rows)}:
        if key := catalog.tables.get(name):
            grain = catalog.grains.get(key)
            nodes = own.project.products[name].nodes if name in own.project.products else ()
            models = (model for node, model in catalog.models.items() if node in nodes)
            for each in (key, *(model for model in models if catalog.grains.get(model) is grain)):
                yield each, dagster_key(grain, partition) if grain and partition else WHOLE


def read_back(own: Context, report: RunReport, also: Collection[str] = ()) -> None:
    """Reading a copy back takes time, so a run reads only those that it wrote, and those that it is asked to."""
    touched = {*also, *(delivery.copy for delivery in report.deliveries)}
    if names := [name for name in own.project.copies if name in touched]:
        verify_copies(own, names)
