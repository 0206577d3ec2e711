"""The causes that are no rule's result: exposures, service levels, verifications, deliveries, signals and channels."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from sqlalchemy import Row, func, or_, select

from tidegate.alerts import routing, signals
from tidegate.alerts.levels import Cause, Detail
from tidegate.alerts.messages import partitions_in_words
from tidegate.alerts.redaction import free_text
from tidegate.errors import TidegateError
from tidegate.grouping import grouped
from tidegate.next_action import NextAction
from tidegate.pipeline.alerting.alert_context import AlertContext, best_tier
from tidegate.pipeline.delivery import ahead
from tidegate.project.settings.routes import AlertKind
from tidegate.quality.classification.exposures import read_exposures
from tidegate.storage.ledger import schema
from tidegate.storage.ledger.schema.alerts import dead_routes
from tidegate.storage.ledger.schema.copies import deliveries, verification_findings, verifications
from tidegate.storage.ledger.types import Batch, Version
from tidegate.storage.records import misses, outbox

BEHIND = "behind"


def exposures(alerting: AlertContext) -> Iterator[Cause]:
    for exposure in read_exposures(alerting.tx, alerting.project, alerting.state):
        items = [item for item, _ in exposure.found]
        yield alerting.cause(
            AlertKind.EXPOSURE,
            exposure.table,
            exposure.title,
            min(item.landed_at if isinstance(item, Batch) else item.built_at for item in items),
            partitions=tuple(exposure.partitions),
            # Only a product has readers.
            grave=exposure.table in alerting.project.products,
            batch_ids=tuple(item.id for item in items if isinstance(item, Batch)),
            version_ids=tuple(item.id for item in items if isinstance(item, Version)),
            evidence=tuple(str(item.id) for item in items),
            details=tuple(map(Detail, exposure.lines())),
            next_action=NextAction("access scan"),
        )


def missed_service_levels(alerting: AlertContext) -> Iterator[Cause]:
    known = (miss for miss in misses.open_misses(alerting.tx) if miss.subject in alerting.project.tables)
    # Late and too old are two views of one delay.
    groups = grouped(known, lambda miss: (miss.subject, BEHIND if miss.kind in misses.STALING else miss.kind))
    for (table, which), own in groups.items():
        late = tuple(sorted(miss.partition for miss in own if miss.partition))
        said = {BEHIND: "is late" if late else "is too old"}
        said |= {misses.SLOWER: "is getting slower", misses.AGING: "is getting old"}
        said |= {misses.UNUSUALLY_LATE: "is later than usual"}
        where = f" ({partitions_in_words(late)})" if late else ""
        is_old = any(miss.kind == misses.OLD for miss in own)
        yield alerting.cause(
            AlertKind.DEGRADATION if which in misses.WARNINGS else AlertKind.MISSED_SERVICE_LEVEL,
            table,
            f"{table}{where} {said.get(which, f'misses its {which} target')}",
            min(miss.since for miss in own),
            which,
            partitions=late,
            rules=(which,) if which != BEHIND else (),
            grave=which not in misses.WARNINGS,
            grown_from=f"{AlertKind.DEGRADATION}:{table}:{misses.AGING}" if is_old else "",
            evidence=tuple(str(miss.id) for miss in own),
            details=tuple(Detail(miss.message) for miss in reversed(own)),
            next_action=NextAction("sla") if table in alerting.project.feeds else NextAction("status", table),
        )


def _stored(alerting: AlertContext, key: str, part: int | str) -> str:
    with suppress(TidegateError):
        return str(alerting.context.store.json(key)[part])
    return ""


def _of_copy(alerting: AlertContext, name: str, table: str) -> dict[str, Any]:
    """A copy is a leaf, so nothing is downstream of it. Whoever writes it answers for it."""
    copy, own = alerting.project.copies.get(name), alerting.project.tables[table]
    theirs = copy and not copy.managed and copy.owner in alerting.context.home.settings.teams
    return {"owner": copy.owner if copy and theirs else own.owner, "downstream": (), "tier": own.tier}


def verification_gaps(alerting: AlertContext) -> Iterator[Cause]:
    """One stands until the same boundary is verified again."""
    project, found = alerting.project, verification_findings.c
    place = (found.boundary, found.subject, found.table)
    last = select(*place, func.max(found.verification_id).label("latest")).group_by(*place).subquery()
    same = (found.verification_id == last.c.latest) & (found.boundary == last.c.boundary)
    failing = (
        select(verification_findings, verifications.c.words, verifications.c.at)
        .select_from(verification_findings.join(verifications))
        .join(last, same & (found.subject == last.c.subject) & (found.table == last.c.table))
        .where(found.outcome.in_(["gap", "unverified"]))
        .order_by(found.verification_id, found.position)
    )
    groups: dict[tuple[str, str], list[Any]] = {}
    for row in alerting.tx.execute(failing).all():
        if _is_due_to_a_hold(alerting, row):
            continue
        # The warehouse is the one subject that the project does not name.
        if row.table in project.tables and (row.subject in {*project.tables, *project.copies} or " " in row.subject):
            groups.setdefault((row.subject, row.table), []).append(row)
    for (subject, table), rows in groups.items():
        gap, whose = any(row.outcome == "gap" for row in rows), "" if subject == table else f", in {subject},"
        said = [free_text(project, [table], _stored(alerting, row.words, row.position)) for row in rows]
        copy = subject if subject in project.copies else None
        yield alerting.cause(
            AlertKind.VERIFICATION_GAP,
            table,
            f"{table}{whose} {'does not reconcile' if gap else 'could not be verified'}",
            min(row.at for row in rows),
            "" if subject == table else subject,
            grave=gap,
            evidence=tuple(sorted({str(row.verification_id) for row in rows})),
            details=tuple(Detail(f"{row.boundary}: {text}") for row, text in zip(rows, said, strict=True)),
            next_action=NextAction("verify", None if copy or subject in project.feeds else table, copy=copy),
            **({} if subject == table else _of_copy(alerting, subject, table)),
        )


def _is_due_to_a_hold(alerting: AlertContext, finding: Row[Any]) -> bool:
    """A managed copy on hold is meant to lag. Any other gap that it had then ends when it is written anew."""
    copy, holds = alerting.project.copies.get(finding.subject), schema.holds.c
    if not (copy and copy.managed and finding.outcome == "gap" and finding.boundary == "published to copy"):
        return False
    then = holds.placed_at <= finding.at, or_(holds.lifted_at.is_(None), holds.lifted_at >= finding.at)
    if not alerting.tx.scalar(select(func.count()).where(holds.subject == copy.name, *then)):
        return False
    since = deliveries.c.copy == copy.name, deliveries.c.state == "done", deliveries.c.finished_at > finding.at
    return finding.matches_release is not None or bool(alerting.tx.scalar(select(func.count()).where(*since)))


def failed_deliveries(alerting: AlertContext) -> Iterator[Cause]:
    project = alerting.project
    queued = outbox.pending(alerting.tx, outbox.OutboxTopic.DELIVER)
    waiting = {message.subject for message in queued if message.last_error and message.subject in project.tables}
    if not waiting:
        return
    ended = deliveries.c.state.in_(["done", "failed", "broken"])
    last = select(func.max(deliveries.c.id)).where(ended).group_by(deliveries.c.copy).correlate(None)
    for row in alerting.tx.execute(select(deliveries).where(deliveries.c.id.in_(last)).order_by(deliveries.c.copy)):
        error, copy = row.error or row.hook_error, project.copies.get(row.copy)
        products = [name for name in project.products if not copy or name == copy.product]
        if not error or not (copy or " " in row.copy) or waiting.isdisjoint(products):
            continue
        title = f"{row.copy} could not be delivered" if row.error else f"the hook of {row.copy} failed"
        own = _of_copy(alerting, row.copy, products[0]) | {"tier": best_tier(project.tables[p].tier for p in products)}
        cause = alerting.cause(
            AlertKind.FAILED_DELIVERY, products[0], title, row.claimed_at, row.copy, grave=True, **own
        )
        details = (Detail(free_text(project, products, error)),)
        action = ahead.overwrite_action(row.copy) if row.copy in ahead.read(alerting.tx) else NextAction("deliver")
        yield replace(cause, evidence=(str(row.id),), details=details, next_action=action)


def signalled(alerting: AlertContext) -> Iterator[Cause]:
    groups = grouped(signals.open_signals(alerting.tx), lambda signal: (signal.kind, signal.subject, signal.rule))
    for (kind, subject, rule), own in groups.items():
        first, last, partitions = own[0], own[-1], tuple(sorted(filter(None, (each.partition for each in own))))
        where = f" ({partitions_in_words(partitions)})" if partitions else ""
        title = f"{subject}{where} failed" + (f" the check {rule}" if rule else "")
        facts: dict[str, Any] = {
            "partitions": partitions,
            "rules": (rule,) if rule else (),
            "grave": any(each.blocking for each in own),
            "evidence": tuple(sorted({each.evidence for each in own})),
            "details": (Detail(_stored(alerting, last.words, "message"), rule),),
            "next_action": _stored(alerting, last.words, "next_command"),
        }
        since = first.since or alerting.state.now
        if subject in alerting.project.tables and kind is AlertKind.FOREIGN_CHECK:
            yield alerting.cause(kind, subject, title, since, rule, **facts)
        else:
            key = ":".join(filter(None, (kind, subject, rule)))
            yield Cause(key, kind, subject, title, since, owner=last.owner, tier=last.tier, **facts)


def dead_channels(alerting: AlertContext) -> Iterator[Cause]:
    settings = alerting.context.home.settings
    for row in alerting.tx.execute(select(dead_routes).order_by(dead_routes.c.route)):
        if row.route in routing.all_routes(settings):
            yield Cause(
                f"{AlertKind.DEAD_CHANNEL}:{row.route}",
                AlertKind.DEAD_CHANNEL,
                row.route,
                f"the route {row.route} does not work",
                row.since,
                owner=routing.team_of_route(settings, row.route),
                details=(Detail(f"Its messages go to the fallback, because {row.error}"),),
                next_action=NextAction("doctor", test_alert=row.route),
            )
