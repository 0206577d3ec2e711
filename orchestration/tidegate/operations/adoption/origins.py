"""Where a dbt source's rows really are, and how a feed gets the same ones. Everything is opened only to read."""

import glob
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from string import Template
from typing import Any

from tidegate import clock, prose, sql
from tidegate.engines.errors import EngineError
from tidegate.engines.local.workspace import LocalWorkspace
from tidegate.engines.readers.databases.dlt_tables import DltDataset, of_completed_loads
from tidegate.engines.readers.databases.extract import extract, extracted_rows
from tidegate.engines.readers.databases.locations import DatabaseLocation
from tidegate.engines.readers.files import read_file
from tidegate.engines.readers.results import UnreadableFile
from tidegate.engines.readers.source_access import connections, source_database
from tidegate.errors import TidegateError, suggest
from tidegate.operations.adoption.dated_files import dated_glob, partition_in
from tidegate.operations.adoption.drafts import CustomProperty
from tidegate.operations.adoption.samples import PARTITION, TableSample, kept, partition_of, take_from
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.connections import SCHEME
from tidegate.project.partitions import Calendar, Grain
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.storage.store.buckets import Buckets

_FORMATS = ("csv", "tsv", "parquet", "json", "jsonl", "ndjson")
# Options whose effect a contract's types and Tidegate's own readers have too. Any other keeps DuckDB's reader.
_PLAIN_OPTIONS = {"header", "auto_detect", "union_by_name", "hive_partitioning", "delim", "sep", "types", "sample_size"}
_BY_HAND = "Write its contract yourself, then run init again."
_SECRET_IN_A_URL = re.compile(r"://[^/'\s]*:[^'\s]*@|://[^'\s]*[?&][\w-]*(key|secret|token|sig)[\w-]*=", re.IGNORECASE)


class CannotPartition(TidegateError):
    """The column that the user named cannot partition its source."""


@dataclass(frozen=True)
class SourceOrigin:
    sample: TableSample
    note: str
    server: Mapping[str, object] | None = None
    extras: tuple[CustomProperty, ...] = ()
    partition_column: str | None = None


