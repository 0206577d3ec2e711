"""What readers see, by ways that share no code with delivery."""

import re
import threading
from collections import defaultdict
from contextlib import contextmanager

import duckdb

import tidegate
from tidegate import sql


def _plain(rows):
    """The token of an erased person differs from one erasure to the next."""
    return tuple(sorted(re.sub(r"erased-[0-9a-f-]+", "erased", " ".join(map(str, row))) for row in rows))


def look(project, product, db):
    """Return all tables of the warehouse, the CSV copy, and a product's published rows."""
    db.execute(f"attach {sql.text(str(project.root / 'published.duckdb'))} as seen (read_only)")
    listed = "select table_name from duckdb_tables() where table_name not like 'tidegate%' order by 1"
    tables = {name: _plain(db.execute(f"from seen.{name}").fetchall()) for (name,) in db.execute(listed).fetchall()}
    db.execute("detach seen")
    return {
        "warehouse": tuple(tables.items()),
        "copy": _plain([line] for line in next(project.root.glob("exports/[!.]*.csv")).read_text().splitlines()),
        "read": _plain(row.values() for row in tidegate.read(product, project=project.root).to_pylist()),
    }


def views(project, product):
    with duckdb.connect() as db:
        return look(project, product, db)


@contextmanager
def a_reader(project, product):
    """Keep reading meanwhile. Give, by view, each state that it was in, in order."""
    seen, errors, over = defaultdict(list), [], threading.Event()

    def read():
        try:
            with duckdb.connect() as db:
                while not over.wait(0.2):
                    for view, state in look(project, product, db).items():
                        seen[view].append(state)
        except Exception as error:
            errors.append(error)

    (reader := threading.Thread(target=read)).start()
    try:
        yield seen
    finally:
        over.set()
        reader.join()
    assert not errors
