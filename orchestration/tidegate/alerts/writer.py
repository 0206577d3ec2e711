"""Each thing that can happen to an alert: its record and its message, in one transaction."""

from dataclasses import asdict, dataclass, replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, update

from tidegate import clock, prose
from tidegate.alerts import routing
from tidegate.alerts.escalation import failed_again
from tidegate.alerts.levels import Cause, level_of
from tidegate.alerts.messages import Message, MessageAction, cause_lines
from tidegate.alerts.notices import message_id, queue_message
from tidegate.alerts.records import Alert, AlertStep, get_alert
from tidegate.alerts.redaction import redacted
from tidegate.alerts.routing import Recipients
from tidegate.errors import TidegateError
from tidegate.next_action import NextAction
from tidegate.project.settings.routes import AlertKind, AlertLevel, Channel
from tidegate.storage.context import Context
from tidegate.storage.ledger.rows import add
from tidegate.storage.ledger.schema.alerts import alert_events, alerts, dead_routes
from tidegate.storage.records import audit_log


def local_time(context: Context, moment: datetime) -> str:
    return f"{moment.astimezone(ZoneInfo(context.home.settings.timezone)):%Y-%m-%d %H:%M %Z}"


def facts_of(cause: Cause, context: Context) -> dict[str, Any]:
    """Return the columns of an alert that follow from its cause."""
    return {
        "level": level_of(cause, context.home.settings.alerts),
        "title": cause.title,
        "owner": cause.owner,
        "tier": cause.tier,
        "blocking": cause.blocking,
        "tables": [cause.table, *cause.downstream],
        "evidence": [*cause.evidence, *(effect.key for effect in cause.effects)],
        **{name: list(getattr(cause, name)) for name in ("rules", "partitions", "batch_ids")},
    }


def words_of(alert: Alert, context: Context) -> dict[str, Any]:
    try:
        return dict(context.store.json(alert.words))
    except TidegateError:
        return {"lines": ["The details of this alert are no longer in the store."]}


def thread_of(alert: Alert) -> str:
    return message_id(alert.id, alert.key, alert.raised_at)


def hold_effect(alert: Alert, context: Context) -> str:
    """Say what holding its table does. Empty if it has none, or goes to a team that only reads the table."""
    table = context.project.tables.get(alert.table)
    if not table or alert.owner not in (table.owner or context.home.settings.alerts.default_team, table.owner):
        return ""
    stopped = [table.name, *context.project.descendants(table.name)]
    return (
        "Readers keep what is published, and get nothing new until someone resumes it. "
        f"It stops {prose.count(len(stopped), 'table')}: {prose.some(stopped, 5)}."
    )


