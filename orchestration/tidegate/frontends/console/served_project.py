"""What one running console keeps between requests."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from tidegate.errors import TidegateError
from tidegate.frontends.console.tasks import Tasks
from tidegate.frontends.web.live_pages import LivePages
from tidegate.next_action import NextAction
from tidegate.project.settings.settings_file import FILE_NAME, ProjectPaths, find_project
from tidegate.storage.context import Context, last_project, recorded_context

_PREPARE_SECONDS = 60
TEMPLATES = Path(__file__).with_name("templates")


class ServedProject:
    def __init__(self, home: ProjectPaths, sign_in_code: str | None = None) -> None:
        """Whoever has `sign_in_code` is the admin. It is for loopback, and ends with this process."""
        self.home, self.sign_in_code = home, sign_in_code
        self.pages, self.tasks = LivePages(TEMPLATES), Tasks(home)
        self.limiter = MovingWindowRateLimiter(MemoryStorage())
        self._lock = threading.Lock()
        self._context: Context | None = None
        self._files: object = None

    def context(self) -> Context:
        """Today's settings and the last valid project. Reading a large project takes longer than a page may."""
        with self._lock:
            ledger = self.home.ledger
            # A restore puts another file in the ledger's place.
            inode = ledger.stat().st_ino if isinstance(ledger, Path) and ledger.exists() else None
            files = ((self.home.root / FILE_NAME).read_bytes(), inode)
            if self._context and files == self._files:
                with self._context.ledger.read() as tx:
                    if last_project(tx) == self._context.project.digest:
                        return self._context
            self.home = find_project(self.home.root)
            self._context, self._files = recorded_context(self.home), files
            if self._context is None:
                raise TidegateError(f"The project has not been read yet. To read it: {NextAction('validate')}")
            return self._context

    def keep_up(self) -> None:
        """Remove old tasks and prepare pages, for ever. What fails here fails the next page too, which says so."""
        while True:
            with suppress(Exception):
                self.tasks.remove_old()
                self.pages.prepare(self.context())
            self.release_ledger()
            time.sleep(_PREPARE_SECONDS)

    def release_ledger(self) -> None:
        """An idle console keeps no file open, so that the ledger can be restored or moved under it."""
        if context := self._context:
            context.ledger.close()
