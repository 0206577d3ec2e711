"""Whether a partition's inputs are all there and in order. Asked before a build, and again at the gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from tidegate import digests, prose
from tidegate.pipeline.gate import timeliness
from tidegate.pipeline.gate.inputs import ProjectedState, keys_read, keys_within, places_within, same_time, within
from tidegate.project.contracts.tables import Load
from tidegate.project.partitions import WHOLE, KeyRange
from tidegate.project.project import Product, Project
from tidegate.storage.ledger.types import Batch, Waiver
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState

ARRIVED, QUARANTINE, FRESHNESS, UPSTREAM = "arrived", "quarantine", "freshness", "upstream"
OF_FEEDS = (ARRIVED, QUARANTINE, FRESHNESS)


@dataclass(frozen=True)
class Objection:
    # A rule's id, or the name of a gate condition.
    name: str
    message: str
    # A fingerprint of what failed, which a waiver is tied to. Without one it cannot be waived.
    inputs: str | None = None
    is_rule: bool = False


def waiver_for(state: LedgerState, partition_id: PartitionId, objection: Objection) -> Waiver | None:
    return state.waivers.get((*partition_id, objection.name, objection.inputs or ""))


def own_keys(project: Project, product: Product, partition: str, source: str) -> list[str] | None:
    """Return the partitions of `source` that must be there, or None if any one will do."""
    table = project.tables[source]
    if table.grain is None:
        return [WHOLE]
    if product.table.grain is None or table.load is Load.SNAPSHOT:
        return None
    keys = same_time(project, product, partition, source)
    return list(table.grain.keys(max(keys.first, project.first_key(table.grain)), keys.last))


@dataclass
class Readiness:
    project: Project
    state: LedgerState
    _quarantines: dict[PartitionId, Objection | None] = field(default_factory=dict)
    _blocking: dict[object, list[Batch]] = field(default_factory=dict)
    _latest: dict[str, str] = field(default_factory=dict)
    _fingerprints: dict[object, str] = field(default_factory=dict)
    _overdue: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._projected = ProjectedState(self.project, self.state)
        # A batch that came early stops only the partitions of its own time.
        quarantined = self.state.quarantined
        self._stopped = {feed: _in_time(self.project, self.state, held) for feed, held in quarantined.items()}

    def objections(self, product: Product, partition: str) -> Iterator[Objection]:
        """Yield what is wrong with its feeds, waived or not."""
        if quarantine := self._quarantine(product, partition):
            yield quarantine
        absent = [said for feed in product.feeds if (said := self.absent(product, partition, feed))]
        if absent := list(dict.fromkeys([*absent, *self._overdue_in_window(product, partition)])):
            message = f"{' and '.join(absent)} {'has' if len(absent) == 1 else 'have'} not arrived"
            yield Objection(ARRIVED, message, self._fingerprint(product, partition, absent))
        is_newest = self._is_newest_due(product, partition)
        if is_newest and (old := timeliness.too_old_for(self.project, self.state, product)):
            message = " and ".join(f"{feed} is more than {prose.duration(limit)} old" for feed, limit in old.items())
            yield Objection(FRESHNESS, message, self._fingerprint(product, partition, list(old)))

    def unwaived_quarantine(self, product: Product, partition: str) -> list[Batch]:
        objection = self._quarantine(product, partition)
        stands = objection and not waiver_for(self.state, (product.name, partition), objection)
        return self._in_quarantine(product, partition) if stands else []

    def _is_newest_due(self, product: Product, partition: str) -> bool:
        """Older partitions are history, and how recent today's data is has no bearing on them."""
        grain = product.table.grain
        return grain is None or partition >= self.project.calendar.last_whole(grain, self.state.now)

    def _overdue_in_window(self, product: Product, partition: str) -> Iterator[str]:
        for feed in sorted(self.project.ancestors(product.name) & self.project.feeds.keys()):
            if feed not in self._overdue:
                waiting = {batch.partition for batch in self.state.quarantined.get(feed, ())}
                overdue = timeliness.overdue(self.project, self.state, feed)
                self._overdue[feed] = [key for key in overdue if key not in waiting]
            keys = self._still_in_use(feed, keys_read(self.project, product, partition, feed))
            late = (
                key for key in keys_within(self._overdue[feed], keys) if not self._waived_upstream(product, feed, key)
            )
            yield from (prose.subject(feed, key) for key in islice(late, 1))

    def _still_in_use(self, feed: str, keys: KeyRange) -> KeyRange:
        """What lies before the snapshot that is read no longer matters."""
        used = self._projected.batches(feed, keys) if self.project.tables[feed].load is Load.SNAPSHOT else []
        return KeyRange(used[0].partition, keys.last) if used else keys

    def _waived_upstream(self, product: Product, feed: str, key: str) -> bool:
        """What a product reads only through another is settled once that one is let through without it."""
        upstream = self.project.ancestors(product.name)
        return feed not in product.feeds and any(
            waiver.product in upstream and (waiver.rule, waiver.partition) == (ARRIVED, key)
            for waiver in self.state.waivers.values()
        )

    def absent(self, product: Product, partition: str, feed: str) -> str | None:
        # A quarantined batch has arrived; what is wrong with it is said once, as a quarantine.
        keys = keys_read(self.project, product, partition, feed)
        held = [group.get(feed, []) for group in (self.state.accepted, self.state.quarantined)]
        needed = own_keys(self.project, product, partition, feed)
        if needed is None:
            return None if any(places_within(each, keys) for each in (held[0], self._stopped.get(feed, []))) else feed
        missing = [
            key
            for key in needed
            if not (key in keys and any(places_within(group, KeyRange(key, key)) for group in held))
            and not self.state.allowances.excuses(self.project.tables[feed], key)
        ]
        if len(missing) > 1:
            return f"{feed} {missing[0]} (and {len(missing) - 1} more)"
        return prose.subject(feed, missing[0]) if missing else None

    def _quarantine(self, product: Product, partition: str) -> Objection | None:
        if (product.name, partition) not in self._quarantines:
            objection = None
            if found := self._in_quarantine(product, partition) or self._early(product, partition):
                first = f"{prose.subject(found[0].feed, found[0].partition)} is in quarantine (batch {found[0].id})"
                more = f", and {len(found) - 1} more" if len(found) > 1 else ""
                inputs = self._fingerprint(product, partition, [batch.id for batch in found])
                objection = Objection(QUARANTINE, first + more, inputs)
            self._quarantines[product.name, partition] = objection
        return self._quarantines[product.name, partition]

    def _early(self, product: Product, partition: str) -> list[Batch]:
        return [
            batch
            for feed in (product.feeds if product.table.grain else ())
            for batch in within(self.state.quarantined.get(feed, []), same_time(self.project, product, partition, feed))
            if self.project.is_early(feed, batch.partition, self.state.now)
        ]

    def _in_quarantine(self, product: Product, partition: str) -> list[Batch]:
        """Return the quarantined batches in its window, and in those of upstream partitions that have no waiver."""
        if not self.state.quarantined:
            return []
        sources = (*product.feeds, *product.upstream)
        ranges = {name: keys_read(self.project, product, partition, name) for name in sources}
        memo = (product.name, *ranges.values())
        if memo not in self._blocking:
            found: list[Batch] = []
            for feed in product.feeds:
                found += within(self._stopped.get(feed, []), self._still_in_use(feed, ranges[feed]))
            for name in product.upstream:
                upstream = self.project.products[name]
                for key in self._keys_up_to_latest(upstream, ranges[name]):
                    found += self.unwaived_quarantine(upstream, key)
            self._blocking[memo] = list({batch.id: batch for batch in found}.values())
        return self._blocking[memo]

    def _keys_up_to_latest(self, product: Product, keys: KeyRange) -> list[str]:
        grain = product.table.grain
        if grain is None:
            return [WHOLE]
        if product.name not in self._latest:
            self._latest[product.name] = latest_landed(self.project, self.state, product) or ""
        return list(
            grain.keys(max(keys.first, self.project.first_key(grain)), min(keys.last, self._latest[product.name]))
        )

    def _fingerprint(self, product: Product, partition: str, failed: Sequence[object]) -> str:
        feeds = sorted(self.project.ancestors(product.name) & self.project.feeds.keys())
        ranges = tuple((feed, keys_read(self.project, product, partition, feed)) for feed in feeds)
        # Without a window, every partition reads all batches.
        if (memo := (tuple(failed), ranges)) not in self._fingerprints:
            read = [batch.id for feed, keys in ranges for batch in self._projected.batches(feed, keys)]
            self._fingerprints[memo] = digests.of(failed, read)
        return self._fingerprints[memo]


def _in_time(project: Project, state: LedgerState, held: list[Batch]) -> list[Batch]:
    """Return a feed's batches without those that came early, which are the last."""
    end = len(held)
    while end and project.is_early(held[end - 1].feed, held[end - 1].partition, state.now):
        end -= 1
    return held[:end]


def latest_landed(project: Project, state: LedgerState, product: Product) -> str | None:
    """Return the product's partition that holds the latest batch of any feed behind its contract.

    What came early does not count, or every partition up to it would be waited for.
    """
    together = (product.name, *project.released_with(product.name))
    ends = []
    for feed in {name for member in together for name in project.ancestors(member)} & project.feeds.keys():
        for group in (state.accepted, state.quarantined):
            held = _in_time(project, state, group.get(feed, []))
            if (grain := project.tables[feed].grain) and held and held[-1].partition:
                period = project.calendar.period(grain, held[-1].partition)
                ends.append(project.calendar.overlapping(product.table.grain, period).last)
    last = project.last_key(product.name, state.now)
    return max([*ends, *(key for key in state.published.get(product.name, {}) if key <= last)], default=None)
