"""Feeds, dbt models, products and copies as asset specs, and groups of rules as check specs."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dagster as dg
from dagster_dbt import build_dbt_asset_specs

from tidegate.frontends.dagster.catalog.asset_keys import KeyedTranslator, Keys
from tidegate.frontends.dagster.catalog.partitions import across_zones, partitions_of
from tidegate.frontends.dagster.names import COPY_CHECK, GATE_CHECK
from tidegate.frontends.web.formats import address
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.project.contracts.copies import Copy
from tidegate.project.contracts.rules import GROUP_DESCRIPTIONS, Group, Severity
from tidegate.project.contracts.tables import Table
from tidegate.project.data_classes import level_of
from tidegate.project.partitions import Grain
from tidegate.project.project import Project
from tidegate.project.settings.monitors import MonitorSettings
from tidegate.project.settings.settings_file import Settings

SITE = dg.AssetKey(["tidegate", "site"])


@dataclass(frozen=True)
class Catalog:
    built: list[dg.AssetSpec]
    # Copies that their owners write, and consumers that have only a query.
    external: list[dg.AssetSpec]
    checks: list[dg.AssetCheckSpec]
    # The keys of feeds and products, of the dbt nodes between them, and of the files that Tidegate delivers.
    tables: dict[str, dg.AssetKey]
    models: dict[str, dg.AssetKey]
    targets: dict[str, dg.AssetKey]
    grains: dict[dg.AssetKey, Grain | None]
    # The keys of all copies and consumers, managed or not.
    copies: dict[str, dg.AssetKey]

    @cached_property
    def check_keys(self) -> list[dg.AssetCheckKey]:
        return [
            *(dg.AssetCheckKey(spec.asset_key, spec.name) for spec in self.checks),
            *(dg.AssetCheckKey(spec.key, COPY_CHECK) for spec in self.external),
        ]

    def without_partitions(self) -> "Catalog":
        return replace(self, built=[spec.replace_attributes(partitions_def=None) for spec in self.built], grains={})


def read_catalog(project: Project, manifest: dict[str, Any], keys: Keys, settings: Settings) -> Catalog:
    translator = KeyedTranslator(keys)
    from_dbt = {spec.key: spec for spec in build_dbt_asset_specs(manifest=manifest, dagster_dbt_translator=translator)}
    nodes = {**manifest["nodes"], **manifest["sources"]}
    tables = {name: translator.get_asset_key(nodes[holder.node]) for name, holder in project.holders.items()}
    between = {
        node: translator.get_asset_key(nodes[node])
        for node, known in project.nodes.items()
        if node in nodes and not known.is_test
    }
    models = {node: key for node, key in between.items() if key in from_dbt and key not in tables.values()}
    grains = {key: project.tables[name].grain for name, key in tables.items()}

    def grain_of(key: dg.AssetKey) -> Grain | None:
        if key not in grains:
            above = {grain_of(dep.asset_key) for dep in from_dbt[key].deps} if key in from_dbt else set()
            grains[key] = next((grain for grain in Grain if grain in above), None)
        return grains[key]

    console = settings.console.address
    built = [
        _describe(dg.AssetSpec(tables[name], kinds=_format(feed.table)), project, feed.table, "feeds", console)
        for name, feed in project.feeds.items()
    ]
    built += [
        from_dbt[key].replace_attributes(
            group_name="models", partitions_def=partitions_of(project, grain_of(key)), skippable=True
        )
        for key in models.values()
    ]
    built += [
        _describe(from_dbt[tables[name]], project, p.table, "products", console) for name, p in project.products.items()
    ]
    copies = _copies(project, tables)
    managed = {name: spec for name, spec in copies.items() if name == WAREHOUSE or project.copies[name].managed}
    return Catalog(
        built=across_zones([*built, *managed.values()]),
        external=[spec for name, spec in copies.items() if name not in managed],
        checks=[
            *(spec for name, key in tables.items() for spec in _checks(project, name, key, settings.monitors)),
            *(copy_check_spec(spec.key) for name, spec in managed.items() if name != WAREHOUSE),
        ],
        tables=tables,
        models=models,
        targets={name: spec.key for name, spec in managed.items()},
        grains=grains,
        copies={name: copies[name].key for name in project.copies},
    )


def copy_check_spec(key: dg.AssetKey) -> dg.AssetCheckSpec:
    return dg.AssetCheckSpec(
        COPY_CHECK,
        asset=key,
        description="Passes when the real copy holds what is published, and its consumer's query works.",
    )


def _format(table: Table) -> set[str]:
    return {table.landing.format} if table.landing else set()


def dagster_owners(owner: str | None) -> list[str]:
    if not owner:
        return []
    is_email = re.fullmatch(r"[\w.+-]+@[\w-]+(\.[\w-]+)+", owner, re.ASCII)
    return [owner if is_email else "team:" + re.sub(r"\W+", "_", owner, flags=re.ASCII)]


def _describe(spec: dg.AssetSpec, project: Project, table: Table, group: str, console: str | None) -> dg.AssetSpec:
    columns = [
        dg.TableColumn(
            column.name,
            column.type.lower(),
            "\n".join(
                [column.description, *(f"- `{code.value}`: {code.meaning}" for code in column.codes if code.meaning)]
            ).strip()
            or None,
            dg.TableColumnConstraints(nullable=not column.required, unique=table.key == (column.name,)),
            tags={"classification": level.value} if (level := level_of(column.classification)) else None,
        )
        for column in table.columns
    ]
    metadata = {
        "dagster/column_schema": dg.TableSchema(columns),
        "contract": f"{table.contract} {table.contract_version} ({table.file})",
        **({"lands at": table.landing.path} if table.landing else {}),
        **({"console": dg.MetadataValue.url(f"{console}/{address('table', table.name)}")} if console else {}),
    }
    return spec.merge_attributes(
        metadata=metadata, tags={"tier": str(table.tier)} if table.tier else {}
    ).replace_attributes(
        description=table.description or spec.description,
        owners=dagster_owners(table.owner) or spec.owners,
        group_name=group,
        partitions_def=partitions_of(project, table.grain),
        skippable=True,
    )


def _kept_by(copy: Copy) -> str:
    if not copy.target:
        return "Known only by its query."
    return "Written by Tidegate." if copy.managed else "Written by its owner."


def _copies(project: Project, tables: dict[str, dg.AssetKey]) -> dict[str, dg.AssetSpec]:
    specs = {
        name: dg.AssetSpec(
            ["copies", re.sub(r"\W", "_", name, flags=re.ASCII)],
            deps=[tables[product] for product in copy.products],
            description=copy.description or _kept_by(copy),
            owners=dagster_owners(copy.owner),
            metadata={"dagster/uri": copy.target} if copy.target else {},
            group_name="copies",
            skippable=copy.managed,
        )
        for name, copy in project.copies.items()
    }
    specs[WAREHOUSE] = dg.AssetSpec(
        ["tidegate", "warehouse"],
        deps=[tables[name] for name in project.products],
        description="A DuckDB file of every published table, with their labels, for BI tools and notebooks.",
        group_name="copies",
        kinds={"duckdb"},
        skippable=True,
    )
    return specs


def _checks(project: Project, name: str, key: dg.AssetKey, monitors: MonitorSettings) -> list[dg.AssetCheckSpec]:
    rules = project.tables[name].rules
    groups = {rule.group for rule in rules} | ({Group.DBT} if name in project.products else set())
    groups |= {Group.MONITORS} if monitors.enforces(name) else set()
    blocking = {rule.group for rule in rules if rule.severity is Severity.ERROR} | {Group.DBT, Group.MONITORS}
    specs = [
        dg.AssetCheckSpec(group.value, asset=key, description=GROUP_DESCRIPTIONS[group], blocking=group in blocking)
        for group in Group
        if group in groups
    ]
    if name in project.products:
        said = "Passes when every partition is fit to read, and nothing blocks publishing."
        specs.append(dg.AssetCheckSpec(GATE_CHECK, asset=key, description=said))
    return specs
