"""What a model that keeps history goes on from. That is one more recorded input, and only a release changes it."""

from dataclasses import dataclass
from datetime import datetime

from tidegate import clock
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.project.partitions import WHOLE
from tidegate.project.project import Product
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import releases, versions
from tidegate.storage.records.state import LedgerState


@dataclass(frozen=True)
class HistoryBase:
    # Missing until its first release.
    previous: Version | None
    # The time by which a snapshot dates its changes.
    at: datetime


def history_base(context: Context, projected: ProjectedState, product: Product) -> HistoryBase:
    """Inputs that are in the published rows already are built as they were then, or they would count twice."""
    asked = projected.inputs(product, WHOLE).digest, product.code
    with context.ledger.read() as tx:
        ledger = LedgerState(published=releases.published(tx), withdrawn=releases.withdrawn(tx))
        for built in _builds_behind(ledger, product.name):
            if (built.inputs, built.code) != asked:
                continue
            if built.follows:
                return HistoryBase(versions.by_id(tx, [built.follows])[built.follows], built.built_at)
            # Without the rows that it started from, repeating the first step would lose them.
            if project_named(tx, built.project).products[product.name].earlier_history == product.earlier_history:
                return HistoryBase(None, built.built_at)
    return HistoryBase(ledger.last_read((product.name, WHOLE)), clock.now())


def goes_on_from_what_is_published(state: LedgerState, version: Version) -> bool:
    before = state.last_read((version.product, WHOLE))
    steps = {(each.inputs, each.code, each.follows) for each in _builds_behind(state, version.product)}
    return version.follows == (before and before.id) or (version.inputs, version.code, version.follows) in steps


def _builds_behind(state: LedgerState, product: str) -> list[Version]:
    """Return the builds that are on record as giving the rows that readers have, or last had."""
    entry = state.published.get(product, {}).get(WHOLE)
    return [each for each in (entry and entry.basis, state.last_read((product, WHOLE))) if each]
