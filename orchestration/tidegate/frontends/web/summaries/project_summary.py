"""Every table's summary, brought up to date for each page. Only what can have changed is read again."""

import threading
from collections.abc import Collection, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection

from tidegate import clock
from tidegate.frontends.web.measures.costs import StoredBytes
from tidegate.frontends.web.summaries.changes import Changes, Position, changes_since, read_position
from tidegate.frontends.web.summaries.families import Families
from tidegate.frontends.web.summaries.table_summary import TableSummary, on_disk, read_summaries
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.labels.derivation import Labels
from tidegate.pipeline.labels.snapshots import current_snapshot
from tidegate.pipeline.status.copies import copy_statuses
from tidegate.pipeline.status.tables import holds_covering
from tidegate.pipeline.status.values import CopyStatus
from tidegate.project.contracts.copies import Copy
from tidegate.quality.classification import classes
from tidegate.quality.classification.classes import Classes
from tidegate.quality.lineage.impact.added_readers import with_added_copies
from tidegate.storage.context import Context
from tidegate.storage.ledger.query_cache import only_tables
from tidegate.storage.records import refusals, releases
from tidegate.storage.records.state import LedgerState, active_holds


@dataclass(frozen=True)
class ProjectSummary:
    """The project at one instant."""

    families: Families
    position: Position
    # By product, the others whose failed audits can change its labels.
    refused_siblings: dict[str, set[str]]
    tables: dict[str, TableSummary]
    state: LedgerState
    release: int
    copies: dict[str, Copy]
    # Missing where there is no product.
    warehouse: CopyStatus | None
    classes: Classes
    stored: StoredBytes
    # What pages have worked out from the project and its classes, by whatever else that depends on.
    derived: dict[Hashable, Any] = field(default_factory=dict)

    @contextmanager
    def only(self, context: Context, names: Collection[str]) -> Iterator[Context]:
        """Give a context that reads these tables and what they depend on, and passes over all others."""
        family = self.families.family(names, self.position.bad_together, self.refused_siblings)
        with only_tables(family):
            yield replace(context, project=self.families.part(family))


