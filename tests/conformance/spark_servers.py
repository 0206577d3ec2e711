"""A standalone Spark master and its workers, on loopback."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

from tests.servers import free_port

# Short-lived machines on few cores start sooner without the optimising compiler.
JAVA = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=200m"
# Tiny tables are not worth generating code for. Without adaptive plans, each shuffle reaches both workers.
CONF = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": JAVA,
    "spark.executor.extraJavaOptions": JAVA,
    "spark.executor.memory": "600m",
    "spark.locality.wait": 0,
    "spark.sql.shuffle.partitions": 2,
    "spark.sql.adaptive.enabled": False,
    "spark.sql.codegen.wholeStage": False,
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
}


@contextmanager
def standalone(folder, workers):
    """Give the master's URL."""
    home, port, started = Path(find_spec("pyspark").origin).parent, free_port(), []
    url = f"spark://127.0.0.1:{port}"
    environment = os.environ | {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_DAEMON_MEMORY": "256m",
        "SPARK_DAEMON_JAVA_OPTS": f"{JAVA} -Dspark.master.rest.enabled=false",
    }

    def start(name, role, *arguments):
        command = [home / "bin/spark-class", f"org.apache.spark.deploy.{role}", "--host", "127.0.0.1"]
        with (folder / f"{name}.log").open("w") as log:
            options = {"env": environment, "stdout": log, "stderr": log, "start_new_session": True}
            started.append(subprocess.Popen([*command, "--webui-port", "0", *arguments], **options))

    try:
        start("master", "master.Master", "--port", str(port))
        for name in (f"worker-{number}" for number in range(workers)):
            start(name, "worker.Worker", "--cores", "1", "--memory", "1g", "--work-dir", folder / name, url)
        deadline = time.monotonic() + 300
        while (log := (folder / "master.log").read_text()).count("Registering worker") < workers:
            assert time.monotonic() < deadline and all(each.poll() is None for each in started), log
            time.sleep(0.2)
        yield url
    finally:
        for process in started:
            # With the executors that it started.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
