"""Where every partition stands, from the ledger alone: no engine, and no change."""

from dataclasses import dataclass

from sqlalchemy import Connection

from tidegate.ledger.context import Context
from tidegate.ledger.releases import Slot
from tidegate.ledger.state import State, read_state
from tidegate.publishing.auditing import RecordedAudits
from tidegate.publishing.gate import UNAUDITED
from tidegate.publishing.planning import Plan, Scope, make_plan
from tidegate.publishing.releasing import Decision, ask_gate, read_facts


@dataclass(frozen=True)
class Survey:
    state: State
    plan: Plan
    decision: Decision

    @property
    def due(self) -> list[Slot]:
        """The partitions that a run would build, audit or release."""
        return self.plan.slots + [
            slot
            for slot, verdict in self.decision.verdicts.items()
            if not verdict.objections or any(objection.name == UNAUDITED for objection in verdict.objections)
        ]


def survey(tx: Connection, context: Context, scope: Scope, *, retry_crashed: bool = False) -> Survey:
    state = read_state(tx)
    plan = make_plan(tx, context.project, state, scope, retry_crashed=retry_crashed)
    recorded = RecordedAudits(tx, plan.candidates.values())
    return Survey(state, plan, ask_gate(read_facts(tx, context, state, plan, scope), plan, scope, recorded))
