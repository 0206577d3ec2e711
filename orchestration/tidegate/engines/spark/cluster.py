"""The one Spark application of this process. Starting it is slow, so it is kept until the process ends."""

import os
import shutil
import sys
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from pyspark import SparkConf
from pyspark.logger import PySparkLogger
from pyspark.sql import SparkSession

from tidegate import scratch
from tidegate.engines.errors import EngineError, FileError, PassingFailure
from tidegate.engines.spark.failures import translated
from tidegate.errors import TidegateError
from tidegate.project.settings.spark import FIXED_CONF, SparkSettings

_DEFAULTS = {
    "spark.app.name": "tidegate",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # A broadcast collects a table in the driver, and a small Parquet file can hold millions of keys.
    "spark.sql.autoBroadcastJoinThreshold": "-1",
    # As in DuckDB, "a" is a name and a timestamp has no zone.
    "spark.sql.ansi.doubleQuotedIdentifiers": "true",
    "spark.sql.timestampType": "TIMESTAMP_NTZ",
}
_ON_LOOPBACK = {"spark.driver.host": "127.0.0.1", "spark.driver.bindAddress": "127.0.0.1"}


@dataclass
class Cluster:
    settings: SparkSettings
    # Two sessions on one catalog: models run in the project's time zone, and everything else in UTC.
    audits: SparkSession
    models: SparkSession
    # Whether the executors' Python has this Tidegate, once that has been asked.
    runs_tasks: bool | None = None
    warned_of: set[str] = field(default_factory=set)


_STARTING = threading.Lock()
_running: list[Cluster] = []


def connect(settings: SparkSettings, folder: Path) -> Cluster:
    """`folder` is one that the executors have to see."""
    with _STARTING:
        if _running and ((_running[0].settings.master, _running[0].settings.conf) != (settings.master, settings.conf)):
            disconnect()
        if _running and _has_ended(_running[0]):
            disconnect()
        if not _running:
            _running.append(_start(settings, folder))
        return _running[0]


def has_executors(settings: SparkSettings) -> bool | None:
    """Return None if no such application is running."""
    with suppress(EngineError, PassingFailure), translated():
        for each in _running:
            if (each.settings.master, each.settings.conf) == (settings.master, settings.conf) and not _has_ended(each):
                context = each.audits.sparkContext._jsc.sc()
                # The driver is counted too.
                return bool(context.isLocal() or context.getExecutorMemoryStatus().size() > 1)
    return None


def disconnect() -> None:
    while _running:
        _running.pop().audits.stop()


def _has_ended(cluster: Cluster) -> bool:
    context = cluster.audits.sparkContext._jsc
    return context is None or bool(context.sc().isStopped())


def _start(settings: SparkSettings, folder: Path) -> Cluster:
    if not shutil.which("java") and not os.environ.get("JAVA_HOME"):
        raise TidegateError("`engine: spark` needs Java 17 or later. Install it, or set JAVA_HOME.")
    # pyspark would print each failed statement, values and all. Dagster would switch a disabled logger on again.
    for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
        PySparkLogger.getLogger(name).addFilter(lambda record: False)
    given = {
        name: str(value).lower() if isinstance(value, bool) else str(value) for name, value in settings.conf.items()
    }
    quiet = f"-Dlog4j2.configurationFile={Path(__file__).with_name('log4j2.properties').as_uri()}"
    conf = {
        **_DEFAULTS,
        **(_ON_LOOPBACK if settings.master.startswith("local") else {}),
        # Shuffles spill here. On a cluster, its manager gives the executors their folders, and removes them.
        **({"spark.local.dir": str(scratch.until_exit())} if settings.master.startswith("local") else {}),
        **given,
        **FIXED_CONF,
        "spark.master": settings.master,
        "spark.sql.warehouse.dir": str(scratch.until_exit(folder)),
        "spark.driver.extraJavaOptions": f"{quiet} {given.get('spark.driver.extraJavaOptions', '')}",
    }
    try:
        with translated():
            session = SparkSession.builder.config(conf=SparkConf(loadDefaults=False).setAll(list(conf.items())))
            audits = session.getOrCreate()
    except (EngineError, PassingFailure) as error:
        remedy = "Check `spark.master`, and that Java is version 17 or later."
        raise TidegateError(f"Spark did not start on {settings.master} ({error}). {remedy}") from None
    # Only `spark-submit` heeds these settings by itself. Without any, pyspark takes whichever `python3` comes first.
    named = (audits.conf.get(name, None) for name in ("spark.pyspark.python", "spark.executorEnv.PYSPARK_PYTHON"))
    audits.sparkContext.pythonExec = next(filter(None, named), os.environ.get("PYSPARK_PYTHON") or sys.executable)
    try:
        if not settings.master.startswith("local"):
            _try_executors(audits, settings, folder)
    except BaseException:
        audits.stop()
        raise
    return Cluster(settings, audits, audits.newSession())


def _try_executors(session: SparkSession, settings: SparkSettings, folder: Path) -> None:
    """Without this, a cluster with no room would be waited for without end, and a private folder fail each rule."""
    ended, late = threading.Event(), threading.Event()

    def lose_patience() -> None:
        # Again and again, since the job may not have been submitted yet.
        while not ended.wait(1 if late.is_set() else settings.wait_seconds):
            late.set()
            session.sparkContext.cancelAllJobs()

    watcher = threading.Thread(target=lose_patience, daemon=True)
    watcher.start()
    try:
        with scratch.folder(folder) as own, translated():
            session.range(1, numPartitions=1).write.parquet(f"{own}/probe")
            if not any(Path(own, "probe").glob("*.parquet")):
                raise FileError("this machine cannot see the files that they wrote there")
    except (EngineError, PassingFailure) as error:
        if late.is_set():
            raise TidegateError(
                f"{settings.master} gave no executor within {settings.wait_seconds:g} seconds. "
                "Check that it has workers with room, or raise `spark.wait_seconds`."
            ) from None
        if "master" in str(error).lower() or "stopped" in str(error).lower():
            raise TidegateError(f"Spark lost {settings.master} ({error}). Check `spark.master`.") from None
        raise TidegateError(
            f"Spark's executors cannot use {folder} ({error}). "
            "Set `spark.folder` to one that they can write to under the same path."
        ) from None
    finally:
        ended.set()
        watcher.join()