@dataclass(frozen=True)
class SourceOrigins:
    space: LocalWorkspace
    home: ProjectPaths
    # As `Profile.databases`.
    databases: Mapping[str, str] = field(repr=False)
    # The profile's.
    extensions: tuple[str, ...] = ()

    def _open(self, written: str) -> DatabaseLocation:
        return source_database(self.home, written, self.extensions, dbt_secrets=True)

    def _shown(self, written: str) -> str:
        """dbt starts a relative path from its project, and a contract from tidegate.yaml."""
        if written.startswith("~"):
            return written
        if Path(written).is_absolute():
            return self.home.shown(Path(written))
        return PurePath(os.path.normpath(Path(self.home.settings.dbt_project, written))).as_posix()

    def _database(self, name: str) -> Path | None:
        path = self.databases.get(name.lower(), ":memory:").removeprefix("sqlite:")
        if re.match(r"\w\w+:|.*\b(host|dbname)=", path):
            raise TidegateError(f"The database {name} is not a local file. {_BY_HAND}")
        return None if path == ":memory:" else self.home.path(self._shown(path))

    def built_before(self, database: str, schema: str, name: str) -> TableSample | None:
        """Return the table that dbt has built in the user's own database, if there is one."""
        path = self._database(database)
        if path is None or not path.exists():
            return None
        wanted = sql.texts((schema.lower(), name.lower()))
        listing = f"select 1 as found from duckdb_tables() where (lower(schema_name), lower(table_name)) = ({wanted})"
        if not self.space.rows(f"from {sql.read_parquet([extract(self.space, str(path), listing)])}"):
            return None
        return take_from(self.space, self._open(str(path)), sql.name(schema, name))[0]

    def of(self, source: dict[str, Any], partition_by: str | None) -> SourceOrigin:
        settings = {**source["source_meta"], **source["meta"], **source["config"].get("meta", {}), **source["config"]}
        if "plugin" in settings:
            raise TidegateError(f"It is loaded by the plugin {settings['plugin']}. {_BY_HAND}")
        if "external_location" in settings:
            return self._in_files(_external_location(source, settings), partition_by)
        database, name = source["database"], source["name"]
        if connections(self.home).postgres(database):
            return self._in_postgres(source, partition_by)
        if (path := self._database(database)) is None:
            raise TidegateError(
                f"No profile says which file holds the database {database}. Name one with --profiles-dir."
            )
        place, shown = self._open(str(path)), self.home.shown(path)
        typed = place.kind == "duckdb"
        if not (written := self.databases[database.lower()]).startswith(("/", "~")):
            shown = self._shown(written.removeprefix("sqlite:"))
        relation = sql.name(*([source["schema"]] if typed else []), source["identifier"])
        server = {"server": source["source_name"]}
        if typed:
            server |= {"type": "duckdb", "database": shown, "schema": source["schema"]}
        else:
            server |= {"type": "local", "format": "sqlite", "path": shown}
        if typed and (loaded := self._from_dlt(place, *self._spelled(place, source), shown, {}, partition_by)):
            return replace(loaded, server=server)
        sample, query = take_from(self.space, place, relation)
        plain = query == f"select * from {relation}" and source["identifier"] == name and "." not in name
        origin = SourceOrigin(sample, shown, server)
        return self._extracted(origin, {} if plain else {"query": query}, query, partition_by)

    def _spelled(self, place: DatabaseLocation, source: dict[str, Any]) -> tuple[str, str]:
        """Return its schema and table as the database has them. DuckDB finds them in any case."""
        written = source["schema"], source["identifier"]
        # PostgreSQL's information_schema lacks materialized views.
        listing = (
            "select nspname::text, relname::text from pg_class c join pg_namespace n on n.oid = c.relnamespace "
            "where lower(nspname) = lower(:s) and lower(relname) = lower(:t)"
        )
        found = extracted_rows(self.space, place, listing, {"s": written[0], "t": written[1]})
        return written if written in found or not found else found[0]

    def _in_postgres(self, source: dict[str, Any], partition_by: str | None) -> SourceOrigin:
        options: dict[str, object] = {"database": SCHEME + source["database"]}
        place, shown = self._open(SCHEME + source["database"]), f"the dbt profile's database {source['database']}"
        schema, name = self._spelled(place, source)
        if loaded := self._from_dlt(place, schema, name, shown, options, partition_by):
            return loaded
        sample, query = take_from(self.space, place, sql.name(schema, name))
        return self._extracted(SourceOrigin(sample, shown), options | {"query": query}, query, partition_by)

    def _from_dlt(
        self, place: DatabaseLocation, schema: str, name: str, shown: str, options: dict[str, object], by: str | None
    ) -> SourceOrigin | None:
        dataset = DltDataset(self.space, place, schema)
        if not (described := dataset.describe(name)) or not dataset.marks_loads(described[0]):
            return None
        if by:
            raise CannotPartition(f"dlt loads {name}, so it is read load by load. Leave it out of --partition.")
        table, disposition = described
        loaded = {"dataset": schema, "table": name, **({"parents": table.parents} if table.parents else {})}
        extras = [CustomProperty("extract", options | {"dlt": loaded})]
        note = f"dlt loads it into {shown}. Once a load that changes it has completed, the whole table is a batch."
        if disposition == "append":
            extras.append(CustomProperty("load", "append", "The loads add up."))
            note = f"dlt loads it into {shown}. Each completed load is a batch."
        return SourceOrigin(take_from(self.space, place, of_completed_loads(table))[0], note, extras=tuple(extras))

    def _extracted(
        self, origin: SourceOrigin, options: dict[str, object], query: str, partition_by: str | None
    ) -> SourceOrigin:
        if partition_by is None:
            note = f"Each run reads the whole table from {origin.note}, and makes a batch if it has changed."
            return replace(origin, note=note, extras=(CustomProperty("extract", options),) if options else ())
        dated = {c.name.lower(): c for c in origin.sample.columns if c.type in ("DATE", "TIMESTAMP", "TIMESTAMPTZ")}
        if partition_by.lower() not in dated:
            raise CannotPartition(f"{partition_by} is no date or timestamp column. {suggest(partition_by, dated)}")
        column = dated[partition_by.lower()]
        name, key = sql.name(column.name), partition_of(column, Grain.DAY)
        rows = kept(self.space, f"select *, {key} as {PARTITION} from {origin.sample.rows} order by {name}")
        first, last, undated = self.space.row(f"select min({key}), max({key}), count(*) - count({name}) from {rows}")
        if undated or first is None:
            raise CannotPartition(f"{column.name} is empty in {prose.count(undated, 'row')}, which no day would hold.")
        ended = Calendar(self.home.settings.timezone).last_whole(Grain.DAY, clock.now())
        filtered = {"query": f"{query} where {name} >= :start and {name} < :end"} if options else {}
        why = "How many of the latest days each run reads again. A change to an earlier day needs a backfill."
        return replace(
            origin,
            sample=TableSample(origin.sample.columns, rows, Grain.DAY, tuple(Grain.DAY.keys(first, min(last, ended)))),
            note=f"Each day is read from {origin.note} once it has ended.",
            extras=(CustomProperty("extract", options | filtered | {"lookback": 3}, why),),
            partition_column=column.name,
        )

    def _in_files(self, location: str, partition_by: str | None) -> SourceOrigin:
        relation = location if "(" in location or location.startswith("'") else sql.text(location)
        if _SECRET_IN_A_URL.search(relation):
            raise TidegateError("Its external_location holds a credential. Move that to the profile's `secrets`.")
        on_s3 = re.search(r"'(s3://[^'*?\[{]*)", relation)
        place = self._open(on_s3[1] if on_s3 else str(self.home.path(self.home.settings.dbt_project)))
        sample, query = take_from(self.space, place, relation)
        named = re.fullmatch(r"(?:(?:read_\w+|parquet_scan)\(\s*)?'((?:[^']|'')+)'(.*)", relation.strip(), re.DOTALL)
        origin = None
        if named and not partition_by and set(re.findall(r"(\w+)\s*:?=", named[2].lower())) <= _PLAIN_OPTIONS:
            with suppress(UnreadableFile, EngineError):
                origin = self._landed(named[1].replace("''", "'"), sample, place.buckets)
        if origin is None:
            options: dict[str, object] = {
                "database": on_s3[1] if on_s3 else self.home.settings.dbt_project,
                "query": query,
            }
            whole = SourceOrigin(sample, "its files, with DuckDB's own reader")
            origin = self._extracted(whole, options, query, partition_by)
        secrets = CustomProperty("dbtSecrets", True, "S3 is reached as the dbt profile says.")
        return replace(origin, extras=(*origin.extras, secrets)) if on_s3 else origin

    def _matching(self, path: str, buckets: Buckets | None) -> tuple[list[str], Callable[[str], Path]]:
        """Return the files' names, and how to get one."""
        if buckets is None:
            found = glob.glob(path, root_dir=self.home.root, recursive=True)  # noqa: PTH207
            return sorted(PurePath(each).as_posix() for each in found), self.home.path
        pattern, copy = PathPattern(path), self.space.new_file(".fetched")
        urls = (each.url for each in buckets.below(pattern.folder))
        matching = sorted(url for url in urls if pattern.matches(url.removeprefix(pattern.folder)))
        return matching, lambda url: buckets.download(url, copy)

    def _landed(self, written: str, expected: TableSample, buckets: Buckets | None) -> SourceOrigin | None:
        """Have the files land, which keeps their bytes and lines, if Tidegate reads them as DuckDB does."""
        path = written if "://" in written else self._shown(written)
        file_format = PurePath(path.lower().removesuffix(".gz")).suffix.lstrip(".")
        if file_format not in _FORMATS or re.search(r"[\[{]|://|^~|\*\*(?!/)", path.removeprefix("s3://")):
            return None
        files, fetch = self._matching(path, buckets)
        pattern = dated_glob(path, files)
        in_folder = re.search(r"(\w+)=\{partition", pattern.path) if pattern else None
        filled = next((c.name for c in expected.columns if in_folder and c.name == in_folder[1]), None)
        table = Table("", expected.columns, grain=pattern.grain if pattern else None, partition_column=filled)
        rows = kept(self.space, f"select *, '' as {PARTITION} from {expected.rows} limit 0")
        keys = [(pattern and partition_in(pattern, file)) or "" for file in files]
        for file, key in zip(files, keys, strict=True):
            with self.space.tidied():
                read = read_file(self.space, fetch(file), table, name=file, format=file_format, partition=key)
                values = f"{sql.names(table.column_names)}, {sql.text(key)}"
                self.space.run(f"insert into {rows} select {values} from {read.relation}")
        if not files or differ(self.space, f"(select * exclude ({PARTITION}) from {rows})", expected.rows):
            return None
        landing = (pattern or PathPattern(path)).path
        kind, key = ("s3", "location") if is_on_s3(path) else ("local", "path")
        server = {"server": "landing", "type": kind, "format": file_format, key: landing}
        if pattern:
            note = f"Each file is a batch of the {pattern.grain} in its name. A file without one is not read."
            extras = (CustomProperty("grain", str(pattern.grain)),) if pattern.grain is not Grain.DAY else ()
            sample = TableSample(expected.columns, rows, pattern.grain, tuple(sorted(set(keys))))
            return SourceOrigin(sample, note, server, extras, filled)
        if re.search(r"[*?]", path):
            appended = CustomProperty("load", "append", "The files add up.")
            return SourceOrigin(expected, "Each file is a batch.", server, (appended,))
        return SourceOrigin(expected, "Whenever the file changes, it is a batch that replaces the table.", server)


def differ(space: LocalWorkspace, left: str, right: str) -> bool:
    unmatched = f"(from {left} except all from {right}) union all (from {right} except all from {left})"
    return bool(space.rows(f"from ({unmatched}) limit 1"))


def _external_location(source: dict[str, Any], settings: dict[str, Any]) -> str:
    """Fill it in as dbt-duckdb does."""
    values = {key: source[key] for key in ("name", "identifier", "schema", "database", "tags", "columns")} | settings
    written: str = settings["external_location"]
    try:
        if settings.get("formatter") == "oldstyle":
            return written % values
        if settings.get("formatter") == "template":
            return Template(written).substitute(values)
        return written.format_map(values)
    except (LookupError, ValueError) as error:
        raise TidegateError(
            f"Its external_location cannot be filled in ({error}). Correct that setting of the source."
        ) from None
