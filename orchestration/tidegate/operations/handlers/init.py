"""`init`: taking on a dbt project, an empty folder or one file."""

import os
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tidegate import prose
from tidegate.engines.readers.results import UnreadableFile
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.operations.adoption import init_project, starter
from tidegate.operations.adoption.drafts import DraftContract, written
from tidegate.operations.adoption.init_project import Adopted
from tidegate.operations.adoption.single_file.draft import draft_from
from tidegate.operations.definitions.setup import Init
from tidegate.operations.execution import Call
from tidegate.operations.formatting import table
from tidegate.operations.result import ExitStatus, OperationResult
from tidegate.project import documents, unlike_dbt
from tidegate.project.contracts.dialect import Dialect, with_settings
from tidegate.project.settings.settings_file import FILE_NAME, PROJECT_VARIABLE, find_project

_SET_PROPERTY = re.compile(r"([Ss])et the custom property (\w+)(?: to (.+?))? on the contract's schema object")


def init(call: Call, given: Init) -> OperationResult:
    root = Path(call.folder or os.environ.get(PROJECT_VARIABLE) or ".").resolve()
    asked: dict[str, Any] = {
        "select": tuple(word for each in given.select for word in each.split()),
        "exclude": tuple(word for each in given.exclude for word in each.split()),
        "mode": given.observe and "observe",
        "dbt_project": given.dbt_project and _from(root, given.dbt_project),
        "dbt_profiles": given.profiles_dir and _from(root, given.profiles_dir),
        "dbt_target": given.target,
        "dbt_vars": given.dbt_vars and documents.parse(given.dbt_vars.encode(), "--vars").value,
    }
    settings = {key: value for key, value in asked.items() if value}
    if given.file and (settings or given.partition):
        raise TidegateError(
            "--from drafts one contract, and takes no option but --name, --sheet, --read and --project."
        )
    if given.file:
        sheet = [f"sheet={given.sheet}"] if given.sheet else []
        return _from_file(root, given.file, given.name, with_settings(Dialect(), [*given.read, *sheet]))
    if given.name or given.sheet or given.read:
        raise TidegateError("--name, --sheet and --read go with --from.")
    if any("." not in each for each in given.partition):
        raise TidegateError("Write --partition as TABLE.COLUMN, such as orders.ordered_on.")

    root.mkdir(parents=True, exist_ok=True)
    started = []
    if not (root / FILE_NAME).exists() and not given.dbt_project:
        if not (found := init_project.find_dbt_project(root)) and not starter.is_empty(root):
            raise TidegateError(
                f"There is no dbt_project.yml in {root} or one folder below it. Name its folder with --dbt-project, "
                "or start a new project in an empty folder."
            )
        started = [] if found else starter.write_starter(root)
        settings["dbt_project"] = found or "."
    options = init_project.InitOptions(settings, {e.rpartition(".")[0]: e.rpartition(".")[2] for e in given.partition})
    adopted = init_project.adopt(root, options, call.caller.progress)
    value = {
        "written": [*started, *adopted.written],
        "feeds": [draft.name for draft in adopted.feeds],
        "products": [draft.name for draft in adopted.products],
        "without_contract": adopted.without_contract,
        "left_out": adopted.left_out,
        "notes": adopted.notes,
        "guarded": adopted.guarded,
        "not_guarded": adopted.not_guarded,
        "unlike_dbt": adopted.unlike_dbt,
        "problems": list(map(asdict, adopted.problems)),
    }
    lines = ["The folder was empty, so it now has a small dbt project and two weeks of files.", ""] if started else []
    is_valid = all(problem.warning for problem in adopted.problems)
    return OperationResult(
        value, [*lines, *_told(adopted, is_valid)], ExitStatus.FINE if is_valid else ExitStatus.FAILED
    )


def _from(root: Path, path: Path) -> str:
    """Spell a path as tidegate.yaml and contracts do."""
    whole = path.expanduser().resolve()
    near = whole.is_relative_to(root) or not path.expanduser().is_absolute()
    return Path(os.path.relpath(whole, root) if near else whole).as_posix()


def _row(role: str, draft: DraftContract) -> tuple[object, ...]:
    dated = draft.partition_column or ("file name" if "{partition" in str(draft.server) else "")
    return draft.name, role, len(draft.columns), ", ".join(draft.key), dated, draft.guess_count


def _told(adopted: Adopted, is_valid: bool) -> Iterator[str]:
    rows = [*(_row("feed", draft) for draft in adopted.feeds), *(_row("product", draft) for draft in adopted.products)]
    if rows:
        yield from table(("contract", "role", "columns", "key", "partitioned by", "guesses"), rows)
        yield ""
    if adopted.without_contract:
        yield f"Published under their dbt tests alone: {', '.join(adopted.without_contract)}."
    for selector, reason in adopted.left_out.items():
        yield f"Left out, with what is built from it: {selector.rstrip('+')}. {reason}"
    yield from adopted.notes
    yield from map(str, adopted.problems)
    others = [name for name in adopted.written if not name.endswith(".odcs.yaml")]
    if adopted.written:
        yield f"Wrote {', '.join([prose.count(len(rows), 'draft contract'), *others])}. None of your files was changed."
    else:
        yield f"There is no contract to add. If columns have changed, see: {NextAction('contract update', plan=True)}"
    if is_valid:
        yield from ("", "Guarded:", *(f"  {line}" for line in adopted.guarded))
        yield from ("Not guarded:", *(f"  {line}" for line in adopted.not_guarded))
        yield from (*unlike_dbt.shown(adopted.unlike_dbt), "")
    yield f"Next: {NextAction('run')}" if is_valid else f"Correct these mistakes, then: {NextAction('validate')}"


def _as_a_flag(remedy: re.Match[str]) -> str:
    """There is no contract yet to set a property in."""
    flag = (
        "--sheet NAME" if remedy[2] == "sheet" else f"--read {remedy[2]}={(remedy[3] or 'VALUE').replace(' or ', '|')}"
    )
    return f"{'Pass' if remedy[1] == 'S' else 'pass'} {flag}"


def _from_file(root: Path, file: Path, name: str | None, dialect: Dialect) -> OperationResult:
    home = find_project(root) if (root / FILE_NAME).exists() else None
    try:
        draft = draft_from(file, _from(root, file), name, dialect)
    except UnreadableFile as error:
        raise TidegateError(_SET_PROPERTY.sub(_as_a_flag, str(error))) from None
    draft.owner = next(iter(home.settings.teams), None) if home else None
    path = (home.path(home.settings.contracts) if home else root / "contracts") / draft.file_name
    shown = os.path.relpath(path)
    if path.exists():
        raise TidegateError(f"{shown} is there already, and init changes no file. Choose another --name.")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(written(draft), encoding="utf-8")
    columns = [(each.column.name, (each.column.native or each.column.type).lower()) for each in draft.columns]
    lines = [*table(("column", "type"), columns), "", *(each.why for each in draft.extras if each.why)]
    lines += [each.note for each in draft.columns if each.note]
    lines.append(f"Wrote {shown}, with {prose.count(draft.guess_count, 'guess', 'guesses')}.")
    lines += [f"The project needs a dbt source table named {draft.name}, if it has none yet."] if home else []
    lines.append(f"Next: {NextAction('check', shown, file)}")
    return OperationResult({"written": [shown], "feeds": [draft.name], "columns": dict(columns)}, lines)
