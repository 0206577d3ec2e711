"""Sends queued events to the configured transports, oldest first."""

import json
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from sqlalchemy import select

from tidegate import clock, prose
from tidegate.next_action import NextAction, Placeholder
from tidegate.project.settings.lineage import Transport
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema import lineage
from tidegate.storage.records import outbox
from tidegate.storage.records.outbox import OutboxMessage

_TIMEOUT_SECONDS = 2
# After this long on one receiver, the rest is left to the sensor or the next command.
_PATIENCE_SECONDS = 10


def send_queued(context: Context, *, only_due: bool = False) -> list[str]:
    """Return a note for each receiver that could not be reached. `only_due` spares those that have just failed."""
    if not _waiting(context):
        return []
    from filelock import FileLock, Timeout

    context.home.state.mkdir(parents=True, exist_ok=True)
    try:
        # Two senders would repeat events and mix their order.
        with FileLock(context.home.state / "lineage.lock", timeout=0):
            due = {name: q for name, q in _waiting(context).items() if not only_due or q[0].is_due(clock.now())}
            return [note for name, queue in due.items() if (note := _drain(context, name, queue))]
    except Timeout:
        return []


def _waiting(context: Context) -> dict[str, list[OutboxMessage]]:
    queues: dict[str, list[OutboxMessage]] = {}
    with context.ledger.read() as tx:
        for message in outbox.pending(tx, outbox.OutboxTopic.LINEAGE):
            queues.setdefault(message.subject, []).append(message)
    return queues


def _drain(context: Context, name: str, queue: Sequence[OutboxMessage]) -> str | None:
    settings = context.home.settings.lineage.transports.get(name)
    if settings is None:
        _settle(context, queue)
        unsent = prose.count(len(queue), "event")
        return (
            f"The lineage transport {name} is no longer in tidegate.yaml, and has {unsent} unsent. "
            f"To get them: {NextAction('lineage export', Placeholder('FILE'))}"
        )
    sent, problem = _send(context, settings, queue)
    if problem:
        # All of them, or the sensor would find those behind the first due at once.
        _settle(context, queue[sent:], problem)
    elif sent == len(queue):
        return None
    left = prose.count(len(queue) - sent, "event")
    return f"The lineage receiver {name} {problem or 'is slow'}. Kept for the next try: {left}."


def _send(context: Context, settings: Transport, queue: Sequence[OutboxMessage]) -> tuple[int, str | None]:
    """Return how many were sent, and what stopped the next. A library's own words can quote a secret."""
    try:
        transport = _open(context, settings)
    except Exception as error:
        return 0, f"cannot be set up ({type(error).__name__}); check its entry in tidegate.yaml"
    deadline = clock.steady_seconds() + _PATIENCE_SECONDS
    with closing(transport):
        if transport.kind == "noop" and settings.type != "noop":
            return 0, "is switched off by OPENLINEAGE_DISABLED"
        for sent, message in enumerate(queue):
            if clock.steady_seconds() > deadline:
                return sent, None
            with context.ledger.read() as tx:
                body = select(lineage.events.c.body).where(lineage.events.c.id == message.payload["event"])
                event = json.loads(tx.execute(body).scalar_one())
            if problem := _emit(transport, settings, event):
                return sent, problem
            _settle(context, [message])
    return len(queue), None


def _emit(transport: Any, settings: Transport, event: dict[str, Any]) -> str | None:
    try:
        answer = transport.emit(event)
    except Exception as error:
        answer = getattr(error, "response", None)
        if not hasattr(answer, "status_code"):
            return f"cannot be reached ({type(error).__name__})"
    status = getattr(answer, "status_code", None)
    return None if status is None or status in settings.accept else f"answered {status}"


def _open(context: Context, settings: Transport) -> Any:
    from openlineage.client.transport import get_default_factory

    config = settings.model_dump(exclude={"accept"})
    if settings.type == "http":
        # The outbox retries. The library's own retries would hold the run up.
        config = {"timeout": _TIMEOUT_SECONDS, "retry": {"total": 0, "status_forcelist": []}} | config
    elif settings.type == "file" and "://" not in config["log_file_path"]:
        path = context.home.path(config["log_file_path"])
        path.parent.mkdir(parents=True, exist_ok=True)
        config = {"append": True} | config | {"log_file_path": str(path)}
    return get_default_factory().create(config)


def _settle(context: Context, messages: Sequence[OutboxMessage], error: str | None = None) -> None:
    with context.ledger.write() as tx:
        outbox.settle(tx, messages, error)
