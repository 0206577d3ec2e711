"""Runs the console on a socket. As a module, it is the process that `ui` starts beside Dagster."""

import os
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

import uvicorn

from tidegate.frontends.console.app import build_app
from tidegate.frontends.console.served_project import ServedProject
from tidegate.listening import LOOPBACK
from tidegate.project.settings.settings_file import find_project


def server_for(served: ServedProject, host: str) -> uvicorn.Server:
    threading.Thread(target=served.keep_up, daemon=True).start()
    # An address can hold a secret, so there is no access log. The audit log has who did what.
    settings = uvicorn.Config(
        build_app(served, host), log_config=None, access_log=False, server_header=False, timeout_graceful_shutdown=5
    )
    return uvicorn.Server(settings)


def _serve_until_input_ends(project: Path, listener: socket.socket) -> None:
    """Its input ends with the process that started it, however that one ends."""
    server = server_for(ServedProject(find_project(project), sys.stdin.readline().strip() or None), LOOPBACK)

    def watch() -> None:
        os.read(0, 1)
        server.should_exit = True

    threading.Thread(target=watch, daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run([listener])


if __name__ == "__main__":
    _serve_until_input_ends(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
