"""Edits of code and of contracts, in words."""

from collections.abc import Iterator, Sequence

from tidegate.quality.lineage.explain.results import CodeEdit


def edit_lines(code: Sequence[CodeEdit], contracts: Sequence[CodeEdit]) -> Iterator[str]:
    for what, edits in (("code", code), ("contract", contracts)):
        for edit in edits:
            which = f"The seed {edit.name}" if edit.is_seed else f"The {what} of {edit.name}"
            yield from ("", f"{which} changed ({edit.before[:8] or 'none'} to {edit.after[:8] or 'none'}):")
            yield from (f"  {line}" for line in edit.lines)
