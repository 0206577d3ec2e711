"""Stops a dbt node that runs for too long, or whose run is being stopped."""

import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from tidegate import clock
from tidegate.errors import TidegateError

STOPPED = "it was stopped after dbt_timeout_seconds"
_TICK_SECONDS = 0.1
# Interrupting DuckDB ends any query. Python code is given an exception next, and what sits in one call is left behind.
_RAISE_AFTER_SECONDS, _ABANDON_AFTER_SECONDS = 2, 5


@dataclass
class Watchdog:
    seconds: float
    interrupt: Callable[[], None]
    # The nodes that ran out of time.
    stopped: set[str] = field(default_factory=set)
    # The node at work, its thread, and its deadline.
    _current: tuple[str, int, float] | None = None
    _cancelled: BaseException | None = None

    def started(self, node: str) -> None:
        """Call this in the thread that runs the node."""
        self._current = node, threading.get_ident(), clock.steady_seconds() + self.seconds

    def finished(self) -> None:
        self._current = None

    @contextmanager
    def watching(self) -> Iterator[None]:
        over, has_signals = threading.Event(), threading.current_thread() is threading.main_thread()
        has_signals = has_signals and hasattr(signal, "SIGALRM")
        with ExitStack() as endings:
            for number in (signal.SIGINT, signal.SIGTERM) if has_signals else ():
                if callable(before := signal.getsignal(number)):
                    endings.callback(signal.signal, number, signal.signal(number, partial(self._cancel, before)))
            if has_signals:
                endings.callback(signal.signal, signal.SIGALRM, signal.signal(signal.SIGALRM, self._abandon))
            watcher = threading.Thread(target=self._watch, args=(over, has_signals), daemon=True)
            watcher.start()
            endings.callback(watcher.join)
            endings.callback(over.set)
            try:
                yield
            except Exception:
                # dbt can stumble while it is being stopped.
                if not self._cancelled:
                    raise
        if self._cancelled:
            raise self._cancelled

    def _cancel(self, then: Callable[..., Any], *arguments: Any) -> None:
        """dbt waits for the node at work before it lets an interrupt through."""
        self._cancelled = KeyboardInterrupt()
        if current := self._current:
            self._current = *current[:2], clock.steady_seconds()
        try:
            then(*arguments)
        except BaseException as stop:
            # Dagster has an exception of its own, by which it tells a cancelled run from a failed one.
            self._cancelled = stop
            raise

    def _abandon(self, *_: Any) -> None:
        raise TidegateError(f"{', '.join(sorted(self.stopped))} cannot be interrupted: {STOPPED} ({self.seconds:g})")

    def _watch(self, over: threading.Event, has_signals: bool) -> None:
        while not over.wait(_TICK_SECONDS):
            if not (current := self._current) or (overdue := clock.steady_seconds() - current[2]) < 0:
                continue
            self.stopped.add(current[0])
            # The connection may be closing at this very moment.
            with suppress(Exception):
                self.interrupt()
            if overdue > _RAISE_AFTER_SECONDS and self._current == current:
                ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(current[1]), ctypes.py_object(TimeoutError))
            if overdue > _ABANDON_AFTER_SECONDS and has_signals:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGALRM)
                return
