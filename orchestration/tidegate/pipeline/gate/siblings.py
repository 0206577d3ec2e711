"""When a product fails its audit: which of its inputs are new, and which other products' versions have those."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from tidegate import prose
from tidegate.pipeline.gate.inputs import same_time
from tidegate.project.partitions import KeyRange
from tidegate.project.project import Project
from tidegate.storage.context import project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import batches
from tidegate.storage.records.releases import PartitionId, PublishedPartitions
from tidegate.storage.records.versions import RecordedInputs


class Input(NamedTuple):
    """A batch, a product partition's rows, or one state of a seed or model that is no product."""

    name: str
    partition: str
    identity: str

    @staticmethod
    def of(version: Version) -> "Input":
        return Input(version.product, version.partition, version.digest)

    def __str__(self) -> str:
        return prose.subject(self.name, self.partition)


@dataclass(frozen=True)
class FailedAudit:
    """A version that failed its audit, and the new inputs that may be why."""

    version: Version
    data: frozenset[Input]
    # Seeds count as code.
    code: frozenset[Input]

    def __str__(self) -> str:
        return prose.subject(self.version.product, self.version.partition)


def _partition(failure: FailedAudit) -> str:
    return failure.version.partition


class Siblings:
    def __init__(
        self,
        project: Project,
        published: PublishedPartitions,
        candidates: Mapping[PartitionId, Version],
        failed: Sequence[Version],
        inputs: RecordedInputs,
    ) -> None:
        self._project, self._candidates, self._inputs = project, candidates, inputs
        self._bases = {
            (name, key): entry.basis for name, by_partition in published.items() for key, entry in by_partition.items()
        }
        self._behind: dict[str, frozenset[Input]] = {}
        self._projects = {project.digest: project}
        inputs.load([*self._bases.values(), *candidates.values()])
        with inputs.reader() as tx:
            self._batches = {each.id: Input(each.feed, each.partition, str(each.id)) for each in batches.find(tx)}
        # A broken model fails on every day, so failures are looked up by input and by time, and never all tried.
        self._by_input: dict[Input, dict[str, FailedAudit]] = {}
        self._by_product: dict[str, list[FailedAudit]] = {}
        for failure in sorted(self._failures(failed), key=_partition):
            self._by_product.setdefault(failure.version.product, []).append(failure)
            for read in (each for each in failure.data if each.partition):
                self._by_input.setdefault(read, {}).setdefault(failure.version.product, failure)

    def behind(self, version: Version | None) -> frozenset[Input]:
        if version is None:
            return frozenset()
        if version.inputs not in self._behind:
            self._inputs.load([version])
            members = self._inputs.members[version.inputs]
            upstream = [self._latest_build(self._inputs.versions[other]) for other in members.versions]
            direct = frozenset([*map(self._batches.__getitem__, members.batches), *map(Input.of, upstream)])
            self._behind[version.inputs] = direct.union(*{self.behind(each) for each in upstream})
        return self._behind[version.inputs]

    def _latest_build(self, version: Version) -> Version:
        """Upstream versions are recorded by their rows, which a later build may have given again."""
        partition_id = version.product, version.partition
        later = (self._candidates.get(partition_id), self._bases.get(partition_id))
        return next((each for each in later if each and each.digest == version.digest), version)

    def _code(self, version: Version | None) -> frozenset[Input]:
        if version is None:
            return frozenset()
        if version.project not in self._projects:
            with self._inputs.reader() as tx:
                self._projects[version.project] = project_named(tx, version.project)
        project = self._projects[version.project]
        nodes = (project.nodes[node] for node in project.products[version.product].nodes)
        return frozenset(Input(node.name, "", node.code) for node in nodes if not node.is_test)

    def _failures(self, failed: Sequence[Version]) -> list[FailedAudit]:
        """An input of another time, or of none, is not to blame if another partition has passed with it."""
        partition_ids = {(version.product, version.partition) for version in failed}
        passed = [
            *self._bases.values(),
            *(each for partition_id, each in self._candidates.items() if partition_id not in partition_ids),
        ]
        found = []
        for name in dict.fromkeys(version.product for version in failed):
            own = [each for each in passed if each.product == name]
            proven, proven_code = frozenset[Input]().union(*set(map(self.behind, own))), {each.code for each in own}
            newest = max(own, key=lambda each: each.id, default=None)
            for version in (each for each in failed if each.product == name):
                before = self._bases.get((name, version.partition))
                new = self.behind(version) - self.behind(before)
                data = frozenset(each for each in new if each not in proven or self._is_of_its_time(version, each))
                changed = version.code not in proven_code
                code = self._code(version) - self._code(before or newest) if changed else frozenset()
                found.append(FailedAudit(version, data, code))
        return found

    def _is_of_its_time(self, version: Version, read: Input) -> bool:
        dated = bool(read.partition) and read.name in self._project.tables
        return dated and read.partition in self._same_time(version, read.name)

    def _same_time(self, version: Version, other: str) -> KeyRange:
        return same_time(self._project, self._project.products[version.product], version.partition, other)

    def shared(self, version: Version, before: Version | None = None) -> Iterator[tuple[FailedAudit, Input]]:
        """Yield other products' failures, each with a blamed input that `version` has, or is, and `before` lacked."""
        having = (self.behind(version) | {Input.of(version)}) - self.behind(before)
        for read in sorted(having & self._by_input.keys(), key=self._upstream_first):
            yield from ((each, read) for name, each in self._by_input[read].items() if name != version.product)
        # What has no partitions is read on every day, and counts only on the day that failed.
        for name, own in self._by_product.items():
            keys = self._same_time(version, name)
            first, last = bisect_left(own, keys.first, key=_partition), bisect_right(own, keys.last, key=_partition)
            for failure in own[first:last] if name != version.product else ():
                blamed = failure.data & having or (
                    failure.code and failure.code & self._code(version) - self._code(before)
                )
                if blamed:
                    yield failure, min(blamed, key=self._upstream_first)

    def _upstream_first(self, read: Input) -> tuple[bool, Input]:
        return read.name in self._project.products, read


def same_input(failure: FailedAudit, read: Input) -> str:
    return f"{failure} failed its audit on the same new input ({read})"


def disputed_partitions(
    tx: Connection, project: Project, published: PublishedPartitions, failed: Sequence[Version], inputs: RecordedInputs
) -> dict[PartitionId, str]:
    """Find the published rows that were changed by new input on which another product failed its audit, and say so."""
    if not failed:
        return {}
    siblings, built = Siblings(project, published, {}, failed, inputs), schema.versions.c
    firsts = {row[0]: row[1] for row in tx.execute(select(built.product, func.min(built.id)).group_by(built.product))}
    entries = [entry for name in project.products for entry in published.get(name, {}).values()]
    inputs.load([entry.version for entry in entries])

    def own(version: Version) -> Iterator[str]:
        for failure, read in siblings.shared(version):
            # What was published before the failing product existed had no new input.
            if version.id > firsts[failure.version.product] or version.project == failure.version.project:
                yield same_input(failure, read)

    found: dict[Input, str] = {}
    for entry in entries:
        inherited = (found[each] for each in sorted(found.keys() & siblings.behind(entry.basis)))
        # The version gave the rows first, so input that only its later builds had has changed nothing.
        if why := (next(own(entry.version), None) and next(own(entry.basis), None)) or next(inherited, None):
            found[Input.of(entry.version)] = why
    return {(each.name, each.partition): why for each, why in found.items()}
