"""The rules' results for a table's latest partitions, as its data now stands."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, func, select

from tidegate.project.partitions import Grain
from tidegate.project.project import Project
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import in_chunks
from tidegate.storage.ledger.types import Batch, BatchState, Result
from tidegate.storage.records import audits, batches, versions


@dataclass(frozen=True)
class PartitionResults:
    """One partition. A table without partitions has one for each day on which it was loaded."""

    key: str
    rows: int
    results: tuple[Result, ...]


def read_rule_results(tx: Connection, project: Project, name: str, most: int) -> list[PartitionResults]:
    """What was stopped counts until it is replaced, so that a quarantine lowers the score."""
    day = partial(project.calendar.key_at, Grain.DAY)
    table = project.tables[name]
    if name in project.products:
        own = schema.versions.c
        latest = select(func.max(own.id)).where(own.product == name).group_by(own.partition).correlate(None)
        built = versions.find(tx, own.id.in_(latest) if table.grain else own.product == name)
        by_key = {each.partition or day(each.built_at): each for each in built if table.can_hold(each.partition)}
        keys = sorted(by_key)[-most:]
        results: dict[int | None, dict[str, Result]] = {}
        for audit in sorted(audits.of_versions(tx, [by_key[key].id for key in keys]).values(), key=lambda a: a.id):
            results.setdefault(audit.version_id, {}).update({result.rule: result for result in audit.results})
        own_results = {key: tuple(results.get(by_key[key].id, {}).values()) for key in keys}
        return [PartitionResults(key, by_key[key].row_count, own_results[key]) for key in keys]
    landed = batches.find(tx, schema.batches.c.feed == name, schema.batches.c.state != BatchState.REJECTED)
    groups: dict[str, dict[str, Batch]] = {}
    for batch in sorted((each for each in landed if table.can_hold(each.partition)), key=lambda each: each.id):
        if not table.grain:
            earlier = groups[max(groups)] if groups else {}
            groups.setdefault(day(batch.landed_at), dict(earlier))[batch.name] = batch
        elif batch.state is not BatchState.SUPERSEDED:
            groups.setdefault(batch.partition, {})[batch.name] = batch
    return list(_of_batches(tx, {key: list(groups[key].values()) for key in sorted(groups)[-most:]}))


def _of_batches(tx: Connection, groups: dict[str, Sequence[Batch]]) -> Iterator[PartitionResults]:
    wanted = sorted({batch.audit_id for group in groups.values() for batch in group if batch.audit_id})
    found = {a.id: a.results for chunk in in_chunks(wanted) for a in audits.find(tx, schema.audits.c.id.in_(chunk))}
    for key, group in groups.items():
        rows = sum((batch.row_count or 0) + batch.rejected_count for batch in group)
        yield PartitionResults(key, rows, tuple(each for batch in group for each in found.get(batch.audit_id or 0, ())))
