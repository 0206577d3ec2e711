"""What the finders of causes look at, and what they all say of a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from tidegate.alerts.levels import Cause
from tidegate.alerts.writer import local_time
from tidegate.project.project import Project
from tidegate.project.settings.routes import AlertKind
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.incidents import incidents, pins
from tidegate.storage.ledger.types import Label
from tidegate.storage.records.incidents import IncidentState, PinKind
from tidegate.storage.records.state import LedgerState


def best_tier(tiers: Iterable[int | None]) -> int | None:
    return min(filter(None, tiers), default=None)


@dataclass(frozen=True)
class AlertContext:
    tx: Connection
    context: Context
    state: LedgerState

    @property
    def project(self) -> Project:
        return self.context.project

    def cause(self, kind: AlertKind, table: str, title: str, since: datetime, which: str = "", **facts: Any) -> Cause:
        """`which` tells apart the causes of one kind on one table."""
        project = self.project
        # What cannot be released stops the other products of its contract too.
        beside = project.released_with(table) if facts.get("blocking") and table in project.products else []
        below = [other for name in (table, *beside) for other in (name, *project.descendants(name)) if other != table]
        known = {
            "owner": project.tables[table].owner,
            "downstream": tuple(dict.fromkeys(below)),
            "tier": best_tier(project.tables[name].tier for name in (table, *below)),
            "last_good": self.last_good(table, facts.get("partitions", ()), is_stopped=bool(facts.get("blocking"))),
        }
        return Cause(":".join(filter(None, (kind, table, which))), kind, table, title, since, **(known | facts))

    def last_good(self, table: str, bad: Iterable[str], *, is_stopped: bool) -> str:
        bad = set(bad) - {""}
        called_bad = pins.c.bad, pins.c.kind == PinKind.BATCH, incidents.c.state == IncidentState.OPEN
        doubted = set(map(int, self.tx.scalars(select(pins.c.ref).join(incidents).where(*called_bad))))
        accepted = (batch for batch in self.state.accepted.get(table, ()) if batch.id not in doubted)
        loads = [(batch.partition, batch.landed_at) for batch in accepted if not batch.caveat]
        loads += [
            (partition, entry.basis.built_at)
            for partition, entry in self.state.published.get(table, {}).items()
            if entry.label in (Label.GOOD, Label.STALE) and not entry.warned
        ]
        # Where new rows were stopped in every partition, the ones that readers have are still good.
        instead = max(loads, default=None) if is_stopped else None
        if not (good := max((load for load in loads if load[0] not in bad), default=instead)):
            return "none"
        return f"{good[0]}{', ' if good[0] else ''}loaded {local_time(self.context, good[1])}"
