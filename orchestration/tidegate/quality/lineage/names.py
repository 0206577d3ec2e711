"""What OpenLineage calls Tidegate's tables, landed files and copies."""

import os
import re
from pathlib import PurePosixPath
from typing import NamedTuple

from tidegate.project.contracts.copies import VARIABLE, Copy, CopyFormat, read_address
from tidegate.project.project import Project
from tidegate.project.settings.cluster import is_on_s3
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch

_URL = re.compile(r"(?P<scheme>[\w+]+)://(?:.*@)?(?P<host>[^/?#]*)/?(?P<path>[^?#]*)[^#]*#?(?P<table>.*)", re.DOTALL)

_SAME_SCHEME = {"postgresql": "postgres", "s3a": "s3", "s3n": "s3"}
_DUCKDB = "duckdb://"


class Dataset(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.name} ({self.namespace})"


def own(context: Context, name: str) -> Dataset:
    return Dataset(context.home.settings.lineage.namespace, name)


def of_node(project: Project, node: str) -> str:
    """Return the name of a dbt source, model or seed: the contract's, where it has one."""
    if holder := next((holder for holder in project.holders.values() if holder.node == node), None):
        return holder.name
    known = project.nodes.get(node)
    return known.name if known and known.name not in project.holders else node


def located(context: Context, location: str) -> Dataset:
    """Name a place as the ledger records it, which must not change. A URL loses its credentials and its options."""
    if is_on_s3(location):
        bucket, _, key = location.removeprefix("s3://").partition("/")
        return Dataset(f"s3://{bucket}", key)
    if location.startswith("iceberg://"):
        catalog, _, table = location.partition("#")
        return Dataset(catalog, table)
    if not (url := _URL.fullmatch(location)):
        return Dataset("file", os.path.normpath(context.home.path(location)))
    scheme = "postgres" if url["scheme"].startswith("postgres") else url["scheme"]
    return Dataset(f"{scheme}://{url['host']}", ".".join(filter(None, (url["path"], url["table"]))))


def usual_namespace(namespace: str) -> str:
    """Return the naming convention's spelling of a namespace, which producers spell in several ways."""
    scheme, slashes, rest = namespace.partition("://")
    scheme = _SAME_SCHEME.get(scheme, scheme)
    if scheme == "file" and rest in ("", "/", "localhost"):
        return scheme
    if scheme == "postgres" and slashes:
        rest = (rest or "localhost").lower()
        rest += "" if re.search(r":\d+$", rest) else ":5432"
    elif scheme == "duckdb" and rest.startswith("/"):
        rest = os.path.normpath(rest)
    return scheme + slashes + rest


def by_convention(place: Dataset) -> Dataset:
    """Return what other producers call a place."""
    address = read_address(place.name)
    if address.kind is CopyFormat.DUCKDB and address.table:
        return _in_duckdb(place._replace(name=address.location), *("main", *address.table)[-2:])
    return place._replace(namespace=usual_namespace(place.namespace))


def in_warehouse(context: Context, place: Dataset, product: str) -> list[Dataset]:
    """Return the name of a product's table, if the place is the warehouse."""
    known = context.project.products.get(product)
    if not known or place != located(context, context.home.settings.warehouse):
        return []
    return [_in_duckdb(place, known.relation.schema, known.relation.identifier)]


def _in_duckdb(file: Dataset, schema: str, table: str) -> Dataset:
    """The convention has no entry for DuckDB. This is what OpenLineage's dbt integration writes."""
    path = file.name if file.namespace == "file" else f"{file.namespace}/{file.name}"
    return Dataset(_DUCKDB + path, f"{PurePosixPath(path).stem}.{schema}.{table}")


def may_mean(written: str, namespace: str) -> bool:
    """dbt's integration gives a DuckDB file's path as the profile has it: often from a folder that it does not name."""
    if not (written.startswith(_DUCKDB) and namespace.startswith(_DUCKDB)):
        return False
    path = os.path.normpath(written.removeprefix(_DUCKDB))
    return not path.startswith("/") and namespace.endswith("/" + re.sub(r"^(\.\./|~/)+", "", path))


def of_unmanaged(context: Context, copy: Copy) -> list[Dataset]:
    """Return its name, unless it has no place, or one that only the environment knows."""
    address = copy.address
    if not copy.target or VARIABLE.search(copy.target):
        return []
    table = ".".join(("public" if address.kind is CopyFormat.POSTGRESQL else "main", *address.table)[-2:])
    return [located(context, f"{address.location}#{table}" if address.table else address.location)]


def landed(context: Context, batch: Batch) -> Dataset:
    from tidegate.project.dbt.connections import SCHEME

    landing = context.project.tables[batch.feed].landing
    if landing and landing.path.startswith(SCHEME):
        return Dataset(landing.path, batch.feed)
    if landing and landing.query:
        return Dataset("database", landing.path) if VARIABLE.fullmatch(landing.path) else located(context, landing.path)
    # A batch is named from the last folder that is the same for all of its feed's files.
    folder, slash, _ = re.split(r"[{*?]", landing.path if landing else "")[0].rpartition("/")
    return located(context, folder + slash + batch.name)
