"""`contract update`: showing the edits that files and models call for, and making them."""

import re
from collections.abc import Iterator, Sequence
from difflib import unified_diff

from tidegate import prose
from tidegate.errors import InvalidProject, Refusal, TidegateError
from tidegate.next_action import REASON, NextAction
from tidegate.operations.adoption.updates.column_changes import ColumnChanges
from tidegate.operations.adoption.updates.update import Update, UpdateOptions, work_out
from tidegate.operations.definitions.setup import UpdateContracts
from tidegate.operations.execution import Call
from tidegate.operations.result import ExitStatus, OperationResult, refused_if
from tidegate.pipeline.gate.breaking_changes import needs_rebuild, refusal
from tidegate.project import documents
from tidegate.project.loading import load
from tidegate.project.project import Project
from tidegate.storage.context import Context, recorded_context
from tidegate.storage.records.state import LedgerState, read_state


def update_contracts(call: Call, given: UpdateContracts) -> OperationResult:
    home, options = call.home, UpdateOptions(given.table, _renames(given.rename), not given.no_guess)
    recorded = call.context if recorded_context(home) else None
    update = work_out(home, recorded, options, call.caller.progress)
    edited, lines = update.files.edited(), list(_shown(update))
    value = {
        "versions": {file: {"from": old, "to": new} for file, (old, new) in update.versions.items()},
        "changes": {name: list(_in_words(each)) for name, each in update.columns.items()},
        "not_compared": update.unread,
        "notes": update.files.notes,
        "written": [],
    }
    if not edited:
        return OperationResult(value, [*lines, f"No {'other ' * bool(update.unread)}contract needs an update."])
    if given.preview:
        return OperationResult(value, lines, refused_if(edited), is_preview=True)
    if call.caller.confirm and not given.yes:
        if not call.caller.confirm("\n".join([*lines, "Make these edits?"])):
            return OperationResult(value, [], is_preview=True)
        lines = []
    if changed := [file for file in edited if home.path(file).read_bytes() != update.files.original[file]]:
        raise Refusal(f"{changed[0]} was edited meanwhile, so nothing was changed. Run this again.")
    for file, text in edited.items():
        home.path(file).write_bytes(text.encode())
    value["written"] = list(edited)
    lines.append(f"Updated {prose.count(len(edited), 'contract')}.")
    try:
        project = load(home).project
    except InvalidProject as invalid:
        value["problems"] = problems = list(map(str, invalid.problems))
        lines += [*problems, f"Correct what still has the old columns, then: {NextAction('validate')}"]
        return OperationResult(value, lines, ExitStatus.FAILED)
    return OperationResult(value, [*lines, *_next_steps(project, recorded, update)])


def _renames(written: Sequence[str]) -> dict[str, dict[str, str]]:
    renames: dict[str, dict[str, str]] = {}
    for each in written:
        if not (found := re.fullmatch(r"([^.]+)\.([^=]+)=(.+)", each)):
            raise TidegateError("Write --rename as TABLE.OLD=NEW, such as daily_sales.total=revenue.")
        renames.setdefault(found[1], {})[found[2]] = found[3]
    return renames


def _in_words(changes: ColumnChanges) -> Iterator[str]:
    yield from (f"{old} is renamed to {new}" for old, new in changes.renamed.items())
    for name, header in changes.aliased.items() if not changes.renamed else ():
        yield f"{name} also arrives as {header}, and models go on reading it as {name}"
    yield from (f"{each.column.name} is new" for each, _ in changes.added)
    yield from (f"{name} is removed, with its rules" for name in changes.removed)
    yield from (f"{each.name} becomes {(each.native or each.type).lower()}" for each in changes.retyped)


def _shown(update: Update) -> Iterator[str]:
    for file, text in update.files.edited().items():
        yield f"{file}: version {' to '.join(update.versions[file])}" if file in update.versions else file
        for name, changes in update.columns.items():
            yield from (f"  {name}: {each}." for each in _in_words(changes) if update.tables[name].file == file)
        old = documents.decode(update.files.original[file], file).splitlines()
        diff = list(unified_diff(old, text.splitlines(), n=0, lineterm=""))[2:]
        yield from (*(f"  {line}" for line in diff if not line.startswith("@@")), "")
    yield from (f"{name} was not compared with its contract. {why}" for name, why in update.unread.items())
    yield from update.files.notes


def _next_steps(project: Project, recorded: Context | None, update: Update) -> Iterator[str]:
    state = LedgerState()
    if recorded:
        with recorded.ledger.read() as tx:
            state = read_state(tx)
    for name, table in ((name, each.table) for name, each in project.products.items()):
        if table.file in update.versions and refusal(table, state):
            action = NextAction("contract approve", name, table.contract_version, reason=REASON)
            yield f"{table.owner} has to approve the change to {name}: {action}"
        changes = update.columns.get(name, ColumnChanges())
        stays = table.grain and state.published.get(name) and not needs_rebuild(table, state.contracts)
        if stays and (changes.added or changes.renamed):
            action = NextAction("backfill", name, outdated=True)
            yield f"New columns stay empty in the published partitions of {name} until you run: {action}"
    yield f"Next: {NextAction('run')}"
