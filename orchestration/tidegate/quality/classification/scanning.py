"""Looks for personal data in the text of accepted batches and of versions. Each file is read once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, select

from tidegate import prose, sql
from tidegate.engines.errors import EngineError
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.data_classes import PersonalPattern
from tidegate.quality.classification import flows
from tidegate.quality.classification.classes import Found
from tidegate.quality.classification.patterns import CANDIDATE, card_lookalikes, traces
from tidegate.storage.context import Context
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.rows import add_all, rows_among
from tidegate.storage.ledger.schema.policy import scans
from tidegate.storage.ledger.types import BatchState, Version
from tidegate.storage.store.files import EXPIRED

if TYPE_CHECKING:
    from tidegate.engines.local.workspace import LocalWorkspace

# Each column that is scanned by itself takes a reader and a compiled pattern of its own.
_FEW_COLUMNS, _COLUMNS_AT_ONCE = 20, 100


def catch_up(context: Context, candidates: Iterable[Version] = (), *, asked: bool = False) -> None:
    """Record what classifying needs to know of new builds and files. Slow work, so outside any transaction.

    A file that cannot be read gets no record, so it stays among the `unscanned` and is tried again.
    """
    flows.record_new(context)
    if not (asked or context.home.settings.access.scan):
        return
    with context.ledger.read() as tx:
        due = _due(tx, candidates)
    paths: dict[str, dict[str, Path]] = defaultdict(dict)
    for file, (table, _) in due.items():
        with suppress(TidegateError):
            paths[table][file] = context.store.path(file)
    if not any(paths.values()):
        return
    from tidegate.engines.local.workspace import open_workspace

    with open_workspace(context.home.settings.memory_limit) as space:
        found = {file: each for own in paths.values() for file, each in _scan_each(space, own).items()}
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


def _scan_each(space: "LocalWorkspace", files: Mapping[str, Path]) -> dict[str, Found]:
    def scanned(own: "LocalWorkspace", path: Path) -> Found | None:
        try:
            return scan(own, sql.read_parquet([path]))
        except EngineError:
            return None

    every = zip(files, space.side_by_side(scanned, list(files.values())), strict=True)
    return {file: found for file, found in every if found is not None}


def scan(space: "LocalWorkspace", rows: str) -> Found:
    texts = [name for name, type in space.columns(rows).items() if type in ("VARCHAR", "JSON")]
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    # Distinct values: those with a card's number, less those that only look like one.
    balance: Counter[str] = Counter()
    for column, value, times in _candidates(space, rows, texts):
        kinds = {kind for kind, _ in traces(value)}
        counts[column].update(dict.fromkeys(map(str, kinds), times))
        if value.isdigit():
            balance[column] += (PersonalPattern.CARD in kinds) - card_lookalikes(value)
    for column, lead in balance.items():
        # One in ten of any long numbers has a valid check digit. Among many that fail, it is an id.
        if lead < 0:
            del counts[column][PersonalPattern.CARD]
    return {column: dict(sorted(kinds.items())) for column, kinds in counts.items() if kinds}


def _candidates(space: "LocalWorkspace", rows: str, texts: Sequence[str]) -> Iterator[tuple[str, str, int]]:
    """Yield each value that may be personal, with its column and its number of rows."""
    for start in range(0, len(texts), _COLUMNS_AT_ONCE):
        own = texts[start : start + _COLUMNS_AT_ONCE]
        if len(texts) <= _FEW_COLUMNS:
            # By itself a column is tested as it is stored, which for one of few values is once for each.
            parts = [f"select {sql.text(name)} as name, {sql.name(name)}::varchar as v from {rows}" for name in own]
        else:
            values = ", ".join(f"{sql.name(name)}::varchar" for name in own)
            parts = [f"select unnest([{sql.texts(own)}]) as name, unnest([{values}]) as v from {rows}"]
        matching = f"where regexp_matches(v, {sql.text(CANDIDATE)})"
        cells = " union all ".join(f"(from ({part}) {matching})" for part in parts)
        yield from space.stream(f"select name, v, count(*) from ({cells}) group by all")[1]
