"""Correction notices: one Markdown file for each revision, written from the ledger."""

from collections.abc import Iterator, Sequence

from tidegate import prose
from tidegate.quality.lineage.totals.kinds import leading
from tidegate.storage.context import Context
from tidegate.storage.records import revisions
from tidegate.storage.records.differences import Total, summed
from tidegate.storage.records.revisions import Revision
from tidegate.storage.store.files import atomic_write, flush


def write_missing(context: Context) -> list[tuple[Revision, str]]:
    """Leave the notices that are there, which someone may have added to. Return the failures, with their causes."""
    with context.ledger.read() as tx:
        made = revisions.find(tx)
    failures = []
    for revision in made:
        if (path := context.home.path(revision.notice)).is_file():
            continue
        try:
            with atomic_write(path) as staged:
                staged.write_text("\n".join(notice_lines(revision)) + "\n", encoding="utf-8")
                flush(staged)
        except OSError as error:
            failures.append((revision, error.strerror or str(error)))
    return failures


def in_figures(total: Total) -> tuple[str, str, str]:
    """Return its value before and after, and the change, all rounded."""
    return prose.amount(total.before), prose.amount(total.after), prose.change(total.before, total.after)


def by_importance(totals: Sequence[Total], figure: str = "") -> list[Total]:
    ranked = leading(totals, lambda total: (total.column, total.before, total.after))
    return sorted(ranked, key=lambda total: total.column != figure)


def notice_lines(revision: Revision) -> Iterator[str]:
    changed = revision.differences
    yield f"# Correction notice: {prose.markdown(revision.product)}, revision {revision.number}"
    yield ""
    which = prose.count(len(changed), "partition") if changed[0].partition else "the table"
    overall = by_importance(summed(changed))
    for total in (total for total in overall[:1] if total.before != total.after):
        before, after, change = in_figures(total)
        yield from (f"{prose.markdown(total.column)} went from {before} to {after}, a change of {change}.", "")
    yield f"Release {revision.release} revised {which} on {revision.made_at:%Y-%m-%d at %H:%M} UTC."
    yield ""
    yield f"Reason: {prose.markdown(revision.reason)}"
    totals = [(each.partition or "All", total) for each in changed for total in by_importance(each.totals)]
    totals += [("All of these", total) for total in overall] if len(changed) > 1 else []
    if totals:
        yield from ("", "## Totals", "", "| Partition | Column | Before | After | Change |", "|---|---|--:|--:|--:|")
    for partition, total in totals:
        column = prose.markdown(total.column)
        yield f"| {partition} | {column} | {' | '.join(in_figures(total))} |"
    yield from ("", "## Rows", "", "| Partition | Before | After | Changed | Added | Removed |")
    yield "|---|--:|--:|--:|--:|--:|"
    for each in changed:
        counts = (each.rows_before, each.rows_after, each.changed, each.added, each.removed)
        yield f"| {each.partition or 'All'} | {' | '.join(f'{count:,}' for count in counts)} |"
    yield ""
    yield "Replace any figure that you took from these rows before that time. Earlier releases are kept."
