"""Which partitions a run or a backfill has to build, and which it need not or cannot."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from sqlalchemy import Connection

from tidegate import prose
from tidegate.pipeline.gate.inputs import (
    Inputs,
    ProjectedState,
    any_within,
    keys_read,
    keys_within,
    places_within,
    same_time,
)
from tidegate.pipeline.gate.readiness import (
    QUARANTINE,
    UPSTREAM,
    Objection,
    Readiness,
    latest_landed,
    own_keys,
    waiver_for,
)
from tidegate.pipeline.gate.timeliness import is_excused
from tidegate.pipeline.gate.version_policies import adjusts_what_was_read
from tidegate.project.contracts.tables import Load
from tidegate.project.partitions import WHOLE, KeyRange, Period
from tidegate.project.project import Product, Project
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import audits, versions
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.restatements import ExpectedInputs
from tidegate.storage.records.state import LedgerState

SEALED = "sealed"


@dataclass(frozen=True)
class Scope:
    """What is asked for. A backfill names one product, rebuilds it even if nothing changed, and is all or nothing."""

    products: tuple[str, ...]
    period: Period = Period()
    backfill: bool = False
    only_outdated: bool = False
    # The incident whose restatement it is.
    incident: int | None = None
    # Releases whose inputs or code stand in for today's, for the named product.
    inputs_of: int | None = None
    code_of: int | None = None

    @property
    def is_pinned(self) -> bool:
        return self.inputs_of is not None or self.code_of is not None


@dataclass
class BuildPlan:
    # By product, in order.
    builds: dict[str, list[str]] = field(default_factory=dict)
    # Built already, from the inputs and code of today.
    candidates: dict[PartitionId, Version] = field(default_factory=dict)
    waiting: dict[PartitionId, list[Objection]] = field(default_factory=dict)
    # Rebuilt whether or not their inputs changed.
    forced: set[PartitionId] = field(default_factory=set)
    # By version, for candidates that need not be built from today's inputs and code.
    expected_inputs: dict[int, ExpectedInputs] = field(default_factory=dict)
    # The waiting restatements that it publishes, and the latest release when they were built.
    restatements: set[int] = field(default_factory=set)
    as_of: int | None = None

    def expected_inputs_of(self, version: Version) -> ExpectedInputs:
        return self.expected_inputs.get(version.id) or ExpectedInputs(version.inputs, version.code)

    @property
    def partition_ids(self) -> list[PartitionId]:
        return [(product, partition) for product, partitions in self.builds.items() for partition in partitions]


def is_sealed(projected: ProjectedState, product: Product, partition: str) -> bool:
    """A partition whose inputs have expired is sealed: building it again would lose rows.

    Retention keeps all that a product without a window reads. One that is added later gets what is left.
    """
    project, state = projected.project, projected.state
    if not product.table.grain or not state.expired:
        return False
    for batch in projected.inputs(product, partition).batches if state.expired.intersection(product.feeds) else ():
        always_read = product.table.window or project.tables[batch.feed].load is Load.SNAPSHOT
        if batch.expired and (always_read or batch.partition in same_time(project, product, partition, batch.feed)):
            return True
    # It would wait for ever for upstream rows that can no longer be built.
    return any(
        key not in state.published.get(name, ()) and is_sealed(projected, project.products[name], key)
        for name in product.upstream
        if (grain := project.tables[name].grain)
        for keys in [same_time(project, product, partition, name)]
        for key in grain.keys(keys.first, keys.last)
    )


def is_outdated(projected: ProjectedState, product: Product, partition: str) -> bool:
    entry = projected.state.published.get(product.name, {}).get(partition)
    if entry is None or is_sealed(projected, product, partition):
        return False
    return entry.basis.code != product.code or entry.basis.inputs != projected.inputs(product, partition).digest


def is_current(state: LedgerState, partition_id: PartitionId, inputs: Inputs) -> bool:
    entry = state.published.get(partition_id[0], {}).get(partition_id[1])
    return entry is not None and entry.basis.triggers == inputs.triggers and not inputs.needs_rebuild


def partitions_in(project: Project, state: LedgerState, product: Product, period: Period) -> list[str]:
    grain = product.table.grain
    if grain is None:
        return [WHOLE]
    keys = project.calendar.overlapping(grain, period)
    last = keys.last if period.end else latest_landed(project, state, product) or ""
    first = max(keys.first, project.first_key(grain))
    # What is published ahead of its time is kept up to date, and the partitions before it are not waited for.
    ahead = [key for key in state.published.get(product.name, {}) if last < key and first <= key <= keys.last]
    return [*grain.keys(first, last), *sorted(filter(product.table.can_hold, ahead))]


def make_plan(
    tx: Connection, project: Project, state: LedgerState, scope: Scope, *, retry_crashed: bool = True
) -> BuildPlan:
    asked, forced = _asked(project, state, scope)
    considered = _with_what_they_need(project, state, asked | forced)
    plan, readiness = BuildPlan(forced=forced), Readiness(project, state)
    for product in project.products.values():
        projected = ProjectedState(project, state, dict(plan.candidates))
        inputs = {partition: projected.inputs(product, partition) for partition in sorted(considered[product.name])}
        awaited = {partition: _read_among(project, product, partition, plan.builds) for partition in inputs}
        # An upstream table without partitions is rebuilt often, and only makes published partitions outdated.
        triggering = {name for name in product.upstream if project.tables[name].grain or not product.table.grain}
        due = {
            partition: found
            for partition, found in inputs.items()
            if (partition_id := (product.name, partition)) in forced
            or triggering.intersection(awaited[partition])
            or not is_current(state, partition_id, found)
        }
        earlier = _built_already(tx, product, due, projected.tested_against(product), retry_crashed)
        earlier = {key: each for key, each in earlier.items() if adjusts_what_was_read(project, state, each)}
        for partition in due:
            partition_id = product.name, partition
            if is_sealed(projected, product, partition):
                if partition_id in forced:
                    why = "it is sealed: retention has removed its inputs. Start the range after it"
                    plan.waiting[partition_id] = [Objection(SEALED, why)]
                continue
            objections = [o for o in readiness.objections(product, partition) if not waiver_for(state, partition_id, o)]
            objections = objections or list(missing_upstream(projected, product, partition, plan.builds))
            if _needs_nothing(projected, plan, product, partition, objections):
                continue
            if objections:
                if partition_id in asked or partition in state.published.get(product.name, {}):
                    plan.waiting[partition_id] = objections
            elif partition in earlier and not awaited[partition] and partition_id not in forced:
                plan.candidates[partition_id] = earlier[partition]
            else:
                plan.builds.setdefault(product.name, []).append(partition)
    return plan


def _needs_nothing(
    projected: ProjectedState, plan: BuildPlan, product: Product, partition: str, objections: list[Objection]
) -> bool:
    """A holiday is neither waited for nor published empty. If its data comes after all, it is built like any day."""
    project, state = projected.project, projected.state
    if partition in state.published.get(product.name, ()) or not is_excused(project, state, product.name, partition):
        return False
    if any(objection.name == QUARANTINE for objection in objections):
        return False
    inputs = projected.inputs(product, partition)
    held = [(batch.feed, batch.partition) for batch in inputs.batches]
    held += [(version.product, version.partition) for version in inputs.upstream]
    own = (key and key in same_time(project, product, partition, name) for name, key in held)
    coming = (_is_among(partition, plan.builds.get(name, [])) for name in product.upstream)
    return bool(objections) or not (any(own) or any(coming))


def missing_upstream(
    projected: ProjectedState, product: Product, partition: str, to_come: dict[str, list[str]]
) -> Iterable[Objection]:
    """Yield the upstream partitions that it needs, and that have no rows and will get none."""
    project, state = projected.project, projected.state
    for name in product.upstream:
        coming, built = to_come.get(name, []), projected.versions(name)
        read, needed = keys_read(project, product, partition, name), own_keys(project, product, partition, name)
        missing = [WHOLE] if needed is None and not (coming or places_within(built, read)) else []
        for key in needed or ():
            is_present = (key in read and places_within(built, KeyRange(key, key))) or _is_among(key, coming)
            if not is_present and not is_excused(project, state, name, key):
                missing.append(key)
        missing += islice((key for key in keys_within(projected.unbuilt(name), read) if not _is_among(key, coming)), 1)
        if missing:
            yield Objection(UPSTREAM, f"{prose.subject(name, missing[0])} is not built")


def _is_among(key: str, in_order: list[str]) -> bool:
    return any_within(in_order, KeyRange(key, key))


def _read_among(project: Project, product: Product, partition: str, among: dict[str, list[str]]) -> list[str]:
    """Return the upstream products of which it reads one of these partitions, which are in order."""
    windows = {name: keys_read(project, product, partition, name) for name in product.upstream if name in among}
    return [name for name, window in windows.items() if any_within(among[name], window)]


def _built_already(
    tx: Connection, product: Product, due: dict[str, Inputs], tested_against: str, retry_crashed: bool
) -> dict[str, Version]:
    found = {
        version.partition: version
        for version in versions.built_from(tx, product.name, (inputs.digest for inputs in due.values()))
        if (inputs := due.get(version.partition))
        and (version.inputs, version.triggers) == (inputs.digest, inputs.triggers)
        and (version.code, version.tested_against) == (product.code, tested_against)
    }
    if not retry_crashed:
        return found
    own = audits.of_versions(tx, [version.id for version in found.values()])
    return {partition: version for partition, version in found.items() if not own[version.id, ""].crashed}


def _asked(project: Project, state: LedgerState, scope: Scope) -> tuple[set[PartitionId], set[PartitionId]]:
    """Return the partitions that were asked for, and those that a backfill rebuilds."""
    asked = {
        (name, partition)
        for named in scope.products
        for name in (named, *project.released_with(named))
        for partition in partitions_in(project, state, project.products[name], scope.period)
    }
    if not scope.backfill:
        return asked, set()
    if scope.only_outdated:
        projected = ProjectedState(project, state)
        asked = {
            partition_id
            for partition_id in asked
            if is_outdated(projected, project.products[partition_id[0]], partition_id[1])
        }
    forced = {partition_id for partition_id in asked if scope.only_outdated or partition_id[0] in scope.products}
    for product in project.products.values():
        changing = {name: sorted(key for other, key in forced if other == name) for name in product.upstream}
        if any(changing.values()):
            own = partitions_in(project, state, product, Period())
            forced.update((product.name, key) for key in own if _read_among(project, product, key, changing))
    return asked, forced


def _with_what_they_need(project: Project, state: LedgerState, partition_ids: set[PartitionId]) -> dict[str, set[str]]:
    """Add the upstream partitions that they read, and those that their contracts release with them."""
    found: dict[str, set[str]] = {name: set() for name in project.products}
    everything = {name: partitions_in(project, state, product, Period()) for name, product in project.products.items()}
    seen: set[tuple[str, KeyRange]] = set()
    if all((name, key) in partition_ids for name, keys in everything.items() for key in keys):
        # Nothing is left to add, as in a bare run.
        return {name: {key for own, key in partition_ids if own == name} for name in project.products}
    waiting = list(partition_ids)
    while waiting:
        name, partition = waiting.pop()
        if partition in found[name]:
            continue
        found[name].add(partition)
        product = project.products[name]
        needs = [(other, keys_read(project, product, partition, other)) for other in product.upstream]
        needs += [(other, same_time(project, product, partition, other)) for other in project.released_with(name)]
        for other, keys in needs:
            if (other, keys) not in seen:
                seen.add((other, keys))
                waiting += ((other, key) for key in keys_within(everything[other], keys))
    return found
