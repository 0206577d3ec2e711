"""Work on whole files, as Spark tasks. Each runs the code that `engine: duckdb` runs, so their results are the same.

What the executors cannot do is done on the driver, and that is said once.
"""

import logging
import pickle
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from tidegate.engines.errors import EngineError, FileError, PassingFailure
from tidegate.engines.local.workspace import Item, LocalWorkspace, Made
from tidegate.engines.readers.results import UnreadableFile
from tidegate.engines.spark.cluster import Cluster
from tidegate.engines.spark.failures import retried
from tidegate.engines.spark.session import SparkSqlSession
from tidegate.engines.spark.worker import Outcome, packed, perform, state_of, versions
from tidegate.errors import TidegateError
from tidegate.storage.store.files import Store

_LOG = logging.getLogger("tidegate.spark")
_BEFORE_THE_CAUSE = re.compile(r"^.*? executor \w+\): ")
# These may come of the executor's machine: its rights, its keys or its packages.
_OF_THE_MACHINE = (OSError, ImportError, FileError, TidegateError)


def run_tasks(
    spark: SparkSqlSession, work: Callable[[LocalWorkspace, Item], Made], items: Sequence[Item]
) -> Iterator[Made]:
    if not items or not _executors_have_tidegate(spark.cluster):
        yield from spark.local.side_by_side(work, items)
        return
    for item, outcome in zip(items, _on_executors(spark, work, items), strict=True):
        error = outcome.error
        if error and (isinstance(error, UnreadableFile) or not isinstance(error, _OF_THE_MACHINE)):
            raise error
        if not error and not outcome.unseen:
            yield outcome.made
            continue
        (made,) = spark.local.side_by_side(work, [item])
        if error:
            remedy = "Give them the same packages, rights and keys as this process."
            _say_once(spark.cluster, "error", f"failed at what this machine can do ({error})", remedy)
        yield made


def _on_executors(spark: SparkSqlSession, work: object, items: Sequence[object]) -> list[Outcome]:
    stores: dict[Path, Store] = {}
    shared, parcels = packed(work, stores), [packed(item, stores) for item in items]
    with ExitStack() as stack:
        doubted = (each for each in stores.values() if not Path(each.place()).is_relative_to(spark.shared))
        marks = packed([(store, stack.enter_context(_marked(store))) for store in doubted])
        try:
            answers = _job(spark.cluster, partial(perform, versions(), shared, marks, spark.local.folder), parcels)
        except EngineError as error:
            # It says nothing about the rows, since the work's own errors are answers.
            raise PassingFailure(f"Spark lost a task ({error}). Check the cluster, then run again.") from None
        outcomes: list[Outcome] = list(map(pickle.loads, answers))
        for parcel, path in zip(parcels, (each.unseen for each in outcomes), strict=True):
            # Otherwise the file has only changed meanwhile.
            if path and state_of(Path(path)) == {**shared.files, **marks.files, **parcel.files}[path]:
                remedy = "Mount that folder on them under the same path, or move it into `spark.folder`."
                _say_once(spark.cluster, "unseen", f"cannot read the files in {Path(path).parent}", remedy)
    return outcomes


@contextmanager
def _marked(store: Store) -> Iterator[Path]:
    """Leave a mark in its folder and on its server. A namesake of either would take files that nobody finds again."""
    store.root.mkdir(parents=True, exist_ok=True)
    with NamedTemporaryFile(dir=store.root, prefix=".probe-") as file, ExitStack() as stack:
        mark = Path(file.name)
        if store.place() != store.root:
            store.write_note(mark.name, b"")
            stack.callback(store.remove_note, mark.name)
        yield mark


def _job(cluster: Cluster, function: Callable[[Any], Made], items: Sequence[object]) -> list[Made]:
    context = cluster.audits.sparkContext
    return retried(lambda: context.parallelize(items, len(items)).map(function).collect())


def _executors_have_tidegate(cluster: Cluster) -> bool:
    # Spark sends an inner function whole, so it needs no Tidegate to run.
    def installed(_: object) -> str:
        from importlib.metadata import PackageNotFoundError, version

        try:
            return f"Tidegate {version('tidegate')} and DuckDB {version('duckdb')}"
        except PackageNotFoundError:
            return "no Tidegate"

    if cluster.runs_tasks is None:
        ours = installed(None)
        try:
            (theirs,) = _job(cluster, installed, [None])
        except EngineError as error:
            theirs = f"a Python that does not run ({_BEFORE_THE_CAUSE.sub('', str(error))})"
        cluster.runs_tasks = theirs == ours
        if not cluster.runs_tasks:
            remedy = f"Install {ours} on them, and name that Python in `spark.conf` as spark.pyspark.python."
            _say_once(cluster, "python", f"have {theirs}", remedy)
    return cluster.runs_tasks


def _say_once(cluster: Cluster, kind: str, cause: str, remedy: str) -> None:
    if kind not in cluster.warned_of:
        cluster.warned_of.add(kind)
        _LOG.warning(f"Spark's executors {cause}, so the driver reads and writes files for them. {remedy}")
