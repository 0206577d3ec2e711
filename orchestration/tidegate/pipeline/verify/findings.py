"""What a verification found."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from tidegate import prose
from tidegate.engines.compare.results import Comparison
from tidegate.engines.errors import EngineError
from tidegate.errors import TidegateError


class Boundary(StrEnum):
    SOURCE = "source to accepted"
    TRANSFORMED = "accepted to transformed"
    PUBLISHED = "transformed to published"
    COPY = "published to copy"
    TASK = "consumer's query"
    REBUILD = "rebuild"


class VerificationOutcome(StrEnum):
    MATCHES = "matches"
    GAP = "gap"
    # It could not be read, or run.
    UNVERIFIED = "unverified"
    # Unverified because nothing says what to expect, or because retention has removed it. These two do not fail.
    UNDECLARED = "undeclared"
    SEALED = "sealed"


@dataclass(frozen=True)
class Explained:
    """A difference that was declared or decided, and how many rows it accounts for."""

    kind: str
    rows: int
    reason: str


@dataclass(frozen=True)
class VerificationFinding:
    boundary: Boundary
    # A feed, product, copy or consumer, and the feed or product whose rows it is about.
    subject: str
    table: str
    outcome: VerificationOutcome
    message: str
    explained: tuple[Explained, ...] = ()
    # For a gap. What was expected is on the left.
    comparison: Comparison | None = None
    # For a wrong copy: the older release whose rows it holds.
    matches_release: int | None = None

    @property
    def fails(self) -> bool:
        return self.outcome in (VerificationOutcome.GAP, VerificationOutcome.UNVERIFIED)


@dataclass(frozen=True)
class Verification:
    id: int
    release: int
    findings: tuple[VerificationFinding, ...]

    @property
    def passed(self) -> bool:
        return not any(finding.fails for finding in self.findings)


@dataclass(frozen=True)
class Check:
    """Makes the findings about one subject at one boundary."""

    boundary: Boundary
    subject: str
    table: str

    def found(self, outcome: VerificationOutcome, message: str, **details: Any) -> VerificationFinding:
        return VerificationFinding(self.boundary, self.subject, self.table, outcome, message, **details)

    def matches(self, message: str, **details: Any) -> VerificationFinding:
        return self.found(VerificationOutcome.MATCHES, message, **details)

    def gap(self, message: str, **details: Any) -> VerificationFinding:
        return self.found(VerificationOutcome.GAP, message, **details)

    def unverified(self, message: str) -> VerificationFinding:
        return self.found(VerificationOutcome.UNVERIFIED, message)

    def run(self, look: Callable[[], list[VerificationFinding]]) -> list[VerificationFinding]:
        """What cannot be read is said to be so, and stops nothing else from being verified."""
        try:
            return look()
        except (TidegateError, EngineError, OSError) as error:
            return [self.unverified(str(error).rstrip(".") + ".")]


def differences(comparison: Comparison) -> str:
    unit = "key" if comparison.key else "row"
    counts = {
        "missing": comparison.missing,
        "extra": comparison.extra,
        "changed": comparison.changed,
        "repeated": comparison.unequal_duplicates,
    }
    columns = {"missing": comparison.missing_columns, "extra": comparison.extra_columns}
    said = [f"{prose.count(number, unit)} {what}" for what, number in counts.items() if number]
    said += [f"column {name} {what}" for what, names in columns.items() for name in names]
    return ", ".join(said)
