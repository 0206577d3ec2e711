"""What a run or a backfill did."""

from dataclasses import dataclass, field

from tidegate.operations.runs.requests import RunRequest
from tidegate.pipeline.delivery.deliver import Delivery
from tidegate.pipeline.delivery.resend_decisions import Resend
from tidegate.pipeline.release.survey import GateDecision
from tidegate.storage.ledger.types import Batch, Miss
from tidegate.storage.records.restatements import Restatement, RestatementState


@dataclass(frozen=True)
class RunReport:
    request: RunRequest
    decision: GateDecision
    # New or newly accepted, as they stood when the run ended.
    taken: list[Batch] = field(default_factory=list)
    # Unresolved within the request, whenever they landed.
    quarantined: list[Batch] = field(default_factory=list)
    deliveries: list[Delivery] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Sources that could not be read.
    errors: list[str] = field(default_factory=list)
    misses: list[Miss] = field(default_factory=list)
    # What copies with side effects are not sent until somebody decides.
    pending: list[Resend] = field(default_factory=list)

    @property
    def waiting(self) -> Restatement | None:
        """The restatement that it left for `publish`."""
        return next((each for each in self.decision.restatements if each.state is RestatementState.WAITING), None)

    @property
    def data_said_no(self) -> bool:
        refused = any(verdict.objections for verdict in self.decision.verdicts.values())
        return refused or (bool(self.quarantined) and not self.request.scope.backfill)
