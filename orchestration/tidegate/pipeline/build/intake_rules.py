"""The dbt tests of sources that need not run, because a feed's rule has judged every batch already."""

from collections.abc import Iterable

from sqlalchemy import select

from tidegate.project.contracts.rules import Rule
from tidegate.project.project import Product, Project, RepeatedTest
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import BatchState


def judged_at_intake(context: Context, products: Iterable[Product]) -> set[str]:
    """A rule that was added or changed after a batch was accepted says nothing of that batch."""
    today = context.project
    tests = {test for product in products for test in product.repeated_tests if test.table in today.feeds}
    if not tests:
        return set()
    batches, audits = schema.batches.c, schema.audits.c
    judges = select(audits.project, batches.feed).where(audits.id == batches.audit_id, audits.project != today.digest)
    judges = judges.where(batches.state == BatchState.ACCEPTED, batches.feed.in_({test.table for test in tests}))
    with context.ledger.read() as tx:
        earlier = {(str(digest), feed) for digest, feed in tx.execute(judges.distinct())}
        for digest in {digest for digest, _ in earlier}:
            then = project_named(tx, digest)
            tests -= {t for t in tests if (digest, t.table) in earlier and _demand(then, t) != _demand(today, t)}
    return {test.node for test in tests}


def _demand(project: Project, test: RepeatedTest) -> object:
    found: Iterable[Rule] = project.tables[test.table].rules if test.table in project.tables else ()
    return [(rule.test, rule.column, rule.severity, rule.threshold) for rule in found if rule.id == test.rule]
