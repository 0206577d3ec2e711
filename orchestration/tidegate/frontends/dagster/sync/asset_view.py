"""The view under a catalog's asset keys and Dagster's names for partitions."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import dagster as dg

from tidegate.frontends.dagster.catalog.partitions import dagster_key, known_range
from tidegate.frontends.dagster.catalog.specs import Catalog
from tidegate.frontends.dagster.names import COPY_CHECK
from tidegate.frontends.dagster.sync.view import CheckView, DagsterView, PartitionView
from tidegate.operations.runs import wording
from tidegate.project.partitions import WHOLE, Grain
from tidegate.project.project import Project

_BUILT = PartitionView(True, {})


@dataclass(frozen=True)
class AssetView:
    # By asset and partition, which is empty for an asset without any. What is left out is grey.
    cells: Mapping[dg.AssetKey, Mapping[str, PartitionView]]
    checks: Mapping[dg.AssetCheckKey, CheckView]


def asset_view(project: Project, catalog: Catalog, view: DagsterView) -> AssetView:
    """The catalog can be older than the project, so only what both have is shown."""
    cells: dict[dg.AssetKey, Mapping[str, PartitionView]] = {}
    definitions = {spec.key: spec.partitions_def for spec in catalog.built}

    def known(key: dg.AssetKey, grain: Grain, own: Mapping[str, PartitionView]) -> dict[str, PartitionView]:
        definition = definitions[key]
        assert isinstance(definition, dg.TimeWindowPartitionsDefinition)
        first, last = known_range(grain, definition)
        return {dagster_key(grain, partition): cell for partition, cell in own.items() if first <= partition <= last}

    for name, key in catalog.tables.items():
        if name in view.tables:
            grain, own = catalog.grains.get(key), view.tables[name]
            if grain is None:
                cells[key] = as_whole(own)
            elif grain is project.tables[name].grain:
                cells[key] = known(key, grain, own)
    for node, key in catalog.models.items():
        grain = catalog.grains.get(key)
        built = dict.fromkeys(_built(project, view, node, grain), _BUILT)
        cells[key] = known(key, grain, built) if grain else built
    for name, key in catalog.targets.items():
        cells[key] = {WHOLE: view.targets[name]} if name in view.targets else {}
    checks = {
        dg.AssetCheckKey(key, check): result
        for name, key in catalog.tables.items()
        for check, result in view.checks.get(name, {}).items()
    }
    checks |= {
        dg.AssetCheckKey(key, COPY_CHECK): view.copy_checks[name]
        for name, key in catalog.copies.items()
        if name in view.copy_checks
    }
    return AssetView(cells, {key: checks[key] for key in catalog.check_keys if key in checks})


def as_whole(cells: Mapping[str, PartitionView]) -> Mapping[str, PartitionView]:
    """An asset without partitions stands for all of its table. Its latest rows speak for it, unless some are red."""
    if not cells or WHOLE in cells:
        return cells
    made = [(key, cell.made) for key, cell in cells.items() if cell.made is not None]
    facts: dict[str, str | int] | None = None
    if made:
        facts = {name: value for name, value in made[-1][1].items() if name != "dagster/partition_row_count"}
        if "release" in facts:
            facts["release"] = max(int(each["release"]) for _, each in made)
        facts["latest partition"] = made[-1][0]
    red = [key for key, cell in cells.items() if not cell.sound]
    noted = red or [key for key, cell in cells.items() if "reason" in cell.note] or list(cells)
    note = {**cells[noted[-1]].note, **({"partitions": wording.spans(red)} if red else {})}
    return {WHOLE: PartitionView(not red, facts, note)}


def _built(project: Project, view: DagsterView, node: str, grain: Grain | None) -> Iterator[str]:
    """A model between feeds and products leaves no rows behind. It counts as built where a product was."""
    for name, product in project.products.items():
        keys = view.built.get(name, ()) if node in product.nodes else ()
        if keys and grain is None:
            yield WHOLE
        elif keys and grain and product.table.grain:
            yield from _in_grain(project, keys, product.table.grain, grain)
        elif grain and keys and all(cell.sound for cell in view.tables[name].values()):
            for source in (*product.feeds, *product.upstream):
                if own := project.tables[source].grain:
                    there = [key for key, cell in view.tables[source].items() if cell.sound]
                    yield from _in_grain(project, there, own, grain)


def _in_grain(project: Project, keys: Sequence[str], own: Grain, grain: Grain) -> Iterator[str]:
    if own is grain:
        yield from keys
        return
    for key in keys:
        covered = project.calendar.overlapping(grain, project.calendar.period(own, key))
        yield from grain.keys(covered.first, covered.last)
