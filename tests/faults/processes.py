"""Real commands in real processes, which can be killed or frozen at any boundary between two lasting effects.

They are forked from a server that has imported Dagster and dbt, which takes longer than the commands do.
"""

import faulthandler
import multiprocessing
import os
import signal
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tidegate import clock
from tidegate.alerts import channels
from tidegate.frontends.cli.main import main
from tidegate.pipeline.delivery.writers import warehouse
from tidegate.storage.ledger.database import Ledger

PATIENCE = 90
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "tests.faults.warm"])


@dataclass(frozen=True)
class Fate:
    # The boundary at which it sends itself the signal, counted from 0.
    at: int | None = None
    signal: int = signal.SIGKILL
    # Added to the machine's clock.
    later: float = 0


class Command:
    def __init__(self, project, *arguments, fate=Fate()):
        self._folder = tempfile.TemporaryDirectory(dir=project.root.parent)
        self._notes = Path(self._folder.name)
        # It may be killed before it has written anything.
        (self._notes / "output").touch()
        words = [*map(str, arguments), "--project", str(project.root)]
        self._process = _forks.Process(target=_child, args=(words, self._notes, fate, dict(os.environ)), daemon=True)
        self._process.start()

    @property
    def output(self):
        return (self._notes / "output").read_text()

    @property
    def boundaries(self):
        """Name the effect that follows each boundary that it has reached."""
        return (self._notes / "boundaries").read_text().splitlines() if (self._notes / "boundaries").exists() else []

    def wait(self, seconds=None):
        """Return its exit status. With `seconds`, it may still be running, and then has none."""
        self._process.join(PATIENCE if seconds is None else seconds)
        if seconds is None and self._process.is_alive():
            self.send(signal.SIGKILL)
            raise AssertionError(f"It hangs, after {self.boundaries[-3:]}:\n{self.output}")
        return self._process.exitcode

    def ends_with(self, *statuses):
        assert self.wait() in statuses, self.output
        assert "Traceback" not in self.output
        return self

    def send(self, number):
        if self._process.is_alive():
            os.kill(self._process.pid, number)

    @contextmanager
    def frozen(self):
        """Wait until its fate has stopped it, and let it go on afterwards."""
        status = Path(f"/proc/{self._process.pid}/status")
        until(lambda: self.wait(0) is not None or "(stopped)" in status.read_text())
        try:
            yield
        finally:
            self.send(signal.SIGCONT)


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def _child(arguments, notes, fate, environment):
    os.environ.clear()
    # What a killed process leaves in the temporary folder then goes with the test.
    os.environ.update(environment, TMPDIR=str(notes))
    tempfile.tempdir = None
    with (notes / "output").open("w") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    faulthandler.dump_traceback_later(PATIENCE - 1)
    warehouse._LARGE_BYTES = 0
    clock.machine_seconds = lambda: time.time() + fate.later
    _mark_boundaries(notes, fate)
    sys.argv[1:] = arguments
    main()


def _mark_boundaries(notes, fate):
    reached, write, send = [], Ledger.write, channels.send

    def boundary(effect):
        with (notes / "boundaries").open("a") as file:
            print(effect, file=file)
        reached.append(effect)
        if len(reached) - 1 == fate.at:
            os.kill(os.getpid(), fate.signal)

    def on_audit(event, arguments):
        if event in ("os.rename", "os.link", "os.remove"):
            path = Path(arguments[event != "os.remove"])
            # Whether a cache is written depends on the time, and would shift the count.
            lasting = path.is_absolute() and not path.is_relative_to(notes) and not {".leases", "cache"} & {*path.parts}
            if lasting and (event != "os.remove" or path.exists()):
                boundary(f"{event[3:]} {'a stored file' if 'store' in path.parts else path.name}")

    @contextmanager
    def marked_write(ledger, **options):
        boundary("commit")
        with write(ledger, **options) as tx:
            yield tx

    def marked_send(*arguments):
        boundary("send")
        return send(*arguments)

    Ledger.write, channels.send = marked_write, marked_send
    sys.addaudithook(on_audit)
