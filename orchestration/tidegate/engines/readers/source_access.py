"""The database or the buckets that a contract names, with whatever opens them. Never store the result."""

from dataclasses import replace
from urllib.parse import quote, urlencode

from tidegate import extras
from tidegate.engines.readers.databases.locations import DatabaseLocation, UnreachableSource, database_or_folder
from tidegate.project.contracts.tables import Table
from tidegate.project.dbt.connections import SCHEME, Connections, hidden_values
from tidegate.project.dbt.profile import read_profile
from tidegate.project.documents import Problems
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.settings.settings_file import ProjectPaths
from tidegate.project.source_files import read_profile_files
from tidegate.project.yaml_jinja import Renderer
from tidegate.storage.context import Context
from tidegate.storage.store.buckets import Buckets


def connections(home: ProjectPaths) -> Connections:
    profile = read_profile(read_profile_files(home), home.settings, set(), Problems())
    return Connections(profile.output, Renderer(set(), home.settings))


def _buckets(home: ProjectPaths, url: str, dbt_secrets: bool) -> Buckets:
    if not dbt_secrets:
        return Buckets(home.settings.s3)
    options = connections(home).s3(url)
    return Buckets(home.settings.s3, options, hidden_values(options))


def feed_buckets(home: ProjectPaths, table: Table, url: str) -> Buckets:
    return _buckets(home, url, bool(table.landing and table.landing.dbt_secrets))


def feed_database(context: Context, table: Table, written: str) -> DatabaseLocation:
    dbt_secrets = bool(table.landing and table.landing.dbt_secrets)
    return source_database(context.home, written, context.project.target.extensions, dbt_secrets=dbt_secrets)


def source_database(
    home: ProjectPaths, written: str, extensions: tuple[str, ...], *, dbt_secrets: bool
) -> DatabaseLocation:
    """A place on S3 stands for an empty DuckDB database that can read there."""
    if written.startswith(SCHEME):
        return _attached_postgres(home, written.removeprefix(SCHEME))
    if not is_on_s3(written):
        return replace(database_or_folder(home.database(written)), extensions=extensions)
    buckets = _buckets(home, written, dbt_secrets)
    # DuckDB would report a wrong key or bucket as a missing file.
    next(buckets.below(written), None)
    folder = str(home.path(home.settings.dbt_project))
    return DatabaseLocation("duckdb", folder, written, buckets.hidden, extensions=extensions, buckets=buckets)


def _attached_postgres(home: ProjectPaths, name: str) -> DatabaseLocation:
    if not (connection := connections(home).postgres(name)):
        raise UnreachableSource(f"The dbt profile's target attaches no PostgreSQL database as {name}. Attach it there.")
    extras.require("postgres", "A PostgreSQL source")
    import psycopg

    shown = f"The dbt profile's database {name}"
    try:
        given = {**connection.secret, **psycopg.conninfo.conninfo_to_dict(connection.dsn)}
    except psycopg.Error:
        # Its message quotes the part that it stumbled over.
        remedy = "Write a postgresql:// URL with any @, / or % in the password escaped, or `key=value` pairs."
        raise UnreachableSource(f"{shown} has a connection string that cannot be read. {remedy}") from None
    # The driver would take part of such a password for the host or the database, and quote it.
    if "://" in connection.dsn and "@" in f"{given.get('host')}{given.get('port')}{given.get('dbname')}":
        raise UnreachableSource(f"{shown} has a bare @ or / in its password. Write them as %40 and %2F.")
    url = f"postgresql:///?{urlencode(given, quote_via=quote)}"
    return DatabaseLocation("postgresql", url, shown, hidden_values(given), as_attached=True)
