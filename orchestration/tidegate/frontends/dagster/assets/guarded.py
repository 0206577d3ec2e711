"""The one step behind every asset. A release spans tables, so they cannot be separate steps."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dagster as dg
from pydantic import Field

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.dagster import resource, steps
from tidegate.frontends.dagster.assets import user_assets
from tidegate.frontends.dagster.catalog.partitions import tagged_range
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.sync.view import read_view
from tidegate.frontends.dagster.sync.writer import AssetPartition, OwnRun
from tidegate.next_action import NextAction
from tidegate.operations.definitions.recovery import SETTLE
from tidegate.operations.runs import pipeline_run, requests, wording
from tidegate.operations.runs.report import RunReport
from tidegate.operations.runs.requests import RunRequest
from tidegate.pipeline.delivery.deliver import drain
from tidegate.pipeline.delivery.targets import WAREHOUSE, delivered_to
from tidegate.pipeline.gate.plan import Scope
from tidegate.pipeline.intake.landing import find_new
from tidegate.pipeline.status.reader import read_status
from tidegate.pipeline.status.values import CopyState
from tidegate.pipeline.verify.verification import verify_copies
from tidegate.project.partitions import Period
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import BatchState

STEP = "guard"


class RunConfig(dg.Config):
    everything: bool = Field(False, description="Do all that is due, whichever assets and partitions are selected.")
    first: str | None = Field(None, description="With `everything`: start at this partition.")
    last: str | None = Field(None, description="With `everything`: end at this partition.")
    settle_seconds: float | None = Field(None, description=SETTLE)


def guarded_assets(catalog: Catalog) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=STEP,
        specs=catalog.built,
        check_specs=catalog.checks,
        can_subset=True,
        backfill_policy=dg.BackfillPolicy.single_run(),
        required_resource_keys={resource.KEY},
    )
    def guard(context: dg.AssetExecutionContext, config: RunConfig) -> Iterator[Any]:
        step = _Guard(context, catalog, config)
        yield from steps.synced(context, step.work, step.own_run)
        yield from user_assets.check_outputs(context)

    return guard


@dataclass
class _Guard:
    step: dg.AssetExecutionContext
    catalog: Catalog
    config: RunConfig
    # It was launched for chosen tables and came as far as the gate, so it vouches for them even if nothing changed.
    ran: bool = False

    def __post_init__(self) -> None:
        self._selected = frozenset(self.step.selected_asset_keys)
        self._tables = [name for name, key in self.catalog.tables.items() if key in self._selected]
        self._targets = [name for name, key in self.catalog.targets.items() if key in self._selected]

    def own_run(self) -> OwnRun:
        step = self.step
        keys = step.partition_keys if step.has_partition_key or step.has_partition_key_range else []
        planned: set[AssetPartition] = {
            (key, partition) for key in self._selected for partition in (keys if self.catalog.grains.get(key) else [""])
        }
        made = {
            partition_id
            for partition_id in planned
            if self.ran and partition_id[0] not in self.catalog.targets.values()
        }
        announce = partial(user_assets.with_outputs, step)
        return OwnRun(planned=planned, checks=step.selected_asset_check_keys, made=made, announce=announce)

    def work(self) -> None:
        access = resource.access(self.step)
        with access.calling(self.step) as call:
            own = call.load()
            if not self._selected:
                faults = self._check(own)
            else:
                grain = next(filter(None, map(self.catalog.grains.get, self._selected)), None)
                period = own.project.calendar.between(*tagged_range(grain, dict(self.step.run.tags)))
                report = pipeline_run.carry_out(own, self._request(own, period))
                report = report if self.config.everything else self._rewrite_copies(own, report)
                access.record(own, report)
                resource.log(self.step, wording.report_lines(own, report), is_fine=not report.data_said_no)
                self.ran = not self.config.everything
                steps.read_back(own, report)
                faults = self._bad_data(own, report, period) or self._not_done(own, report, period)
        if self._selected and report.errors:
            raise resource.failure(report.errors, alarming=True)
        if faults:
            raise resource.failure(faults)
        if self._selected:
            resource.fail_if_undelivered(report.deliveries)

    def _request(self, own: Context, period: Period) -> RunRequest:
        project, config = own.project, self.config
        # Whatever writes the files has just finished.
        fresh = config.settle_seconds is None and user_assets.follows_others(self.step)
        unattended = resource.is_unattended(self.step.run) and not fresh
        settle = requests.settle_seconds(own.home, config.settle_seconds, unattended=unattended)
        if config.everything:
            return requests.everything(project, config.first, config.last, settle)
        if not self._tables and not self._targets:
            models = {node for node, key in self.catalog.models.items() if key in self._selected}
            users = " or ".join(each.name for each in project.products.values() if models.intersection(each.nodes))
            raise TidegateError(f"A model without a contract is built only for a product. Select {users} too.")
        scope = Scope(tuple(name for name in self._tables if name in project.products), period)
        return RunRequest(scope, tuple(name for name in self._tables if name in project.feeds), settle)

    def _rewrite_copies(self, own: Context, report: RunReport) -> RunReport:
        """Write a copy again if it was chosen by itself, if a later step waits for it, or if it has been changed."""
        tried, written = {each.copy for each in report.deliveries}, {each.name for each in delivered_to(own)}
        names = [name for name in self._targets if name not in tried and (name in written or not self._tables)]
        awaited = user_assets.awaited(self.step)
        again = {name for name in names if not self._tables or self.catalog.targets[name] in awaited}
        if others := [name for name in names if name not in again]:
            if copies := [name for name in others if name != WAREHOUSE]:
                verify_copies(own, copies)
            with own.ledger.read() as tx:
                found = read_status(tx, own).copies
            again.update(name for name in others if found[name].state in (CopyState.GAP, CopyState.UNREADABLE))
        if not again:
            return report
        anew = [each for each in drain(own, again, may_wait=True) if each.copy not in tried]
        return replace(report, deliveries=[*report.deliveries, *anew])

    def _bad_data(self, own: Context, report: RunReport, period: Period) -> list[str]:
        """A run of everything meets each old fault again, and fails only for those of its own partitions."""
        blocked = [v for v in report.decision.verdicts.values() if any(each.is_rule for each in v.objections)]
        quarantined = report.quarantined
        if self.config.everything:
            keys = {name: own.project.calendar.overlapping(t.grain, period) for name, t in own.project.tables.items()}
            taken = {batch.id for batch in report.taken if batch.state is BatchState.QUARANTINED}
            quarantined = [batch for batch in quarantined if batch.id in taken or batch.partition in keys[batch.feed]]
            blocked = [verdict for verdict in blocked if verdict.partition in keys[verdict.product]]
        return [
            *(f"Quarantined: {each}." for each in wording.by_table((b.feed, b.partition) for b in quarantined)),
            *(f"Blocked: {each}." for each in wording.by_table(verdict.partition_id for verdict in blocked)),
            *(["The failed checks list the rows."] if quarantined or blocked else []),
        ]

    def _not_done(self, own: Context, report: RunReport, period: Period) -> list[str]:
        """Among other steps it does not fail for these: what reads such a table is skipped, and the rest goes on."""
        if self.config.everything or user_assets.others(self.step):
            return []
        view, calendar = read_view(own), own.project.calendar
        red = [
            (name, key)
            for name in self._tables
            for key, cell in view.tables.get(name, {}).items()
            if not cell.sound and key in calendar.overlapping(own.project.tables[name].grain, period)
        ]
        red += [(n, "") for n in self._targets if not self._tables and n in view.targets and not view.targets[n].sound]
        faults = [f"Not fit to read: {each}. See: {NextAction('status')}" for each in wording.by_table(red)]
        waiting = find_new(own, requests.wanted_keys(own.project, report.request), report.request.settle_seconds)
        if waiting.unfinished:
            faults.append(f"{prose.count(waiting.unfinished, 'file')} may still be being written. Try again later.")
        return faults

    def _check(self, own: Context) -> list[str]:
        """Stored rows never change, so their checks give the results on record. A copy is read."""
        keys = self.step.selected_asset_check_keys
        if names := [name for name, key in self.catalog.copies.items() if any(c.asset_key == key for c in keys)]:
            verify_copies(own, names)
        checks, blocking = read_view(own).checks, {spec.key for spec in self.catalog.checks if spec.blocking}
        return [
            f"{name} failed the check {check}: {result.description}."
            for name, key in self.catalog.tables.items()
            for check, result in checks.get(name, {}).items()
            if not (result.passed or result.warns) and dg.AssetCheckKey(key, check) in blocking.intersection(keys)
        ]
