"""For `doctor`: what keeps readers of the warehouse from today's rows."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tidegate import prose
from tidegate.next_action import NextAction
from tidegate.pipeline.alerting.health import HealthFinding, fault, fine, note
from tidegate.pipeline.delivery.targets import STRAY_LOG, targets_of
from tidegate.pipeline.delivery.writers.duckdb_files import newer_columns
from tidegate.project.contracts.copies import CopyFormat
from tidegate.storage.context import Context

_RECONNECT = "A program gets newer rows only once it has closed all its connections to the file, or is restarted."


def examine(context: Context) -> Iterator[HealthFinding]:
    warehouse, *_ = targets = targets_of(context)
    if warehouse.has_stray_log:
        yield fault(f"{warehouse.shown} {STRAY_LOG}.", f"Open it read-only there, and run: {NextAction('deliver')}")
    if newer := newer_columns(product.table for product in context.project.products.values()):
        said = f"DuckDB 1.2 cannot open {warehouse.shown}, because it lacks the type of {prose.some(newer)}."
        yield note(said, "If a reader needs that version, cast to JSON or text in the model.")
    files = {each.path.resolve() for each in targets if each.files and each.kind is CopyFormat.DUCKDB}
    stale = sorted(set(_with_a_replaced_file(files)))
    for program, path in stale:
        said = f"{program} still has an earlier {context.home.shown(path)} open, and reads its rows."
        yield note(said, _RECONNECT)
    if files and not stale:
        yield fine("No program that can be seen from here has an earlier DuckDB file open.", _RECONNECT)


def _with_a_replaced_file(files: set[Path]) -> Iterator[tuple[str, Path]]:
    """Only Linux tells, and only of the processes that this user may look into."""
    replaced = {f"{path} (deleted)": path for path in files}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            for descriptor in (process / "fd").iterdir():
                with suppress(OSError):
                    if path := replaced.get(str(descriptor.readlink())):
                        yield f"Process {process.name} ({(process / 'comm').read_text().strip()})", path
