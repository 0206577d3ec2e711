"""Where every partition stands, from the ledger alone: no engine, and no change."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.pipeline.build.auditing import RecordedAudits
from tidegate.pipeline.gate.decision import UNAUDITED
from tidegate.pipeline.gate.plan import BuildPlan, Scope, make_plan
from tidegate.pipeline.release.publication import GateDecision, ask_gate, read_facts
from tidegate.storage.context import Context
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.state import LedgerState, read_state


@dataclass(frozen=True)
class Survey:
    state: LedgerState
    plan: BuildPlan
    decision: GateDecision

    @property
    def due(self) -> list[PartitionId]:
        """The partitions that a run would build, audit or release."""
        return self.plan.partition_ids + [
            partition_id
            for partition_id, verdict in self.decision.verdicts.items()
            if not verdict.objections or any(objection.name == UNAUDITED for objection in verdict.objections)
        ]


def survey(tx: Connection, context: Context, scope: Scope, *, retry_crashed: bool = False) -> Survey:
    state = read_state(tx)
    plan = make_plan(tx, context.project, state, scope, retry_crashed=retry_crashed)
    recorded = RecordedAudits(tx, plan.candidates.values())
    return Survey(state, plan, ask_gate(read_facts(tx, context, state, plan, scope), plan, scope, recorded))
