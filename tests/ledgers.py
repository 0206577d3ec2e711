"""Where the projects of tests keep their ledger. With `--ledger=postgresql`, each copy gets a database of its own."""

import re
from contextlib import closing

from sqlalchemy import update

from tests.servers import new_database
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.database import Ledger
from tidegate.storage.ledger.ledger_copy import copy_rows

FILE = ".tidegate/ledger.sqlite"
# Empty unless PostgreSQL was chosen.
servers = []


def url_of(shop):
    found = re.search(r"^ledger: (postgresql://\S+)$", shop.read("tidegate.yaml"), re.MULTILINE)
    return found and found[1]


def copy_ledger(source, target):
    with closing(Ledger(target)) as ledger, Ledger(source).read() as old, ledger.write() as new:
        copy_rows(old, new)


def on_the_chosen_ledger(shop):
    if not servers or not (shop.root / "tidegate.yaml").exists():
        return shop
    url, file = new_database(servers[0]), shop.root / FILE
    if before := url_of(shop):
        copy_ledger(before, url)
        shop.edit("tidegate.yaml", before, url)
        return shop
    if file.exists():
        copy_ledger(file, url)
        # So that a test that opens the file cannot pass on it.
        with Ledger(file).write() as old:
            old.execute(update(schema.turns).values(moved_to=url))
    shop.append("tidegate.yaml", f"ledger: {url}\n")
    return shop
