"""Lineage as the browser draws it: feeds, models, products and their readers, down to columns."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property

from jinja2.utils import htmlsafe_json_dumps

from tidegate.errors import TidegateError
from tidegate.frontends.web.formats import address
from tidegate.quality.lineage import steps
from tidegate.quality.lineage.names import Dataset
from tidegate.quality.lineage.steps import Build, UseKind
from tidegate.storage.context import Context

_CARRYING = (*UseKind.direct(), UseKind.CONDITIONAL)


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    owner: str | None = None
    columns: tuple[str, ...] = ()
    page: str | None = None
    # Why its columns cannot be followed.
    unknown: str | None = None


@dataclass
class LineageGraph:
    nodes: dict[str, Node] = field(default_factory=dict)
    edges: set[tuple[str, str]] = field(default_factory=set)
    # From a node's column to a node's column, and whether values flow, or it only decides which rows there are.
    links: set[tuple[str, str, str, str, bool]] = field(default_factory=set)

    def readers(self, product: str) -> list[Node]:
        return self._readers.get(product, [])

    @cached_property
    def _readers(self) -> dict[str, list[Node]]:
        found: dict[str, list[Node]] = {}
        for source, target in sorted(self.edges):
            if (node := self.nodes.get(target)) and node.kind in ("copy", "reader"):
                found.setdefault(source, []).append(node)
        return found

    def without_models(self) -> "LineageGraph":
        """A model's name and columns tell of the tables behind it, so what went through one goes straight."""
        edges, links = set(self.edges), set(self.links)
        models = {key for key, node in self.nodes.items() if node.kind == "model"}
        for model in sorted(models):
            edges |= {(a, d) for a, b in edges if b == model for c, d in edges if c == model}
            into, out = [each for each in links if each[2] == model], [each for each in links if each[0] == model]
            links |= {(*a[:2], *b[2:4], a[4] and b[4]) for a in into for b in out if a[3] == b[1]}
        nodes = {
            key: replace(node, unknown=node.unknown and "lineage could not follow them")
            for key, node in self.nodes.items()
            if key not in models
        }
        return LineageGraph(nodes, edges, links)

    @cached_property
    def json(self) -> str:
        value = {
            "nodes": [{"id": key, **asdict(node)} for key, node in self.nodes.items()],
            "edges": sorted(edge for edge in self.edges if self.nodes.keys() >= set(edge)),
            "links": sorted(link for link in self.links if self.nodes.keys() >= {link[0], link[2]}),
        }
        return htmlsafe_json_dumps(value, separators=(",", ":"))


def read_graph(
    context: Context, listed: Collection[str], stored: Mapping[str, str], readers: Mapping[tuple[str, Dataset], str]
) -> LineageGraph:
    """`stored` names each product's build in the store, and `readers` are those that people have added."""
    project, graph, builds = context.project, LineageGraph(), {}
    for name, key in stored.items():
        with suppress(TidegateError):
            builds[name] = steps.read(context.store, key)
    for name in listed:
        table, product, build = project.tables[name], project.products.get(name), builds.get(name)
        unknown = build.steps[-1].unknown if build else "no build of it is on record" if product else None
        about = (table.owner, table.column_names, address("table", name), unknown)
        graph.nodes[name] = Node(name, "product" if product else "feed", *about)
        if build:
            _add_build(graph, build)
        elif product:
            graph.edges.update((source, name) for source in (*product.feeds, *product.upstream))
    for copy in project.copies.values():
        for name in (name for name in copy.products if name in listed):
            holds_rows = copy.target and name == copy.product
            columns = (copy.columns or project.tables[name].column_names) if holds_rows else ()
            _add_reader(graph, name, Node(copy.name, "copy" if copy.target else "reader", copy.owner, columns))
    for (reader, dataset), owner in readers.items():
        if dataset.name in listed and dataset.namespace == context.home.settings.lineage.namespace:
            _add_reader(graph, dataset.name, Node(reader, "reader", owner))
    for name in (name for name in listed if name in builds):
        for exposure in builds[name].exposures:
            _add_reader(graph, name, Node(exposure.name, "reader", exposure.owner))
    return graph


def _add_build(graph: LineageGraph, build: Build) -> None:
    for step in build.steps:
        columns = tuple(name for name, _ in step.columns)
        graph.nodes.setdefault(step.name, Node(step.name, "model", columns=columns, unknown=step.unknown))
        graph.edges.update((source.name, step.name) for source in step.sources)
        for column in columns:
            uses = step.uses_of(column)
            carried = {use[:2] for use in uses if use.kind in _CARRYING}
            graph.links.update((use.table, use.column, step.name, column, use[:2] in carried) for use in uses)


def reader_key(name: str) -> str:
    """dbt lets an exposure have a model's name."""
    return f"reader:{name}"


def _add_reader(graph: LineageGraph, table: str, reader: Node) -> None:
    key = reader_key(reader.name)
    graph.nodes.setdefault(key, reader)
    graph.edges.add((table, key))
    graph.links.update((table, column, key, column, True) for column in reader.columns)
