"""Which release the warehouse and the copies on this machine say that they hold, read without the ledger."""

import json
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, NamedTuple

from tidegate import sql
from tidegate.engines.errors import BadQuery, EngineError
from tidegate.project import documents
from tidegate.project.contracts.copies import Address, CopyFormat
from tidegate.project.settings import environments
from tidegate.project.settings.cluster import is_on_s3
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths, Settings

_LABELS = "tidegate_labels"


class DeliveredRelease(NamedTuple):
    # Zero if nothing of Tidegate's is there, and None if that cannot be told.
    release: int | None = 0
    # Each a product, a partition, and the release that withdrew it.
    withdrawn: Sequence[tuple[str, str, int]] = ()


def warehouse_of(home: ProjectPaths) -> Address:
    return Address(CopyFormat.DUCKDB, home.settings.warehouse)


def is_here(address: Address) -> bool:
    return not address.is_remote and address.kind is not CopyFormat.POSTGRESQL


def is_shared(home: ProjectPaths, *setting: str) -> bool:
    """Whether an environment with another ledger writes to the same place. What is there may then be that one's."""
    if not (file := home.root / FILE_NAME).is_file():
        return False
    document = documents.parse(file.read_bytes(), FILE_NAME)

    def places(environment: str | None) -> tuple[object, object]:
        chosen = environments.chosen(document, environment, Settings.model_fields)
        return chosen["ledger"].value or chosen["state"].value, reduce(getitem, setting, chosen).value

    own_ledger, own_place = places(home.environment)
    others = map(places, [None, *map(str, document["environments"].children)])
    return any(ledger != own_ledger and place == own_place for ledger, place in others)


def warehouse_release(home: ProjectPaths) -> int | None:
    """Every command asks, so the file is opened only if it has changed since the last time."""
    path, kept = home.path(home.settings.warehouse), home.cache / "warehouse-release"
    if is_on_s3(home.settings.warehouse) or not path.is_file():
        return 0
    signature = f"{(state := path.stat()).st_size}-{state.st_mtime_ns} "
    with suppress(OSError, ValueError):
        if (text := kept.read_text()).startswith(signature) and text.endswith("\n"):
            return int(text.removeprefix(signature))
    if (release := read(home, warehouse_of(home)).release) is not None:
        with suppress(OSError):
            kept.write_text(f"{signature}{release}\n")
    return release


def read(home: ProjectPaths, address: Address) -> DeliveredRelease:
    if not is_here(address):
        return DeliveredRelease(None)
    if not (path := home.path(address.location)).is_file():
        return DeliveredRelease()
    try:
        labels = _labels(path, address)
    except (FileNotFoundError, BadQuery):
        return DeliveredRelease()
    except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile, EngineError):
        return DeliveredRelease(None)
    if labels is None:
        return DeliveredRelease(None)
    gone = [(each["product"], each["partition"], each["release"]) for each in labels if each["label"] == "withdrawn"]
    return DeliveredRelease(max((each["release"] for each in labels), default=0), gone)


def _labels(path: Path, address: Address) -> list[dict[str, Any]] | None:
    from tidegate.engines.local.failures import translated
    from tidegate.engines.local.memory_database import memory_database

    if address.kind is CopyFormat.CSV:
        return list(json.loads(Path(f"{path}.labels.json").read_bytes())["labels"])
    if address.kind is CopyFormat.EXCEL:
        with zipfile.ZipFile(path) as book:
            return None if _LABELS.encode() in book.read("xl/workbook.xml") else []
    with translated(), memory_database() as db:
        if address.kind is CopyFormat.PARQUET:
            notes = f"parquet_kv_metadata({sql.text(sql.escape_pattern(str(path)))})"
            found = db.execute(f"select value from {notes} where key = 'tidegate'::blob").fetchall()
            return [label for (value,) in found for label in json.loads(value)["labels"]]
        schema, own = "main", ""
        if address.table:
            schema, table = ("main", *address.table)[-2:]
            own = f"where table_name = {sql.text(table)}"
        db.execute(f"attach {sql.text(str(path))} as delivered (type duckdb, read_only)")
        columns = ("product", "partition", "label", "release")
        rows = db.execute(f"select {sql.names(columns)} from {sql.name('delivered', schema, _LABELS)} {own}").fetchall()
        return [dict(zip(columns, row, strict=True)) for row in rows]