class Summaries:
    """For one project and one state of its settings. Any thread may ask."""

    def __init__(self, context: Context) -> None:
        self._home, self._families = context.home, Families(context.project)
        self._limits = {name: self._limits_on(name) for name in context.project.tables}
        self._lock, self._phases = threading.Lock(), dict[str, Hashable]()
        self._last: ProjectSummary | None = None

    def is_for(self, context: Context) -> bool:
        return (context.project.digest, context.home) == (self._families.project.digest, self._home)

    def current(self, context: Context) -> ProjectSummary:
        with self._lock, context.ledger.read() as tx:
            last, position = self._last, read_position(tx)
            if last is None or (changes := changes_since(tx, last.position, position)) is None:
                last, changes = None, Changes(set(context.project.tables))
            if last:
                state = replace(last.state, now=clock.now())
                changes.of_remarks.update(self._out_of_phase(last, state))
                if position is last.position and not changes.of_remarks:
                    return replace(last, state=state)
            self._last = self._update(tx, context, last, position, changes)
            return self._last

    def _limits_on(self, name: str) -> set[timedelta]:
        """Return the ages at which something is said of a table: its own limits, and what readers demand of a feed."""
        project = self._families.project
        demanding = self._families.dependents([name]) if name in project.feeds else [name]
        limits = [project.tables[each].service.freshness for each in demanding]
        return set(filter(None, [*limits, project.tables[name].service.freshness_warning]))

    def _phase(self, tables: dict[str, TableSummary], name: str, state: LedgerState) -> Hashable:
        return tables[name].phase(self._families.project, state, self._limits[name])

    def _out_of_phase(self, last: ProjectSummary, state: LedgerState) -> Iterator[str]:
        yield from (name for name in last.tables if self._phase(last.tables, name, state) != self._phases[name])
        if on_disk(last.warehouse) != self._phases[WAREHOUSE]:
            yield WAREHOUSE

    def _update(
        self, tx: Connection, context: Context, last: ProjectSummary | None, position: Position, changes: Changes
    ) -> ProjectSummary:
        project, families, before = context.project, self._families, last.tables if last else {}
        copies, siblings = with_added_copies(context).project.copies, _refused_siblings(tx, families)
        written = (changes.of_data & project.tables.keys()) | {name for name, t in before.items() if t.is_unsettled}
        named, held = {*changes.of_data, *changes.of_remarks, *written}, families.dependents(changes.of_holds)
        of_copies = (copies[name].product for name in (named | changes.of_holds) & copies.keys())
        stale = families.dependents([*named, *of_copies]) | {name for name in held if not before[name].is_at_rest}
        # An audit that fails, or no longer does, changes the labels of products with the same input.
        refused = set[str]().union(*siblings.values(), *(last.refused_siblings.values() if last else ()))
        for product in refused & families.dependents(written):
            stale |= families.dependents(families.siblings(product))

        if last and not stale:
            fresh, state = dict[str, TableSummary](), replace(last.state, holds=active_holds(tx), now=clock.now())
        else:
            family = families.family(stale, position.bad_together, siblings)
            unwritten = {name: each for name, each in before.items() if name not in named}
            with only_tables(family):
                fresh, state = read_summaries(tx, replace(context, project=families.part(family)), stale, unwritten)
            state = _whole(state, last.state, family) if last else state
        tables = {name: fresh.get(name) or before[name] for name in project.tables}
        tables |= {name: tables[name].under(holds_covering(project, state, name)) for name in held - stale}

        release = releases.latest_number(tx)
        relabelled = (not each.has_labels_of(before[name]) for name, each in fresh.items())
        if last and last.release == release and WAREHOUSE not in named and not any(relabelled):
            warehouse = last.warehouse
        else:
            warehouse = _read_warehouse(tx, context, state, tables)
        is_as_classified = last and not written and last.position.classifying == position.classifying
        classified = last.classes if last and is_as_classified else _read_classes(tx, context, tables)
        classified, derived = (last.classes, last.derived) if last and last.classes == classified else (classified, {})
        stored = last.stored.without(written) if last else StoredBytes()
        self._phases |= {name: self._phase(tables, name, state) for name in fresh} | {WAREHOUSE: on_disk(warehouse)}
        return ProjectSummary(
            families, position, siblings, tables, state, release, copies, warehouse, classified, stored, derived
        )


def _refused_siblings(tx: Connection, families: Families) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for product in {name for name, _ in refusals.in_force(tx)}:
        for other in families.siblings(product):
            found.setdefault(other, set()).add(product)
    return found


def _whole(part: LedgerState, earlier: LedgerState, family: Collection[str]) -> LedgerState:
    """Add what was not read again."""

    def merged(name: str) -> dict[str, Any]:
        kept = {table: value for table, value in getattr(earlier, name).items() if table not in family}
        return kept | dict(getattr(part, name))

    return replace(
        part,
        accepted=merged("accepted"),
        quarantined=merged("quarantined"),
        published=merged("published"),
        contracts=merged("contracts"),
        expired=part.expired | earlier.expired,
    )


def _read_warehouse(
    tx: Connection, context: Context, state: LedgerState, tables: dict[str, TableSummary]
) -> CopyStatus | None:
    unpublished = {partition_id: why for each in tables.values() for partition_id, why in each.unpublished.items()}
    snapshot = current_snapshot(tx, context.project, Labels(state.published, unpublished), state.contracts)
    return next(copy_statuses(tx, context, snapshot, set(context.project.products)), None)


def _read_classes(tx: Connection, context: Context, tables: dict[str, TableSummary]) -> Classes:
    found = classes.findings(tx).keys()
    telling = (
        version
        for each in tables.values()
        for version in (*each.builds, *(each.by_file[file] for file in each.by_file.keys() & found))
    )
    latest = {name: each.latest_steps for name, each in tables.items() if each.latest_steps}
    return classes.read_classes(tx, context.project, telling, latest)
