"""Spares Dagster's SQLite storage work that it would repeat for each event."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any
from unittest.mock import patch

from dagster._core.storage.event_log.sqlite import sqlite_event_log
from sqlalchemy import event


@contextmanager
def quick_events() -> Iterator[None]:
    """It makes an engine for each statement, which compiles it again, and then folds the log into the database."""
    engines: dict[str, Any] = {}
    create_engine = getattr(sqlite_event_log, "create_engine", None)

    with ExitStack() as stack:

        def shared_engine(url: str, **options: Any) -> Any:
            assert create_engine
            if url in engines:
                return engines[url]
            engines[url] = engine = create_engine(url, **options)
            # SQLite folds the log in when the last connection closes, so one stays open.
            idle = stack.enter_context(closing(sqlite3.connect(engine.url.database, check_same_thread=False)))
            event.listen(engine, "checkin", lambda *_: idle.execute("pragma schema_version").fetchall())
            return engine

        if create_engine:
            stack.enter_context(patch.object(sqlite_event_log, "create_engine", shared_engine))
        yield
