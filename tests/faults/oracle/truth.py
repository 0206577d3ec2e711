"""What is true of the market, from the rows that its readers really have. It imports nothing of Tidegate.

Every file has a number that its rows keep, so a reader's rows say which files they were built from. From the ledger it
takes only what was done, such as which batch was accepted or which hold was placed, and never a status.
"""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from tests.market.market import DAILY, FINE, HUGE, NEGATIVE, UNUSUAL, number_of

DAYS = (1, 2, 3, 4)
FEED_OF = dict.fromkeys((*DAILY, "all_time"), "sales") | {"prices": "rates", "price_list": "rates"}
BLOCKS_ON = {"orders": NEGATIVE, "prices": NEGATIVE, "two_days": HUGE}
SLOTS = [(name, number) for name in FEED_OF for number in (DAYS if name in DAILY else (0,))]


class File(NamedTuple):
    feed: str
    day: int
    amount: object


class Doubt(NamedTuple):
    """The rows that one partition had, or one feed's files, when a person called them bad."""

    table: str
    day: int
    files: frozenset


def upstream_of(name):
    return {name, FEED_OF.get(name), *(["totals"] if name == "two_days" else [])}


@dataclass
class Truth:
    market: object
    siblings_wait: bool
    files: dict = field(
        default_factory=lambda: {1: File("sales", 1, FINE), 2: File("sales", 2, FINE), 3: File("rates", 0, FINE)}
    )
    # By the SHA-256 of its bytes.
    landed: dict = field(default_factory=dict)
    # By incident, and by the id of a `suspect` that somebody typed.
    declared: dict = field(default_factory=dict)
    suspected: dict = field(default_factory=dict)
    # What the last run should have published in each place and did not, although no quarantine stood in the way.
    stopped: dict = field(default_factory=dict)
    accepted_at_last_run: set = field(default_factory=set)
    waived: set = field(default_factory=set)
    # Files that a backfill of one product published, before their siblings had been built.
    published_alone: set = field(default_factory=set)
    ever_read: set = field(default_factory=set)
    # By incident, the files that were blocked while it was open.
    blocked_under: dict = field(default_factory=dict)
    share_was_down: bool = False

    def look(self):
        self.rows, self.labels = self.market.warehouse()
        self.export, self.export_labels = self.market.export()
        self.own_sheet = self.market.copy("own/totals.csv")
        self.ever_read.update(*self.rows.values())
        with closing(sqlite3.connect(self.market.root / ".tidegate/ledger.sqlite")) as db:
            db.row_factory = sqlite3.Row
            tables = ("batches", "holds", "suspicions", "incidents", "incident_entries", "restatements", "alerts")
            self.done = {name: list(map(dict, db.execute(f"select * from {name} order by id"))) for name in tables}
            # The tables that went back with it are held for the same reason.
            reasons = "select reason from holds join fallbacks on hold_id = holds.id"
            self.rollback_holds = {row[0] for row in db.execute(f"select id from holds where reason in ({reasons})")}
            self.release = db.execute("select max(id) from releases").fetchone()[0]
        self.batches = [each | {"file": self.landed.get(each["sha256"])} for each in self.done["batches"]]
        self.holds = [each for each in self.done["holds"] if not each["lifted_at"]]
        self.incidents = {each["id"]: each for each in self.done["incidents"]}
        self.open = [number for number, each in self.incidents.items() if each["state"] == "open"]
        self.entries = [each | {"facts": json.loads(each["facts"])} for each in self.done["incident_entries"]]
        for each in self.done["suspicions"]:
            partition_id = each["product"], number_of(each["partition"])
            self.suspected.setdefault(each["id"], Doubt(*partition_id, frozenset(self.rows.get(partition_id, ()))))

    def after_a_run(self):
        built = (partition_id for partition_id in SLOTS if not self.quarantined(partition_id))
        self.stopped = {
            partition_id: self.due(partition_id)
            for partition_id in built
            if self.due(partition_id) != self.rows.get(partition_id, set())
        }
        self.accepted_at_last_run = self.having(state="accepted")

    def having(self, **facts):
        return {each["file"] for each in self.batches if facts.items() <= each.items()}

    def read_by(self, partition_id, files):
        name, number = partition_id
        days = DAYS if name == "all_time" else (number - 1, number) if name == "two_days" else (number,)
        return {each for each in files if self.files[each].feed == FEED_OF[name] and self.files[each].day in days}

    def due(self, partition_id):
        return self.read_by(partition_id, self.having(state="accepted"))

    def quarantined(self, partition_id):
        return self.read_by(partition_id, self.having(state="quarantined"))

    def of_amount(self, files, *amounts):
        return {each for each in files if self.files[each].amount in amounts}

    def is_held(self, name):
        return any(each["subject"] in upstream_of(name) for each in self.holds)

    def is_rolled_back(self, name):
        return any(each["subject"] in upstream_of(name) and each["id"] in self.rollback_holds for each in self.holds)

    def stands_on(self, partition_id, rows, doubt):
        if doubt.table in ("sales", "rates"):
            return bool(rows & doubt.files)
        if (partition_id[0], doubt.table) == ("two_days", "totals"):
            return bool(rows) and {each for each in rows if self.files[each].day == doubt.day} == doubt.files != set()
        return bool(rows) and (*partition_id, rows) == doubt

    def called_bad(self, number, partition_id, rows, *, surely):
        """An approved restatement vouches for what it builds from a feed's file that stays."""
        restated = any((each["incident"], each["state"]) == (number, "published") for each in self.done["restatements"])
        doubts = (each for each in self.declared.get(number, ()) if each.table in FEED_OF or not (surely and restated))
        return any(self.stands_on(partition_id, rows, each) for each in doubts)

    def is_doubted(self, partition_id, rows, *, surely):
        typed = (self.suspected[each["id"]] for each in self.done["suspicions"] if not each["lifted_at"])
        # A correction that is blocked in its turn is added to the incident.
        added = not surely and any(n in self.declared for n in self.open) and self.has_odd_files(partition_id, rows)
        return bool(
            rows & self.having(found_bad=1)
            or any(self.stands_on(partition_id, rows, each) for each in typed)
            or any(self.called_bad(number, partition_id, rows, surely=surely) for number in self.open)
            or added
        )

    def has_odd_files(self, partition_id, rows):
        """Whether any file near it broke a rule, or did when the gate last spoke."""
        near = rows | self.having(state="accepted") | self.accepted_at_last_run | self.waived
        same = {each for each in near if self.files[each].feed == FEED_OF[partition_id[0]]}
        if partition_id[1]:
            same = {each for each in same if abs(self.files[each].day - partition_id[1]) <= 2}
        return bool(self.of_amount(same, NEGATIVE, UNUSUAL, HUGE))

    def blocking(self):
        """Return the files on which a product failed its audit in the last run, and that nobody has let through."""
        return {
            each: partition_id
            for partition_id, due in self.stopped.items()
            if partition_id[0] in BLOCKS_ON
            and due == self.due(partition_id)
            and partition_id[1] in (0, *map(self.day_of, due))
            if not self.quarantined(partition_id)
            for each in self.of_amount(due - self.rows.get(partition_id, set()), BLOCKS_ON[partition_id[0]])
            - self.waived
            if self.files[each].day == partition_id[1]
        }

    def day_of(self, file):
        return self.files[file].day

    def fair_labels(self, partition_id, rows):
        """Return the labels that would be true of these rows, best first."""
        name = partition_id[0]
        if self.is_doubted(partition_id, rows, surely=True):
            return ["suspect"]
        behind = rows != self.due(partition_id) or bool(self.quarantined(partition_id))
        stopped = self.quarantined(partition_id) or (
            behind and self.stopped.get(partition_id) == self.due(partition_id)
        )
        broke_a_rule = self.of_amount(
            rows, BLOCKS_ON.get(name), *((UNUSUAL, HUGE) if "totals" in upstream_of(name) else ())
        )
        fair = {
            "good": not (stopped or broke_a_rule or rows & self.blocking().keys()),
            "provisional": not stopped and self.has_odd_files(partition_id, rows),
            "stale": behind or self.is_rolled_back(name),
            "suspect": self.is_doubted(partition_id, rows, surely=False),
        }
        return [label for label, is_true in fair.items() if is_true]
