"""Runs the statements of one dbt build. dbt blames any error on its node, so a loss has to end the build itself."""

import re
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from tidegate.engines.errors import EngineError, Interrupted, PassingFailure
from tidegate.engines.spark.failures import retried, translated
from tidegate.errors import TidegateError

# An insert may have been carried out although its answer was lost. A table is only named once all of it is written.
_SAFE_TO_REPEAT = re.compile(r"(?:\s|--[^\n]*\n|/\*.*?\*/)*+(select|show|describe|create)\b", re.IGNORECASE | re.DOTALL)


@dataclass
class Statements:
    _tag: str = field(default_factory=lambda: f"tidegate-{uuid.uuid4().hex}")
    _interrupted: threading.Event = field(default_factory=threading.Event)
    _lost: PassingFailure | None = None

    def run(self, session: SparkSession, statement: str) -> tuple[Any, list[Any]]:
        if self._lost:
            raise self._lost
        self._interrupted.clear()
        attempt = partial(self._attempt, session, statement)
        try:
            answer = retried(attempt) if _SAFE_TO_REPEAT.match(statement) else attempt()
        except Interrupted as error:
            # Otherwise somebody cancelled the job on the cluster, which is no fault of the node's.
            if not self._interrupted.is_set():
                self._lost = PassingFailure(f"A job was cancelled ({error}). Run again.")
            raise TidegateError(str(error)) from None
        except EngineError as error:
            # After a lost attempt it may come of what that left behind, so the loss stands.
            raise TidegateError(str(error)) from None
        self._lost = None
        return answer

    def _attempt(self, session: SparkSession, statement: str) -> tuple[Any, list[Any]]:
        try:
            with translated():
                frame = session.sql(statement)
                return frame, frame.collect()
        except PassingFailure as failure:
            # The watchdog's exception breaks py4j's connection.
            if self._interrupted.is_set():
                raise Interrupted("interrupted") from None
            self._lost = failure
            raise

    @contextmanager
    def ending_on_a_loss(self) -> Iterator[None]:
        """Whatever dbt has made of it."""
        try:
            yield
        except TidegateError:
            if not self._lost:
                raise
        if self._lost:
            raise self._lost

    def on_event(self, session: SparkSession, name: str) -> None:
        """Tag the jobs of the thread that runs a node, so that `interrupt` ends no others."""
        # Raised in dbt's thread, an error would leave dbt waiting for the node. Its next statement meets the same one.
        with suppress(EngineError, PassingFailure), translated():
            if name == "NodeStart":
                session.sparkContext.addJobTag(self._tag)
            if name == "NodeFinished":
                session.sparkContext.removeJobTag(self._tag)

    def interrupt(self, session: SparkSession) -> None:
        self._interrupted.set()
        session.sparkContext.cancelJobsWithTag(self._tag)
