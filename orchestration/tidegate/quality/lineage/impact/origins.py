"""Turns a question into the batches, versions or foreign datasets at which the walk starts."""

from dataclasses import replace
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from tidegate.errors import TidegateError, suggest
from tidegate.next_action import NextAction, Placeholder
from tidegate.project.project import Project
from tidegate.quality.lineage import names, steps
from tidegate.quality.lineage.impact.aliases import Aliases
from tidegate.quality.lineage.impact.imported_runs import BadDataset, ImportedRunsWalk
from tidegate.quality.lineage.impact.own_runs import OwnRunsWalk
from tidegate.quality.lineage.impact.results import EVER, Basis, ImpactQuery, Span
from tidegate.quality.lineage.names import Dataset
from tidegate.quality.lineage.steps import Columns
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.ledger.types import Version
from tidegate.storage.records import batches, versions


def models_of(project: Project) -> dict[str, str]:
    """Return the id of each model and seed that has no contract, by name."""
    found = {names.of_node(project, node.id): node.id for node in project.nodes.values() if not node.is_test}
    return {name: node for name, node in found.items() if name not in project.tables}


def find_dataset(aliases: Aliases, name: str, namespace: str | None) -> Dataset:
    """Return Tidegate's own name for a dataset if it has one, and else the one that imported events have."""
    context, datasets = aliases.context, lineage.datasets
    ours = [*context.project.tables, *models_of(context.project)]
    if name in ours and namespace in (None, context.home.settings.lineage.namespace):
        return names.own(context, name)
    spaces: set[str] = set(aliases.tx.scalars(select(datasets.c.namespace).where(datasets.c.name == name)))
    given = (alias for each in context.home.settings.lineage.aliases.values() for alias in each)
    spaces |= {alias.namespace for alias in given if alias.name == name}
    if not spaces:
        known = [*ours, *aliases.tx.scalars(select(datasets.c.name).limit(5000))]
        raise TidegateError(f"{name} is no feed, model, product or imported dataset. {suggest(name, known)}")
    if namespace not in spaces and (namespace or len(spaces) > 1):
        raise TidegateError(f"{name} is known in {', '.join(sorted(spaces))}. Name one of those with --namespace.")
    dataset = Dataset(namespace or spaces.pop(), name)
    return names.own(context, table) if (table := aliases.table(dataset)) else dataset


def start(origin: ImpactQuery, inside: OwnRunsWalk, outside: ImportedRunsWalk) -> ImpactQuery:
    """Mark what the question names as bad, and return the question with its dataset spelled out."""
    context, project = inside.context, inside.context.project
    if origin.written.start and origin.written.end and origin.written.start >= origin.written.end:
        raise TidegateError("The time window runs backwards. Swap --since and --until.")
    dataset = find_dataset(outside.aliases, origin.dataset or _implied(inside.tx, origin), origin.namespace)
    origin, name = replace(origin, dataset=dataset.name, namespace=dataset.namespace), dataset.name
    is_ours = dataset == names.own(context, name) and (name in project.tables or name in models_of(project))
    is_feed = is_ours and name in project.feeds
    if origin.batches and not is_feed:
        raise TidegateError(f"{name} is no feed, so it has no batches. Leave out the name, or use --version.")
    if origin.versions and is_feed:
        raise TidegateError(f"{name} is a feed, which has batches and no versions. Use --batch.")
    if not is_ours:
        _start_outside(origin, dataset, outside)
    elif is_feed:
        if strays := [n for n in origin.batches if batches.get(inside.tx, n).feed != name]:
            raise TidegateError(f"Batch {strays[0]} is not of {name}. Ask about one feed at a time.")
        chosen = [schema.batches.c.id.in_(origin.batches)] if origin.batches else []
        found = batches.find(inside.tx, schema.batches.c.feed == name, *chosen)
        bad = [batch for batch in found if _within(project, origin, name, batch.partition, batch.landed_at)]
        inside.add_batches(bad, _columns(origin, project.tables[name].column_names))
    else:
        _start_at_versions(origin, name, inside)
    return origin


