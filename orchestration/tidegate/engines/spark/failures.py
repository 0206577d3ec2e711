"""Spark's errors, as an engine's. What failed because a connection or a machine was lost is tried again."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark import SparkContext, errors

from tidegate.engines.errors import BadData, BadQuery, EngineError, FileError, Interrupted, OutOfMemory, PassingFailure

Made = TypeVar("Made")
_PAUSES_IN_SECONDS = (1, 5)
# After the cause come the statement, the plan and Java's stack.
_AFTER_THE_CAUSE = re.compile(r" ?SQLSTATE: |\n\s*(==|at |JVM stacktrace|Driver stacktrace)|;\n")
_OF_VALUES = (
    errors.ArithmeticException,
    errors.ArrayIndexOutOfBoundsException,
    errors.DateTimeException,
    errors.NumberFormatException,
    errors.SparkRuntimeException,
)
# Each is matched against one Java exception, as "class: message". A message may quote a value, so words count only
# in the innermost, and only in classes that Spark uses for its own affairs. Those for values begin with a [CODE].
_OF_THE_NETWORK = re.compile(
    r"(java\.net\.(Connect|Socket|NoRoute|UnknownHost)|java\.nio\.channels\.ClosedChannel"
    r"|org\.apache\.spark\.(rpc\.|shuffle\.\w*FetchFailed))\w*Exception"
)
_LOST = re.compile(
    r"(org\.apache\.spark\.SparkException|java\.io\.IOException): (?!\[).*?"
    r"(ExecutorLostFailure|FetchFailed|TaskResultLost|Connection (reset|from \S+ closed)|Failed to connect to"
    r"|Python worker exited|Master removed our application|All masters are unresponsive|Stale file handle)",
    re.DOTALL,
)


@contextmanager
def translated() -> Iterator[None]:
    try:
        try:
            yield
        except errors.AnalysisException as error:
            raise BadQuery(f"Spark Analysis Error: {_short(error)}") from None
        except _OF_VALUES as error:
            raise BadData(f"Spark Error: {_short(error)}") from None
        except errors.PySparkException as error:
            raise EngineError(f"Spark Error: {_short(error)}") from None
        except Py4JJavaError as error:
            raise _from_java(list(_causes(error))) from None
    # Asking the JVM about an error can fail in the same way.
    except (Py4JError, ConnectionError) as error:
        # With a trace, the JVM has answered that it does not know the call.
        raise EngineError(_short(error)) if ". Trace:" in str(error) else _lost("its JVM does not answer") from None


def _causes(error: Py4JJavaError) -> Iterator[str]:
    cause = error.java_exception
    while cause is not None:
        yield f"{cause.getClass().getName()}: {cause.getMessage()}"
        cause = cause.getCause()


def _from_java(causes: list[str]) -> Exception:
    outer, inner = (_short(each.removeprefix("org.apache.spark.SparkException: ")) for each in (causes[0], causes[-1]))
    if any(map(_OF_THE_NETWORK.match, causes)) or _LOST.match(causes[-1]):
        return _lost(inner)
    # Then it fails in any way, such as on a null pointer.
    if (context := SparkContext._active_spark_context) and context._jsc and context._jsc.sc().isStopped():
        return _lost("the application has ended")
    said = f"Spark Error: {outer}" if inner in outer else f"Spark Error: {outer} Caused by: {inner}"
    if outer.startswith("[SPARK_JOB_CANCELLED]"):
        return Interrupted(said)
    if any(each.partition(":")[0].endswith("OutOfMemoryError") for each in causes):
        return OutOfMemory(said)
    return FileError(said) if any("Exception: [FAILED_READ_FILE" in each for each in causes) else EngineError(said)


def _lost(cause: str) -> PassingFailure:
    return PassingFailure(f"Spark lost a connection or an executor ({cause}). Check the cluster, then run again.")


def _short(error: object) -> str:
    return " ".join(_AFTER_THE_CAUSE.split(str(error))[0].split())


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
