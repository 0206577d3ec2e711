"""`state restore` and `state overwrite`."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.frontends.cli.commands import Folder, Reason, opened
from tidegate.frontends.cli.containing import told
from tidegate.frontends.cli.output import Exit, Output, progress
from tidegate.frontends.cli.state_views import told_copied

if TYPE_CHECKING:
    from tidegate.governance.recovery.restore import Restore


def restore(
    folder: Annotated[
        Path | None, typer.Argument(help="What `state backup` wrote. Default: the latest automatic backup.")
    ] = None,
    files_only: Annotated[
        bool, typer.Option("--files-only", help="Keep the ledger, and bring back its missing or changed files.")
    ] = False,
    no_backup: Annotated[
        bool, typer.Option("--no-backup", help="Go on with the ledger as it is, older or empty, in a backup's place.")
    ] = False,
    plan: Annotated[bool, typer.Option("--plan", help="Only say what it would undo.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead. Without it, nothing is undone.")] = False,
    project: Folder = None,
) -> Output:
    """Replace a lost, damaged or older ledger with a backup. It first says what that would undo.

    Example: tidegate state restore --yes
    """
    from tidegate.governance.recovery import moving, restore_sources
    from tidegate.governance.recovery import restore as restoring
    from tidegate.project.settings.settings_file import find_project

    if (no_backup and folder) or (files_only and (plan or not folder)):
        raise TidegateError("--files-only needs a backup's folder and has no --plan. --no-backup takes no folder.")
    home, folder = find_project(project), folder.resolve() if folder else None
    with progress() as tell:
        if folder and files_only:
            copied = moving.restore_files(home, restore_sources.files_of(folder), tell)
            return told_copied(copied, f"The ledger is at release {copied.release}. To check it all: tidegate verify")
        with restoring.prepared(home, folder, tell, no_backup=no_backup) as planned:
            facts, lines = _facts(planned), list(_preview(planned))
            if plan or not (yes or planned.undoes_nothing):
                ending = "Nothing was changed. To go ahead, give the same command with --yes."
                return Output({"restored": False, **facts}, [*lines, ending], Exit.FINE if plan else Exit.DATA_SAID_NO)
            copied = restoring.carry_out(planned)
    from tidegate.operations.governing import finish_erasures

    done = told_copied(copied, f"The ledger is restored, and at release {copied.release}. See: tidegate status")
    lines += [*done.lines, *finish_erasures(opened(project))]
    return Output({**asdict(copied), "restored": True, **facts}, lines, done.status)


def _facts(planned: "Restore") -> dict[str, object]:
    return {
        "source": planned.source.name,
        "undoes": asdict(planned.later),
        "withdraws": [{"product": product, "partition": key or None} for product, key in planned.withdraws],
        "holds": [{"subject": subject, "reason": reason} for subject, reason in planned.holds],
        "missing_files": planned.missing,
        "unnamed_files": planned.unnamed,
    }


def _preview(planned: "Restore") -> Iterator[str]:
    from tidegate.pipeline.delivery.ahead import overwrite_action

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
        yield f"The store lacks {prose.count(len(planned.missing), 'file')} that it names. See: tidegate state repair"


def _undone(planned: "Restore") -> Iterator[str]:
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


def _spans(slots: list[tuple[str, str]]) -> Iterator[tuple[str, str]]:
    for product in dict.fromkeys(product for product, _ in slots):
        keys = sorted(key for name, key in slots if name == product)
        yield product, prose.span(keys[0], keys[-1])


def overwrite(
    reason: Reason,
    copies: Annotated[list[str] | None, typer.Argument(metavar="[COPY]...", help="Copies that are ahead.")] = None,
    warehouse: Annotated[bool, typer.Option("--warehouse", help="The warehouse.")] = False,
    project: Folder = None,
) -> Output:
    """Let deliveries replace the warehouse, or a copy, that a restore found ahead of the ledger.

    Example: tidegate state overwrite --warehouse finance_export --reason "rebuilt and checked"
    """
    from tidegate.operations import actions
    from tidegate.pipeline.delivery import ahead
    from tidegate.pipeline.delivery.targets import WAREHOUSE

    if not (names := [*([WAREHOUSE] if warehouse else []), *dict.fromkeys(copies or ())]):
        raise TidegateError("Say what to overwrite: name copies, or give --warehouse. See: tidegate status")
    context = opened(project)
    ahead.allow(context, names, reason)
    return told(actions.deliver(context))
