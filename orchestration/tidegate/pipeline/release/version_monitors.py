"""Holds each candidate to its product's earlier versions, ahead of the gate."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import TYPE_CHECKING

from sqlalchemy import Connection, select

from tidegate import prose
from tidegate.engines.factory import workspace_for
from tidegate.grouping import grouped
from tidegate.pipeline.gate.inputs import places_within
from tidegate.pipeline.labels.derivation import read_labeller
from tidegate.project.contracts.rules import MONITORS, Group, Severity
from tidegate.project.contracts.tables import Table
from tidegate.project.partitions import KeyRange
from tidegate.quality.classification.table_masks import masker_for
from tidegate.quality.monitors.history import MOST_LOADS, History, StoredLoad, history_of
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Label, Outcome, Result, Version
from tidegate.storage.records import answers, audits, batches, releases, versions
from tidegate.storage.records.allowances import Allowances, read_allowances
from tidegate.storage.records.answers import Answer
from tidegate.storage.records.audits import Audit
from tidegate.storage.records.versions import Members

if TYPE_CHECKING:
    from tidegate.engines.workspace import Workspace
    from tidegate.quality.monitors.judging import Judgement

_USUAL_EXTENT_OF = 7
_PARTITION = attrgetter("partition")


def recorded(tx: Connection, context: Context, candidates: Iterable[Version]) -> dict[int, Audit | None]:
    """Return, for each candidate that monitors may stop, their audit of it if there is one."""
    ids = [each.id for each in candidates if each.rows and context.home.settings.monitors.enforces(each.product)]
    known = audits.of_versions(tx, ids, MONITORS) if ids else {}
    return {version: known.get((version, MONITORS)) for version in ids}


def catch_up(context: Context, candidates: Iterable[Version]) -> None:
    """Judge them anew, since answers, settings and history change. Slow work, so outside any transaction."""
    by_product = grouped((each for each in candidates if each.rows), lambda each: each.product)
    watched = [
        name for name in context.project.products if name in by_product and context.home.settings.monitors.watches(name)
    ]
    if not watched:
        return
    with workspace_for(context.home) as space:
        # In the order of building, so that what was found upstream is on the record.
        for name in watched:
            context.progress(f"Comparing {name} with its history")
            _judge_product(context, space, context.project.tables[name], by_product[name])


def _judge_product(context: Context, space: "Workspace", table: Table, own: Sequence[Version]) -> None:
    from tidegate.quality.monitors.judging import Monitors

    own = sorted(own, key=lambda version: version.partition)
    with context.ledger.read() as tx:
        past = _read_past(tx, context, table, own)
        known = audits.of_versions(tx, [version.id for version in own], MONITORS)
    monitors, new = Monitors(space, context.store, table, masker_for(context, table.name).hides), []
    monitors.profile_ahead([version.rows for version in own if version.rows and version.partition])
    for version in own:
        before, history = known.get((version.id, MONITORS)), past.history_for(context, version)
        assert version.rows
        load = StoredLoad(
            version.rows, version.partition, version.partition or "this build", extent=past.extent(version)
        )
        result = past.weighed(version, history, monitors.judge(load, history))
        if not (result and result.blocks):
            past.add(version)
        audit = audits.prepare(context.store, MONITORS, [result] if result else [])
        if (audit.results or before) and (not before or tuple(before.worded(context.store)) != audit.results):
            new.append(replace(audit, version_id=version.id))
    context.ledger.write_each(new, lambda tx, audit: audits.save(tx, context, audit, version_id=audit.version_id))


@dataclass
class _Past:
    table: Table
    # The versions that readers were given and nobody doubts, in time order.
    earlier: list[Version]
    # By partition, the fingerprint of what is published and not in doubt.
    published: Mapping[str, str]
    members: Mapping[str, Members]
    # What monitors found in the candidates' inputs, by "batch" or "version" and its id, with the input's name.
    found_in: Mapping[tuple[str, int], tuple[str, Result]]
    answers: Mapping[tuple[str, str], Answer]
    allowances: Allowances

    def extent(self, version: Version) -> int:
        members = self.members[version.inputs]
        return max(len(members.batches) + len(members.versions), 1)

    def _before(self, version: Version) -> list[Version]:
        """Return the latest of them."""
        end = bisect_left(self.earlier, version.partition, key=_PARTITION) if version.partition else len(self.earlier)
        return self.earlier[max(end - 2 * MOST_LOADS, 0) : end]

    def history_for(self, context: Context, version: Version) -> History:
        before, table = self._before(version), self.table
        extents = {each.id: self.extent(each) for each in before}
        is_part = bool(table.grain) and self.extent(version) < min(
            list(extents.values())[-_USUAL_EXTENT_OF:], default=0
        )
        sensitivities, whole = context.home.settings.monitors.of(table.name), table.grain is None
        return history_of(
            table,
            version.partition,
            before,
            sensitivities,
            self.answers,
            self.allowances,
            whole=whole,
            is_part=is_part,
            extents=extents,
        )

    def add(self, version: Version) -> None:
        places = places_within(self.earlier, KeyRange(version.partition, version.partition))
        self.earlier[places.start : places.stop] = [version]

    def weighed(self, version: Version, history: History, judgement: "Judgement") -> Result | None:
        """One cause makes one alert, and needs one answer: at the first table where it showed."""
        from tidegate.quality.monitors.judging import explained

        if not (result := judgement.result) or result.outcome is not Outcome.FAILED:
            return result
        if answer := history.answers.get(version.digest):
            return result if answer is Answer.FAULT else explained(result, f"answered: {answer}")
        if self.published.get(version.partition) == version.digest and not result.warns:
            return explained(result, "readers have these rows already")
        # A partition that reads several days feels an odd one for as long as it reads it.
        before = self._before(version)[: -_USUAL_EXTENT_OF if self.table.grain else None]
        old = _each_of(self.members[before[-1].inputs]) if before else set()
        for key in sorted(_each_of(self.members[version.inputs]) - old):
            if key in self.found_in:
                name, theirs = self.found_in[key]
                if not (judgement.is_gross and theirs.warns):
                    return explained(result, f"follows from {name}")
        last = self._before(version)[-1:]
        if result.blocks and not judgement.is_gross and [each.code for each in last] == [version.code]:
            # Its inputs passed and its code is the same, and a total also moves with a quiet day.
            return replace(result, severity=Severity.WARNING)
        return result


def _each_of(members: Members) -> set[tuple[str, int]]:
    return {*(("batch", each) for each in members.batches), *(("version", each) for each in members.versions)}


def _read_past(tx: Connection, context: Context, table: Table, own: Sequence[Version]) -> _Past:
    published, columns = releases.published(tx), schema.versions.c
    entries = published.get(table.name, {})
    first, last = own[0].partition, own[-1].partition
    keys = [key for key in sorted(entries) if key < first][-2 * MOST_LOADS :] + [
        k for k in sorted(entries) if first <= k <= last
    ]
    given = [entries[key].basis for key in keys]
    if not table.grain and given:
        passed = select(columns.id).where(columns.product == table.name, columns.passed_at.is_not(None))
        latest = (
            passed.where(columns.partition == "", columns.id < given[0].id)
            .order_by(columns.id.desc())
            .limit(MOST_LOADS)
        )
        built = [*versions.find(tx, columns.id.in_(latest)), *given]
        # A rebuild that gave the same rows is no further load.
        given = [
            one for one, after in zip(built, [*built[1:], None], strict=True) if not after or one.digest != after.digest
        ]
    labeller = read_labeller(tx, context.project, published)
    has_doubts = any(batch.found_bad for batch in labeller.marked.values()) or labeller.bad_batches or labeller.doubted
    trusted = [each for each in given if not has_doubts or labeller.label(each).label is not Label.SUSPECT]
    members = versions.members_of(tx, sorted({each.inputs for each in (*trusted, *own)}))
    trusted_ids = {each.id for each in trusted}
    return _Past(
        table,
        trusted,
        {key: entry.version.digest for key, entry in entries.items() if entry.basis.id in trusted_ids},
        members,
        _found_in(tx, context, {key for inputs in {each.inputs for each in own} for key in _each_of(members[inputs])}),
        answers.of_table(tx, table.name),
        read_allowances(tx),
    )


def _found_in(
    tx: Connection, context: Context, inputs: set[tuple[str, int]]
) -> dict[tuple[str, int], tuple[str, Result]]:
    """What was only recorded has told nobody, so it explains nothing where monitors may stop."""
    results, judged = schema.results.c, schema.audits.c
    noted = select(results.audit_id).where(results.group == Group.MONITORS, results.rule != MONITORS)
    found: dict[tuple[str, int], tuple[str, Result]] = {}
    for row in tx.execute(select(judged.batch_id, judged.version_id).where(judged.id.in_(noted)).distinct()):
        if ("batch", row.batch_id) in inputs:
            batch = batches.get(tx, row.batch_id)
            key, name, audit = (
                ("batch", batch.id),
                prose.subject(batch.feed, batch.partition),
                audits.get(tx, batch.audit_id),
            )
        elif ("version", row.version_id) in inputs:
            version = versions.by_id(tx, [row.version_id])[row.version_id]
            key, name = ("version", version.id), prose.subject(version.product, version.partition)
            audit = audits.of_versions(tx, [version.id])[version.id, MONITORS]
        else:
            continue
        for each in audit.results:
            if each.is_finding and each.severity is not Severity.INFO:
                found[key] = name, each
    return found
