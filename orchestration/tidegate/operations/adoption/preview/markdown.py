"""A preview as Markdown, for a comment on a pull request."""

import re
from collections.abc import Iterable, Iterator, Sequence

from tidegate import prose
from tidegate.operations.adoption.preview.results import ChangePreview, FailedRule, ProductChange
from tidegate.operations.runs.wording import spans
from tidegate.pipeline.delivery.notices import by_importance, in_figures


def markdown(found: ChangePreview) -> Iterator[str]:
    where = f"{_code(found.environment)}, " if found.environment else ""
    yield from (f"## Tidegate plan against {where}release {found.release}", "", _summary(found))
    failures = sorted(found.failures, key=lambda failure: not failure.blocks)
    rule_header = ("Table", "Rule", "Effect", "Partitions", "Rows:")
    yield from _section("Rules that would fail", rule_header, map(_rule, failures))
    for message in dict.fromkeys(failure.message for failure in failures if failure.message):
        yield from ("", _text(f"{message[0].upper()}{message[1:]}"))
    header = ("Product", "Why", "Partitions", "Rows now:", "Rows then:", "Added:", "Removed:", "Changed:", "Columns")
    yield from _section("Rows", header, map(_rows, found.effects))
    totals = (
        (_code(effect.product), _code(total.column), *in_figures(total))
        for effect in found.effects
        for total in by_importance(effect.totals)
    )
    yield from _section("Totals that would change", ("Product", "Column", "Now:", "Then:", "Change:"), totals)
    consumers = (
        (_code(each.name), _text(each.owner or ""), _codes(each.products), each.copy and _code(each.copy))
        for each in found.consumers
    )
    yield from _section("Consumers affected", ("Consumer", "Owner", "Reads", "Copy"), consumers)
    notes = [*(f"{name} would no longer be published." for name in found.removed_products), *found.notes]
    if rebuilt := ", ".join(found.rebuilt_by_run):
        notes.append(f"The next run would rebuild all that is published of {rebuilt}, and what is built from that.")
    others = (effect for effect in found.effects if effect.product not in found.rebuilt_by_run)
    if any(effect.partitions and effect.why != "new" and effect.reaches() for effect in others):
        which = "Other published" if rebuilt else "Published"
        notes.append(f"{which} partitions keep their rows until they are backfilled with --outdated.")
    if notes:
        yield from ("", "### Notes", "", *(f"- {_text(note)}" for note in notes))


def _summary(found: ChangePreview) -> str:
    if not (found.effects or found.failures or found.feeds or found.removed_products or found.notes):
        return "No model, test or contract has changed."
    blocking = sum(failure.blocks for failure in found.failures)
    verdict = f"**{prose.count(blocking, 'rule')} would block.**" if blocking else "No rule would block."
    products = prose.count(sum(effect.reaches() for effect in found.effects), "product")
    feeds = f" Feeds with a new or changed contract: {_codes(found.feeds)}." if found.feeds else ""
    consumers = prose.count(len(found.consumers), "consumer")
    return f"{verdict} {products} would change, and {consumers} would notice.{feeds}"


def _rule(failure: FailedRule) -> tuple[str, ...]:
    effect = "blocks" if failure.blocks else "warns"
    effect += "" if failure.outcome == "failed" else f" ({failure.outcome})"
    rows = f"{failure.failed_rows:,}" if failure.failed_rows else ""
    return _code(failure.table), _code(failure.rule), effect, spans(failure.partitions), rows


def _rows(effect: ProductChange) -> tuple[str, ...]:
    counts = (effect.rows_before, effect.rows_after, effect.added, effect.removed, effect.changed)
    columns = {
        "changed": effect.changed_columns,
        "added": effect.added_columns,
        "removed": effect.removed_columns,
        "retyped": effect.retyped_columns,
    }
    renamed = [f"renamed {_code(old)} to {_code(new)}" for old, new in effect.renamed_columns.items()]
    said = "; ".join([*renamed, *(f"{what} {_codes(names)}" for what, names in columns.items() if names)])
    return _code(effect.product), effect.why, spans(effect.partitions), *(f"{count:,}" for count in counts), said


def _section(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """A heading that ends in a colon is of numbers."""
    if listed := list(rows):
        yield from ("", f"### {title}", "", f"| {' | '.join(name.rstrip(':') for name in header)} |")
        yield f"|{'|'.join('---:' if name.endswith(':') else '---' for name in header)}|"
        yield from (f"| {' | '.join(row)} |" for row in listed)


def _code(name: str) -> str:
    name = " ".join(name.split()).replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    return f"{fence} {name} {fence}" if "`" in name else f"`{name}`"


def _codes(names: Iterable[str]) -> str:
    return ", ".join(map(_code, names))


def _text(text: str) -> str:
    """Keep it from becoming markup, or a mention that notifies someone."""
    return re.sub(r"(?<!\w)@", "@&#8203;", prose.markdown(text))
