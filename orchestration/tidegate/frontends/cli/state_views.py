"""What the `state` commands say of a copied ledger and store."""

from dataclasses import asdict
from typing import TYPE_CHECKING

from tidegate import prose
from tidegate.frontends.cli.output import Exit, Output

if TYPE_CHECKING:
    from tidegate.governance.recovery.moving import Copied


def told_copied(copied: "Copied", ending: str) -> Output:
    lines = []
    if copied.ledger:
        rows = prose.count(sum(each.rows for each in copied.tables.values()), "row")
        lines.append(f"{copied.ledger} has {rows} in {len(copied.tables)} tables, equal by count and hash.")
    if copied.store:
        files = prose.count(copied.files, "file")
        lines.append(f"{copied.store} has {files} ({copied.bytes:,} bytes), each checked by its hash.")
    lines += [f"The stored file {key} is missing or changed, and could not be copied." for key in copied.lost]
    return Output(asdict(copied), [*lines, ending], Exit.DATA_SAID_NO if copied.lost else Exit.FINE)
