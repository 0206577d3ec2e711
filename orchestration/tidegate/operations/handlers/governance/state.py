"""Exporting, moving, backing up and repairing the ledger and the store."""

from dataclasses import asdict, replace

from tidegate import prose
from tidegate.errors import TidegateError
from tidegate.governance.recovery import moving
from tidegate.governance.recovery.moving import Copied
from tidegate.next_action import NextAction
from tidegate.operations.adoption import release_export
from tidegate.operations.definitions.governance import BackUpState, ExportState, MoveState, RepairState
from tidegate.operations.definitions.recovery import Deliver
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import OperationResult, refused_if
from tidegate.pipeline.verify import repair
from tidegate.project.settings.cluster import is_s3_url
from tidegate.project.settings.settings_file import find_project


def export(call: Call, given: ExportState) -> OperationResult:
    exported = release_export.export(call.context, given.file, given.release, given.feeds)
    lines = [*table(("table", "rows"), exported.tables.items()), f"Wrote release {exported.release} to {given.file}."]
    lines += [
        f"{name} has {prose.count(count, 'partition')} not labelled good; the file has no labels. "
        f"See: {NextAction('status')}"
        for name, count in exported.not_good.items()
    ]
    return OperationResult({"file": str(given.file), **asdict(exported)}, lines)


def move(call: Call, given: MoveState) -> OperationResult:
    if not (given.to or given.ledger or given.store):
        raise TidegateError("Say where to: give --to, --ledger or --store.")
    if given.store and "://" in given.store and not is_s3_url(given.store):
        raise TidegateError("--store takes a folder, or s3://BUCKET/PATH.")
    context = call.context
    home = find_project(context.home.root, given.to) if given.to else context.home
    named = {name: value for name, value in (("ledger", given.ledger), ("store", given.store)) if value}
    target = replace(home, settings=home.settings.model_copy(update=named))
    copied = moving.move(context, target)
    settings = " and ".join(f"`{name}`" for name in named)
    step = f"set {settings} in tidegate.yaml" if named else f"set TIDEGATE_ENV={given.to}"
    return copied_result(copied, f"Nothing was deleted. Now {step}, for every process that uses this project.")


def backup(call: Call, given: BackUpState) -> OperationResult:
    copied = moving.back_up(call.context, given.folder.resolve())
    return copied_result(copied, f"The backup holds release {copied.release}.")


def repair_state(call: Call, given: RepairState) -> OperationResult:
    context = call.context
    done = repair.repair(context)
    lines = [f"Repaired {what}." for what in done.rebuilt]
    lines += [f"Could not repair {what}: {why.rstrip('.')}." for what, why in done.lost]
    if done.lost:
        lines.append(f"A backup can bring those back: {NextAction('state restore', 'BACKUP', files_only=True)}")
    # Deliveries may have been waiting for those files.
    lines += call.step(Deliver()).lines if done.rebuilt else []
    value = {"repaired": done.rebuilt, "lost": [{"file": what, "why": why} for what, why in done.lost]}
    return OperationResult(value, lines or ["Every stored file is whole."], refused_if(done.lost))


def copied_result(copied: Copied, ending: str) -> OperationResult:
    lines = []
    if copied.ledger:
        rows = prose.count(sum(each.rows for each in copied.tables.values()), "row")
        lines.append(f"{copied.ledger} has {rows} in {len(copied.tables)} tables, equal by count and hash.")
    if copied.store:
        files = prose.count(copied.files, "file")
        lines.append(f"{copied.store} has {files} ({copied.bytes:,} bytes), each checked by its hash.")
    lines += [f"The stored file {key} is missing or changed, and could not be copied." for key in copied.lost]
    return OperationResult(asdict(copied), [*lines, ending], refused_if(copied.lost))
