"""What is wrong now, from the ledger's state and never from events: recovery is a cause that is gone."""

from collections.abc import Iterable
from dataclasses import replace

from sqlalchemy import Connection

from tidegate.alerts.levels import Cause
from tidegate.pipeline.alerting import other_causes, rule_causes
from tidegate.pipeline.alerting.alert_context import AlertContext, best_tier
from tidegate.pipeline.gate.inputs import keys_read
from tidegate.pipeline.gate.timeliness import present
from tidegate.project.project import Project
from tidegate.project.settings.routes import AlertKind
from tidegate.storage.context import Context
from tidegate.storage.records.state import LedgerState, read_state

_FINDERS = (
    rule_causes.quarantines,
    rule_causes.blocked_rules,
    rule_causes.warnings,
    rule_causes.latest_loads,
    other_causes.exposures,
    other_causes.missed_service_levels,
    other_causes.failed_deliveries,
    other_causes.verification_gaps,
    other_causes.signalled,
    other_causes.dead_channels,
)


def current_causes(context: Context) -> list[Cause]:
    with context.ledger.read() as tx:
        return read_causes(tx, context)


def read_causes(tx: Connection, context: Context) -> list[Cause]:
    alerting = AlertContext(tx, context, read_state(tx))
    found = [cause for find in _FINDERS for cause in find(alerting)]
    found = roots(context.project, alerting.state, [*found, *rule_causes.moved_blocks(alerting, found)])
    return [replace(cause, owner=cause.owner or context.home.settings.alerts.default_team) for cause in found]


def roots(project: Project, state: LedgerState, causes: Iterable[Cause]) -> list[Cause]:
    """Fold each cause that only follows from another into that one."""
    order = {name: position for position, name in enumerate(project.tables)}
    found: list[Cause] = []
    for cause in sorted(causes, key=lambda cause: order.get(cause.table, len(order))):
        index = next((n for n, root in enumerate(found) if _follows(project, state, cause, root)), None)
        if index is None:
            found.append(cause)
            continue
        root = found[index]
        below = dict.fromkeys((*root.downstream, cause.table, *cause.downstream))
        found[index] = replace(
            root,
            effects=(*root.effects, cause),
            downstream=tuple(name for name in below if name != root.table),
            tier=best_tier((root.tier, cause.tier)),
            grave=root.grave or cause.grave,
        )
    return found


def _follows(project: Project, state: LedgerState, cause: Cause, root: Cause) -> bool:
    if cause.kind is root.kind and _same_dbt_nodes(cause, root):
        return True
    if cause.table != root.table and cause.table not in root.downstream:
        return False
    if cause.kind is AlertKind.FOREIGN_CHECK:
        return root.blocking and cause.since >= root.since
    if cause.kind is AlertKind.VERIFICATION_GAP and root.kind is AlertKind.FAILED_DELIVERY:
        return cause.key.removeprefix(cause.kind) == root.key.removeprefix(root.kind)
    if cause.kind in (AlertKind.BLOCKED_RULE, AlertKind.EXPOSURE):
        return root.kind is cause.kind and _reads(project, cause, root)
    if not _is_behind(cause) or not (root.blocking or _is_behind(root)):
        return False
    if cause.partitions and root.partitions:
        return _reads(project, cause, root)
    # A table's age is explained only by what keeps out newer data than it has.
    newest = max(present(project, state, root.table), default="")
    return not root.partitions or max(root.partitions) > newest or (root.partitions == ("",) and root.blocking)


def _is_behind(cause: Cause) -> bool:
    return cause.kind is AlertKind.MISSED_SERVICE_LEVEL and not cause.rules


def _same_dbt_nodes(cause: Cause, root: Cause) -> bool:
    """A model or test that several products share fails in each of them."""
    return bool(cause.rules) and all(rule.startswith("dbt.") and rule in root.rules for rule in cause.rules)


def _reads(project: Project, cause: Cause, root: Cause) -> bool:
    """Whether every one of its partitions is, or is built from, one of the root's."""
    if root.table not in project.ancestors(cause.table):
        return set(cause.partitions) <= set(root.partitions) and (cause.table == root.table or _is_behind(cause))
    windows = (keys_read(project, project.products[cause.table], key, root.table) for key in cause.partitions)
    return all(any(not key or key in window for key in root.partitions) for window in windows)
