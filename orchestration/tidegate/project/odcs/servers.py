"""A contract's servers: where a feed's files land, or the database that it is extracted from."""

import re

from tidegate import sql
from tidegate.project.contracts.landing_paths import PathPattern
from tidegate.project.contracts.tables import DltTable, Landing
from tidegate.project.documents import YamlNode
from tidegate.project.odcs.options import ExtractOptions
from tidegate.project.settings.cluster import is_s3_url

_DATABASES = ("duckdb", "postgres", "postgresql")
_DATABASE_FORMATS = ("duckdb", "sqlite")


def feed_server(document: YamlNode, table: str) -> YamlNode:
    """Prefer the server that is named after the table, then one named `landing`, then files before databases."""
    usable = [server for server in document["servers"] if server["type"].text in ("local", *_DATABASES)]
    # A contract often says where a table is kept on S3. That is a place to land only under one of those two names.
    usable += [s for s in document["servers"] if s["type"].text == "s3" and s["server"].text in (table, "landing")]
    usable.sort(key=lambda s: (s["server"].text != table, s["server"].text != "landing", s["type"].text != "local"))
    return usable[0] if usable else YamlNode(document.file, document.line)


def read_landing(
    server: YamlNode, table: YamlNode, extract: ExtractOptions | None, partition_column: str | None
) -> Landing | None:
    name, file_format = table["name"].text, server["format"].text.lower()
    path = server["path"].text.replace("{object}", name).replace("{model}", name)
    if server["type"].text == "s3":
        url = server["location"].text.replace("{object}", name).replace("{model}", name)
        if not is_s3_url(url) or not is_s3_url(PathPattern(url).folder):
            raise server.error("Its `location` names no bucket.", "Write it like s3://BUCKET/sales/{partition}.csv.")
        return Landing(url, file_format, server["location"].line)
    if server["type"].text == "local" and file_format not in _DATABASE_FORMATS and not extract:
        return Landing(path, file_format, server["path"].line)
    if not server and not (extract and extract.database):
        return None
    extract, place = extract or ExtractOptions(), server or table
    source = (table["physicalName"].text or name).rpartition(".")[2]
    query = f"select * from {sql.name(*filter(None, (server['schema'].text, source)))}"
    if partition_column:
        query += f" where {sql.name(partition_column)} >= :start and {sql.name(partition_column)} < :end"
    database = without_secret(extract.database or path or _address(server), place)
    if extract.dlt:
        if extract.query or partition_column:
            raise place.error("A table that dlt loads is read load by load.", "Remove `query` and `partitioned`.")
        query = f"select * from {sql.name(extract.dlt.dataset, extract.dlt.table)}"
        return Landing(database, "parquet", place.line, query, dlt=DltTable(**extract.dlt.model_dump()))
    return Landing(database, "parquet", place.line, extract.query or query, extract.lookback)


def _address(server: YamlNode) -> str:
    if server["type"].text == "duckdb":
        return server["database"].text
    return f"postgresql://{server['host'].text}:{server['port'].text or 5432}/{server['database'].text}"


def without_secret(database: str, place: YamlNode) -> str:
    """Contracts are kept in the store and shown in Dagster."""
    if re.search(r"://[^:/]*:(?!\$\{\w+\}@).*@|password=(?!\$\{)", database):
        raise place.error("A password is written into the contract.", "Write ${NAME} in its place, and export NAME.")
    return database
