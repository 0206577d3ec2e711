"""The project beside this file: siblings, a product below one of them, whole tables, and two copies.

sales ─▶ orders (blocks below 0)
      ─▶ totals (warns above 999) ─▶ two_days (blocks above 9,999), totals_export, own_sheet
      ─▶ all_time
rates ─▶ prices (blocks below 0), price_list
"""

import csv
import json
import shutil
from collections import defaultdict
from pathlib import Path

import duckdb

from tests.harness import Shop, day
from tests.ledgers import on_the_chosen_ledger

FINE, NEGATIVE, UNUSUAL, HUGE, UNREADABLE = 7, -7, 1000, 10_000, "n/a"
DAILY, WHOLE = ("orders", "totals", "two_days"), ("all_time", "prices", "price_list")
PRODUCTS = (*DAILY, *WHOLE)


class Market(Shop):
    def put(self, file, amount, number=None, suffix=""):
        """Land one day's sales, or without a day the rates."""
        name = f"sales/{day(number)}{suffix}" if number else "rates"
        return self.write(f"landing/{name}.csv", f"file,amount\n{file},{amount}\n")

    def warehouse(self):
        """Return the files whose rows are there, and the labels. Both are by product and day, which is 0 for none."""
        parts = [f"select '{name}', {'day(day)' if name in DAILY else 0}, file from {name}" for name in PRODUCTS]
        with duckdb.connect(self.root / "published.duckdb", read_only=True, config={"threads": 1}) as db:
            rows = db.execute(" union all ".join(parts)).fetchall()
            labels = db.execute("select product, partition, label from tidegate_labels").fetchall()
        return _grouped(rows), {(name, number_of(key)): label for name, key, label in labels}

    def copy(self, path):
        lines = csv.DictReader(self.read(path).splitlines())
        return _grouped(("totals", number_of(line["day"]), int(line["file"])) for line in lines)

    def export(self):
        """Read the managed copy where its consumer does, whether or not Tidegate can reach it."""
        labels = json.loads(self.read("server/totals.csv.labels.json"))["labels"]
        return self.copy("server/totals.csv"), {("totals", number_of(e["partition"])): e["label"] for e in labels}

    def mount_share(self, works=True):
        """Permissions do not stop root, so a share that is down is a file where its folder was."""
        share = self.root / "share"
        share.unlink(missing_ok=True)
        (self.root / "server").mkdir(exist_ok=True)
        share.symlink_to("server") if works else share.touch()

    def refresh_own_sheet(self):
        (self.root / "own").mkdir(exist_ok=True)
        with duckdb.connect(self.root / "published.duckdb", read_only=True, config={"threads": 1}) as db:
            db.sql("from totals").write_csv(str(self.root / "own/totals.csv"))

    def copied_to(self, folder, *, siblings_wait):
        market = on_the_chosen_ledger(Market(shutil.copytree(self.root, folder / "market", symlinks=True)))
        market.append("tidegate.yaml", "siblings_wait: true\n" * siblings_wait)
        assert market.cli("deliver").status == 0
        return market


def published_market(folder):
    """Release 1 has files 1 and 2 on their days, and file 3 as the rates."""
    market = Market(shutil.copytree(Path(__file__).with_name("project"), folder / "market"))
    market.mount_share()
    for file, number in ((1, 1), (2, 2), (3, None)):
        market.put(file, FINE, number)
    assert not market.run().data_said_no
    market.refresh_own_sheet()
    return market


def number_of(partition):
    return int(partition[-2:]) if partition else 0


def _grouped(rows):
    found = defaultdict(set)
    for name, number, file in rows:
        found[name, number].add(file)
    return dict(found)
