"""A release's figures, as a row of a table."""

from tidegate import prose
from tidegate.pipeline.release.history import ReleaseFigures
from tidegate.storage.ledger.types import ReleaseKind


def figure_cells(figures: ReleaseFigures) -> list[object]:
    """Return its number, time, rows, total, change and labels."""
    total = "unknown" if figures.total is None else prose.amount(figures.total)
    change = ""
    if figures.total is not None and figures.change is not None:
        change = prose.change(figures.total - figures.change, figures.total)
    several = sum(figures.labels.values()) > 1
    labels = ", ".join(f"{count:,} {label}" if several else label for label, count in figures.labels.items())
    kind = "" if figures.kind is ReleaseKind.PUBLICATION else f" ({figures.kind})"
    return [f"{figures.release}{kind}", prose.utc(figures.made_at), figures.rows, total, change, labels or "no rows"]
