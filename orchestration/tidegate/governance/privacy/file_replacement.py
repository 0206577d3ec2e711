"""Stores erased files beside the old ones, and has the ledger name them instead, all in one transaction."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import cast

from sqlalchemy import Connection, delete, update

from tidegate import digests, sql
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.relations import rows_digest
from tidegate.errors import TidegateError
from tidegate.governance.privacy import ledger_replacement, requests
from tidegate.governance.privacy.ledger_replacement import LedgerReplacement
from tidegate.governance.privacy.stored_files import FileContent, read_file_contents
from tidegate.pipeline.delivery.targets import read_due, targets_of
from tidegate.pipeline.intake.erased import files
from tidegate.pipeline.intake.erased.replacement import Editor, Matches, Swap
from tidegate.pipeline.labels.snapshots import current_snapshot
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import file_references
from tidegate.storage.ledger.rows import add_all
from tidegate.storage.ledger.schema.copies import deliveries
from tidegate.storage.ledger.schema.governance import erased_digests
from tidegate.storage.ledger.schema.incidents import pins
from tidegate.storage.records import outbox, versions
from tidegate.storage.store.files import PARTS, DamagedFile, StoreFolder, repair_hint


@dataclass(frozen=True)
class Hit:
    """A stored file that holds the person."""

    key: str
    holding: FileContent | None
    rows: list[Matches]
    # Missing if it was only looked at, or if only a legal hold names it.
    new_key: str | None = None


@dataclass
class FileReplacement:
    context: Context
    space: LocalWorkspace
    swap: Swap
    # By stem.
    moved: dict[str, str] = field(default_factory=dict)
    unsearched: dict[str, FileContent | None] = field(default_factory=dict)
    _seen: set[str] = field(default_factory=set)
    _series: dict[str, str] = field(default_factory=dict)
    _hits: dict[str, Hit] = field(default_factory=dict)

    def search(self, *, only_looks: bool = False) -> list[Hit]:
        """Go through the named files that it has not seen yet."""
        store = self.context.store
        with self.context.ledger.read() as tx:
            held = pins.c.incident_id.in_([hold.incident_id for hold in requests.holds(tx)])
            names, free = file_references.named(tx, store), file_references.named(tx, store, {pins.name: held})
            holdings = read_file_contents(tx, self.context)
        # A JSON file can name another, which therefore goes first.
        named = (each.key for each in store.listing() if file_references.stem(each.key) in names)
        keys = sorted(named, key=lambda key: (key.endswith(".json"), not key.endswith(PARTS)))
        lists = {part: key for key in keys for part in store.with_parts(key)[1:] if part not in holdings}
        hits, self._series = [], store.series()
        for position, key in enumerate(keys, 1):
            if key not in self._seen:
                self._seen.add(key)
                self.context.progress(f"Searching stored files ({position} of {len(keys)})")
                keep = not only_looks and file_references.stem(key) in free
                with self.space.tidied():
                    search = self._gather if key.endswith(PARTS) else self._search
                    hit = search(key, holdings.get(lists.get(key, key)), keep=keep)
                store.done_with(key)
                if hit:
                    self._hits[key] = hit
                    # A part is told of with its list.
                    hits += [] if key in lists else [hit]
        return hits

    def _gather(self, key: str, holding: FileContent | None, *, keep: bool) -> Hit | None:
        """A list of parts holds whom they hold. They have been searched, and each has as many rows as before."""
        try:
            parts = self.context.store.parts(key)
        except DamagedFile:
            self.unsearched[key] = holding
            return None
        if not (hits := [self._hits[part] for part, _ in parts if part in self._hits]):
            return None
        new = {hit.key: hit.new_key for hit in hits}
        listed = [(new.get(part) or part, rows) for part, rows in parts]
        return Hit(key, holding, [row for hit in hits for row in hit.rows], self._relist(key, listed) if keep else None)

    def _search(self, key: str, holding: FileContent | None, *, keep: bool) -> Hit | None:
        try:
            editor, path = Editor(self.swap, holding.table if holding else None), self.context.store.path(key)
        except DamagedFile:
            self.unsearched[key] = holding
            return None
        swapped = files.rewrite(self.space, path, editor)
        if not editor.searched:
            self.unsearched[key] = holding
        if key.endswith(".json") and keep:
            text = (swapped or path).read_bytes().decode(errors="surrogateescape")
            if (renamed := LedgerReplacement(self.swap, self.moved).text(text)) != text:
                (swapped := self.space.new_file(".json")).write_bytes(renamed.encode(errors="surrogateescape"))
        if not swapped:
            return None
        if keep and digests.of_file(path) not in key:
            raise TidegateError(
                f"The stored file {path} is damaged, and erasing from it would hide that. {repair_hint()}"
            )
        return Hit(key, holding, editor.met, self._keep(key, swapped) if keep else None)

    def keep_rows(self, key: str, successor: Path, rows: int) -> str:
        """Only the stem of a key is replaced, so a list has to be followed by a list."""
        if not key.endswith(PARTS):
            return self._keep(key, successor)
        return self._relist(key, [(self.context.store.put(_folder(key), successor, ".parquet"), rows)])

    def _keep(self, key: str, successor: Path) -> str:
        suffix, series = key.removeprefix(file_references.stem(key)), self._series.get(key, "")
        return self._move(key, self.context.store.put(_folder(key), successor, suffix, series=series))

    def _relist(self, key: str, parts: Sequence[tuple[str, int]]) -> str:
        return self._move(key, self.context.store.put_parts(_folder(key), parts))

    def _move(self, key: str, new: str) -> str:
        self.moved[file_references.stem(key)] = file_references.stem(new)
        return new

    def commit(self, row_counts: Mapping[str, int] | None = None) -> int:
        """Return how many cells of the ledger changed. `row_counts` is by new key, for files with other rows."""
        context = self.context
        with context.ledger.read() as tx:
            words = LedgerReplacement(self.swap, self.moved, [hold.incident_id for hold in requests.holds(tx)])
            cells = list(ledger_replacement.cells_to_change(tx, words))
            aliases, products = self._fingerprints(tx, words)
        if not cells:
            return 0
        with context.ledger.write() as tx:
            before = _rows_due(tx, context)
            ledger_replacement.change(tx, context, words, cells)
            for (product, now), digest in aliases.items():
                alias = erased_digests.c.product == product, erased_digests.c.now == now
                tx.execute(delete(erased_digests).where(*alias))
                add_all(tx, erased_digests, [{"product": product, "now": now, "digest": digest}])
            for key, count in (row_counts or {}).items():
                versions.recount(tx, key, count)
            # They are the rows that it was sent before, so they must not set its side effects off again.
            for name, rows in _rows_due(tx, context).items():
                same = deliveries.c.copy == name, deliveries.c.rows == before[name]
                tx.execute(update(deliveries).where(*same).values(rows=rows))
            for product in sorted(products):
                outbox.queue(tx, outbox.OutboxTopic.DELIVER, product)
        return len(cells)

    def _fingerprints(
        self, tx: Connection, words: LedgerReplacement
    ) -> tuple[dict[tuple[str, str], str], Collection[str]]:
        aliases, project_of = {}, cache(partial(project_named, tx))
        for version in versions.find(tx):
            if version.rows and file_references.stem(version.rows) in self.moved:
                table = project_of(version.project).tables[version.product]
                rows = sql.read_parquet([self.context.store.path(words.text(version.rows))])
                count, *sums = self.space.row(rows_digest(table, rows))
                aliases[version.product, versions.fingerprint(table, count, sums)] = version.digest
        return aliases, {product for product, _ in aliases} & self.context.project.products.keys()


def _folder(key: str) -> StoreFolder:
    return cast(StoreFolder, key.partition("/")[0])


def _rows_due(tx: Connection, context: Context) -> dict[str, str]:
    sensitive = [target for target in targets_of(context) if target.copy and target.copy.side_effects]
    return {target.name: read_due(tx, target, current_snapshot(tx, context.project)).rows for target in sensitive}
