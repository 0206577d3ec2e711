"""Which tables have to be read together for their statuses to come out as in the whole project. Pure."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from tidegate.project.project import Product, Project

Links = Mapping[str, Collection[str]]


def _reached(starts: Iterable[str], *links: Links) -> set[str]:
    found, waiting = set[str](), list(starts)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += (other for each in links for other in each.get(name, ()))
    return found


def _reversed(links: Links) -> Links:
    found: dict[str, list[str]] = {}
    for name, others in links.items():
        for other in others:
            found.setdefault(other, []).append(name)
    return found


def _needs(project: Project, product: Product) -> set[str]:
    copies = [copy for copy in project.copies.values() if copy.target and product.name in copy.products]
    return project.tables.keys() & {
        *(*product.feeds, *product.upstream, *product.tested_against, *project.released_with(product.name)),
        *(name for test in product.whole_table_tests for name in test.tables),
        *(name for rule in product.table.rules for name in rule.other_tables),
        *(name for copy in copies for name in copy.products),
        *(copy.consent.table for copy in copies if copy.consent),
    }


class Families:
    def __init__(self, project: Project) -> None:
        self.project = project
        self._needs = {name: _needs(project, product) for name, product in project.products.items()}
        self._needed_by = _reversed(self._needs)
        self._reads = {name: (*each.feeds, *each.upstream, *each.nodes) for name, each in project.products.items()}
        self._read_by = _reversed(self._reads)

    def siblings(self, product: str) -> set[str]:
        """Return the products that have an input in common with one. Its failed audit can change their labels."""
        return _reached(_reached([product], self._reads), self._read_by) & self.project.products.keys()

    def dependents(self, names: Iterable[str]) -> set[str]:
        """Return these tables, and those whose statuses can change with theirs."""
        return _reached(names, self._needed_by) & self.project.tables.keys()

    def family(self, names: Iterable[str], *also: Links) -> set[str]:
        """Return these tables, and those that their statuses depend on."""
        return _reached(names, self._needs, *also) & self.project.tables.keys()

    def part(self, family: Collection[str]) -> Project:
        """Return the project without the other tables."""
        project = self.project
        return replace(
            project,
            feeds={name: feed for name, feed in project.feeds.items() if name in family},
            products={name: product for name, product in project.products.items() if name in family},
            copies={name: copy for name, copy in project.copies.items() if all(p in family for p in copy.products)},
        )
