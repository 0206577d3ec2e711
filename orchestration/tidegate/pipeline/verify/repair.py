"""Makes damaged stored files again from what they were made of. A new file counts only if it proves to be the same."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from sqlalchemy import select, update

from tidegate import digests
from tidegate.engines.errors import EngineError
from tidegate.engines.factory import in_process
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.errors import TidegateError
from tidegate.pipeline.build.adjustments import with_adjustments
from tidegate.pipeline.intake.landing import copy_landed, landed_files
from tidegate.pipeline.verify.rebuild import Rebuilder
from tidegate.pipeline.verify.sources import read_again
from tidegate.pipeline.verify.stored import damaged_files
from tidegate.project.partitions import KeyRange
from tidegate.project.source_files import read_sources
from tidegate.quality.monitors import stored_profiles
from tidegate.quality.rules import key_index
from tidegate.storage import leases
from tidegate.storage.context import Context, project_named
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import batches, journal, versions
from tidegate.storage.store.files import digest_in

_SOURCE_DAMAGED = "what they are made from is damaged too"


@dataclass(frozen=True)
class Repaired:
    # What each file is.
    rebuilt: list[str]
    # The same, each with why it could not be made again.
    lost: list[tuple[str, str]]


@dataclass
class _Repair:
    context: Context
    space: LocalWorkspace

    def in_order(self) -> Iterator[tuple[str | None, "partial[None]"]]:
        """Each file comes after those that it is made from."""
        rebuilder = Rebuilder(self.context, self.space.folder)
        with self.context.ledger.read() as tx:
            archives: list[str] = list(tx.scalars(select(schema.projects.c.archive)))
            landed, built = batches.find(tx), versions.find(tx)
        yield from ((key, partial(self._archive, key)) for key in archives)
        for batch in landed:
            yield batch.original, partial(self._original, batch)
            yield batch.rows, partial(self._typed, batch)
        for version in built:
            yield version.rows, partial(self._version, rebuilder, version)
            yield version.adjusted, partial(self._adjusted, version)

    def _put_back(self, key: str, file: Path) -> bool:
        if same := digests.of_file(file) == digest_in(key):
            self.context.store.put_as(key, file)
        return same

    def _archive(self, key: str) -> None:
        read_sources(self.context.home).write_archive(file := self.space.new_file(".zip"))
        if not self._put_back(key, file):
            raise TidegateError("the project's files have changed since. Check that commit out, and repair again")

    def _original(self, batch: Batch) -> None:
        feed, copy = self.context.project.feeds.get(batch.feed), self.space.new_file(".landed")
        keys = KeyRange(batch.partition, batch.partition)
        there = landed_files(self.context.home, feed.table, keys, []) if feed and not feed.table.is_extracted else ()
        file = next((each for each in there if each.name == batch.name), None)
        if not (file and copy_landed(file, copy) and self._put_back(batch.original, copy)):
            raise TidegateError("the same bytes are no longer where they landed. Put them there, and repair again")

    def _typed(self, batch: Batch) -> None:
        context, audits = self.context, schema.audits
        with context.ledger.read() as tx:
            judged_by: str = tx.execute(select(audits.c.project).where(audits.c.id == batch.audit_id)).scalar_one()
            project = project_named(tx, judged_by)
        if not all(context.store.is_whole(key) for key in (batch.original, batch.rejected) if key):
            raise TidegateError(_SOURCE_DAMAGED)
        rows = read_again(context.store, self.space, project, batch)[1]
        space = in_process(self.space)
        frozen = space.freeze(space.to_store(project.tables[batch.feed], rows), context.store, "batches")
        if frozen.count != batch.row_count:
            raise TidegateError("its bytes now give another number of rows")
        self._rename(batch.rows, frozen.key)

    def _version(self, rebuilder: Rebuilder, version: Version) -> None:
        built = rebuilder.store_again(version)
        if built.digest != version.digest or not built.rows:
            raise TidegateError("its recorded inputs and code give other rows. Backfill it")
        self._rename(version.rows, built.rows)

    def _adjusted(self, version: Version) -> None:
        with self.context.ledger.read() as tx:
            known = versions.by_id(tx, [version.id, version.follows or 0])
            table = project_named(tx, version.project).tables[version.product]
        before = known[version.follows or 0]
        again = with_adjustments(self.context, table, before, replace(known[version.id], adjusted=None))
        if again.adjusted_count != version.adjusted_count or not again.adjusted:
            raise TidegateError("its adjustments now come out differently")
        self._rename(version.adjusted, again.adjusted)

    def _rename(self, old: str | None, new: str) -> None:
        """Another version of DuckDB writes the same rows as other bytes."""
        if new != old:
            with self.context.ledger.write() as tx:
                for column in (schema.batches.c.rows, schema.versions.c.rows, schema.versions.c.adjusted):
                    tx.execute(update(column.table).where(column == old).values({column.name: new}))


def repair(context: Context) -> Repaired:
    with leases.building(context, needs_files=False), open_workspace(context.home.settings.memory_limit) as space:
        context.progress("Checking every stored file")
        damaged, mended, causes = damaged_files(context), set[str](), dict[str, str]()
        # What was learnt from a damaged file is no better than the file.
        key_index.forget(context.store, damaged)
        stored_profiles.forget(context.store, damaged)
        for key, make_again in _Repair(context, space).in_order():
            if key not in damaged or key in mended:
                continue
            context.progress(f"Repairing {damaged[key]}")
            try:
                with space.tidied():
                    make_again()
            except (TidegateError, EngineError) as error:
                causes[key] = str(error) if isinstance(error, TidegateError) else _SOURCE_DAMAGED
            else:
                mended.add(key)
                with context.ledger.write() as tx:
                    journal.note(tx, context, "repaired", "the store", reason=damaged[key])
        # A delta comes back with its base.
        mended |= {key for key in damaged.keys() - mended if context.store.is_whole(key)}
    lost = [(what, causes.get(key, "they are kept nowhere else")) for key, what in damaged.items() if key not in mended]
    return Repaired([what for key, what in damaged.items() if key in mended], lost)
