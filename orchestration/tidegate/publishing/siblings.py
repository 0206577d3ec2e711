"""When a product fails its audit: which of its inputs are new, and which other products' versions have those."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from sqlalchemy import Connection

from tidegate import prose
from tidegate.ledger import batches, versions
from tidegate.ledger.context import project_named
from tidegate.ledger.records import Version
from tidegate.ledger.releases import Shelves, Slot
from tidegate.ledger.versions import Members
from tidegate.project.partitions import KeyRange
from tidegate.project.project import Project
from tidegate.publishing.inputs import same_time


@dataclass
class RecordedInputs:
    """What versions were built from, at any distance. It never changes, so any transaction may read it, and late."""

    reader: Callable[[], AbstractContextManager[Connection]]
    members: dict[str, Members] = field(default_factory=dict)
    versions: dict[int, Version] = field(default_factory=dict)

    def load(self, built: Iterable[Version]) -> None:
        while wanted := {version.inputs for version in built} - self.members.keys():
            with self.reader() as tx:
                found = versions.members_of(tx, wanted)
                upstream = versions.by_id(tx, (other for each in found.values() for other in each.versions))
            self.members |= found
            self.versions |= upstream
            built = upstream.values()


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


class Siblings:
    def __init__(
        self, project: Project, published: Shelves, candidates: Mapping[Slot, Version], inputs: RecordedInputs
    ) -> None:
        self._project, self._candidates, self._inputs = project, candidates, inputs
        self._bases = {(name, key): entry.basis for name, shelf in published.items() for key, entry in shelf.items()}
        self._behind: dict[str, frozenset[Input]] = {}
        self._projects = {project.digest: project}
        inputs.load([*self._bases.values(), *candidates.values()])
        with inputs.reader() as tx:
            self._batches = {each.id: Input(each.feed, each.partition, str(each.id)) for each in batches.find(tx)}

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
        slot = version.product, version.partition
        later = (self._candidates.get(slot), self._bases.get(slot))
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

    def failures(self, failed: Sequence[Version]) -> list[FailedAudit]:
        """An input of another time, or of none, is not to blame if another partition has passed with it."""
        slots = {(version.product, version.partition) for version in failed}
        passed = [*self._bases.values(), *(each for slot, each in self._candidates.items() if slot not in slots)]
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

    def shared(self, failure: FailedAudit, version: Version, before: Version | None = None) -> Input | None:
        """Return an input to blame that another product's version has, or is, and that `before` did not have."""
        if failure.version.product == version.product:
            return None
        having: Collection[Input] = failure.data & self.behind(version) | failure.data & {Input.of(version)}
        having = [each for each in having if each not in self.behind(before)]
        if version.partition and version.partition not in self._same_time(failure.version, version.product):
            # What has no partitions is read on every day, and counts only on the day that failed.
            having = [each for each in having if each.partition]
        elif failure.code and not having:
            having = (failure.code & self._code(version)) - self._code(before)
        order = list(self._project.tables)
        return min(having, key=lambda each: (order.index(each.name) if each.name in order else 0, each), default=None)
