"""What a status is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from tidegate.next_action import NextAction
from tidegate.pipeline.delivery.targets import DueContent
from tidegate.pipeline.gate.decision import Verdict
from tidegate.pipeline.release.survey import Survey
from tidegate.storage.ledger.types import Batch, Hold, Label, Published
from tidegate.storage.records.incidents import Incident


class PartitionState(StrEnum):
    ACCEPTED = "accepted"
    QUARANTINED = "quarantined"
    PUBLISHED = "published"
    # A run would build or release it.
    DUE = "due"
    WAITING = "waiting"
    BLOCKED = "blocked"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True)
class PartitionStatus:
    """The state says what is happening to it, and the label what readers have meanwhile."""

    table: str
    partition: str
    state: PartitionState
    # Missing where readers have no rows, and nothing has been stopped.
    label: Label | None = None
    label_reason: str = ""
    # What readers have of a product.
    published: Published | None = None
    # A feed's accepted and quarantined batches.
    batches: tuple[Batch, ...] = ()
    # The gate's answer, where a newer version is stopped.
    verdict: Verdict | None = None
    # A hold stands on its table, or upstream.
    held: bool = False
    # Its code or an input without partitions has changed, which rebuilds nothing.
    outdated: bool = False
    # It is provisional for a reason that no person has accepted, so only a reader who opts in may pull it.
    needs_opt_in: bool = False
    # None where there is nothing to read.
    rows: int | None = None

    @property
    def release(self) -> int | None:
        return self.published.release if self.published else None

    @property
    def is_sound(self) -> bool:
        """It may be shown green: it has rows, and nothing stands against them. A provisional label is a caveat only."""
        stopped = self.held or self.state in (PartitionState.QUARANTINED, PartitionState.BLOCKED)
        return self.rows is not None and not stopped and self.label in (Label.GOOD, Label.PROVISIONAL)


@dataclass(frozen=True)
class TableStatus:
    name: str
    is_product: bool
    # In time order.
    partitions: Mapping[str, PartitionStatus]
    # Those on it, and those upstream.
    holds: tuple[Hold, ...]
    # The open ones that cover it.
    incidents: tuple[Incident, ...]

    @cached_property
    def worst(self) -> PartitionStatus | None:
        """The newest of the partitions with the worst label."""
        labelled = [each for each in reversed(list(self.partitions.values())) if each.label]
        return max(labelled, key=lambda each: list(Label).index(each.label or Label.GOOD), default=None)

    @property
    def label(self) -> Label | None:
        return self.worst.label if self.worst else None

    @property
    def is_sound(self) -> bool:
        labelled = [each for each in self.partitions.values() if each.label]
        return bool(labelled) and not self.incidents and all(each.is_sound for each in labelled)


class CopyState(StrEnum):
    # Tidegate wrote what is due, or read it back and found it so.
    CURRENT = "current"
    # Nothing is published for it, or Tidegate only observes.
    NOT_DUE = "not due"
    BEHIND = "behind"
    # By a hold, or until somebody decides about its side effects.
    HELD = "held"
    FAILED = "failed"
    GAP = "gap"
    # It could not be read back.
    UNREADABLE = "unreadable"
    # Its owner writes it, and nobody has read it since its product last changed.
    UNVERIFIED = "unverified"


@dataclass(frozen=True)
class CopyStatus:
    name: str
    products: tuple[str, ...]
    managed: bool
    # What it should hold now, with its labels. For an unmanaged copy, what its owner should take.
    due: DueContent
    state: CopyState
    # The release whose rows it is known to hold.
    release: int | None = None
    # Follows its name in a sentence. It quotes no data, error or person.
    reason: str = ""
    next_action: NextAction | None = None

    @property
    def is_sound(self) -> bool:
        return self.state is CopyState.CURRENT

    @property
    def needs_attention(self) -> bool:
        return self.state not in (CopyState.CURRENT, CopyState.NOT_DUE, CopyState.UNVERIFIED)


@dataclass(frozen=True)
class Status:
    # Zero before the first.
    release: int
    # Feeds, then products, in the order in which they are built.
    tables: Mapping[str, TableStatus]
    # The warehouse, then each copy that has a place.
    copies: Mapping[str, CopyStatus]
    holds: tuple[Hold, ...]
    incidents: tuple[Incident, ...]
    # What it was worked out from. Its state has today's labels.
    survey: Survey
