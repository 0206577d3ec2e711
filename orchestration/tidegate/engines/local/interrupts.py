"""Ends running queries on Ctrl-C. Python sees a signal only between its own steps, and a query is one step."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_stoppers: list[Callable[[], None]] = []


@contextmanager
def stopped_by(stop: Callable[[], None]) -> Iterator[None]:
    _stoppers.append(stop)
    try:
        yield
    finally:
        _stoppers.remove(stop)


def listen() -> None:
    """Only a program that owns its process may call this."""
    if os.name == "nt":
        return
    signals, written = os.pipe()
    os.set_blocking(written, False)
    signal.set_wakeup_fd(written, warn_on_full_buffer=False)

    def wait() -> None:
        while number := os.read(signals, 1):
            for stop in _stoppers.copy() if number[0] in (signal.SIGINT, signal.SIGTERM) else ():
                # Its connection may be closing at this very moment.
                with suppress(Exception):
                    stop()

    threading.Thread(target=wait, daemon=True).start()
