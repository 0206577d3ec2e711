"""What the shop's takings have to be, in as few lines as will say it. It imports nothing of Tidegate."""

from dataclasses import dataclass, field


@dataclass(eq=False)
class Batch:
    id: int
    day: int
    name: str
    amount: int
    is_valid: bool
    state: str = "quarantined"
    expired: bool = False


@dataclass
class Reference:
    # By day and name: the amount, and whether the file keeps its contract.
    landed: dict = field(default_factory=dict)
    batches: list = field(default_factory=list)
    holds: set = field(default_factory=set)
    # Days, each with the batches that it had then.
    waivers: set = field(default_factory=set)
    published: dict = field(default_factory=dict)

    def having(self, state, day=None):
        return [each for each in self.batches if each.state == state and day in (None, each.day)]

    def total(self, day):
        return sum(each.amount for each in self.having("accepted", day))

    def inputs(self, day):
        return day, frozenset(each.id for each in self.having("accepted", day))

    @property
    def days(self):
        known = [each.day for state in ("accepted", "quarantined") for each in self.having(state)]
        return range(1, max([*known, *self.published]) + 1)

    def take_in(self, last_day=99):
        for (day, name), content in sorted(self.landed.items(), key=lambda item: "{}{}.csv".format(*item[0])):
            own = [each for each in self.batches if (each.day, each.name) == (day, name)]
            if day <= last_day and not (own and (own[-1].amount, own[-1].is_valid) == content):
                # The branches are batch 1.
                self.batches.append(batch := Batch(len(self.batches) + 2, day, name, *content))
                self._supersede(batch, ["quarantined"])
                if batch.is_valid:
                    self.accept(batch)

    def accept(self, batch):
        self._supersede(batch, ["accepted", "quarantined"])
        batch.state = "accepted"

    def _supersede(self, batch, states):
        for other in self.batches:
            if other is not batch and (other.day, other.name) == (batch.day, batch.name) and other.state in states:
                other.state = "superseded"

    def is_ready(self, day):
        accepted = self.having("accepted", day)
        return bool(accepted) and not self.having("quarantined", day) and not any(each.expired for each in accepted)

    def passes(self, day):
        excused = self.total(day) >= 0 or self.inputs(day) in self.waivers
        return self.is_ready(day) and excused and "takings" not in self.holds

    def run(self):
        self.take_in()
        self.published |= {day: self.total(day) for day in self.days if self.passes(day)}

    def backfill(self, last_day):
        self.take_in(last_day)
        if not self.holds and all(map(self.passes, days := range(1, last_day + 1))):
            self.published |= {day: self.total(day) for day in days}