def _implied(tx: Connection, origin: ImpactQuery) -> str:
    if origin.batches:
        return batches.get(tx, origin.batches[0]).feed
    if origin.versions:
        return _version(tx, origin.versions[0]).product
    raise TidegateError("Say what is bad: a dataset's name, --batch or --version.")


def _version(tx: Connection, number: str) -> Version:
    usable = number.isdecimal() and len(number) < 10
    if not (found := versions.by_id(tx, [int(number)]) if usable else {}):
        listing = NextAction("impact", Placeholder("PRODUCT"))
        raise TidegateError(f"There is no version {number}. List a product's versions with: {listing}")
    return found[int(number)]


def _columns(origin: ImpactQuery, known: tuple[str, ...]) -> Columns:
    if origin.column is not None and origin.column not in known:
        raise TidegateError(f"{origin.dataset} has no column {origin.column}. {suggest(origin.column, known)}")
    return None if origin.column is None else frozenset({origin.column})


def _within(project: Project, origin: ImpactQuery, table: str, partition: str, at: datetime) -> bool:
    period = project.calendar.between(origin.first, origin.last)
    keys = project.calendar.overlapping(project.tables[table].grain, period)
    since, until = origin.written.start, origin.written.end
    return partition in keys and (not since or since <= at) and (not until or at < until)


def _start_at_versions(origin: ImpactQuery, name: str, inside: OwnRunsWalk) -> None:
    tx, project = inside.tx, inside.context.project
    if name in project.products:
        products, known = [name], project.tables[name].column_names
    else:
        node, latest = models_of(project)[name], steps.latest_keys(tx)
        builds = {p.name: inside.build(latest[p.name][1]) for p in project.products.values() if p.name in latest}
        products = [product for product in builds if node in project.products[product].nodes]
        made = (step for build in builds.values() if build for step in build.steps if step.name == name)
        known = tuple(column for step in made for column, _ in step.columns)
    chosen = [_version(tx, number) for number in origin.versions]
    if strays := [version for version in chosen if version.product not in products]:
        raise TidegateError(f"Version {strays[0].id} is of {strays[0].product}. Ask about one product at a time.")
    # Versions with the same rows are as bad as each other, and an input set names only one of them.
    rows = {(version.product, version.partition, version.digest) for version in chosen}
    bad = [
        v
        for v in versions.find(tx, schema.versions.c.product.in_(products))
        if _within(project, origin, v.product, v.partition, v.built_at)
        and (not rows or (v.product, v.partition, v.digest) in rows)
    ]
    inside.add_versions(bad, name, _columns(origin, known))


def _start_outside(origin: ImpactQuery, dataset: Dataset, outside: ImportedRunsWalk) -> None:
    if origin.first or origin.last:
        raise TidegateError(f"The partitions of {dataset} are not known. Give times, with --since and --until.")
    runs, since, until = lineage.runs, origin.written.start, origin.written.end
    chosen: list[ColumnElement[bool]] = [lineage.edges.c.version.in_(origin.versions)] if origin.versions else []
    chosen += [runs.c.last_at >= since] if since else []
    chosen += [runs.c.first_at < until] if until else []
    spans = [outside.until_replaced(dataset, run) for run in outside.writers(dataset, *chosen)]
    if origin.versions and not spans:
        raise TidegateError(f"No imported run wrote that version of {dataset}. Use --since and --until instead.")
    if not origin.versions:
        # Whatever wrote the bad data may have told nobody.
        seen = bool(spans) or not until
        spans.append(Span(since or EVER, until if seen else None))
        if not seen:
            outside.unknown.add(f"No imported run wrote {dataset} in that time, so it counts as bad from then on.")
    bad_dataset = BadDataset(dataset, None if origin.column is None else frozenset({origin.column}), Basis.OBSERVED)
    outside.written[bad_dataset] = spans
    outside.follow(bad_dataset, spans, str(dataset))
