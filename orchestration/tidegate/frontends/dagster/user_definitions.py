"""Tidegate inside a user's own Dagster definitions: one function, and a Component that calls it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_dbt import DagsterDbtTranslator

from tidegate.errors import TidegateError, suggest
from tidegate.frontends.dagster.catalog.asset_keys import key_name, remember
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.factory import build_definitions
from tidegate.frontends.dagster.private_api import dbt_keys, dbt_node, without_assets
from tidegate.frontends.dagster.resource import Access
from tidegate.project.settings.settings_file import find_project
from tidegate.storage.context import load_context

Key = str | Sequence[str] | dg.AssetKey
_OWN = "tidegate"


def with_tidegate(
    definitions: dg.Definitions,
    project: str | Path,
    *,
    upstream: Mapping[str, Sequence[Key]] | None = None,
    keys: Mapping[str, Key] | None = None,
    key_prefix: str | None = None,
    partitioned: bool | None = None,
) -> dg.Definitions:
    """Return `definitions` with the Tidegate project in that folder. It takes over the dbt assets that it builds.

    `upstream` names, by feed, the assets that deliver it. `keys` gives feeds and models other asset keys, by name.
    With a `key_prefix`, Tidegate's assets stand beside yours, as they do by default under `mode: observe`.
    Assets have their tables' partitions, unless `partitioned` is false or those that they replace had none.
    """
    context = load_context(home := find_project(Path(project)))
    assert context.dbt
    own, manifest = context.project, context.dbt.document()
    nodes = {**manifest["nodes"], **manifest["sources"]}
    names = {known.name: node for node, known in own.nodes.items() if not known.is_test}
    names |= {name: holder.node for name, holder in own.holders.items()}
    _check_names("keys", keys or {}, names)
    _check_names("upstream", upstream or {}, own.feeds)
    theirs = {spec.key: spec for spec in _specs(definitions)}
    usual = {node: DagsterDbtTranslator().get_asset_key(nodes[node]) for node in names.values()}
    usual |= _keys_in_use(definitions, usual)
    prefix = _key(key_prefix).path if key_prefix else [_OWN] if home.settings.mode == "observe" else []
    chosen = {node: dg.AssetKey([*prefix, *key.path]) for node, key in usual.items()}
    chosen |= {names[name]: _key(key) for name, key in (keys or {}).items()}
    deps = {}
    for name, feed in own.feeds.items():
        deps[feed.node] = {_key(key) for key in (upstream or {}).get(name, ())}
        # In dagster-dbt, a source has the key of the asset that delivers it. The feed comes after that asset.
        if usual[feed.node] in theirs or _declares_its_key(nodes[feed.node]):
            deps[feed.node].add(usual[feed.node])
        if chosen[feed.node] in {*theirs, *deps[feed.node]}:
            chosen[feed.node] = dg.AssetKey([_OWN, "feeds", name])
    taken = {key: theirs[key] for node, key in chosen.items() if key in theirs and dbt_node(theirs[key]) == node}
    _check_nothing_is_stranded(theirs, taken)
    if partitioned is None:
        partitioned = not taken or any(spec.partitions_def for spec in taken.values())
    remember(home, chosen, partitioned=partitioned)

    def adapt(catalog: Catalog) -> Catalog:
        above = {chosen[node]: sorted(each) for node, each in deps.items()}
        built = [_fitted(spec, taken.get(spec.key), above.get(spec.key, ())) for spec in catalog.built]
        fitted = replace(catalog, built=built)
        return fitted if partitioned else fitted.without_partitions()

    ours = build_definitions(home.root, Access(home.root, keys=chosen), adapt)
    kept = _replaced(definitions, assets=list(_without(definitions, taken.keys())))
    return dg.Definitions.merge(kept, _replaced(ours, executor=None))


class TidegateComponent(dg.Component, dg.Model, dg.Resolvable):
    """A Tidegate project, in place of a dbt component. `project` is its folder, from that of this defs.yaml."""

    project: str
    upstream: dict[str, list[str]] | None = None
    keys: dict[str, str] | None = None
    key_prefix: str | None = None
    partitioned: bool | None = None

    def build_defs(self, context: dg.ComponentLoadContext) -> dg.Definitions:
        folder = context.path / self.project
        return with_tidegate(
            dg.Definitions(),
            folder,
            upstream=self.upstream,
            keys=self.keys,
            key_prefix=self.key_prefix,
            partitioned=self.partitioned,
        )


def _key(key: Key) -> dg.AssetKey:
    return key if isinstance(key, dg.AssetKey) else dg.AssetKey(key.split("/") if isinstance(key, str) else key)


def _replaced(definitions: dg.Definitions, **changes: Any) -> dg.Definitions:
    given = {name: getattr(definitions, name) for name in signature(dg.Definitions).parameters}
    return dg.Definitions(**given | changes)


def _check_names(argument: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TidegateError(f"`{argument}` names {name}, which Tidegate does not have. {suggest(name, known)}")


def _specs(definitions: dg.Definitions) -> Iterator[dg.AssetSpec]:
    for asset in definitions.assets or ():
        if isinstance(asset, dg.AssetsDefinition):
            yield from map(asset.get_asset_spec, asset.keys)
        elif isinstance(asset, dg.AssetSpec | dg.SourceAsset):
            yield asset if isinstance(asset, dg.AssetSpec) else dg.AssetSpec(asset.key)


def _keys_in_use(definitions: dg.Definitions, nodes: Collection[str]) -> dict[str, dg.AssetKey]:
    found: dict[str, dg.AssetKey] = {}
    for asset in definitions.assets or ():
        if isinstance(asset, dg.AssetsDefinition) and any(dbt_node(asset.get_asset_spec(k)) for k in asset.keys):
            found |= dbt_keys(asset, nodes)
    return found | {node: spec.key for spec in _specs(definitions) if (node := dbt_node(spec)) and node in nodes}


def _declares_its_key(source: Mapping[str, Any]) -> bool:
    meta = {**(source.get("meta") or {}), **(source["config"].get("meta") or {})}
    return bool((meta.get("dagster") or {}).get("asset_key"))


def _check_nothing_is_stranded(theirs: Mapping[dg.AssetKey, dg.AssetSpec], taken: Collection[dg.AssetKey]) -> None:
    stranded = [
        key_name(key)
        for key, spec in theirs.items()
        if dbt_node(spec) and key not in taken and any(dep.asset_key in taken for dep in spec.deps)
    ]
    if stranded:
        raise TidegateError(
            f"Tidegate would take over the dbt models that {', '.join(sorted(stranded))} are built from, and your own "
            "warehouse would stop getting them. Add those to `select` in tidegate.yaml, or give a `key_prefix`."
        )


def _fitted(spec: dg.AssetSpec, replaced: dg.AssetSpec | None, upstream: Sequence[dg.AssetKey]) -> dg.AssetSpec:
    """Keep what the user's jobs and sensors select by."""
    spec = spec.merge_attributes(deps=upstream)
    if replaced is None:
        return spec
    tags = {name: value for name, value in replaced.tags.items() if not name.startswith("dagster/kind/")}
    return spec.merge_attributes(tags=tags).replace_attributes(
        group_name=replaced.group_name, automation_condition=replaced.automation_condition
    )


def _without(definitions: dg.Definitions, taken: Collection[dg.AssetKey]) -> Iterator[Any]:
    for asset in definitions.assets or ():
        if not isinstance(asset, dg.AssetsDefinition) or asset.keys.isdisjoint(taken):
            yield asset
        elif asset.keys - set(taken):
            yield without_assets(asset, taken)
