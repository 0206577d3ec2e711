"""What the ledger holds, as frozen values."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from tidegate.project.contracts.rules import MONITORS, Group, Severity
from tidegate.storage.store.files import EXPIRED

# The context of a batch that is not read until its partition begins.
EARLY = "early"


class Outcome(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    ERRORED = "errored"
    SKIPPED = "skipped"


class BatchState(StrEnum):
    ACCEPTED = "accepted"
    QUARANTINED = "quarantined"
    SUPERSEDED = "superseded"
    REJECTED = "rejected"


class Label(StrEnum):
    """From best to worst."""

    GOOD = "good"
    PROVISIONAL = "provisional"
    STALE = "stale"
    SUSPECT = "suspect"
    WITHDRAWN = "withdrawn"


class Caveat(StrEnum):
    """Why something went through without a clean pass."""

    WARNING = "warning"
    WAIVER = "waiver"


class ReleaseKind(StrEnum):
    PUBLICATION = "publication"
    RESTATEMENT = "restatement"
    ROLLBACK = "rollback"
    WITHDRAWAL = "withdrawal"
    # It changes no partition. Its number follows those that a restore undid, so that none is used twice.
    RESTORE = "restore"


@dataclass(frozen=True)
class Result:
    """One rule's outcome. `message` can quote data, so it is kept in the store, as are the `failing` rows."""

    rule: str
    group: Group
    severity: Severity
    outcome: Outcome
    column: str | None = None
    failed_rows: int = 0
    expected: str = ""
    actual: str = ""
    dimension: str | None = None
    message: str = ""
    failing: str | None = None
    # For a monitor's finding: its figure over time, as JSON. It is kept with the message.
    chart: str = ""

    @property
    def is_finding(self) -> bool:
        """A monitor found something, even if that has since been answered or explained."""
        return self.group is Group.MONITORS and self.rule != MONITORS

    @property
    def blocks(self) -> bool:
        return self.severity is Severity.ERROR and self.outcome is not Outcome.PASSED

    @property
    def warns(self) -> bool:
        return self.severity is Severity.WARNING and self.outcome is not Outcome.PASSED


@dataclass(frozen=True)
class Batch:
    id: int
    feed: str
    partition: str
    name: str
    sha256: str
    original: str
    state: BatchState
    landed_at: datetime
    # Missing if the file could not be read.
    rows: str | None = None
    row_count: int | None = None
    # The latest judgement, and a fingerprint of all that it looked at besides the file.
    audit_id: int | None = None
    context: str = ""
    caveat: Caveat | None = None
    # A person found it bad after it was accepted.
    found_bad: bool = False
    # Rows that broke a rule and were left out of `rows`.
    rejected: str | None = None
    rejected_count: int = 0
    # The version of the contract that judged it.
    contract_version: str = ""
    # The time of its newest row, where the contract names a column for that.
    newest_at: datetime | None = None
    accepted_at: datetime | None = None

    @property
    def expired(self) -> bool:
        """Retention has removed its files. It still counts as having arrived."""
        return self.original == EXPIRED

    @property
    def is_early(self) -> bool:
        """When it was last judged, its partition had not begun."""
        return self.context == EARLY


@dataclass(frozen=True)
class Version:
    id: int
    product: str
    partition: str
    # Missing if dbt could not build it.
    rows: str | None
    row_count: int
    # Fingerprints: of its rows, of all its inputs, of the inputs whose change calls for a rebuild, of its code and
    # contract, and of the tables that only its dbt tests read.
    digest: str
    inputs: str
    triggers: str
    code: str
    tested_against: str
    project: str
    built_at: datetime
    # When the gate last let it through.
    passed_at: datetime | None = None
    caveat: Caveat | None = None
    # Under `compensate`: the version that readers had, and its rows with the adjustments that net to this one's.
    follows: int | None = None
    adjusted: str | None = None
    adjusted_count: int | None = None

    @property
    def expired(self) -> bool:
        return self.rows == EXPIRED


@dataclass(frozen=True)
class Published:
    """`basis` is the latest build to give the same rows as `version`: its inputs are what those rows stand on now."""

    version: Version
    basis: Version
    release: int
    label: Label = Label.GOOD
    label_reason: str = ""
    # It, or something that it is built from, broke a rule that only warns. A worse label can hide that.
    warned: bool = False


@dataclass(frozen=True)
class Withdrawn:
    """A partition that readers no longer get, and the version that they had."""

    version: Version
    release: int
    reason: str


@dataclass(frozen=True)
class Release:
    id: int
    kind: ReleaseKind
    made_at: datetime
    actor: str
    reason: str
    run: str
    project: str


@dataclass(frozen=True)
class Change:
    """One partition's part in a release. Without a version, the release took the partition away."""

    release_id: int
    product: str
    partition: str
    version_id: int | None
    label: Label
    warned: bool = False


@dataclass(frozen=True)
class Hold:
    id: int
    subject: str
    reason: str
    actor: str
    placed_at: datetime


@dataclass(frozen=True)
class Waiver:
    """A waiver's cover of one partition, for as long as what failed has the fingerprint `inputs`."""

    id: int
    product: str
    rule: str
    partition: str
    inputs: str
    reason: str
    actor: str
    granted_at: datetime


@dataclass(frozen=True)
class Miss:
    """A service level that is being missed. It ends when it no longer is."""

    subject: str
    kind: str
    partition: str
    message: str
    since: datetime
    id: int = 0


@dataclass(frozen=True)
class Event:
    id: int
    at: datetime
    actor: str
    run: str
    kind: str
    subject: str
    partition: str
    batch_id: int | None
    reason: str
