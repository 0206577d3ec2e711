"""Spark's errors, in the form in which callers already expect an engine's."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb
from py4j.protocol import Py4JError
from pyspark.errors import AnalysisException, ArithmeticException, PySparkException

# After the cause come the statement, the plan and Java's stack.
_AFTER_THE_CAUSE = re.compile(r" ?SQLSTATE: |\n\s*(==|at |JVM stacktrace|Driver stacktrace)|;\n")


class SparkFailure(duckdb.Error):
    """A `duckdb.Error`, so that a rule which crashes is errored on either engine by the same code."""


def cause_of(error: Exception) -> str:
    said = re.sub(r"^An error occurred while calling \S+\s*: ([\w.]+: )?", "", str(error))
    return " ".join(_AFTER_THE_CAUSE.split(said)[0].split())


@contextmanager
def as_engine_errors() -> Iterator[None]:
    try:
        yield
    except AnalysisException as error:
        raise SparkFailure(f"Spark Analysis Error: {cause_of(error)}") from None
    except ArithmeticException as error:
        raise duckdb.OutOfRangeException(f"Spark Error: {cause_of(error)}") from None
    except (PySparkException, Py4JError, ConnectionError) as error:
        raise SparkFailure(f"Spark Error: {cause_of(error)}") from None
