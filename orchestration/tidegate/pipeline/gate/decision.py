"""The gate: every reason not to publish a candidate. Pure, so that it can be asked anywhere and tested alone."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from tidegate import digests, prose
from tidegate.next_action import NextAction
from tidegate.pipeline.gate import breaking_changes, version_policies
from tidegate.pipeline.gate.breaking_changes import CONTRACT
from tidegate.pipeline.gate.inputs import ProjectedState, keys_read, keys_within, same_time
from tidegate.pipeline.gate.plan import is_sealed
from tidegate.pipeline.gate.readiness import OF_FEEDS, UPSTREAM, Objection, Readiness, waiver_for
from tidegate.pipeline.gate.siblings import Siblings, same_input
from tidegate.pipeline.gate.whole_tables import WholeTables, failed_on, whole_tables
from tidegate.project.contracts.rules import Severity
from tidegate.project.contracts.tables import Table
from tidegate.project.project import Product, Project
from tidegate.quality.classification.clearances import CLEARANCE
from tidegate.quality.rules.parts import Files
from tidegate.quality.rules.rule_context import RuleContext, rule_context_for
from tidegate.storage.ledger.types import Outcome, Result, Version, Waiver
from tidegate.storage.records.audits import Audit
from tidegate.storage.records.releases import PartitionId
from tidegate.storage.records.restatements import ExpectedInputs
from tidegate.storage.records.state import LedgerState
from tidegate.storage.records.versions import RecordedInputs

HOLD, INPUTS, TOGETHER, UNAUDITED = "hold", "inputs", "together", "unaudited"
RESTATEMENT, REVISION, WITHDRAWN, SIBLING = "restatement", "revision", "withdrawn", "sibling"
# An objection by any other name is a rule's.
CONDITION_NAMES = frozenset(
    (HOLD, INPUTS, TOGETHER, UNAUDITED, RESTATEMENT, REVISION, WITHDRAWN, SIBLING, CLEARANCE, UPSTREAM, CONTRACT)
).union(OF_FEEDS)

# Gives a version's audit against other rows, or with None that of its own. None if there is no such audit.
AuditSource = Callable[[Version, RuleContext | WholeTables | None], Audit | None]


@dataclass(frozen=True)
class Verdict:
    product: str
    partition: str
    # Missing if it could not be built yet.
    version: Version | None = None
    objections: tuple[Objection, ...] = ()
    audits: tuple[Audit, ...] = ()
    waivers: tuple[Waiver, ...] = ()

    @property
    def partition_id(self) -> PartitionId:
        return self.product, self.partition

    @property
    def is_waiting(self) -> bool:
        """Nothing is wrong with it but what it waits for."""
        return self.version is None or [each.name for each in self.objections] == [SIBLING]

    @property
    def results(self) -> list[Result]:
        return [result for audit in self.audits for result in audit.results]


@dataclass
class GateFacts:
    project: Project
    state: LedgerState
    candidates: Mapping[PartitionId, Version]
    # By product, the code of the last valid project. A slow run may hold older code.
    latest_code: Mapping[str, str]
    # What is due and will not be in this release.
    left_out: set[PartitionId]
    audits: dict[PartitionId, tuple[Audit, ...]] = field(default_factory=dict)
    # By version, what has to be today's in place of its own inputs and code.
    expected_inputs: Mapping[int, ExpectedInputs] = field(default_factory=dict)
    # The partitions that a backfill was asked to rebuild.
    asked_for: Collection[PartitionId] = ()
    for_incident: bool = False
    # For candidates that have waited: the latest release when they were built.
    as_of: int | None = None
    # What each candidate would carry above its product's clearance, in words.
    above_clearance: Mapping[PartitionId, str] = field(default_factory=dict)
    # Only where siblings wait: the versions that failed their audits earlier, and what versions were built from.
    failed_before: Sequence[Version] = ()
    recorded_inputs: RecordedInputs | None = None
    # The candidates that the scan for personal data has no result for.
    unscanned: Collection[PartitionId] = ()
    # By version, for those that monitors may stop: their audit, if there is one.
    monitored: Mapping[int, Audit | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.projected = ProjectedState(self.project, self.state, self.candidates)
        self.readiness = Readiness(self.project, self.state)
        # The candidates whose dbt tests have not been run on the tables as they would be.
        self.untested: set[PartitionId] = set()
        # By product, for the candidates that are still going.
        self.of_contracts: dict[str, Objection | None] = {}
        # By product and in order: what is left out, and what was published while the candidates waited.
        self.left_out_of: dict[str, list[str]] = {}
        self.published_since = {
            name: sorted(
                k for k, entry in own.items() if entry.release > self.as_of and (name, k) not in self.candidates
            )
            for name, own in self.state.published.items()
            if self.as_of is not None
        }
        # By the fingerprint of some inputs, the first of them that stays unpublished.
        self.unpublished_inputs: dict[str, PartitionId | None] = {}

    def begin_round(self) -> None:
        """Forget what followed from the partitions that were left out until now."""
        self.of_contracts.clear()
        self.unpublished_inputs.clear()
        self.left_out_of.clear()
        for name, key in sorted(self.left_out):
            self.left_out_of.setdefault(name, []).append(key)


def objections(candidate: Version, facts: GateFacts) -> list[Objection]:
    """Return every reason not to publish, waived or not; an empty list opens the gate."""
    product = facts.project.products[candidate.product]
    return [objection for condition in CONDITIONS for objection in condition(candidate, product, facts)]


def _rules_passed(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    results = [result for audit in facts.audits[candidate.product, candidate.partition] for result in audit.results]
    blocking = [result for result in results if result.blocks]
    for result in blocking:
        verb = {Outcome.FAILED: "failed", Outcome.ERRORED: "could not be run"}.get(result.outcome, "was not run")
        yield Objection(result.rule, f"{result.rule} {verb}", failed_on(candidate), is_rule=True)
    required = {rule.id for rule in product.table.rules if rule.severity is Severity.ERROR}
    required.add(facts.project.nodes[product.node].rule)
    lacking = required - {result.rule for result in results} or (product.name, candidate.partition) in facts.untested
    unmonitored = candidate.id in facts.monitored and not facts.monitored[candidate.id]
    if unmonitored or (lacking and candidate.rows) or not (candidate.rows or blocking):
        yield Objection(UNAUDITED, "it has not been audited against the data around it yet")


def _within_clearance(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    if words := facts.above_clearance.get((product.name, candidate.partition)):
        yield Objection(CLEARANCE, words)
    if (product.name, candidate.partition) in facts.unscanned:
        why = "the scan for personal data has no result for it"
        yield Objection(UNAUDITED, f"{why}. If the next run has none either, see: {NextAction('verify')}")


def _not_held(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    return holds_on(product, facts)


def holds_on(product: Product, facts: GateFacts) -> Iterator[Objection]:
    for hold in facts.state.holds:
        if hold.subject == product.name or hold.subject in facts.project.ancestors(product.name):
            yield Objection(HOLD, f"{hold.subject} is on hold ({hold.actor}: {hold.reason})")


def _feeds_ready(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    return facts.readiness.objections(product, candidate.partition)


def _inputs_unchanged(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    inputs, code = facts.expected_inputs.get(candidate.id) or (candidate.inputs, candidate.code)
    when = "while it was being built" if facts.as_of is None else "after it was built"
    if facts.projected.inputs(product, candidate.partition).digest != inputs:
        yield Objection(INPUTS, f"its inputs changed {when}")
    if facts.latest_code.get(product.name) != code:
        yield Objection(INPUTS, f"its code or contract changed {when}")
    if not version_policies.adjusts_what_was_read(facts.project, facts.state, candidate):
        yield Objection(INPUTS, f"the published rows that it has to adjust changed {when}")


def _leaves_nothing_behind(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    """While it waited, a run may have built new partitions downstream on the rows that it replaces."""
    before = facts.state.last_read((product.name, candidate.partition))
    if facts.as_of is None or (before and before.digest == candidate.digest):
        return
    for below in (each for each in facts.project.products.values() if product.name in each.upstream):
        for key in facts.published_since.get(below.name, ()):
            if candidate.partition in keys_read(facts.project, below, key, product.name):
                yield Objection(INPUTS, f"{prose.subject(below.name, key)} has since been published on its old rows")
                return


def _not_reserved(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    if waiting := facts.state.reserved.get((product.name, candidate.partition)):
        whose = "" if waiting.incident is None else f" of incident {waiting.incident}"
        yield Objection(RESTATEMENT, f"restatement {waiting.restatement}{whose} is waiting to be published there")


def _revised_on_purpose(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    partition_id, state = (product.name, candidate.partition), facts.state
    is_unasked = candidate.rows and partition_id not in facts.asked_for
    if is_unasked and version_policies.is_revision(facts.project, state, partition_id, candidate):
        locked = version_policies.is_locked(state, partition_id)
        why = f"it is locked through {state.locks[product.name]}" if locked else "its versionPolicy is revise"
        yield Objection(REVISION, f"its rows would change, and {why}")


def _restored_on_purpose(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    """An incident's restatement passes the withdrawal's hold, which must not bring back more than was asked for."""
    partition_id = product.name, candidate.partition
    gone = facts.state.withdrawn.get(partition_id)
    if facts.for_incident and gone and gone.version.digest == candidate.digest and partition_id not in facts.asked_for:
        yield Objection(WITHDRAWN, "the backfill needs it, and would bring back rows that were withdrawn")


def _upstream_published(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    inputs = facts.projected.inputs(product, candidate.partition)
    if inputs.digest not in facts.unpublished_inputs:
        facts.unpublished_inputs[inputs.digest] = next(_unpublished(inputs.upstream, facts), None)
    if first := facts.unpublished_inputs[inputs.digest]:
        yield Objection(UPSTREAM, f"it is built from unpublished rows of {prose.subject(*first)}")


def _unpublished(upstream: Iterable[Version], facts: GateFacts) -> Iterator[PartitionId]:
    for version in upstream:
        partition_id = version.product, version.partition
        published = facts.state.published.get(version.product, {}).get(version.partition)
        if partition_id in facts.left_out and not (published and published.version.digest == version.digest):
            yield partition_id


def _contract_whole(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    for other in facts.project.released_with(product.name):
        keys = same_time(facts.project, product, candidate.partition, other)
        if (stuck := next(keys_within(facts.left_out_of.get(other, ()), keys), None)) is not None:
            yield Objection(TOGETHER, f"its contract releases it with {prose.subject(other, stuck)}, which cannot go")


def _change_allowed(candidate: Version, product: Product, facts: GateFacts) -> Iterator[Objection]:
    if product.name not in facts.of_contracts:
        facts.of_contracts[product.name] = _against_change(product, facts)
    yield from filter(None, [facts.of_contracts[product.name]])


def _against_change(product: Product, facts: GateFacts) -> Objection | None:
    """A partition that stayed behind would show readers the new columns empty."""
    if why := breaking_changes.refusal(product.table, facts.state):
        return Objection(CONTRACT, why)
    if breaking_changes.needs_rebuild(product.table, facts.state.contracts):
        for key in filter(product.table.can_hold, facts.state.published.get(product.name, {})):
            is_going = (product.name, key) in facts.candidates and (product.name, key) not in facts.left_out
            if not is_going and not is_sealed(facts.projected, product, key):
                why = "is stopped" if (product.name, key) in facts.left_out else "is outside the range"
                return Objection(TOGETHER, f"its new columns go out in all partitions at once, and {key} {why}")
    return None


CONDITIONS = (
    _rules_passed,
    _within_clearance,
    _not_held,
    _feeds_ready,
    _inputs_unchanged,
    _leaves_nothing_behind,
    _not_reserved,
    _revised_on_purpose,
    _restored_on_purpose,
    _upstream_published,
    _contract_whole,
    _change_allowed,
)


def decide(facts: GateFacts, audit_of: AuditSource, *, all_or_nothing: bool = False) -> dict[PartitionId, Verdict]:
    """Find the candidates that can go together. Leaving one out can stop others, so repeat until none is stopped."""
    verdicts: dict[PartitionId, Verdict] = {}
    while True:
        going = {
            partition_id: version
            for partition_id, version in facts.candidates.items()
            if partition_id not in facts.left_out
        }
        after = ProjectedState(facts.project, facts.state, going)
        facts.begin_round()
        tested = _whole_table_audits(after, audit_of)
        facts.untested = {partition_id for partition_id, audit in tested.items() if audit is None}
        for partition_id, version in going.items():
            found = (*_audits(version, after, audit_of), tested.get(partition_id), facts.monitored.get(version.id))
            facts.audits[partition_id] = tuple(filter(None, found))
            verdicts[partition_id] = _verdict(version, facts)
        if not any(verdicts[partition_id].objections for partition_id in going):
            verdicts |= _with_failed_siblings(going, verdicts, facts)
        stopped = {partition_id for partition_id in going if verdicts[partition_id].objections}
        if not stopped:
            waiting = {each.product for each in verdicts.values() if each.is_waiting and each.objections}
            return {partition_id: _with_upstream(each, facts, waiting) for partition_id, each in verdicts.items()}
        facts.left_out |= stopped - _lost_their_references(facts.project, [verdicts[each] for each in stopped])
        if all_or_nothing:
            return verdicts


def _lost_their_references(project: Project, stopped: Sequence[Verdict]) -> set[PartitionId]:
    """Return those stopped only by a test that stops the table they refer to. They may pass on its published rows."""

    def as_referred_to(verdict: Verdict) -> set[str]:
        tests = project.products[verdict.product].whole_table_tests
        return {project.nodes[test.node].rule for test in tests if test.refers_to_it}

    def failed(verdict: Verdict) -> set[str]:
        tests = {each.rule: project.nodes[each.node].rule for each in project.products[verdict.product].repeated_tests}
        return {tests.get(objection.name, objection.name) for objection in verdict.objections}

    names = {each.partition_id: failed(each) for each in stopped}
    broken = {name for each in stopped for name in names[each.partition_id] & as_referred_to(each)}
    return {each.partition_id for each in stopped if names[each.partition_id] <= broken - as_referred_to(each)}


def _with_failed_siblings(
    going: Mapping[PartitionId, Version], verdicts: Mapping[PartitionId, Verdict], facts: GateFacts
) -> dict[PartitionId, Verdict]:
    """Stop what new input would change while another product fails its audit on that input."""
    failed = [each for each in facts.failed_before if (each.product, each.partition) not in verdicts]
    failed += [v.version for v in verdicts.values() if v.version and any(each.is_rule for each in v.objections)]
    if not (facts.recorded_inputs and failed and going):
        return {}
    siblings = Siblings(facts.project, facts.state.published, facts.candidates, failed, facts.recorded_inputs)
    found = {}
    for partition_id, version in going.items():
        entry, verdict = facts.state.published.get(version.product, {}).get(version.partition), verdicts[partition_id]
        changes_rows = not entry or entry.version.digest != version.digest
        if changes_rows and (shared := next(siblings.shared(version, entry.basis if entry else None), None)):
            objection = Objection(SIBLING, same_input(*shared), digests.of(version.inputs, version.digest))
            if waiver := waiver_for(facts.state, partition_id, objection):
                found[partition_id] = replace(verdict, waivers=(*verdict.waivers, waiver))
            else:
                found[partition_id] = replace(verdict, objections=(objection,))
    return found


def _with_upstream(verdict: Verdict, facts: GateFacts, waiting: set[str]) -> Verdict:
    """What it is built from may have been stopped in the same round as itself, or later."""
    if not verdict.objections or verdict.version is None or verdict.is_waiting:
        return verdict
    product = facts.project.products[verdict.product]
    if any(each.is_rule for each in verdict.objections) and waiting.intersection(product.upstream):
        # That waits for this one, and is not why this one is stopped.
        return verdict
    own = (objection for objection in verdict.objections if objection.name != UPSTREAM)
    return replace(verdict, objections=(*own, *_upstream_published(verdict.version, product, facts)))


def _whole_table_audits(after: ProjectedState, audit_of: AuditSource) -> dict[PartitionId, Audit | None]:
    products = (after.project.products[name] for name in dict.fromkeys(name for name, _ in after.candidates))
    return {
        (version.product, version.partition): audit_of(version, tables)
        for tables in (whole_tables(after, product) for product in products if product.whole_table_tests)
        for version in tables.candidates
    }


def _audits(version: Version, after: ProjectedState, audit_of: AuditSource) -> Iterable[Audit | None]:
    def whole_table(name: str) -> tuple[Table, Files]:
        return after.project.tables[name], after.whole(name)

    table = after.project.tables[version.product]
    found = [audit_of(version, None)]
    if version.rows and any(rule.looks_around for rule in table.rules):
        others = after.around(version.product, version.partition)
        around = rule_context_for(table, version.partition, others, whole_table, after.state.allowances)
        found.append(audit_of(version, around))
    return found


def _verdict(version: Version, facts: GateFacts) -> Verdict:
    partition_id = version.product, version.partition
    raised = {objection: waiver_for(facts.state, partition_id, objection) for objection in objections(version, facts)}
    in_force = tuple(objection for objection, waiver in raised.items() if waiver is None)
    return Verdict(*partition_id, version, in_force, facts.audits[partition_id], tuple(filter(None, raised.values())))
