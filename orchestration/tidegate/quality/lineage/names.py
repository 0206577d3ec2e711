"""What OpenLineage calls Tidegate's tables, landed files and copies."""

import os
import re
from typing import NamedTuple

from tidegate.project.contracts.copies import VARIABLE, Copy, CopyFormat
from tidegate.project.dbt.connections import SCHEME
from tidegate.project.project import Project
from tidegate.project.settings.cluster import is_on_s3
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Batch

_URL = re.compile(r"(?P<scheme>[\w+]+)://(?:.*@)?(?P<host>[^/?#]*)/?(?P<path>[^?#]*)[^#]*#?(?P<table>.*)", re.DOTALL)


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
    """Name a file or a database table as other producers do. A URL loses its credentials and its options."""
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


def of_unmanaged(context: Context, copy: Copy) -> list[Dataset]:
    """Return its name, unless it has no place, or one that only the environment knows."""
    address = copy.address
    if not copy.target or VARIABLE.search(copy.target):
        return []
    table = ".".join(("public" if address.kind is CopyFormat.POSTGRESQL else "main", *address.table)[-2:])
    return [located(context, f"{address.location}#{table}" if address.table else address.location)]


def landed(context: Context, batch: Batch) -> Dataset:
    landing = context.project.tables[batch.feed].landing
    if landing and landing.path.startswith(SCHEME):
        return Dataset(landing.path, batch.feed)
    if landing and landing.query:
        return Dataset("database", landing.path) if VARIABLE.fullmatch(landing.path) else located(context, landing.path)
    # A batch is named from the last folder that is the same for all of its feed's files.
    folder, slash, _ = re.split(r"[{*?]", landing.path if landing else "")[0].rpartition("/")
    return located(context, folder + slash + batch.name)
