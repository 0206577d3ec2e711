"""Asset keys that differ from dagster-dbt's own, because the user's definitions have others."""

import json
import os
import uuid
from collections.abc import Mapping
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator

from tidegate.project.settings.settings_file import ProjectPaths

# By dbt node.
Keys = Mapping[str, dg.AssetKey]
_FILE, _UNPARTITIONED = "asset-keys.json", "assets-unpartitioned"


class KeyedTranslator(DagsterDbtTranslator):
    def __init__(self, keys: Keys) -> None:
        super().__init__()
        self._keys = keys

    def get_asset_key(self, dbt_resource_props: Mapping[str, Any]) -> dg.AssetKey:
        return self._keys.get(dbt_resource_props["unique_id"]) or super().get_asset_key(dbt_resource_props)


def key_name(key: dg.AssetKey) -> str:
    return "/".join(key.path)


def remember(home: ProjectPaths, keys: Keys, *, partitioned: bool) -> None:
    partial = home.state / f".{uuid.uuid4().hex}.partial"
    partial.write_text(json.dumps({node: key.path for node, key in keys.items()}))
    partial.replace(home.state / _FILE)
    if partitioned:
        (home.state / _UNPARTITIONED).unlink(missing_ok=True)
    else:
        (home.state / _UNPARTITIONED).touch()


def remembered(home: ProjectPaths) -> Keys:
    """A run from the command line that goes into the user's own instance has to use their keys."""
    if not os.environ.get("DAGSTER_HOME") or not (home.state / _FILE).is_file():
        return {}
    return {node: dg.AssetKey(path) for node, path in json.loads((home.state / _FILE).read_bytes()).items()}


def remembered_without_partitions(home: ProjectPaths) -> bool:
    return bool(remembered(home)) and (home.state / _UNPARTITIONED).exists()
