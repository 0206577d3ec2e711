"""What Dagster should show, worked out from the one status. It imports no Dagster, so a command can ask cheaply."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from tidegate import digests
from tidegate.frontends.dagster.names import GATE_CHECK, as_job
from tidegate.frontends.dagster.sync.evidence import Delivered, Evidence, Judged, ReadBack, read_evidence
from tidegate.operations.runs import wording
from tidegate.pipeline.delivery.targets import WAREHOUSE
from tidegate.pipeline.gate.inputs import keys_read
from tidegate.pipeline.status.reader import read_status
from tidegate.pipeline.status.values import CopyState, CopyStatus, PartitionState, PartitionStatus, Status, TableStatus
from tidegate.project.contracts.rules import Group, Severity
from tidegate.project.partitions import WHOLE, Grain
from tidegate.project.project import Project
from tidegate.storage.context import Context
from tidegate.storage.ledger.types import Label, Outcome

MOST_FINDINGS = 100
Facts = Mapping[str, str | int]


@dataclass(frozen=True)
class PartitionView:
    """One partition of an asset, or all of one that has none. It is green if sound, and else red."""

    sound: bool
    # What its materialisation says. Missing where readers have no rows.
    made: Facts | None = None
    # Its label and the reason, which can change while the rows do not.
    note: Facts = field(default_factory=dict)


@dataclass(frozen=True)
class CheckView:
    passed: bool
    description: str
    # It failed, and bad data is not the cause, or was let through.
    warns: bool = False
    # The batches and versions whose findings and failing rows it lists: those of `group`, or else all that block.
    judged: tuple[Judged, ...] = ()
    group: Group | None = None
    # By partition.
    reasons: tuple[tuple[str, str], ...] = ()
    read_backs: tuple[ReadBack, ...] = ()


@dataclass(frozen=True)
class DagsterView:
    """What is left out has nothing to show, and is grey."""

    # By table and partition.
    tables: Mapping[str, Mapping[str, PartitionView]]
    # By table and the check's name. Each speaks of all partitions that stand.
    checks: Mapping[str, Mapping[str, CheckView]]
    # By product, the partitions for which its dbt models have run.
    built: Mapping[str, Sequence[str]]
    # The warehouse and the managed copies.
    targets: Mapping[str, PartitionView]
    copy_checks: Mapping[str, CheckView]
    project: str

    @property
    def digest(self) -> str:
        return digests.of(repr(self))


def read_view(context: Context) -> DagsterView:
    with context.ledger.read() as tx:
        status = read_status(tx, context)
        return view_of(context.project, status, read_evidence(tx, status))


def view_of(project: Project, status: Status, evidence: Evidence) -> DagsterView:
    tables, checks, built = {}, {}, {}
    for name, table in status.tables.items():
        grain = project.tables[name].grain
        tables[name] = {key: cell for key, each in table.partitions.items() if (cell := _cell(table, each, grain))}
        checks[name] = dict(_rule_checks(table, evidence.judged[name]))
        if table.is_product:
            built[name] = [key for key, each in table.partitions.items() if each.published or _was_built(each)]
            if table.partitions:
                checks[name][GATE_CHECK] = _gate_check(project, table, evidence)
    targets = {
        name: _target(copy, evidence.delivered.get(name))
        for name, copy in status.copies.items()
        if copy.managed and copy.state is not CopyState.NOT_DUE
    }
    of_copies = {name: _copy_check(project, status, name, evidence) for name in project.copies if name != WAREHOUSE}
    return DagsterView(tables, checks, built, targets, {name: c for name, c in of_copies.items() if c}, project.digest)


def _was_built(each: PartitionStatus) -> bool:
    return bool(each.verdict and each.verdict.version and each.verdict.version.rows)


def _is_red(each: PartitionStatus) -> bool:
    return not each.is_sound and (each.label is not None or each.state is PartitionState.BLOCKED)


def _reasons(table: TableStatus, each: PartitionStatus) -> list[str]:
    objections = (objection.message for objection in each.verdict.objections) if each.verdict else ()
    holds = (f"{hold.subject} is on hold ({hold.actor}: {hold.reason})" for hold in table.holds)
    return list(dict.fromkeys(filter(None, (each.label_reason, *objections, *holds))))


def _cell(table: TableStatus, each: PartitionStatus, grain: Grain | None) -> PartitionView | None:
    if not each.is_sound and not _is_red(each):
        return None
    made: dict[str, str | int] | None = None
    count = "dagster/partition_row_count" if grain else "dagster/row_count"
    if each.published:
        made = {count: each.rows or 0, "release": each.published.release}
    elif each.state is PartitionState.ACCEPTED:
        made = {count: each.rows or 0, "files": ", ".join(f"{b.name} (batch {b.id})" for b in each.batches)}
    note = {"label": each.label.value if each.label else "none", "reason": "; ".join(_reasons(table, each))}
    # The page goes on showing its last materialisation's count, unless a later one replaces it.
    no_rows = {count: 0} if each.label is Label.WITHDRAWN else {}
    return PartitionView(each.is_sound, made, {**{name: text for name, text in note.items() if text}, **no_rows})


def _on(partitions: Sequence[str]) -> str:
    return f" on {spans}" if (spans := wording.spans(partitions)) else ""


def _rule_checks(table: TableStatus, judged: Sequence[Judged]) -> Iterator[tuple[str, CheckView]]:
    for group in Group:
        found = [(each, result) for each in judged for result in each.results if result.group is group]
        if not found:
            continue
        noted = [(each, result) for each, result in found if result.outcome is not Outcome.PASSED]
        broken = [(each, result) for each, result in noted if result.severity is not Severity.INFO]
        blocking = [each for each, result in broken if result.blocks and result.rule not in each.excused]
        # What stops data comes first, and then the newest, since only so many are listed.
        ordered = [*reversed(blocking), *(each for each, _ in (*reversed(broken), *noted))]
        listed = tuple({id(each): each for each in ordered}.values())[:MOST_FINDINGS]
        if broken and group is Group.MONITORS:
            said = f"Unlike its earlier loads{_on([each.partition for each, _ in broken])}"
        elif broken:
            counts = f"{len({r.rule for _, r in broken})} of {len({r.rule for _, r in found})}"
            said = f"{counts} broken{_on([each.partition for each, _ in broken])}"
        else:
            in_force = [key for key, p in table.partitions.items() if p.batches or p.published or _was_built(p)]
            said = f"No rule is broken{_on(in_force)}"
        yield group.value, CheckView(not broken, said, bool(broken) and not blocking, listed, group)


def _gate_check(project: Project, table: TableStatus, evidence: Evidence) -> CheckView:
    """It has the failing rows of the quarantined batches behind a partition, to show them on the product's page."""
    stopped = [p for p in table.partitions.values() if _is_red(p) or (p.verdict and p.verdict.objections)]
    if not stopped:
        return CheckView(True, "Open")
    product = project.products[table.name]
    behind = [
        each
        for feed in sorted(project.ancestors(table.name) & project.feeds.keys())
        for each in reversed(evidence.judged[feed])
        if each.is_quarantined
        and any(each.partition in keys_read(project, product, p.partition, feed) for p in stopped)
    ]
    called_bad = any(p.label in (Label.SUSPECT, Label.WITHDRAWN) for p in stopped)
    listed = sorted(stopped, key=lambda p: (p.label is not Label.GOOD, p.partition), reverse=True)[:MOST_FINDINGS]
    return CheckView(
        False,
        f"Stopped, or not fit to read: {wording.spans(p.partition for p in stopped) or 'the table'}",
        # Waiting and holds are no faults, and a product's own broken rule has a check of its own.
        warns=not (behind or called_bad),
        judged=tuple(behind[:MOST_FINDINGS]),
        reasons=tuple((p.partition, reason) for p in listed for reason in _reasons(table, p)),
    )


