"""What an operation would do to what readers have, said before it is done. Nothing here writes."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import groupby

from tidegate import clock, prose
from tidegate.grouping import grouped
from tidegate.incidents.facts.case import read_case
from tidegate.incidents.playbooks.definition import PlaybookAction
from tidegate.operations.definitions import containment as stops
from tidegate.operations.definitions import incidents as responses
from tidegate.operations.definitions.daily import Run, Skip
from tidegate.operations.definitions.governance import OverwriteCopies
from tidegate.operations.definitions.monitors import ExpectedOnce, RealFault
from tidegate.operations.definitions.recovery import Deliver, Publish, Resend
from tidegate.operations.execution import UNCHANGED, Call
from tidegate.operations.operation import Input
from tidegate.operations.playbook_runs import containment, runner, steps
from tidegate.operations.result import OperationResult
from tidegate.operations.runs import pipeline_run, requests, restatement_wording, wording
from tidegate.pipeline.delivery import resend_decisions
from tidegate.pipeline.delivery.targets import delivered_to, is_behind, read_due
from tidegate.pipeline.labels.snapshots import current_snapshot
from tidegate.pipeline.release import restate
from tidegate.project.settings.incidents import Containment
from tidegate.storage.context import Context
from tidegate.storage.records import batches, incidents, releases
from tidegate.storage.records.state import active_holds

_NEXT_RUN = "The next run would then publish what was waiting for it"
_NO_OWNER = "no known owner"


def planned(call: Call, given: Input) -> OperationResult:
    lines = Previews(call.context, call.step).lines(given)
    return OperationResult({"effect": lines}, lines, is_preview=True)


@dataclass(frozen=True)
class Previews:
    context: Context
    # Executes an operation's own `--plan`.
    look_up: Callable[[Input], OperationResult]

    def lines(self, given: Input) -> list[str]:
        """There are none for what leaves readers' rows and labels alone. They never quote the reason that is given."""
        return [line for line, _ in groupby(self._lines(given))]

    def _lines(self, given: Input) -> Iterator[str]:
        match given:
            case responses.RunPlaybook():
                yield from self._playbook(given)
            case responses.ContainIncident():
                case = read_case(self.context, given.incident)
                for each in containment.inputs_of(self.context, case, given.choice, given.delivery, given.release):
                    yield from self._contained(each)
            case responses.CloseIncident() | responses.DismissIncident() if type(given) is not responses.ReopenIncident:
                yield from self._ended(given.incident)
            case Publish():
                yield from self._published(given)
            case Run():
                yield from self._run(given)
            case Deliver():
                yield from self._delivered(given.again)
            case Resend(copy_name=str(name), send=bool(send)):
                yield from self._resent(name, send)
            case OverwriteCopies():
                named = prose.some([*["the warehouse"] * given.warehouse, *given.copies]) or "no copy"
                yield f"Would replace {named} with what the ledger has. Rows that only a copy has would be lost."
            case stops.Resume():
                yield from self._resumed(given.product)
            case _ if hasattr(given, "preview"):
                planned = self.look_up(type(given)(**vars(given) | {"preview": True}))
                yield from (line for line in planned.lines if line != UNCHANGED)
                if isinstance(given, stops.Withdraw | stops.RollBack):
                    below = self.context.project.descendants(given.product)
                    yield from self._copies([given.product, *below, *planned.value.get("also", ())])
            case _:
                yield from self._labelled(given)
                yield from self._let_through(given)

    def _labelled(self, given: Input) -> Iterator[str]:
        match given:
            case stops.Suspect(lift=True):
                yield f"Would take the label suspect off {self._range(given.product, given.first, given.last)}."
            case responses.OpenIncident() if given.failure.is_absence:
                return
            case responses.WidenIncident() if given.batches:
                yield from self._suspect_batches(given.batches)
            case responses.OpenIncident() | responses.WidenIncident():
                yield from self._suspect(given.product, given.first, given.last or given.first)
            case stops.Suspect():
                yield from self._suspect(given.product, given.first, given.last)
            case responses.ReopenIncident():
                yield "Would label suspect again whatever is still published of the incident's bad rows."
            case RealFault():
                yield from self._suspect(given.table, given.partition, given.partition)
            case stops.QuarantineBatch() if given.batch.isdecimal() and not given.partition:
                numbers = [int(given.batch), *given.also]
                yield f"Would quarantine batch {prose.some(map(str, numbers))}."
                yield from self._suspect_batches(numbers)
            case stops.QuarantineBatch():
                yield from self._suspect(given.batch, given.partition, given.partition)

    def _let_through(self, given: Input) -> Iterator[str]:
        match given:
            case stops.ReleaseBatch() | stops.RejectBatch():
                with self.context.ledger.read() as tx:
                    batch = batches.get(tx, given.batch)
                named = f"batch {batch.id} ({prose.subject(batch.feed, batch.partition)}, {batch.name})"
                if isinstance(given, stops.RejectBatch):
                    yield f"Would go on without {named}. Its bytes are kept."
                    if self.context.project.is_early(batch.feed, batch.partition, clock.now()):
                        yield "Whatever it gave readers ahead of its time would be taken back."
                    return
                how = "without the rows that break a rule" if given.without_failing_rows else "with all of its rows"
                yield f"Would accept {named}, {how}."
                yield from self._next_run(batch.feed)
            case Skip():
                days = self._range(given.table, given.partition or given.first, given.partition or given.last)
                yield f"Would stop waiting for {days}."
                yield from self._next_run(given.table)
            case stops.Waive():
                yield f"Would let {self._range(given.product, given.first, given.last)} past {given.rule}."
                yield from self._next_run(given.product)
            case ExpectedOnce() | stops.AcceptShift() if not isinstance(given, RealFault):
                yield f"Would let {self._range(given.table, given.partition, given.partition)} through."
                yield from self._next_run(given.table)

    def _contained(self, given: Input) -> Iterator[str]:
        """A hold changes nothing that readers have, but whoever chooses a containment should be told so."""
        if type(given) is stops.Hold:
            held = [given.product, *self.context.project.descendants(given.product)]
            yield f"Would hold {prose.some(held)}. Readers keep the rows that they have, and get no new ones."
        yield from self._lines(given)

    def _playbook(self, given: responses.RunPlaybook) -> Iterator[str]:
        found = runner.playbook_state(self.context, given.incident)
        actions = runner.actions_ahead(found, given.choose, given.approve)
        for action in actions:
            if action is PlaybookAction.PUBLISH and PlaybookAction.RESTATE in actions:
                yield "Would publish the restatement as soon as it is built, because the playbook asks for no approval."
            elif action is PlaybookAction.LABEL_SUSPECT and {Containment.WITHDRAW, Containment.SERVE_EARLIER} & {
                *actions
            }:
                yield "Would label suspect whatever is then left of the bad rows."
            else:
                for each in steps.inputs_of(self.context, found.case, action):
                    # With nothing to label, that step only finishes deliveries, as every step does.
                    if not (action is PlaybookAction.LABEL_SUSPECT and isinstance(each, Deliver)):
                        yield from self._lines(each)

    def _published(self, given: Publish) -> Iterator[str]:
        with self.context.ledger.read() as tx:
            chosen, latest = restate.choose(tx, given.product, given.incident), releases.latest_number(tx)
        if given.discard:
            yield from (f"Would discard restatement {restate.named(each)}. Readers get none of it." for each in chosen)
            return
        for each in chosen:
            yield f"Would publish restatement {restate.named(each)}, if the gate still passes it. It changes:"
            yield from restatement_wording.difference_lines(self.context, each.differences)
            if each.as_of != latest:
                yield f"That was measured against release {each.as_of}, and release {latest} has been made since."
        yield from self._copies({difference.product for each in chosen for difference in each.differences})

    def _run(self, given: Run) -> Iterator[str]:
        project = self.context.project
        work = pipeline_run.find_work(self.context, requests.everything(project, given.first, given.last))
        if landed := [each for each in work.partition_ids if each[0] in project.feeds]:
            yield f"Would check {'; '.join(wording.by_table(landed))}, and publish what passes and is built from it."
        if due := [each for each in work.partition_ids if each[0] in project.products]:
            yield f"Would build {'; '.join(wording.by_table(due))}, and publish what passes."
        if not work.partition_ids:
            yield "No file has landed and no partition is due, by the project as it was last read."
        yield from self._delivered(())

    def _delivered(self, again: Collection[str]) -> Iterator[str]:
        with self.context.ledger.read() as tx:
            snapshot = current_snapshot(tx, self.context.project)
            due = [read_due(tx, target, snapshot) for target in delivered_to(self.context)]
            behind = [each for each in due if each.target.name in again or is_behind(tx, each)]
        yield from (f"Would write {each.target.shown} again, with what is due to it." for each in behind)

    def _resent(self, name: str, send: bool) -> Iterator[str]:
        with self.context.ledger.read() as tx:
            pending = resend_decisions.pending(tx, [name])
        rows = prose.count(sum(each.rows for each in pending), "row") if pending else "the rows"
        what = f"{rows} of {name} that changed or were taken back"
        yield f"Would replace {what}, which sets off its side effects." if send else f"Would leave {what} as they are."

    def _resumed(self, subject: str) -> Iterator[str]:
        with self.context.ledger.read() as tx:
            is_held = any(hold.subject == subject for hold in active_holds(tx))
        if is_held and subject in self.context.project.copies:
            yield f"Would lift the hold on {subject}, which then gets what is published."
        elif is_held:
            yield f"Would lift the hold on {subject}. {_NEXT_RUN}."

    def _ended(self, number: int) -> Iterator[str]:
        with self.context.ledger.read() as tx:
            own = incidents.holds_placed_by(tx, incidents.get(tx, number).id)
            held = dict.fromkeys(hold.subject for hold in active_holds(tx) if hold.id in own)
        if held:
            yield f"The end of the incident would lift its hold on {prose.some(held)}."

    def _range(self, table: str, first: str | None, last: str | None) -> str:
        self.context.project.table(table)
        if first and last:
            return prose.subject(table, prose.span(first, last))
        return prose.subject(table, f"from {first}" if first else f"up to {last}" if last else "")

    def _suspect(self, table: str, first: str | None, last: str | None) -> Iterator[str]:
        return self._suspect_part(table, self._range(table, first, last))

    def _suspect_batches(self, numbers: Collection[int]) -> Iterator[str]:
        with self.context.ledger.read() as tx:
            found = [batches.get(tx, number) for number in numbers]
        for feed, own in grouped(found, lambda each: each.feed).items():
            yield from self._suspect_part(feed, prose.subject(feed, wording.spans(each.partition for each in own)))

    def _suspect_part(self, table: str, subject: str) -> Iterator[str]:
        below = self.context.project.descendants(table)
        built = f", and what {prose.some(below)} took from it" if below else ""
        yield f"Would label {subject} suspect{built}. Published rows stay readable."

    def _next_run(self, table: str) -> Iterator[str]:
        project = self.context.project
        if products := [name for name in (table, *project.descendants(table)) if name in project.products]:
            yield f"{_NEXT_RUN} in {prose.some(products)}."
            yield from self._copies(products)

    def _copies(self, products: Collection[str]) -> Iterator[str]:
        copies = [each for each in self.context.project.copies.values() if not set(products).isdisjoint(each.products)]
        if copies:
            yield f"It is read by: {prose.some(f'{each.name} ({each.owner or _NO_OWNER})' for each in copies)}."
