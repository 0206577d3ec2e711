"""Looks for personal data in the text of accepted batches and of versions. Each file is read once."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, func, select

from tidegate import sql
from tidegate.errors import TidegateError
from tidegate.ledger import schema
from tidegate.ledger.context import Context
from tidegate.ledger.records import BatchState, Version
from tidegate.ledger.rows import add_all, in_chunks
from tidegate.ledger.schema.policy import scans
from tidegate.policy import flows
from tidegate.policy.classifying import Found
from tidegate.policy.patterns import CANDIDATE, card_lookalikes, traces
from tidegate.project.classes import Trace

if TYPE_CHECKING:
    from tidegate.engine.database import Scratch


def catch_up(context: Context, candidates: Iterable[Version] = (), *, asked: bool = False) -> None:
    """Record what classifying needs to know of new builds and files. Slow work, so outside any transaction."""
    flows.record_new(context)
    if not (asked or context.home.settings.access.scan):
        return
    with context.ledger.read() as tx:
        due = _unscanned(tx, candidates)
    paths: dict[str, dict[str, Path]] = defaultdict(dict)
    for file, table in due.items():
        # Whoever needs the rows of a lost file says so.
        with suppress(TidegateError):
            paths[table][file] = context.store.path(file)
    if not any(paths.values()):
        return
    from tidegate.engine.database import scratch

    with scratch(context.home.settings.memory_limit) as space:
        found = {file: each for own in paths.values() for file, each in _scan_each(space, own).items()}
    with context.ledger.write() as tx:
        new = found.keys() - _scanned(tx, list(found))
        add_all(tx, scans, [{"file": file, "found": found[file], "clean": not found[file]} for file in new])


def _unscanned(tx: Connection, candidates: Iterable[Version]) -> dict[str, str]:
    batches, versions, done = schema.batches, schema.versions, select(scans.c.file)
    read = func.coalesce(versions.c.adjusted, versions.c.rows)
    accepted = select(batches.c.rows, batches.c.feed).where(batches.c.state == BatchState.ACCEPTED)
    published = select(read, versions.c.product).where(versions.c.id.in_(select(schema.published.c.version_id)))
    built = {file: version.product for version in candidates if (file := version.adjusted or version.rows)}
    known = _scanned(tx, list(built))
    due = [*tx.execute(accepted.where(batches.c.rows.not_in(done))), *tx.execute(published.where(read.not_in(done)))]
    return {file: table for file, table in (*due, *built.items()) if file and file not in known}


def _scanned(tx: Connection, files: Sequence[str]) -> set[str]:
    known = select(scans.c.file)
    return {row.file for chunk in in_chunks(files) for row in tx.execute(known.where(scans.c.file.in_(chunk)))}


def _scan_each(space: "Scratch", files: Mapping[str, Path]) -> dict[str, Found]:
    import duckdb

    def scanned(own: "Scratch", path: Path) -> Found | None:
        try:
            return scan(own, sql.read_parquet([path]))
        except duckdb.Error:
            # A damaged file stays unscanned, and `verify` reports it.
            return None

    every = zip(files, space.side_by_side(scanned, list(files.values())), strict=True)
    return {file: found for file, found in every if found is not None}


def scan(space: "Scratch", rows: str) -> Found:
    texts = [name for name, type in space.columns(rows).items() if type in ("VARCHAR", "JSON")]
    parts = [
        f"select {sql.text(name)}, {sql.name(name)}::varchar, count(*) from {rows} "
        f"where regexp_matches({sql.name(name)}::varchar, {sql.text(CANDIDATE)}) group by 2"
        for name in texts
    ]
    if not parts:
        return {}
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    # Distinct values: those with a card's number, less those that only look like one.
    balance: Counter[str] = Counter()
    cursor = space.db.execute(" union all ".join(parts))
    while some := cursor.fetchmany(10_000):
        for column, value, times in some:
            kinds = {kind for kind, _ in traces(value)}
            counts[column].update(dict.fromkeys(map(str, kinds), times))
            if value.isdigit():
                balance[column] += (Trace.CARD in kinds) - card_lookalikes(value)
    for column, lead in balance.items():
        # One in ten of any long numbers has a valid check digit. Among many that fail, it is an id.
        if lead < 0:
            del counts[column][Trace.CARD]
    return {column: dict(sorted(kinds.items())) for column, kinds in counts.items() if kinds}
