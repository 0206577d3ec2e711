"""Commands to disturb, each with a project that gives it work, and what comes of it when nothing disturbs it."""

import json
import re
import time
import uuid
from dataclasses import dataclass

from tests.conftest import copy_of
from tests.faults.processes import Command
from tests.faults.reading import views
from tests.harness import Shop, day
from tidegate.pipeline.verify.stored import damaged_files
from tidegate.storage.records import outbox


def _new_and_late_and_bad(shop):
    shop.land(2, 21)
    shop.land(4, 40)
    shop.land(5, 50, state="lost")


def _corrected(shop):
    shop.land(1, 11)
    shop.land(3, 33)


def _waiting(shop):
    _corrected(shop)
    assert shop.backfill("takings", day(1), day(3), publish=False).waiting


def _released(shop):
    _corrected(shop)
    assert shop.run().decision.release


SCENARIOS = {
    "run": (_new_and_late_and_bad, ["run"]),
    "backfill": (_corrected, ["backfill", "takings", "--from", day(1), "--to", day(3)]),
    "publish": (_waiting, ["publish"]),
    "rollback": (_released, ["rollback", "takings", "--reason", "too high"]),
    "erase": (lambda club: None, ["privacy", "erase", "members", "M00001", "--reason", "asked"]),
}


@dataclass
class Trial:
    project: Shop
    product: str
    command: list
    # What its teams' webhook has received.
    received: list

    def views(self):
        return views(self.project, self.product)

    def outcome(self):
        """All that has to be the same in the end, whatever happened on the way."""
        context = self.project.context()
        with context.ledger.read() as tx:
            queued = [message.subject for topic in outbox.OutboxTopic for message in outbox.pending(tx, topic)]
        # A send that is repeated has the same id, and so counts once.
        told = sorted(re.sub(r"\d+", "N", title) for title in {b["id"]: b["title"] for b in self.received}.values())
        batches = [(each["name"], each["state"]) for each in self.project.json("quarantine", "list", "--all")]
        return {
            **self.views(),
            "releases": self.project.releases(),
            "batches": batches,
            "told": told,
            "queued": queued,
            "damaged": damaged_files(context),
            "audit log": self.project.cli("audit", "verify").status,
        }


class Stage:
    def __init__(self, name, template, web, folders):
        prepare, self._command = SCENARIOS[name]
        self._web, self._folders = web, folders
        self._product = "member_visits" if name == "erase" else "takings"
        self._prepared = copy_of(template, folders.mktemp(name))
        self._prepared.cli("deliver")
        prepare(self._prepared)
        undisturbed = self.trial()
        self.before = undisturbed.views()
        command, began = Command(undisturbed.project, *self._command), time.monotonic()
        command.ends_with(0, 1)
        self.seconds, self.boundaries, self.status = time.monotonic() - began, command.boundaries, command.wait()
        undisturbed.project.run()
        self.after = undisturbed.outcome()
        assert all(self.after[view] != state for view, state in self.before.items())
        assert (self.after["queued"], self.after["damaged"], self.after["audit log"]) == ([], {}, 0)

    def trial(self):
        project, hook = copy_of(self._prepared.root, self._folders.mktemp("trial")), uuid.uuid4().hex
        route = json.dumps(self._web.route(hook))
        project.edit("tidegate.yaml", "[console]", f"[{route}]")
        # In its new folder the warehouse is written anew, and then once more, which leaves a spare.
        project.cli("deliver")
        project.cli("deliver", "--again", "the warehouse")
        return Trial(project, self._product, self._command, self._web.got[hook])

    def assert_whole(self, seen):
        """Each view was in the old state and then in the new, and never in another or back in the old."""
        for view, states in seen.items():
            assert set(states) <= {self.before[view], self.after[view]}, view
            assert states == sorted(states, key=lambda state: state != self.before[view]), view
