"""What `status` prints."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from tidegate import prose
from tidegate.cli.output import Output, table
from tidegate.cli.views import batch_view, exported, miss_view, results_with_rows, verdict_view
from tidegate.delivery import decisions
from tidegate.errors import TidegateError
from tidegate.ledger import audits, batches, outbox, releases, restatements, schema, versions
from tidegate.ledger.context import Context, edited_since_loaded
from tidegate.ledger.records import Label
from tidegate.pipeline import restating_words, wording
from tidegate.publishing.inputs import Prospect
from tidegate.publishing.planning import Scope, is_outdated
from tidegate.publishing.survey import Survey, survey
from tidegate.service.budgets import read_budgets
from tidegate.service.watching import current_misses


def _partitions(context: Context, found: Survey, name: str) -> list[dict[str, object]]:
    prospect, product = Prospect(context.project, found.state), context.project.products[name]
    published, due = found.state.published.get(name, {}), set(found.due)
    keys = published.keys() | {key for owner, key in (*due, *found.decision.verdicts) if owner == name}
    withdrawn = {key: each for (owner, key), each in found.state.withdrawn.items() if owner == name}
    keys |= withdrawn.keys()
    views = []
    for key in sorted(keys):
        entry, verdict = published.get(key), found.decision.verdicts.get((name, key))
        pending = ("blocked" if verdict.version else "waiting") if verdict and (name, key) not in due else None
        gone = withdrawn.get(key)
        views.append(
            {
                "partition": key or None,
                "state": pending or ("due" if (name, key) in due else "withdrawn" if gone else "published"),
                "label": Label.WITHDRAWN if gone else entry and entry.label,
                "label_reason": gone.reason if gone else entry and (entry.label_reason or None),
                "release": entry and entry.release,
                "rows": entry and entry.version.row_count,
                "outdated": verdict is None and (name, key) not in due and is_outdated(prospect, product, key),
                "objections": verdict_view(context, verdict)["objections"] if verdict and pending else [],
            }
        )
    return views


def overview(context: Context, only: str | None) -> Output:
    project = context.project
    names = [only] if only else list(project.products)
    concerned = {only, *project.ancestors(only)} if only else None
    with context.ledger.read() as tx:
        found = survey(tx, context, Scope(tuple(names)))
        release = releases.latest_number(tx)
        missed = [miss for miss in current_misses(tx, context) if not concerned or miss.subject in concerned]
        budgets = read_budgets(tx, context, names)
        stuck = {message.last_error for message in outbox.pending(tx, outbox.Topic.DELIVER)}
        prepared = [each for each in restatements.waiting(tx) if not concerned or each.product in concerned]
        pending = decisions.pending(tx, [name for name, copy in project.copies.items() if copy.product in names])
    locks = {name: through for name, through in found.state.locks.items() if name in names}
    partitions = {name: _partitions(context, found, name) for name in names}
    holds = [hold for hold in found.state.holds if not concerned or hold.subject in concerned]
    waiting = [b for held in found.state.quarantined.values() for b in held if not concerned or b.feed in concerned]
    edited = edited_since_loaded(context)

    def having(name: str, field: str, value: object) -> list[str]:
        return [str(view["partition"] or "") for view in partitions[name] if view[field] == value]

    def lines() -> Iterator[str]:
        yield f"Release {release}." if release else "Nothing is published yet. Land some files, then: tidegate run"
        if context.home.settings.mode == "observe":
            yield restating_words.OBSERVING
        yield ""
        shelves = {name: found.state.published.get(name, {}) for name in names}
        yield from table(
            ("product", "owner", "published", "rows"),
            (
                (
                    name,
                    project.tables[name].owner,
                    wording.spans(shelf) or ("whole table" if shelf else "nothing"),
                    sum(entry.version.row_count for entry in shelf.values()),
                )
                for name, shelf in shelves.items()
            ),
        )
        yield from (f"{name} is locked through {through}." for name, through in locks.items())
        yield ""
        attention = list(needing_attention())
        yield from attention or ["Nothing needs attention."]

    def needing_attention() -> Iterator[str]:
        for hold in holds:
            yield f"{hold.subject} is on hold since {hold.placed_at:%Y-%m-%d %H:%M} UTC ({hold.actor}: {hold.reason})."
        yield from map(restating_words.waiting_line, prepared)
        yield from restating_words.pending_lines(pending)
        for batch in waiting:
            yield from wording.quarantine_lines(context, batch)
        yield from wording.persistent_lines(context, project.feeds.keys() & (concerned or project.feeds.keys()))
        yield from wording.miss_lines(missed)
        yield from (f"{budget}{' Changes to it are frozen.' * budget.freezes}" for budget in budgets if budget.is_spent)
        due = set(found.due)
        yield from wording.refusal_lines(context, (v for v in found.decision.verdicts.values() if v.slot not in due))
        for name in names:
            for label in Label:
                if label is not Label.GOOD and (keys := having(name, "label", label)):
                    reason = next(view["label_reason"] for view in partitions[name] if view["label"] is label)
                    example = f". On {keys[0]}," if keys[1:] else ":"
                    yield f"{prose.subject(name, wording.spans(keys))} is labelled {label}{example} {reason}."
            if keys := having(name, "state", "due"):
                yield f"{prose.subject(name, wording.spans(keys))} is due. To publish it: tidegate run"
            if keys := having(name, "outdated", True):
                subject = prose.subject(name, wording.spans(keys))
                yield f"{subject} is outdated. To rebuild it: tidegate backfill {name} --outdated"
        for error in sorted(stuck, key=str):
            yield f"A delivery {'failed (' + error + ')' if error else 'is queued'}. To try it now: tidegate run"
        if edited:
            yield "The project's files have changed since they were last read. To read them: tidegate validate"

    value = {
        "release": release or None,
        "products": [
            {"name": name, "owner": project.tables[name].owner, "partitions": partitions[name]} for name in names
        ],
        "holds": list(map(asdict, holds)),
        "quarantined": [batch_view(context, batch) for batch in waiting],
        "restatements": list(map(asdict, prepared)),
        "decisions_pending": list(map(asdict, pending)),
        "locks": locks,
        "mode": context.home.settings.mode,
        "misses": list(map(miss_view, missed)),
        "budgets": [budget.facts() for budget in budgets],
        "deliveries_queued": bool(stuck),
        "edited_since_read": edited,
    }
    return Output(value, lines())


def one_partition(context: Context, name: str, key: str, limit: int, export: Path | None) -> Output:
    context.project.product(name)
    subject = prose.subject(name, key)
    with context.ledger.read() as tx:
        found = survey(tx, context, Scope((name,)))
        view = next((each for each in _partitions(context, found, name) if (each["partition"] or "") == key), None)
        if view is None:
            raise TidegateError(f"Nothing is known of {subject}. See its partitions with: tidegate status {name}")
        # The newest build, which after a refused backfill is not the published one.
        built = versions.find(tx, schema.versions.c.product == name, schema.versions.c.partition == key)
        entry = found.state.published.get(name, {}).get(key)
        version = found.plan.candidates.get((name, key)) or (built[-1] if built else None)
        results = audits.latest_results(tx, context.store, [version.id])[version.id] if version else []
        members = versions.members_of(tx, [version.inputs])[version.inputs] if version else versions.Members()
        read = [(batch.feed, batch.partition) for batch in batches.by_id(tx, members.batches)]
        read += [(other.product, other.partition) for other in versions.by_id(tx, members.versions).values()]
    lines = [f"{subject} is {view['state']}{', and outdated' if view['outdated'] else ''}."]
    if entry:
        reason = f" ({entry.label_reason})" if entry.label_reason else ""
        lines.append(
            f"Readers see {prose.count(entry.version.row_count, 'row')} from release {entry.release}, "
            f"labelled {entry.label}{reason}."
        )
    elif view["label"]:
        lines.append(f"Readers see no rows, and the label withdrawn ({view['label_reason']}).")
    if (verdict := found.decision.verdicts.get((name, key))) and view["objections"]:
        lines += [f"  {objection.name}: {objection.message}" for objection in verdict.objections]
    views, details = results_with_rows(context, name, results, None, limit)
    if version:
        standing = "the published one" if entry and version.id == entry.basis.id else "not published"
        lines += [f"Its latest build ({standing}) read {'; '.join(wording.by_table(read)) or 'no feed'}.", *details]
    value = view | {"product": name, "batches": members.batches, "results": views}
    return Output(value, [*lines, *exported(context, name, results, None, export)])
