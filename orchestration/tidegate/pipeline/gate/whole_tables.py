"""What a product's dbt tests that look across rows are run on. Pure: it names versions and batches, and reads none."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tidegate import digests
from tidegate.pipeline.gate.inputs import ProjectedState
from tidegate.project.partitions import KeyRange
from tidegate.project.project import Product, WholeTableTest
from tidegate.storage.ledger.types import Batch, Version


@dataclass(frozen=True)
class WholeTables:
    product: Product
    # The project's fingerprint.
    code: str
    # Those that this release can make fail.
    tests: tuple[WholeTableTest, ...]
    published: tuple[Version, ...]
    # Those with the rows that are published already come first, as the last to be suspected.
    candidates: tuple[Version, ...]
    # The tables that the tests read and the product is not built from, as they would be after the release.
    others: Mapping[str, Sequence[Batch | Version]]
    # The rules that were ever waived for the product, each with the candidates' partitions where it is now.
    waived: Mapping[str, tuple[str, ...]]

    @cached_property
    def digest(self) -> str:
        """A version's inputs stand for the rows of the feeds and products behind it."""
        return digests.of(
            self.code,
            [test.node for test in self.tests],
            [[(v.partition, v.digest, v.inputs) for v in each] for each in (self.published, self.candidates)],
            {name: [v.digest if isinstance(v, Version) else v.id for v in held] for name, held in self.others.items()},
            self.waived,
        )


def failed_on(version: Version) -> str | None:
    """Return the fingerprint that a waiver of a rule is tied to."""
    return digests.of(version.inputs, version.digest) if version.rows else None


def whole_tables(after: ProjectedState, product: Product) -> WholeTables:
    project, state, name = after.project, after.state, product.name
    published = {key: entry.basis for key, entry in sorted(state.published.get(name, {}).items())}
    candidates = [each for each in after.versions(name) if each.rows and (name, each.partition) in after.candidates]
    changes = {v.partition: v.digest != published[v.partition].digest for v in candidates if v.partition in published}
    # A product without partitions is judged whole, against this release. If it is stopped, this is asked again.
    judged = {node for other, key in after.candidates if not key for node in project.products[other].nodes}
    tests = tuple(
        test
        for test in product.whole_table_tests
        if not test.refers_to_it or (any(changes.values()) and test.node not in judged)
    )
    others = {table for test in tests for table in test.tables} - {name, *product.feeds, *product.upstream}
    rules = {project.nodes[test.node].rule for test in tests}
    return WholeTables(
        product,
        project.digest,
        tests,
        tuple(published.values()),
        tuple(sorted(candidates, key=lambda each: changes.get(each.partition, True))),
        {t: after.versions(t) if t in project.products else after.batches(t, KeyRange()) for t in others},
        {
            rule: tuple(v.partition for v in candidates if (name, v.partition, rule, failed_on(v)) in state.waivers)
            for rule in sorted(rules & {each.rule for each in state.waivers.values() if each.product == name})
        },
    )