@dataclass(frozen=True)
class AlertWriter:
    tx: Connection
    context: Context

    def raise_alert(self, cause: Cause) -> Alert:
        identity = {"key": cause.key, "kind": cause.kind, "table": cause.table, "since": cause.since}
        values = identity | facts_of(cause, self.context) | {"words": self._words(cause)}
        number = add(self.tx, alerts, raised_at=clock.now(), escalations=0, **values)
        alert = self._note(get_alert(self.tx, number), AlertStep.RAISED)
        quiet = alert.level is AlertLevel.SHOW or self.context.home.settings.mode == "observe"
        return alert if quiet else self._tell(alert, [])

    def bring_up_to_date(self, alert: Alert, cause: Cause) -> Alert:
        changed = self._change(alert, words=self._words(cause), **facts_of(cause, self.context))
        return self._note(changed, AlertStep.FAILED_AGAIN) if failed_again(alert, cause) else changed

    def tell_again(self, alert: Alert, why: str) -> Alert:
        alert = self._renew(alert)
        lines = [f"Told again, because {why}."] if alert.told_at else []
        return self._tell(self._note(alert, AlertStep.TOLD_AGAIN, why), lines)

    def escalate(self, alert: Alert, who: str, routes: tuple[str, ...]) -> Alert:
        waited = prose.duration(clock.now() - alert.raised_at)
        lines = [f"Raised {waited} ago, and nobody has answered. It now goes to {who}.", *self._call_for_help(alert)]
        page, known = who == "on-call", routing.all_routes(self.context.home.settings)
        # Two routes can lead to one service, where the first warning is still open.
        alert = self._renew(alert) if any(known[route].channel is Channel.PAGERDUTY for route in routes) else alert
        alert = self._write(alert, MessageAction.TRIGGER, "Unanswered alert", lines, Recipients(routes), page=page)
        alert = self._change(alert, told_at=clock.now(), escalations=alert.escalations + 1)
        return self._note(alert, AlertStep.ESCALATED, f"to {who}")

    def acknowledge(self, alert: Alert, note: str) -> Alert:
        actor = self.context.actor
        alert = self._change(alert, acknowledged_at=clock.now(), acknowledged_by=actor, snoozed_until=None)
        said = f"{actor} has taken this alert{f': {note}' if note else '.'}"
        return self._answer(self._note(alert, AlertStep.ACKNOWLEDGED, note), "Acknowledged alert", said)

    def snooze(self, alert: Alert, until: datetime, reason: str) -> Alert:
        said = f"until {local_time(self.context, until)}: {reason}"
        alert = self._note(self._change(alert, snoozed_until=until), AlertStep.SNOOZED, said)
        return self._answer(alert, "Snoozed alert", f"{self.context.actor} snoozed it {said}")

    def resolve(self, alert: Alert, root: Alert | None = None) -> Alert:
        alert = self._change(alert, resolved_at=clock.now())
        if root:
            alert = self._note(alert, AlertStep.MERGED, f"into alert {root.id}")
            heading, said = "Merged alert", f"It is not over. It goes on as alert {root.id}: {root.title}."
        else:
            alert = self._note(alert, AlertStep.RESOLVED)
            heading, said = "Resolved alert", f"The problem is over, after {prose.duration(clock.now() - alert.since)}."
        told = self._told(alert)
        return self._write(alert, MessageAction.RESOLVE, heading, [said], Recipients(told)) if told else alert

    def _renew(self, alert: Alert) -> Alert:
        """PagerDuty stays silent on a trigger for what is open or acknowledged there."""
        paged = self._told(alert, only=Channel.PAGERDUTY)
        return self._write(alert, MessageAction.RESOLVE, "Renewing alert", [], Recipients(paged)) if paged else alert

    def _answer(self, alert: Alert, heading: str, said: str) -> Alert:
        told = tuple(route for route in self._told(alert) if route != routing.CONSOLE)
        return self._write(alert, MessageAction.ACKNOWLEDGE, heading, [said], Recipients(told)) if told else alert

    def _tell(self, alert: Alert, lines: list[str]) -> Alert:
        settings, page = self.context.home.settings, alert.level is AlertLevel.PAGE
        audience = routing.audience(settings, alert.owner, page=page)
        if alert.kind is AlertKind.DEAD_CHANNEL:
            dead = {row.route for row in self.tx.execute(dead_routes.select())}
            others = dict.fromkeys((*audience.routes, *routing.fallback(settings)))
            audience = Recipients(tuple(route for route in others if route not in dead) or (routing.CONSOLE,))
        lines = [*lines, *self._call_for_help(alert)]
        alert = self._write(alert, MessageAction.TRIGGER, "PAGE, alert" if page else "Alert", lines, audience)
        unanswered = dict.fromkeys(("acknowledged_at", "acknowledged_by", "snoozed_until"))
        return self._change(alert, told_at=clock.now(), escalations=0, **unanswered)

    def _call_for_help(self, alert: Alert) -> list[str]:
        lines = words_of(alert, self.context)["lines"]
        return [*lines, f"To acknowledge this alert: {NextAction('alert ack', alert.id)}"]

    def _told(self, alert: Alert, only: Channel | None = None) -> tuple[str, ...]:
        known = routing.all_routes(self.context.home.settings)
        sends = (send for send in alert.sends if send.route in known and only in (None, send.channel))
        return tuple(dict.fromkeys(send.route for send in sends))

    def _write(
        self, alert: Alert, action: MessageAction, heading: str, lines: list[str], to: Recipients, *, page: bool = False
    ) -> Alert:
        key, thread = f"alert:{alert.id}:{len(alert.notices) + 1}", thread_of(alert)
        named = ("id", "kind", "level", "table", "owner", "tier", "rules", "partitions")
        facts = {name: getattr(alert, name) for name in named} | {"since": alert.since.isoformat()}
        facts |= words_of(alert, self.context)
        findings = facts.pop("lines")
        title, page = f"{heading} {alert.id}: {alert.title}", page or alert.level is AlertLevel.PAGE
        message = Message(message_id(thread, key), thread, action, page, alert.owner, title, lines, facts)
        findings = findings if action is MessageAction.ACKNOWLEDGE else ()
        effect = hold_effect(alert, self.context)
        message = replace(message, link=f"alert-{alert.id}", hold_effect=effect, findings=findings)
        queue_message(self.tx, self.context, key, message, to, alert.id)
        return get_alert(self.tx, alert.id)

    def _words(self, cause: Cause) -> str:
        words = {
            "lines": cause_lines(cause),
            "details": [asdict(detail) for detail in cause.details],
            "last_good": cause.last_good,
            "next_command": str(cause.next_action),
        }
        return self.context.store.put_json("evidence", redacted(self.context.home, words))

    def _change(self, alert: Alert, **values: Any) -> Alert:
        self.tx.execute(update(alerts).where(alerts.c.id == alert.id).values(values))
        return replace(alert, **values)

    def _note(self, alert: Alert, step: AlertStep, note: str = "") -> Alert:
        seen = {"level": alert.level, "rules": alert.rules, "partitions": alert.partitions}
        signed = {"at": clock.now(), "actor": self.context.actor}
        if step in (AlertStep.ACKNOWLEDGED, AlertStep.SNOOZED):
            audit_log.append(self.tx, self.context, step, f"alert {alert.id}", reason=note, tables=alert.tables)
        add(self.tx, alert_events, alert_id=alert.id, step=step, note=note, **signed, **seen)
        return get_alert(self.tx, alert.id)
