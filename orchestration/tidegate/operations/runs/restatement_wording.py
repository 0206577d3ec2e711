"""Restatements, revisions and decisions in words: what changes, and what to do next."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from tidegate import prose
from tidegate.next_action import REASON, NextAction
from tidegate.pipeline.delivery.resend_decisions import Resend
from tidegate.pipeline.release.survey import GateDecision
from tidegate.project.contracts.tables import VersionPolicy
from tidegate.quality.classification.masking import Masker
from tidegate.quality.classification.table_masks import masker_for
from tidegate.storage.context import Context
from tidegate.storage.records import incidents
from tidegate.storage.records.differences import Difference, summed
from tidegate.storage.records.restatements import Restatement, RestatementState
from tidegate.storage.records.revisions import Revision

_MOST_PARTITIONS, _MOST_SAMPLES = 6, 3
OBSERVING = (
    "Tidegate only observes (`mode: observe`): no copy is written and no hook runs. "
    "Whatever is quarantined, blocked or waiting here would have been stopped."
)


def difference_lines(
    context: Context, differences: Sequence[Difference], *, in_full: bool = True, figure: str = ""
) -> Iterator[str]:
    from tidegate.pipeline.delivery.notices import by_importance, in_figures

    for product, group in groupby(differences, lambda each: each.product):
        # A column can have been classified since the figures were taken.
        masker = masker_for(context, product)
        own = [replace(each, totals=tuple(t for t in each.totals if not masker.hides(t.column))) for each in group]
        subject = prose.subject(product, prose.span(own[0].partition, own[-1].partition))
        if not (changed := [each for each in own if each.changes_rows]):
            yield f"  {subject}: the same rows."
            continue
        table = context.project.tables[product]
        adjusted = ", net of the adjustment rows" if table.policy is VersionPolicy.COMPENSATE else ""
        totals = [total for total in by_importance(summed(own), figure) if total.before != total.after]
        moves = ["{}: {} -> {}, change {}".format(total.column, *in_figures(total)) for total in totals]
        first, *others = [*moves, f"{_counts(own, 'key' if table.key else 'row')}{adjusted}."]
        yield from (f"  {subject}{', ' if moves else ': '}{first}", *(f"    {line}" for line in others))
        if not in_full:
            continue
        for each in changed[:_MOST_PARTITIONS] if len(own) > 1 else ():
            own_totals = (total for total in by_importance(each.totals, figure) if total.before != total.after)
            moved = [f"{total.column} {prose.change(total.before, total.after)}" for total in own_totals]
            yield f"    {each.partition}: {'; '.join([*moved[:1], _counts([each], 'key' if table.key else 'row')])}"
        if len(changed) > _MOST_PARTITIONS:
            yield f"    ... and {prose.count(len(changed) - _MOST_PARTITIONS, 'more partition')}"
        samples = [s for each in changed[:_MOST_SAMPLES] if each.samples for s in context.store.json(each.samples)]
        yield from (f"    such as {_sample(masker, sample)}" for sample in samples[:_MOST_SAMPLES])


def _counts(differences: Sequence[Difference], noun: str) -> str:
    changed, added, removed = (sum(getattr(d, what) for d in differences) for what in ("changed", "added", "removed"))
    return f"{prose.count(changed, noun)} changed, {added:,} added, {removed:,} removed"


def _sample(masker: Masker, sample: dict[str, Any]) -> str:
    def shown(column: str, value: str | None) -> str:
        return prose.quoted(masker.value(column, value))

    key = ", ".join(f"{name} {shown(name, value)}" for name, value in sample["key"].items())
    changes = [
        f"{c['column']} {shown(c['column'], c['left'])} -> {shown(c['column'], c['right'])}"
        for c in sample["changes"][:3]
    ]
    return f"{key}: {', '.join(changes) or {'missing': 'removed', 'extra': 'added'}.get(sample['kind'], 'repeated')}"


def publish_action(restatement: Restatement) -> NextAction:
    product = restatement.product if restatement.incident is None else None
    return NextAction("publish", product, incident=restatement.incident)


def waiting_line(restatement: Restatement) -> str:
    from tidegate.pipeline.release.restate import named

    return f"Restatement {named(restatement)} is waiting. To release it all at once: {publish_action(restatement)}"


def outcome_lines(context: Context, decision: GateDecision) -> Iterator[str]:
    from tidegate.pipeline.release.restate import named

    for each in decision.restatements:
        if each.state is RestatementState.REPLACED:
            yield f"This takes the place of restatement {named(each)}."
            continue
        waits = each.state is RestatementState.WAITING
        yield (
            "Compared with what readers last had, the restatement would change:"
            if waits
            else f"Restatement {named(each)} changed:"
        )
        with context.ledger.read() as tx:
            incident = incidents.get(tx, each.incident) if each.incident else None
        subject, figure = (incident.subject, incident.figure) if incident else (each.product, "")
        listed = sorted(each.differences, key=lambda difference: difference.product != subject)
        yield from difference_lines(context, listed, in_full=waits, figure=figure)
        if waits:
            if any(difference.changes_rows for difference in each.differences):
                sides = (f"{each.product}@published", f"{each.product}@candidate")
                first, last = (each.first, each.last) if each.first else (None, None)
                yield (
                    "To export every changed row: "
                    f"{NextAction('diff', *sides, from_=first, to=last, export='FILE.csv')}"
                )
            yield waiting_line(each)
    for hold in decision.holds_ahead:
        yield f"The gate will refuse this restatement while {hold.subject} is on hold ({hold.actor}: {hold.reason})."
    yield from map(revision_line, decision.revisions)


def revision_line(revision: Revision) -> str:
    return f"That is revision {revision.number} of {revision.product}. Its correction notice: {revision.notice}"


def pending_lines(pending: Iterable[Resend]) -> Iterator[str]:
    for copy, group in groupby(sorted(pending, key=lambda each: (each.copy, each.partition)), lambda each: each.copy):
        own = list(group)
        where = f" in {prose.span(own[0].partition, own[-1].partition)}" if own[0].partition else ""
        rows = prose.count(sum(each.rows for each in own), "row")
        yield f"{copy} has side effects, so it still has {rows}{where} that changed or were taken back."
        yield (
            f"  Decide with: {NextAction('resend', copy, send=True, reason=REASON)} or "
            f"{NextAction('resend', copy, keep=True, reason=REASON)}"
        )
