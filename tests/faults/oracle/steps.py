"""What producers, on-call and consumers do to the market, each chosen at random."""

import hashlib
from dataclasses import dataclass, field
from functools import partial
from random import Random

from tests.faults.oracle.truth import DAYS, FEED_OF, Doubt, File, Truth
from tests.harness import day
from tests.market.market import DAILY, FINE, HUGE, NEGATIVE, PRODUCTS, UNREADABLE, UNUSUAL, number_of

COPIES = ("totals_export", "own_sheet")
CONTAINMENTS = ("pause", "withdraw", "serve-earlier", "stop-delivery", "quarantine")


@dataclass
class Steps:
    """A step returns nothing if it cannot be taken now. Otherwise it says what it did."""

    truth: Truth
    random: Random
    has_run: bool = False
    # The incident whose bad rows a command has just claimed to have taken from readers.
    claims_removal: int | None = None
    # The steps that go with the last one, such as the run that follows a file.
    planned: list = field(default_factory=list)

    def take(self):
        self.has_run, self.claims_removal = False, None
        if self.planned:
            return self.planned.pop(0)()
        while not (did := self.random.choices(list(_WEIGHTS), list(_WEIGHTS.values()))[0](self)):
            pass
        return did

    def pick(self, options):
        return self.random.choice(list(options)) if options else None

    def type(self, *arguments, reason=True):
        """A refusal is an answer too. A crash is not."""
        self.ran = ran = self.truth.market.cli(*arguments, *(("--reason", "to see") if reason else ()), "--json")
        assert "Traceback" not in ran.err and "bug" not in ran.err, ran.err
        return f"{' '.join(map(str, arguments))} -> {ran.status} {ran.err.strip()[-120:] if ran.status == 2 else ''}"

    def span(self, name):
        first = self.pick(DAYS)
        last = min(first + self.pick((0, 0, 1)), DAYS[-1])
        return ("--from", day(first), "--to", day(last)) if name in (*DAILY, "sales") else ()

    def put(self, number, suffix, amount):
        truth, file = self.truth, len(self.truth.files) + 1
        truth.files[file] = File("sales" if number else "rates", number, amount)
        path = truth.market.put(file, amount, number, suffix if number else "")
        truth.landed[hashlib.sha256(path.read_bytes()).hexdigest()] = file
        return f"land file {file} ({amount}) as {path.name}"

    def land(self):
        amount = self.random.choices((FINE, NEGATIVE, UNUSUAL, HUGE, UNREADABLE), (8, 4, 1, 1, 2))[0]
        self.planned += [self.run] * (self.random.random() < 0.8)
        return self.put(self.pick((0, *DAYS)), self.pick(("", "", "", "-late")), amount)

    def correct(self):
        """Replace a file that is stopped or that somebody calls bad."""
        truth = self.truth
        bad = {each for number in truth.open for doubt in truth.declared.get(number, ()) for each in doubt.files}
        wrong = [
            each
            for each in truth.batches
            if each["state"] == "quarantined"
            or (each["state"] == "accepted" and (each["file"] in bad or truth.files[each["file"]].amount != FINE))
        ]
        if batch := self.pick(wrong):
            self.planned += [self.run] * (self.random.random() < 0.8)
            return self.put(number_of(batch["partition"]), "-late" * ("-late" in batch["name"]), FINE)
        return None

    def run(self):
        self.truth.market.run()
        self.has_run = True
        return "run"

    def backfill(self):
        name = self.pick(PRODUCTS)
        self.truth.market.backfill(name, *self.span(name)[1::2])
        return f"backfill {name}"

    def hold(self):
        return self.type("hold", self.pick((*PRODUCTS, "sales", "totals_export", "totals_export")))

    def resume(self):
        return (hold := self.pick(self.truth.holds)) and self.type("resume", hold["subject"])

    def waive(self):
        truth = self.truth
        if not (blocking := truth.blocking()):
            return None
        name = self.pick(sorted(blocking.values()))[0]
        rule = "amount.maximum" if name == "two_days" else "amount.minimum"
        if truth.siblings_wait and self.random.random() < 0.2:
            name, rule = "price_list" if name == "prices" else "totals", "sibling"
        did = self.type("waive", name, rule)
        # It stands even if a copy could not be written afterwards.
        if "waiver" in self.ran.json:
            days = {number_of(key) for key in self.ran.json["partitions"]}
            files = {each for number in days for each in truth.due((name, number))}
            (truth.published_alone if rule == "sibling" else truth.waived).update(files)
        return did

    def find_a_batch_bad(self):
        batch = self.pick([each for each in self.truth.batches if each["state"] == "accepted"])
        return batch and self.type("quarantine", "add", batch["id"])

    def resolve_a_quarantine(self):
        batch = self.pick([each for each in self.truth.batches if each["state"] == "quarantined"])
        return batch and self.type("quarantine", self.pick(("reject", "release")), batch["id"])

    def take_back(self):
        name = self.pick(("totals", "totals", "orders", "price_list"))
        return (
            self.type("rollback", name) if self.random.random() < 0.5 else self.type("withdraw", name, *self.span(name))
        )

    def suspect(self):
        if in_force := self.pick([each for each in self.truth.done["suspicions"] if not each["lifted_at"]]):
            return self.type("suspect", in_force["product"], "--lift")
        name = self.pick(PRODUCTS)
        return self.type("suspect", name, *self.span(name))

    def switch_the_share(self):
        is_down = (self.truth.market.root / "share").is_file()
        if not is_down and self.random.random() < 0.6:
            return None
        self.truth.market.mount_share(is_down)
        self.truth.share_was_down = True
        return f"the share is {'back' if is_down else 'down'}"

    def deliver(self):
        did = self.type("deliver", reason=False)
        self.truth.share_was_down &= self.ran.status != 0
        return did

    def refresh_own_sheet(self):
        self.truth.market.refresh_own_sheet()
        return "own_sheet is refreshed"

    def verify(self):
        return self.type("verify", "--copy", self.pick(COPIES), reason=False)

    def declare(self):
        truth, name = self.truth, self.pick(("totals", "totals", "totals", "sales", "sales", "orders", "price_list"))
        if sum(number in truth.declared for number in truth.open) > 1:
            return None
        span = self.span(name)
        days = range(number_of(span[1]), number_of(span[3]) + 1) if span else (0,)
        if name in FEED_OF:
            doubts = [Doubt(name, number, frozenset(truth.rows.get((name, number), ()))) for number in days]
        else:
            read = {each for files in truth.rows.values() for each in files if truth.files[each].feed == name}
            doubts = [Doubt(name, 0, frozenset(each for each in read if truth.day_of(each) in days))]
        what = ("--class", self.pick(("wrong-value", "duplicate")), "--title", "It looks wrong")
        did = self.type("incident", "open", "--product", name, *span, *what, "--release", truth.release, reason=False)
        if "id" in self.ran.json:
            truth.declared.setdefault(self.ran.json["id"], []).extend(doubts)
        return did

    def incident(self):
        """Mostly one that a person declared."""
        declared = [number for number in self.truth.open if number in self.truth.declared]
        return self.pick(declared if self.random.random() < 0.8 else self.truth.open)

    def contain(self):
        if not (number := self.incident()):
            return None
        choice = self.pick(CONTAINMENTS)
        did = self.type("incident", "contain", number, choice, reason=False)
        self.claims_removal = number if (choice, self.ran.status) == ("withdraw", 0) else None
        return did

    def follow_the_playbook(self):
        if not (number := self.incident()):
            return None
        self.type("incident", "next", number, reason=False)
        step = (self.ran.json["next"] or {}).get("step")
        if step == "cause":
            return self.type("incident", "cause", number, "A till sent the wrong file.", reason=False)
        if step == "fix":
            return self.type("incident", "done", number, step)
        if step in ("agree", "close"):
            return self.agree_and_close(number)
        choice = self.pick(("pause", "withdraw")) if step == "contain" else None
        options = ("--choose", choice) if choice else ("--approve", step) if step == "publish" else ()
        did = self.type("incident", "run", number, *options, reason=False)
        self.claims_removal = number if (choice, self.ran.status) == ("withdraw", 0) else None
        return did

    def agree_and_close(self, number=None):
        if not (number := number or self.incident()):
            return None
        incident = partial(self.type, "incident", reason=False)
        self.planned += [self.refresh_own_sheet] * (self.random.random() < 0.7)
        # Owners agree without looking, so only the proof stands between a wrong copy and closure.
        self.planned += [partial(incident, "sign-off", number, each, "--retried") for each in COPIES]
        self.planned.append(partial(incident, "close", number))
        return incident("unknown", number, "--owner", "finance", "--next-check", "2099-01-01")

    def dismiss(self):
        return (number := self.pick(self.truth.open)) and self.type("incident", "dismiss", number)

    def reopen(self):
        number = self.pick([each for each in self.truth.declared if each not in self.truth.open])
        return number and self.type("incident", "reopen", number)


_WEIGHTS = {
    Steps.land: 7,
    Steps.correct: 7,
    Steps.run: 5,
    Steps.backfill: 1,
    Steps.hold: 3,
    Steps.resume: 10,
    Steps.waive: 5,
    Steps.find_a_batch_bad: 2,
    Steps.resolve_a_quarantine: 8,
    Steps.take_back: 3,
    Steps.suspect: 3,
    Steps.switch_the_share: 6,
    Steps.deliver: 2,
    Steps.refresh_own_sheet: 2,
    Steps.verify: 3,
    Steps.declare: 5,
    Steps.contain: 5,
    Steps.follow_the_playbook: 14,
    Steps.agree_and_close: 3,
    Steps.dismiss: 2,
    Steps.reopen: 1,
}
