"""The question that `impact` is asked, and its answer, as frozen values."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import NamedTuple

from tidegate.project.partitions import Period

EVER = datetime(1, 1, 2, tzinfo=UTC)


@dataclass(frozen=True)
class ImpactQuery:
    """What is bad. Each part that is given narrows it."""

    dataset: str | None = None
    # Of another tool's dataset, where its name alone is not enough.
    namespace: str | None = None
    column: str | None = None
    batches: tuple[int, ...] = ()
    # Tidegate's version numbers, or another tool's dataset versions.
    versions: tuple[str, ...] = ()
    # The first and the last partition.
    first: str | None = None
    last: str | None = None
    # When the bad data was landed, built or written.
    written: Period = Period()


class Basis(StrEnum):
    """How it is known, from strongest to weakest."""

    OBSERVED = "observed"
    DECLARED = "declared"
    UNKNOWN = "unknown"

    def weaker(self, other: "Basis") -> "Basis":
        return max(self, other, key=list(Basis).index)


class Span(NamedTuple):
    """Without an end, it still lasts."""

    since: datetime
    until: datetime | None = None

    def holds(self, moment: datetime) -> bool:
        return self.since <= moment and (self.until is None or moment <= self.until)


def merged(spans: Iterable[Span]) -> tuple[Span, ...]:
    found: list[Span] = []
    for span in sorted(spans, key=lambda span: span.since):
        if not found or not found[-1].holds(span.since):
            found.append(span)
        elif (until := found[-1].until) is not None:
            found[-1] = Span(found[-1].since, span.until and max(until, span.until))
    return tuple(found)


@dataclass(frozen=True)
class BadVersion:
    product: str
    partition: str
    version: int
    # None stands for all of them.
    columns: tuple[str, ...] | None
    # Empty if it never got past the gate.
    published: tuple[Span, ...]
    # A later version with the same rows, built without the bad data.
    same_rows_as: int | None = None


@dataclass(frozen=True)
class OwnerAnswer:
    confirmed: bool
    actor: str
    reason: str
    at: datetime


@dataclass(frozen=True)
class Reader:
    name: str
    # copy, exposure, added, job or dataset.
    kind: str
    basis: Basis
    owner: str | None
    # What it got the data from.
    reads: tuple[str, ...]
    # When it held bad data. For a job, its first to its last run that read some; if only declared, when it could have.
    spans: tuple[Span, ...]
    versions: tuple[int, ...] = ()
    runs: tuple[str, ...] = ()
    columns: tuple[str, ...] | None = None
    answer: OwnerAnswer | None = None

    @property
    def denied(self) -> bool:
        return self.answer is not None and not self.answer.confirmed


@dataclass(frozen=True)
class Impact:
    origin: ImpactQuery
    batches: tuple[int, ...]
    versions: tuple[BadVersion, ...]
    readers: tuple[Reader, ...]
    # From which feed or product to which product the bad data went.
    flows: tuple[tuple[str, str], ...]
    # What lineage cannot see. It is never empty.
    unknown: tuple[str, ...]
