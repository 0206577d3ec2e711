"""The handlers of `serve` and `ui`."""

import os
import secrets
import socket
import subprocess
import sys
from contextlib import suppress

from tidegate.errors import InvalidProject, TidegateError
from tidegate.frontends.dagster.command_runs import DagsterRuns
from tidegate.frontends.dagster.instance import become_ui, prepare_ui
from tidegate.frontends.own_operations import Serve, Ui
from tidegate.listening import LOOPBACK, is_loopback, listen, url_of
from tidegate.next_action import NextAction
from tidegate.operations.execution import Call, calling
from tidegate.operations.result import OperationResult
from tidegate.project.settings.console import CONSOLE_VARIABLE, DAGSTER_VARIABLE, ConsoleSettings
from tidegate.project.settings.settings_file import unset_variables
from tidegate.storage import credentials
from tidegate.storage.context import open_context
from tidegate.storage.credentials import CredentialKind


def _check_variables(settings: ConsoleSettings) -> None:
    for name in unset_variables(settings.model_dump_json()):
        raise TidegateError(f"The environment variable {name}, under `console`, is not set. Export it.")


def _sign_in_code(settings: ConsoleSettings, host: str) -> str | None:
    return secrets.token_urlsafe(32) if is_loopback(host) and not settings.oidc else None


def _link(url: str, code: str | None) -> str:
    return f"{url}/sign-in?code={code}" if code else url


def serve(call: Call, given: Serve) -> OperationResult:
    from tidegate.frontends.console.served_project import ServedProject
    from tidegate.frontends.console.server import server_for

    # Not the call's own context, whose lease would keep retention and erasure waiting for as long as this serves.
    context, host = open_context(call.home), given.host
    settings, warnings = context.home.settings.console, []
    _check_variables(settings)
    if not is_loopback(host):
        with context.ledger.read() as tx:
            has_token = any(each.kind is CredentialKind.TOKEN for each in credentials.valid(tx))
        if not settings.oidc and not has_token:
            raise TidegateError(
                f"Others can reach {host}, and the console has no way to know them. Set `console.oidc` in "
                f"tidegate.yaml, or make a token: {NextAction('token create', 'NAME', can='read')}"
            )
        if not (settings.address or "").startswith("https:"):
            warnings.append("Warning: tokens and rows travel unencrypted. Put it behind TLS, and set `console.url`.")
    context.ledger.close()
    with listen(host, settings.port if given.port is None else given.port) as listener:
        url, code = url_of(host, listener), _sign_in_code(settings, host)
        server, link = server_for(ServedProject(context.home, code), host), _link(url, code)
        said = f"The console is at {url}. Stop it with Ctrl-C."
        lines = [said, *([f"Sign in with this link: {link}"] if code else []), *warnings]
        call.caller.announce(OperationResult({"url": url, "sign_in": link}, lines))
        with suppress(KeyboardInterrupt):
            server.run([listener])
    # What `--json` prints is one value, and that was announced.
    sys.exit(0)


def ui(call: Call, given: Ui) -> OperationResult:
    command = prepare_ui(call.home, given.port)
    url, notes, settings = f"http://{LOOPBACK}:{given.port}", [], call.home.settings.console
    # Dagster also starts for an invalid project, and its sensor then says why the assets are gone.
    with suppress(InvalidProject), calling(call.caller) as briefly:
        notes = DagsterRuns().catch_up(briefly.load())
    os.environ[DAGSTER_VARIABLE] = url
    try:
        _check_variables(settings)
        link = _start_beside(call, given.port)
        notes.append(f"The console, for on-call and consumers, is at {link}")
    except TidegateError as error:
        link = None
        notes.append(f"The console was not started. {error}")
    lines = [*notes, f"Dagster is starting at {url}. Stop it with Ctrl-C."]
    call.caller.announce(OperationResult({"url": url, "console": link}, lines))
    become_ui(call.home, command)


def _start_beside(call: Call, dagster_port: int) -> str:
    settings = call.home.settings.console
    listener: socket.socket | None = None
    # Another project's console may have the usual port, and that must not keep Dagster from starting.
    with suppress(TidegateError):
        listener = listen(LOOPBACK, settings.port) if settings.port != dagster_port else None
    with listener or listen(LOOPBACK, 0) as listener:
        url, code = url_of(LOOPBACK, listener), _sign_in_code(settings, LOOPBACK)
        os.environ[CONSOLE_VARIABLE] = url
        reading, writing = os.pipe()
        command = [sys.executable, "-P", "-m", f"{__package__}.server", str(call.home.root), str(listener.fileno())]
        subprocess.Popen(command, stdin=reading, stdout=sys.stderr, pass_fds=[listener.fileno()])
    os.write(writing, f"{code or ''}\n".encode())
    # This process becomes Dagster, which then holds the pipe open.
    os.set_inheritable(writing, True)
    return _link(url, code)
