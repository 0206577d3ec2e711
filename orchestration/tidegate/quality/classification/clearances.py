"""Whether a product's candidate, or a copy, would carry a column above its clearance."""

from collections.abc import Collection, Mapping

from sqlalchemy import Connection

from tidegate.next_action import REASON, NextAction
from tidegate.project.contracts.tables import Table
from tidegate.project.data_classes import DataClass, level_of
from tidegate.project.project import Project
from tidegate.quality.classification import flows
from tidegate.quality.classification.classes import findings, read_classes, versions_on
from tidegate.quality.classification.propagation import Classification
from tidegate.quality.lineage import steps
from tidegate.storage.ledger.types import Version
from tidegate.storage.records.releases import PartitionId, PublishedPartitions

CLEARANCE = "clearance"
_MOST_NAMED = 3


def breach(table: Table, classes: Mapping[str, Classification], columns: Collection[str], clearance: DataClass) -> str:
    """Return what is above the clearance and what to do about it, or nothing."""
    above = {name: classes[name] for name in columns if classes[name].level.exceeds(clearance)}
    if not above:
        return ""
    named = [f"{name} ({each.level}, {_why(table, name, each, clearance)})" for name, each in above.items()]
    more = f" and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    first, found = next(iter(above.items()))
    stated = next((level_of(column.classification) for column in table.columns if column.name == first), None)
    if found.exposed:
        remedy = f"Take those values out, or if they are harmless, list their kinds under `mayHold` on {first}"
    elif (stated and stated.exceeds(clearance)) or not found.above(clearance):
        remedy = f"Leave it out, raise the clearance, or correct its classification in {table.file}"
    else:
        declassify = NextAction("access declassify", table.name, first, to=clearance, reason=REASON)
        remedy = f"Leave it out, or if it no longer gives those values away: {declassify}"
    return f"it is cleared for {clearance} data, and would carry {', '.join(named[:_MOST_NAMED])}{more}. {remedy}"


def _why(table: Table, name: str, found: Classification, clearance: DataClass) -> str:
    if found.exposed:
        return f"by the scan: {', '.join(found.exposed)}"
    inherited = [origin for origin in found.above(clearance) if origin != f"{table.name}.{name}"]
    if inherited:
        return f"from {', '.join(inherited[:_MOST_NAMED])}"
    return "by its contract" if found.above(clearance) else "by default"


def of_candidates(
    tx: Connection, project: Project, published: PublishedPartitions, candidates: Mapping[PartitionId, Version]
) -> dict[PartitionId, str]:
    """Judge each by its own build and rows, with what it reads as that would be after the release."""
    judged = {
        partition_id: each
        for partition_id, each in candidates.items()
        if project.tables[partition_id[0]].clearance and each.rows
    }
    if not judged:
        return {}
    staying = [each for each in versions_on(published) if (each.product, each.partition) not in candidates]
    classes = read_classes(tx, project, [*staying, *candidates.values()])
    keys, scanned = steps.keys_of(tx, [each.id for each in judged.values()]), findings(tx)
    known = flows.read(tx, set(keys.values()))
    found = {}
    for partition_id, version in judged.items():
        table, flow = project.tables[version.product], known.get(keys.get(version.id, ""))
        assert table.clearance
        seen = scanned.get(version.adjusted or version.rows or "", {})
        own = classes.of_build(table.name, [flow] if flow else [], [seen])
        found[partition_id] = breach(table, own, table.column_names, table.clearance)
    return {partition_id: words for partition_id, words in found.items() if words}
