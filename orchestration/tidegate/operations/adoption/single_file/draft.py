"""One draft contract, from one file."""

import re
from pathlib import Path

from tidegate import prose
from tidegate.engines.local.workspace import open_workspace
from tidegate.operations.adoption.dated_files import dated_name
from tidegate.operations.adoption.drafts import CustomProperty, DraftColumn, DraftContract
from tidegate.operations.adoption.guesses import guess_from_history, guess_personal
from tidegate.operations.adoption.samples import take
from tidegate.operations.adoption.single_file.column_types import proven
from tidegate.operations.adoption.single_file.file_settings import SampleFile, read_untyped
from tidegate.project.contracts.dialect import FORMATS, Dialect
from tidegate.project.contracts.types import column_of
from tidegate.project.partitions import Grain


def draft_from(path: Path, shown: str, name: str | None, given: Dialect) -> DraftContract:
    """`shown` is the path as the contract should spell it, and `given` has the settings that the user stated."""
    pattern = dated_name(shown)
    with open_workspace() as space:
        file = SampleFile(space, path, given)
        if (found := file.outline()).relation:
            drafted = [DraftColumn(column_of(*each)) for each in space.columns(found.relation).items()]
            typed = proven(space, drafted, file.read)
        else:
            drafted, typed = read_untyped(file, found)
        sample = take(space, typed.relation, [each.column for each in drafted])
        rows = space.value(f"select count(*) from {sample.rows}")
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix.lstrip(".")
        file_format, where = suffix if suffix in FORMATS else "csv", pattern.path if pattern else shown
        draft = DraftContract(
            name or _name(path),
            drafted,
            [f"Drafted from the {prose.count(rows, 'row')} of {path.name}. Its types are guessed, and block."],
            server={"server": "landing", "type": "local", "format": file_format, "path": where},
            extras=[CustomProperty("grain", str(pattern.grain))] if pattern and pattern.grain is not Grain.DAY else [],
        )
        draft.extras += file.properties
        guess_personal(space, draft, sample)
        guess_from_history(space, draft, sample)
    return draft


def _name(path: Path) -> str:
    for words in (path.name.partition(".")[0], path.absolute().parent.name):
        if name := re.sub(r"\W+", "_", re.sub(r"\d[\d_-]{3,}", " ", words)).strip("_").lower():
            return name
    return "feed"
