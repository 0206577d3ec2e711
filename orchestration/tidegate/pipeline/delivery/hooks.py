"""`after_delivery`: tells a consumer that its copy has changed, until it has heard."""

import json
import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryFile

from sqlalchemy import update

from tidegate import clock
from tidegate.alerts.channels.transport import split_login
from tidegate.errors import TidegateError
from tidegate.pipeline.delivery.credentials import filled, filled_url, scrubbed
from tidegate.pipeline.delivery.records import DeliveryAttempt, DeliveryState, last_attempt
from tidegate.project.contracts.copies import Copy, Hook
from tidegate.storage.context import Context
from tidegate.storage.ledger.schema.copies import deliveries

_GRACE_SECONDS = 30


def take_due(context: Context, copy: Copy) -> DeliveryAttempt | None:
    """Return the last delivery if its hook is yet to succeed, and keep other processes from running it meanwhile."""
    assert copy.after_delivery
    with context.ledger.write() as tx:
        last, now = last_attempt(tx, copy.name, DeliveryState.DONE), clock.machine_seconds()
        if not last or not last.hook_due or now < (last.hook_taken_until or 0):
            return None
        until = int(now + copy.after_delivery.timeout + _GRACE_SECONDS)
        tx.execute(update(deliveries).where(deliveries.c.id == last.id).values(hook_taken_until=until))
    return last


def call(context: Context, copy: Copy, delivery: DeliveryAttempt, location: str) -> str | None:
    """Run the hook once, record how it went, and return what went wrong."""
    hook, error = copy.after_delivery, None
    assert hook
    facts = {
        "delivery": delivery.id,
        "copy": copy.name,
        "product": copy.product,
        "release": delivery.release_id,
        "location": location,
    }
    try:
        if hook.command:
            _run(hook, facts, context.home.root)
        else:
            _post(hook, facts)
    except TidegateError as failure:
        error = scrubbed(str(failure), *hook.command, hook.url, *(value for _, value in hook.headers))
    with context.ledger.write() as tx:
        outcome = {"hook_due": bool(error), "hook_error": error, "hook_taken_until": None}
        tx.execute(update(deliveries).where(deliveries.c.id == delivery.id).values(outcome))
    return error


def _run(hook: Hook, facts: Mapping[str, object], folder: Path) -> None:
    environment = os.environ | {f"TIDEGATE_{name.upper()}": str(value) for name, value in facts.items()}
    words, program = [filled(word) for word in hook.command], hook.command[0]
    # A pipe would stay open for as long as any server that the command starts.
    with TemporaryFile() as said:
        try:
            status = subprocess.run(
                words,
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=said,
                stderr=said,
                timeout=hook.timeout,
            ).returncode
        except subprocess.TimeoutExpired:
            raise TidegateError(f"{program} was stopped after {hook.timeout:g} seconds; raise `timeout`") from None
        except (OSError, ValueError) as error:
            raise TidegateError(f"{program} cannot be started ({getattr(error, 'strerror', error)})") from None
        if status:
            said.seek(max(said.seek(0, os.SEEK_END) - 2**16, 0))
            last = said.read().decode(errors="replace").strip().rpartition("\n")[2]
            # Scrubbed before it is cut, or half a secret could be left.
            last = scrubbed(last, *hook.command)[:300]
            raise TidegateError(f"{program} ended with status {status}{f' and said: {last}' if last else ''}")


def _post(hook: Hook, facts: Mapping[str, object]) -> None:
    from http.client import HTTPException
    from urllib import request

    url = filled_url(hook.url)
    if not url.startswith(("http://", "https://")):
        raise TidegateError(f"{hook.url} is no http:// or https:// URL")
    headers = {"Content-Type": "application/json", **{name: filled(value) for name, value in hook.headers}}
    # No handler follows redirects: one would drop the body, and hand the headers to another host.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    try:
        url, login = split_login(url)
        posted = request.Request(url, json.dumps(facts).encode(), headers | login)
        with opener.open(posted, timeout=hook.timeout) as answer:
            status = answer.status
    except OSError as error:
        raise TidegateError(f"{hook.url} cannot be reached ({getattr(error, 'reason', error)})") from None
    except (HTTPException, ValueError) as error:
        # These quote parts of the URL or of a header.
        raise TidegateError(f"{hook.url} gave {type(error).__name__}; check the URL and the headers") from None
    if not 200 <= status < 300:
        raise TidegateError(f"{hook.url} answered {status}")
