"""What an action has yet to achieve for readers. A step is done when its effect is."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from tidegate import prose
from tidegate.incidents.consumers import copy_wording
from tidegate.incidents.consumers.copy_exposure import CopyExposure, copy_exposures
from tidegate.incidents.facts.case import Case
from tidegate.incidents.playbooks.definition import PlaybookAction
from tidegate.next_action import NextAction
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.delivery.deliver import behind
from tidegate.pipeline.delivery.records import DeliveryState, last_attempt
from tidegate.pipeline.delivery.targets import delivered_to
from tidegate.storage.context import Context
from tidegate.storage.records.incidents import TimelineEntry, Topic

_TAKING_AWAY = (PlaybookAction.WITHDRAW, PlaybookAction.SERVE_EARLIER)
# These change no row and no label.
_UNSEEN = (PlaybookAction.PAUSE, PlaybookAction.TRACE, PlaybookAction.RESTATE, PlaybookAction.CLOSE)


@dataclass(frozen=True)
class Unfinished:
    subject: str
    message: str
    # A delivery failed, where otherwise a rule or a decision stands in the way.
    failed: bool = False


@dataclass(frozen=True)
class Effects:
    context: Context
    case: Case

    @cached_property
    def exposures(self) -> list[CopyExposure]:
        return copy_exposures(self.context, self.case)

    def unfinished(self, action: PlaybookAction) -> list[Unfinished]:
        """Return what is left in the warehouse and the managed copies. Tidegate can change no other."""
        if action is PlaybookAction.STOP_DELIVERY:
            return list(self._unstopped())
        if action in _UNSEEN:
            return []
        left = {each.subject: each for each in self._undelivered}
        if action in _TAKING_AWAY:
            left |= {each.subject: each for each in self._keeping(set(left))}
        return list(left.values())

    def still_published(self) -> list[str]:
        partition_ids = (
            (bad.product, bad.partition) for bad in self.case.reach.wrong if bad.published[-1].until is None
        )
        return [prose.subject(*partition_id) for partition_id in partition_ids]

    def chosen(self) -> TimelineEntry | None:
        """Return the latest choice of containment since the incident was last opened."""
        entries = (entry for entry in reversed(self.case.entries(Topic.CONTAINMENT)) if entry.id > self.case.round)
        return next(entries, None)

    @cached_property
    def _undelivered(self) -> list[Unfinished]:
        tables, late = set(self.case.incident.tables), {target.name for target in behind(self.context)}
        found = []
        with self.context.ledger.read() as tx:
            for name in (each.name for each in delivered_to(self.context) if tables.intersection(each.products)):
                done = last_attempt(tx, name, DeliveryState.DONE)
                if name in late:
                    found.append(Unfinished(name, f"{name} has not been written. Run: {NextAction('deliver')}", True))
                elif done and done.hook_due and done.hook_error:
                    found.append(Unfinished(name, f"The hook of {name} has failed. Run: {NextAction('deliver')}", True))
        return found

    def _keeping(self, undelivered: set[str]) -> Iterator[Unfinished]:
        """A copy keeps its rows by right once somebody has decided so."""
        context, case = self.context, self.case
        for each in (each for each in self.exposures if each.managed and not each.is_clear and not case.is_absence):
            with context.ledger.read() as tx:
                last = {one.partition: one.choice for one in resend_decisions.of_copies(tx, [each.name])}.values()
            if resend_decisions.ResendChoice.KEEP not in last or resend_decisions.ResendChoice.PENDING in last:
                said = f"{copy_wording.holding(context, case, each)} {copy_wording.remedy(context, case, each)}"
                yield Unfinished(each.name, said, each.name in undelivered)

    def _unstopped(self) -> Iterator[Unfinished]:
        copies, tables = self.context.project.copies, set(self.case.incident.tables)
        held = [copies[hold.subject] for hold in self.case.state.holds if hold.subject in copies]
        own = [copy for copy in held if tables.intersection(copy.products)]
        if not self.case.correction.done and not any(copy.managed for copy in own):
            for name in dict.fromkeys(copy.name for copy in own):
                gate = NextAction("gate", copies[name].product, copy=name)
                said = f"Tidegate does not write {name}, so its hold stops only a job that asks `{gate}`."
                yield Unfinished(name, f"{said} Ask its owner to stop, or withdraw the bad rows.")
