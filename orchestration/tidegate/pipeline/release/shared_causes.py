"""What made a product's rows change since an earlier release, so that a rollback can take back all that came of it."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import TidegateError
from tidegate.grouping import grouped
from tidegate.pipeline.labels import derivation
from tidegate.quality.lineage.explain.repeats import find_repeats
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import batches
from tidegate.storage.records.versions import RecordedInputs

# A batch's number, or a model's or seed's name with the fingerprint of its code.
Input = int | tuple[str, str]


@dataclass(frozen=True)
class Causes:
    # All that is new behind the product's rows, and those of them that are taken to be at fault.
    new: frozenset[Input] = frozenset()
    blamed: frozenset[Input] = frozenset()
    # Of the blamed feeds: the batches that are bad or repeated, or else all new ones.
    batches: tuple[Batch, ...] = ()


class Inputs:
    """What versions were built from, at any distance."""

    def __init__(self, tx: Connection) -> None:
        self._tx, self._recorded = tx, RecordedInputs(lambda: nullcontext(tx))
        self._behind = dict[int, frozenset[Input]]()
        self._code = dict[tuple[str, str], frozenset[Input]]()

    def of_all(self, built: Iterable[Version]) -> frozenset[Input]:
        self._recorded.load(built := list(built))
        return frozenset[Input]().union(*map(self.of, built))

    def of(self, version: Version) -> frozenset[Input]:
        if version.id not in self._behind:
            self._recorded.load([version])
            members = self._recorded.members[version.inputs]
            upstream = (self.of(self._recorded.versions[other]) for other in members.versions)
            self._behind[version.id] = self._code_of(version).union(members.batches, *upstream)
        return self._behind[version.id]

    def _code_of(self, version: Version) -> frozenset[Input]:
        if (key := (version.product, version.code)) not in self._code:
            project = project_named(self._tx, version.project)
            nodes = (project.nodes[node] for node in project.products[version.product].nodes)
            self._code[key] = frozenset((node.name, node.code) for node in nodes if not node.is_test)
        return self._code[key]


def causes_of(context: Context, now: Sequence[Version], then: Sequence[Version]) -> Causes:
    """Blame feeds with a bad or repeated batch, or else new code, or else the one feed that changed."""
    with context.ledger.read() as tx:
        inputs = Inputs(tx)
        after, before = inputs.of_all(now), inputs.of_all(then)
        read, had = (batches.by_id(tx, sorted(n for n in side if isinstance(n, int))) for side in (after, before))
        called_bad = {each.batch.id for each in derivation.read_labeller(tx, context.project, {}).bad_batches}
    # Version 0.1 recorded no fingerprint of a model.
    code = {each for each in after - before if isinstance(each, tuple) and (each[0], "") not in before}
    by_feed = grouped((batch for batch in read if batch.id not in before), lambda batch: batch.feed)
    bad = [batch for new in by_feed.values() for batch in new if batch.found_bad or batch.id in called_bad]
    if not bad:
        # A stored file that cannot be read gives no evidence, and must not stand in the way of going back.
        with suppress(TidegateError, EngineError), open_workspace(context.home.settings.memory_limit) as space:
            for feed in by_feed.keys() & context.project.feeds.keys():
                gone = [batch for batch in had if batch.feed == feed and batch.id not in after]
                own = [batch for batch in read if batch.feed == feed]
                repeats = find_repeats(context, space, context.project.tables[feed], by_feed[feed], gone, own)
                bad += [batch for batch in own if batch.id in {repeat.batch for repeat in repeats}]
    if not (bad or code) and len(by_feed) == 1:
        (bad,) = by_feed.values()
    # A change to the product's own model accounts for it, whatever else was edited.
    models = {context.project.nodes[context.project.products[each.product].node].name for each in now}
    edited = {each for each in code if each[0] in models} or code
    blamed = {batch.id for feed in {batch.feed for batch in bad} for batch in by_feed[feed]}
    new = {batch.id for own in by_feed.values() for batch in own}
    return Causes(frozenset({*new, *code}), frozenset(blamed or edited), tuple(bad))
