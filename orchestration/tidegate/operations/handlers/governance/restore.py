"""Restoring a ledger from a backup, and overwriting the copies that are then ahead of it."""

from collections.abc import Iterator
from dataclasses import asdict

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.governance.recovery import moving, restore, restore_sources
from tidegate.governance.recovery.restore import Restore
from tidegate.next_action import NextAction
from tidegate.operations.definitions.governance import OverwriteCopies, RestoreState
from tidegate.operations.execution import Call
from tidegate.operations.handlers.governance.state import copied_result
from tidegate.operations.handlers.views import partition_views
from tidegate.operations.result import OperationResult, refused_if
from tidegate.operations.runs.erasures import finish_erasures
from tidegate.pipeline.delivery import ahead
from tidegate.pipeline.delivery.ahead import overwrite_action
from tidegate.pipeline.delivery.deliver import out_of_reach
from tidegate.pipeline.delivery.targets import WAREHOUSE


def restore_state(call: Call, given: RestoreState) -> OperationResult:
    if (given.no_backup and given.folder) or (given.files_only and (given.preview or not given.folder)):
        raise TidegateError("--files-only needs a backup's folder and has no --plan. --no-backup takes no folder.")
    home, folder = call.home, given.folder.resolve() if given.folder else None
    if folder and given.files_only:
        copied = moving.restore_files(home, restore_sources.files_of(folder), call.caller.progress)
        return copied_result(
            copied, f"The ledger is at release {copied.release}. To check it all: {NextAction('verify')}"
        )
    with restore.prepared(home, folder, call.caller.progress, no_backup=given.no_backup) as planned:
        facts, lines = _facts(planned), list(_preview(planned))
        if given.preview or not (given.yes or planned.undoes_nothing):
            ending = "Nothing was changed. To go ahead, give the same command with --yes."
            return OperationResult({"restored": False, **facts}, [*lines, ending], refused_if(not given.preview))
        copied = restore.carry_out(planned)
    done = copied_result(
        copied, f"The ledger is restored, and at release {copied.release}. See: {NextAction('status')}"
    )
    lines += [*done.lines, *finish_erasures(call.context)]
    return OperationResult({**asdict(copied), "restored": True, **facts}, lines, done.status)


def _facts(planned: Restore) -> dict[str, object]:
    return {
        "source": planned.source.name,
        "undoes": asdict(planned.later),
        "withdraws": partition_views(planned.withdraws),
        "holds": [{"subject": subject, "reason": reason} for subject, reason in planned.holds],
        "missing_files": planned.missing,
        "unnamed_files": planned.unnamed,
    }


def _preview(planned: Restore) -> Iterator[str]:
    later = planned.later
    yield f"Restoring {planned.source.name} goes back to release {later.release}."
    if undone := list(_undone(planned)):
        yield from ("It undoes:", *(f"  {line}" for line in undone))
    elif later.is_recorded:
        yield "The store knows of nothing later."
    if not later.is_recorded:
        yield "The store has no record of its ledger, so later holds and incidents cannot be listed."
    if planned.may_undo_erasures:
        yield "The store has an erasure key, and this ledger knows of no erasure. Repeat any that was made."
    for product, span in _spans(planned.withdraws):
        yield f"It withdraws {prose.subject(product, span)} again."
    for subject, reason in planned.holds:
        yield f"It puts {subject} on hold: {reason}"
    if later.reached > later.release:
        yield f"Release numbers go on from {later.reached + 1}."
    for name, release in later.ahead.items():
        holds = f"holds release {release}" if release else "may be ahead"
        yield f"It leaves {name}, which {holds}, until: {overwrite_action(name)}"
    if planned.unnamed:
        yield f"Retention keeps {prose.count(planned.unnamed, 'stored file')} that it does not name."
    if planned.missing:
        missing = prose.count(len(planned.missing), "file")
        yield f"The store lacks {missing} that it names. See: {NextAction('state repair')}"


def _undone(planned: Restore) -> Iterator[str]:
    later = planned.later
    if unlisted := range(later.release + 1, later.releases[0].id if later.releases else later.reached + 1):
        yield f"{'release' if len(unlisted) == 1 else 'releases'} {prose.span(str(unlisted[0]), str(unlisted[-1]))}"
    for each in later.releases:
        yield f"release {each.id}, a {each.kind} by {each.actor}{each.reason and ': '}{each.reason}"
    for number in dict.fromkeys(each.release_id for each in later.taken_back):
        for product, span in _spans([(t.product, t.partition) for t in later.taken_back if t.release_id == number]):
            yield f"the withdrawal or rollback of {prose.subject(product, span)}, in release {number}"
    for hold in later.holds:
        yield f"the hold on {hold.subject} by {hold.actor}{', lifted since' if hold.lifted_at else ''}: {hold.reason}"
    yield from (f"the lifting of the hold on {hold.subject}: {hold.reason}" for hold in later.lifted)
    yield from (f"incident {each.id} being {each.state}: {each.title}" for each in later.incidents)
    if later.checkpoints:
        yield "every other later record, such as batches, waivers, quarantine decisions and incidents' timelines"


def _spans(partition_ids: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for product in dict.fromkeys(product for product, _ in partition_ids):
        keys = sorted(key for name, key in partition_ids if name == product)
        yield product, prose.span(keys[0], keys[-1])


def overwrite(call: Call, given: OverwriteCopies) -> OperationResult:
    if not (names := [*([WAREHOUSE] if given.warehouse else []), *dict.fromkeys(given.copies)]):
        raise TidegateError(f"Say what to overwrite: name copies, or give --warehouse. See: {NextAction('status')}")
    context = call.context
    ahead.allow(context, names, given.reason)
    return OperationResult({}, [f"Deliveries may now replace {', '.join(names)}.", *out_of_reach(context)])
