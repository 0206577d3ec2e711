"""The files that Tidegate keeps up to date for readers: the warehouse, and each managed copy."""

from dataclasses import dataclass
from pathlib import Path

from tidegate import digests, sql
from tidegate.engine.database import Scratch
from tidegate.ledger.context import Context
from tidegate.publishing.reading import Edition, create_tables
from tidegate.store.files import Store

# dbt allows no space in an exposure's name, so no copy can be called this.
WAREHOUSE = "the warehouse"


@dataclass(frozen=True)
class Target:
    name: str
    path: Path
    products: tuple[str, ...]

    def content(self, edition: Edition) -> str:
        """Return a fingerprint of what it should hold."""
        project = edition.project
        tables = [
            (
                project.products[name].relation,
                [(c.name, c.type) for c in project.tables[name].columns],
                edition.files(name),
            )
            for name in self.products
        ]
        return digests.of(str(self.path), tables, edition.labels() if self.name == WAREHOUSE else None)

    def write(self, space: Scratch, store: Store, edition: Edition, path: Path) -> None:
        if self.name == WAREHOUSE:
            database = space.new_name("warehouse")
            space.run(f"attach {sql.text(str(path))} as {database} (type duckdb)")
            create_tables(space, store, edition, "table", database)
            space.run(f"detach {database}")
        else:
            options = "format csv, header, compression none, use_tmp_file false"
            space.run(f"copy (from {edition.rows(store, self.products[0])}) to {sql.text(str(path))} ({options})")


def targets_of(context: Context) -> list[Target]:
    home, project = context.home, context.project
    return [
        Target(WAREHOUSE, home.path(home.settings.warehouse), tuple(project.products)),
        *(
            Target(copy.name, home.path(copy.target), (copy.product,))
            for copy in project.copies.values()
            if copy.managed
        ),
    ]
