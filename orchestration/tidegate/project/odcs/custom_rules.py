"""Rules with `engine: tidegate`: drift, and reconciliation to the source."""

from tidegate.errors import TidegateError, suggest
from tidegate.project.contracts import rules
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.documents import YamlNode, read_model
from tidegate.project.odcs.options import DriftOptions, PinnedOptions, ReconcileOptions
from tidegate.project.odcs.servers import without_secret
from tidegate.project.partitions import Grain, grain_of


def own_rule(node: YamlNode, table: Table, column: Column | None) -> tuple[str, rules.Test]:
    """Return the rule's default name, and its test."""
    if "reconcile" in node:
        return "reconcile", _reconcile(node, table)
    drift = _drift(node, table, column)
    return f"drift.{drift.statistic}", drift


def _drift(node: YamlNode, table: Table, column: Column | None) -> rules.Drift:
    options = read_model(DriftOptions, node, node.value)
    if table.grain is None:
        raise node.error(f"{table.name} has no partitions to compare.", "Partition it, or remove the drift rule.")
    if options.drift != "rows" and column is None:
        raise node.error(f"Drift in {options.drift} is measured on one column.", "Move the rule under that column.")
    if options.drift == "mean" and column and not column.is_numeric:
        raise node.error(f"{column.name} is no number, so it has no mean.", "Use `shares` or `nulls`.")
    if options.by and table.grain not in (Grain.DAY, Grain.HOUR):
        raise node["by"].error(f"A {table.grain} has no weekday.", "Remove `by`.")
    return rules.Drift(
        options.drift,
        options.tolerance,
        options.baseline,
        by_weekday=options.by is not None,
        pinned=_pinned(node["pinned"], options.pinned, table.grain) if options.pinned else None,
        pinned_tolerance=options.pinned.tolerance if options.pinned else None,
    )


def _pinned(node: YamlNode, pinned: PinnedOptions, grain: Grain) -> tuple[str, str]:
    try:
        has_grain = grain_of(pinned.first) is grain_of(pinned.last) is grain
        usable = has_grain and grain.shift(pinned.first, 2) <= pinned.last
    except TidegateError:
        usable = False
    if not usable:
        remedy = f"Give `from` and `to` as {grain}s, covering at least three."
        raise node.error("This is not a valid baseline period.", remedy)
    return pinned.first, pinned.last


def _reconcile(node: YamlNode, table: Table) -> rules.Reconcile:
    options = read_model(ReconcileOptions, node, node.value)
    control, place = options.reconcile, node["reconcile"]
    database = control.database or (table.landing.path if table.landing and table.is_extracted else None)
    if bool(control.file) == bool(control.query) or (control.query and not database):
        message = "The rule does not say where the source's totals come from."
        raise place.error(message, "Give either `file`, or `database` and `query`.")
    if control.file:
        path = control.file.replace("{file}", "x").replace("{stem}", "x")
        for message, remedy in PathPattern(path, table.grain or Grain.DAY).mistakes():
            raise place["file"].error(message, remedy)
    numeric = [column.name for column in table.columns if column.is_numeric]
    for name in options.sums:
        if name not in numeric or name.lower() == "rows":
            raise node["sums"].error(f"{table.name} has no number column {name} to add up.", suggest(name, numeric))
    database = without_secret(database, place) if database and control.query else None
    return rules.Reconcile(options.sums, database, control.query, control.file, options.tolerance)
