"""What went out from the same new input as a blocked version. Its own rows reached nobody, and these may have."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext

from sqlalchemy import Connection, select

from tidegate import prose
from tidegate.pipeline.gate.siblings import Siblings
from tidegate.project.project import Project
from tidegate.quality.lineage.impact.results import BadVersion
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Published, Version
from tidegate.storage.records import versions
from tidegate.storage.records.versions import RecordedInputs


def published_beside(tx: Connection, project: Project, blocked: Sequence[Version]) -> list[Version]:
    """Return the versions of other products, published now or earlier, that have or are an input to blame."""
    found: dict[int, Version] = {}
    for product in {version.product for version in blocked} & project.products.keys():
        own = [version for version in blocked if version.product == product]
        found |= {version.id: version for version in _beside(tx, project, product, own)}
    return [found[number] for number in sorted(found)]


def named(built: Iterable[Version | BadVersion], separator: str = ", ") -> str:
    keys: dict[str, list[str]] = {}
    for each in built:
        keys.setdefault(each.product, []).append(each.partition)
    return separator.join(prose.subject(name, prose.span(min(own), max(own))) for name, own in keys.items())


def _beside(tx: Connection, project: Project, product: str, blocked: Sequence[Version]) -> Iterator[Version]:
    built, others = schema.versions.c, project.products.keys() - {product, *project.descendants(product)}
    released = versions.find(tx, built.product.in_(others), built.id.in_(select(schema.changes.c.version_id)))
    if not released:
        return
    first = min(version.id for version in blocked)
    passed = versions.find(tx, built.product == product, built.id < first, built.passed_at.is_not(None))
    before = {each.partition: Published(each, each, 0) for each in sorted(passed, key=lambda each: each.id)}
    inputs = RecordedInputs(lambda: nullcontext(tx))
    inputs.load(released)
    siblings = Siblings(project, {product: before}, {}, blocked, inputs)
    yield from (version for version in released if any(siblings.shared(version)))
