"""Recording and reading rules' results."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, select, true

from tidegate import clock
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.query_cache import cached_query
from tidegate.storage.ledger.rows import add, add_all, in_chunks, record
from tidegate.storage.ledger.types import Outcome, Result
from tidegate.storage.store.files import Store

_CHART = "#chart"
_IN_LEDGER = tuple(each.name for each in fields(Result) if each.name not in ("message", "chart"))
_RESULTS: Any = (
    select(*schema.results.c[("audit_id", *_IN_LEDGER)]).join(schema.audits).order_by(schema.results.c.position)
)


@dataclass(frozen=True)
class Audit:
    """`context` fingerprints what the rules looked at besides their own rows. It is empty if that is nothing."""

    context: str
    results: tuple[Result, ...]
    messages: str | None = None
    id: int = 0
    version_id: int | None = None

    @property
    def crashed(self) -> bool:
        """A failure stands until something changes. A crash may pass, so it is tried again."""
        return any(result.blocks and result.outcome is Outcome.ERRORED for result in self.results)

    def worded(self, store: Store) -> list[Result]:
        """Return the results with their messages, which are read from the store."""
        messages = store.json(self.messages) if self.messages else {}
        return [
            replace(result, message=messages.get(result.rule, ""), chart=messages.get(result.rule + _CHART, ""))
            for result in self.results
        ]


# By version and context.
ByContext = dict[tuple[int | None, str], Audit]


def prepare(store: Store, context: str, results: Sequence[Result]) -> Audit:
    """Put the messages in the store, ahead of the transaction that will name them."""
    messages = {result.rule: result.message for result in results if result.message}
    messages |= {result.rule + _CHART: result.chart for result in results if result.chart}
    return Audit(context, tuple(results), store.put_json("evidence", messages) if messages else None)


def save(
    tx: Connection, context: Context, audit: Audit, *, batch_id: int | None = None, version_id: int | None = None
) -> Audit:
    judged = {"batch_id": batch_id, "version_id": version_id, "project": context.project.digest}
    when = {"run": context.run, "at": clock.now()}
    audit_id = add(tx, schema.audits, context=audit.context, messages=audit.messages, **judged, **when)
    rows = [{name: getattr(result, name) for name in _IN_LEDGER} for result in audit.results]
    add_all(tx, schema.results, [row | {"audit_id": audit_id, "position": n} for n, row in enumerate(rows)])
    return replace(audit, id=audit_id, version_id=version_id)


def find(tx: Connection, condition: ColumnElement[bool]) -> list[Audit]:
    results: dict[int, list[Result]] = {}
    for row in tx.execute(_RESULTS.where(condition)).all():
        results.setdefault(row[0], []).append(_result(row[1:]))
    return [
        Audit(row.context, tuple(results.get(row.id, ())), row.messages, row.id, row.version_id)
        for row in tx.execute(select(schema.audits).where(condition).order_by(schema.audits.c.id))
    ]


@lru_cache(maxsize=1000)
def _result(values: tuple[Any, ...]) -> Result:
    """A rule that passes has the same result in every partition."""
    return record(Result, dict(zip(_IN_LEDGER, values, strict=True)))


@cached_query
def get(tx: Connection, audit_id: int | None) -> Audit:
    return find(tx, schema.audits.c.id == audit_id)[0]


@cached_query
def of_versions(tx: Connection, version_ids: Sequence[int], only: str | None = None) -> ByContext:
    """Return the latest audit of each version in each context, or in `only` one."""
    wanted = true() if only is None else schema.audits.c.context == only
    return {
        (audit.version_id, audit.context): audit
        for chunk in in_chunks(version_ids)
        for audit in find(tx, schema.audits.c.version_id.in_(chunk) & wanted)
    }


def latest_results(tx: Connection, store: Store, version_ids: Sequence[int]) -> dict[int, list[Result]]:
    """Return each version's latest result of each rule, with its message."""
    found: dict[int | None, dict[str, Result]] = {version: {} for version in version_ids}
    for audit in sorted(of_versions(tx, version_ids).values(), key=lambda audit: audit.id):
        found[audit.version_id].update({result.rule: result for result in audit.worded(store)})
    return {version: list(found[version].values()) for version in version_ids}