def _said(copy: CopyStatus) -> str:
    then = f" Next: {as_job(copy.next_action)}" if copy.next_action else ""
    return f"It {copy.reason}.{then}" if copy.reason else ""


def _target(copy: CopyStatus, last: Delivered | None) -> PartitionView:
    made: Facts | None = None
    if last:
        made = {"path": copy.due.target.shown, "release": last.release, "delivery": f"number {last.id}"}
    return PartitionView(
        copy.is_sound, made, {"state": copy.state.value, **({"reason": _said(copy)} if copy.reason else {})}
    )


def _copy_check(project: Project, status: Status, name: str, evidence: Evidence) -> CheckView | None:
    copy, last = status.copies.get(name), evidence.delivered.get(name)
    # What was found in a copy before its last delivery is no longer there.
    found = tuple(
        each
        for each in evidence.read_backs.get(name, ())
        if each.is_of_a_query or not last or (each.release >= last.release and each.at >= last.at)
    )
    if copy and copy.state not in (CopyState.CURRENT, CopyState.NOT_DUE):
        release = next((each.release for each in found if each.fails and not each.is_of_a_query), status.release)
        older = f", it holds release {copy.release}" if copy.release and copy.release != release else ""
        warns = copy.state in (CopyState.HELD, CopyState.UNVERIFIED, CopyState.BEHIND)
        said = f"Release {release}: {copy.state}{older}"
        return CheckView(False, said, warns, reasons=((WHOLE, _said(copy)),), read_backs=found)
    query = next((each for each in found if each.is_of_a_query), None)
    if query and query.fails:
        return CheckView(False, f"Release {query.release}: {query.outcome}", read_backs=found)
    if copy and copy.is_sound:
        read = next((each for each in found if not each.is_of_a_query and not each.fails), None)
        said = f"Release {read.release}: matches" if read else f"Release {copy.release}: written, and not read back"
        return CheckView(True, said, read_backs=found if read else ())
    if query is None:
        return None
    if query.release < (changed := _last_change(status, project.copies[name].products)):
        return CheckView(False, f"Release {changed}: unverified", True, read_backs=(query,))
    return CheckView(True, f"Release {query.release}: matches", read_backs=(query,))


def _last_change(status: Status, products: Sequence[str]) -> int:
    published = (each.release or 0 for name in products for each in status.tables[name].partitions.values())
    withdrawn = (
        each.release for partition_id, each in status.survey.state.withdrawn.items() if partition_id[0] in products
    )
    return max((*published, *withdrawn), default=0)
