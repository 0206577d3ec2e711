"""Spark's errors, as an engine's. What failed because a connection or a machine was lost is tried again."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark import errors

from tidegate.engines.errors import BadData, BadQuery, EngineError, FileError, OutOfMemory, PassingFailure

Made = TypeVar("Made")
_PAUSES_IN_SECONDS = (1, 5)
# After the cause come the statement, the plan and Java's stack.
_AFTER_THE_CAUSE = re.compile(r" ?SQLSTATE: |\n\s*(==|at |JVM stacktrace|Driver stacktrace)|;\n")
_OF_VALUES = (errors.ArithmeticException, errors.NumberFormatException, errors.DateTimeException)
# Spark gives these no class of their own. Its messages for bad values, which could quote the same words, have one.
_LOST = re.compile(
    r"ExecutorLostFailure|FetchFailedException|RpcTimeoutException|java\.net\.(Connect|Socket)\w*Exception"
    r"|Connection reset|SparkContext (was|has been) shut ?down|stopped SparkContext|Master removed our application"
    r"|All masters are unresponsive|Answer from Java side is empty"
)


def cause_of(error: Exception) -> str:
    said = re.sub(r"^An error occurred while calling \S+\s*: ([\w.]+: )?", "", str(error))
    return " ".join(_AFTER_THE_CAUSE.split(said)[0].split())


@contextmanager
def translated() -> Iterator[None]:
    try:
        yield
    except errors.AnalysisException as error:
        raise BadQuery(f"Spark Analysis Error: {cause_of(error)}") from None
    except _OF_VALUES as error:
        raise BadData(f"Spark Error: {cause_of(error)}") from None
    except (errors.PySparkException, Py4JError, ConnectionError) as error:
        cause = cause_of(error)
        is_coded = isinstance(error, errors.SparkRuntimeException)
        if isinstance(error, Py4JNetworkError | ConnectionError) or (not is_coded and _LOST.search(cause)):
            remedy = "Check the cluster, then run again."
            raise PassingFailure(f"Spark lost a connection or an executor ({cause}). {remedy}") from None
        kind = OutOfMemory if "OutOfMemoryError" in cause else FileError if "FAILED_READ_FILE" in cause else EngineError
        raise kind(f"Spark Error: {cause}") from None


def retried(work: Callable[[], Made]) -> Made:
    """`work` must be safe to do again."""
    for pause in _PAUSES_IN_SECONDS:
        try:
            with translated():
                return work()
        except PassingFailure:
            time.sleep(pause)
    with translated():
        return work()
