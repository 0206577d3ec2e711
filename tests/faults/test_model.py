"""Random histories, played on the shop and on a reference. All eight promises are checked after each step."""

import csv
import os
import shutil
from datetime import UTC, datetime, timedelta

import duckdb
import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from tests.conftest import copy_of
from tests.faults.reference import Reference
from tests.harness import day
from tests.incidents.support import declare
from tests.pipeline.release.test_release_promises import ledger_rows, stored
from tidegate import clock
from tidegate.storage.records import releases, versions

LAST_DAY = 4
DAYS, PRODUCTS = st.integers(1, LAST_DAY), st.sampled_from(["takings", "two_day_takings"])
RETENTION = "slaProperties: [{property: retention, value: 30, unit: d}]\n"
OUT_OF_REACH = """\
  - name: own_sheet
    type: application
    owner: {name: finance}
    depends_on: [ref('takings')]
    config: {meta: {tidegate: {copy: unplugged/takings.csv, managed: false}}}
"""
ONLY_ADDED_TO = ("audits", "results", "releases", "changes", "events", "input_members", "audit_log", "waivers")


class History(RuleBasedStateMachine):
    def __init__(self, template, folder, tally):
        super().__init__()
        self.shop, self.tally, self.model = copy_of(template, folder), tally, Reference()
        self.model.landed = {(1, ""): (10, True), (2, ""): (20, True)}
        self.model.run()
        self.set_clock(datetime(2026, 5, 6, tzinfo=UTC))
        # By release, the takings and the two-day sums.
        self.releases = {0: ({}, {})}
        self.files, self.rows = stored(self.shop), ledger_rows(self.shop)

    def set_clock(self, moment):
        os.environ[clock.VARIABLE] = moment.isoformat()

    def act(self, *arguments, statuses=(0,)):
        ran = self.shop.cli(*arguments, "--reason", "to see", "--json")
        assert ran.status in statuses, ran.err
        return ran

    @rule(
        number=DAYS,
        name=st.sampled_from(["", "", "-late"]),
        amount=st.sampled_from([7, 30, -50]),
        is_valid=st.sampled_from([True, True, False]),
        then_run=st.booleans(),
    )
    def land(self, number, name, amount, is_valid, then_run):
        self.shop.land(number, amount, suffix=name, state="paid" if is_valid else "lost")
        self.model.landed[number, name] = amount, is_valid
        if then_run:
            self.run()

    @rule()
    def run(self):
        self.shop.run()
        self.model.run()
        if not self.model.holds and all(map(self.model.passes, self.model.days)):
            takings = self.model.published
            assert self.shop.totals("two_day_takings") == {n: takings[n] + takings.get(n - 1, 0) for n in takings}
        before = self.everything()
        self.shop.run()
        assert self.everything() == before, "5. Running it again changes nothing."

    def everything(self):
        delivered = [(self.shop.root / name).stat().st_mtime_ns for name in ("published.duckdb", "exports/takings.csv")]
        return ledger_rows(self.shop), stored(self.shop), delivered

    @rule()
    def backfill(self):
        last = max(number for number, _ in self.model.landed)
        self.shop.backfill("takings", day(1), day(last))
        self.model.backfill(last)

    @rule(product=PRODUCTS)
    def hold(self, product):
        self.act("hold", product)
        self.model.holds.add(product)

    @precondition(lambda self: self.model.holds)
    @rule()
    def resume(self):
        while self.model.holds:
            self.act("resume", self.model.holds.pop())

    @precondition(lambda self: any(self.model.total(number) < 0 for number in self.model.days))
    @rule()
    def waive(self):
        for key in self.act("waive", "takings", "not-negative", statuses=(0, 1)).json.get("partitions", ()):
            assert self.model.total(int(key[-2:])) < 0
            self.model.waivers.add(self.model.inputs(int(key[-2:])))

    @precondition(lambda self: self.model.having("accepted"))
    @rule(data=st.data())
    def find_a_batch_bad(self, data):
        batch = data.draw(st.sampled_from(self.model.having("accepted")))
        self.act("quarantine", "add", batch.id)
        batch.state = "quarantined"

    @precondition(lambda self: self.model.having("quarantined"))
    @rule(data=st.data(), wanted=st.booleans())
    def resolve_a_quarantine(self, data, wanted):
        batch = data.draw(st.sampled_from(self.model.having("quarantined")))
        if not (wanted and batch.is_valid):
            self.act("quarantine", "reject", batch.id)
            batch.state = "rejected"
        elif self.act("quarantine", "release", batch.id, statuses=(0, 1)).status == 0:
            self.model.accept(batch)

    @precondition(lambda self: len(self.releases) > 2)
    @rule()
    def roll_back(self):
        if (ran := self.act("rollback", "takings", statuses=(0, 1))).status == 0:
            self.model.published = dict(self.releases[ran.json["to_release"]][0])
            self.model.holds.add("takings")

    @precondition(lambda self: len(self.releases) > 2)
    @rule(through=st.integers(1, 2))
    def apply_retention(self, through):
        self.set_clock(max(clock.now(), datetime(2026, 5, through, 12, tzinfo=UTC) + timedelta(days=31)))
        ran = self.shop.json("retention")
        expired = {row.id for row in ledger_rows(self.shop)["batches"] if row.original == "expired"}
        for batch in (each for each in self.model.batches if each.id in expired and not each.expired):
            assert clock.now() > datetime(2026, 5, batch.day, tzinfo=UTC) + timedelta(days=31)
            assert batch.state != "quarantined"
            batch.expired = True
        files, rows = stored(self.shop), ledger_rows(self.shop)
        if gone := {name for name in self.files.keys() - files.keys() if not name.endswith(".lease")}:
            assert ran["files"] >= len(gone) and "removed files" in {row.action for row in rows["audit_log"]}
        self.files, self.rows = files, rows

    @invariant()
    def promises(self):
        shop, context = self.shop, self.shop.context()
        takings, sums = shop.totals(), shop.totals("two_day_takings")
        assert takings == self.model.published, "1 and 6. Only what passed or was waived, and nothing past a hold."

        with context.ledger.read() as tx:
            number, by_partition = releases.latest_number(tx), releases.published(tx).get("takings", {})
            inputs = versions.members_of(tx, {entry.basis.inputs for entry in by_partition.values()})
        earlier = self.releases[max(self.releases)][1]
        assert self.releases.setdefault(number, (takings, sums)) == (takings, sums)
        assert self.delivered() == (takings, sums, takings), "2. A release is whole, wherever it is read."
        for n in (n for n in sums if sums[n] != earlier.get(n)):
            assert any(sums[n] == each.get(n, 0) + each.get(n - 1, 0) for each, _ in self.releases.values())
        assert "two_day_takings" not in self.model.holds or sums == earlier or shop.releases()[-1] == "rollback"

        amounts = {batch.id: batch.amount for batch in self.model.batches}
        recorded = {int(key[-2:]): inputs[entry.basis.inputs].batches for key, entry in by_partition.items()}
        assert {n: sum(amounts.get(each, 0) for each in read) for n, read in recorded.items()} == takings, "3."

        files, rows = stored(shop), ledger_rows(shop)
        assert self.files.items() <= files.items(), "4. Evidence is never overwritten."
        assert all(row in rows[table] for table in ONLY_ADDED_TO for row in self.rows[table][-50:])
        assert {row.id: row.state for row in rows["batches"][1:]} == {b.id: b.state for b in self.model.batches}
        self.files, self.rows = files, rows

        closing = shop.cli("incident", "close", 1, "--json")
        proofs = {each["subject"]: each["message"] for each in closing.json["left"] if each["condition"] == "proof"}
        assert closing.status == 1 and "own_sheet" in proofs, "8. No green run closes an incident."
        found = ledger_rows(shop)["verification_findings"]
        assert {row.outcome for row in found if row.subject == "own_sheet"} == {"unverified"}, "7. Unknown is said."
        self.tally("steps of random histories")

    def delivered(self):
        with duckdb.connect(self.shop.root / "published.duckdb", read_only=True) as db:
            tables = [
                dict(db.execute(f"select day(day), total from {name}").fetchall())
                for name in ("takings", "two_day_takings")
            ]
        lines = csv.DictReader(self.shop.read("exports/takings.csv").splitlines())
        return *tables, {int(line["day"][-2:]): float(line["total"]) for line in lines}

    def teardown(self):
        findings = self.shop.json("verify", "takings", "--rebuild")["findings"]
        shutil.rmtree(self.shop.root)
        assert [each for each in findings if each["outcome"] == "gap"] == [], "3. Every version can be rebuilt."
        self.tally("random histories")


def test_every_history_keeps_the_promises(empty_shop, tmp_path_factory, monkeypatch, sized, tally, seed):
    monkeypatch.setenv(clock.VARIABLE, "2026-05-05T06:00Z")
    for contract in ("receipts", "takings"):
        empty_shop.append(f"contracts/{contract}.odcs.yaml", RETENTION)
    empty_shop.append("dbt_project/models/schema.yml", OUT_OF_REACH)
    empty_shop.land(1, 10)
    empty_shop.land(2, 20)
    empty_shop.run()
    declare(empty_shop)
    template = copy_of(empty_shop.root, tmp_path_factory.mktemp("template"))

    @hypothesis.seed(seed)
    def history():
        made = History(template.root, tmp_path_factory.mktemp("history"), tally)
        made.shop.cli("deliver")
        return made

    settings = hypothesis.settings(
        max_examples=sized(1, 6),
        stateful_step_count=sized(12, 25),
        deadline=None,
        database=None,
        # Each step takes a second, so shrinking would take hours. The failing history is printed as it is.
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    run_state_machine_as_test(history, settings=settings)
