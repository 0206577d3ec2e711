"""Looks for personal data in the text of accepted batches and of versions. Each file is read once."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from sqlalchemy import Connection, func, select

from tidegate import prose
from tidegate.engines.factory import workspace_for
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.data_classes import PersonalPattern
from tidegate.quality.classification import flows
from tidegate.quality.classification.classes import Found
from tidegate.quality.classification.patterns import CANDIDATE, EMAIL_MARKS, SHORTEST_NUMBER, card_lookalikes, traces
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all, rows_among
from tidegate.storage.ledger.schema.policy import scans
from tidegate.storage.ledger.types import BatchState, Version
from tidegate.storage.store.files import EXPIRED

if TYPE_CHECKING:
    from tidegate.engines.local.workspace import LocalWorkspace
    from tidegate.engines.queries.text_search import Match, TextSearch
    from tidegate.engines.workspace import Workspace


def catch_up(context: Context, candidates: Iterable[Version] = (), *, asked: bool = False) -> None:
    """Record what classifying needs to know of new builds and files. Slow work, so outside any transaction.

    A file that cannot be read gets no record, so it stays among the `unscanned` and is tried again.
    """
    flows.record_new(context)
    if not (asked or context.home.settings.access.scan):
        return
    with context.ledger.read() as tx:
        due = _due(tx, candidates)
    paths: dict[str, Path] = {}
    for file in due:
        with suppress(TidegateError):
            paths[file] = context.store.path(file)
    if not paths:
        return
    with workspace_for(context.home) as space:
        found = scan_stored(space, paths)
    with context.ledger.write() as tx:
        new = found.keys() - _scanned(tx, list(found))
        add_all(tx, scans, [{"file": file, "found": found[file], "clean": not found[file]} for file in new])


def unscanned(tx: Connection) -> list[tuple[str, str]]:
    """Return the accepted and the published partitions of which it is not known what they hold."""
    return sorted({partition_id for _, partition_id in _stored_and_due(tx)})


def unscanned_among(tx: Connection, candidates: Iterable[Version]) -> set[tuple[str, str]]:
    files = {(each.product, each.partition): file for each in candidates if (file := each.adjusted or each.rows)}
    known = _scanned(tx, list(files.values()))
    return {partition_id for partition_id, file in files.items() if file not in known and file != EXPIRED}


def unscanned_lines(context: Context) -> list[str]:
    """Call this after `catch_up`: what is left could not be read."""
    with context.ledger.read() as tx:
        left = unscanned(tx)
    keys = {table: [key for name, key in left if name == table] for table, _ in left if table in context.project.tables}
    return [
        f"{prose.subject(table, prose.span(own[0], own[-1]))} could not be scanned for personal data, so what it holds "
        f"is unknown. Check its stored rows with: {NextAction('verify')}"
        for table, own in keys.items()
    ]


def _due(tx: Connection, candidates: Iterable[Version]) -> dict[str, tuple[str, str]]:
    built = {file: (each.product, each.partition) for each in candidates if (file := each.adjusted or each.rows)}
    known = _scanned(tx, list(built))
    return dict(_stored_and_due(tx)) | {file: partition_id for file, partition_id in built.items() if file not in known}


def _stored_and_due(tx: Connection) -> list[tuple[str, tuple[str, str]]]:
    batches, versions, done = schema.batches, schema.versions, select(scans.c.file)
    read = func.coalesce(versions.c.adjusted, versions.c.rows)
    accepted = select(batches.c.rows, batches.c.feed, batches.c.partition).where(batches.c.state == BatchState.ACCEPTED)
    published = select(read, versions.c.product, versions.c.partition)
    published = published.where(versions.c.id.in_(select(schema.published.c.version_id)))
    due = [*tx.execute(accepted.where(batches.c.rows.not_in(done))), *tx.execute(published.where(read.not_in(done)))]
    return [(file, (table, partition)) for file, table, partition in due if file and file != EXPIRED]


def _scanned(tx: Connection, files: Sequence[str]) -> set[str]:
    return {row.file for row in rows_among(tx, select(scans.c.file), scans.c.file, files)}


def scan_stored(space: "Workspace", files: Mapping[str, Path]) -> dict[str, Found]:
    """Those that cannot be read are left out."""
    tallies = space.scan(list(files.values()), _search(), _tally)
    return {file: _found(tallies[path]) for file, path in files.items() if path in tallies}


def scan(space: "LocalWorkspace", rows: str) -> Found:
    """For a sample, which is in this process."""
    return _found([_tally(_search().matches(space, rows))])


def _search() -> "TextSearch":
    # `status` imports this module, and scans nothing.
    from tidegate.engines.queries.text_search import TextSearch

    return TextSearch(CANDIDATE, SHORTEST_NUMBER, EMAIL_MARKS)


class _Tally(NamedTuple):
    # By column and kind.
    rows: Counter[tuple[str, str]]
    # By column, distinct values: those with a card's number, less those that only look like one.
    balance: Counter[str]


def _tally(candidates: Iterable["Match"]) -> _Tally:
    tally = _Tally(Counter(), Counter())
    for column, value, times in candidates:
        kinds = {kind for kind, _ in traces(value)}
        tally.rows.update({(column, str(kind)): times for kind in kinds})
        if value.isdigit():
            tally.balance[column] += (PersonalPattern.CARD in kinds) - card_lookalikes(value)
    return tally


def _found(tallies: Sequence[_Tally]) -> Found:
    found: Found = {}
    for (column, kind), rows in sorted(sum((each.rows for each in tallies), Counter()).items()):
        # One in ten of any long numbers has a valid check digit. Among many that fail, it is an id.
        if kind != PersonalPattern.CARD or sum(each.balance[column] for each in tallies) >= 0:
            found.setdefault(column, {})[kind] = rows
    return found
