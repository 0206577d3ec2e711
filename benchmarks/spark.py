"""What the driver and the executors do in a run on Spark, at one and ten times the rows. It reads Linux's /proc."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.measuring import QUIET, REPOSITORY, TIDEGATE, Bench, Void, agree, timed
from benchmarks.shops import START, Guarded
from examples.commerce import generate
from tests.conformance import spark_servers

_ORDERS, _MOST_GROWTH = 200_000, 1.2
# The tests' own settings are for tiny tables, and would slow these down.
_CONF = {
    **{name: value for name, value in spark_servers.CONF.items() if name.startswith("spark.driver.")},
    # A JVM fills whatever heap it has, given time. With a small one, real growth would end the run.
    "spark.driver.memory": "512m",
    "spark.executor.memory": "1g",
    "spark.sql.shuffle.partitions": 8,
}


@dataclass
class _Usage:
    """By process, the last reading before it ended."""

    read: dict[int, int] = field(default_factory=dict)
    written: dict[int, int] = field(default_factory=dict)
    peak: dict[int, int] = field(default_factory=dict)
    cpu: dict[int, float] = field(default_factory=dict)

    def note(self, processes: Iterable[int]) -> None:
        for process in processes:
            with suppress(OSError, KeyError):
                io, status = (_fields(Path(f"/proc/{process}/{name}")) for name in ("io", "status"))
                self.peak[process] = int(status["VmHWM"].split()[0]) * 1024
                self.read[process], self.written[process] = int(io["rchar"]), int(io["wchar"])
                self.cpu[process] = sum(map(int, _stat(process)[11:13])) / os.sysconf("SC_CLK_TCK")


def _fields(path: Path) -> dict[str, str]:
    return {name: value for name, _, value in (line.partition(":") for line in path.read_text().splitlines())}


def _stat(process: int | str) -> list[str]:
    return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2].split()


def _families(*heads: int) -> list[list[int]]:
    """Return each of these processes with all that it has started."""
    children: dict[int, list[int]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            children.setdefault(int(_stat(folder.name)[1]), []).append(int(folder.name))

    def family(process: int) -> Iterator[int]:
        yield process
        for child in children.get(process, ()):
            yield from family(child)

    return [list(family(head)) for head in heads]


def _run(shop: Guarded, settings: str) -> dict[str, float]:
    """Run a fresh copy of the project. This process has started the workers, and they the executors."""
    root = shop.root.with_name(f"{shop.root.name}-{'spark' if settings else 'duckdb'}")
    shutil.rmtree(root, ignore_errors=True)
    shutil.copytree(shop.root, root)
    with (root / "tidegate.yaml").open("a") as file:
        file.write(settings)
    driver, executors, servers = _Usage(), _Usage(), set(_families(os.getpid())[0])
    began = time.perf_counter()
    with (root / "run.log").open("w") as log:
        ran = subprocess.Popen([TIDEGATE, "run"], cwd=root, env=os.environ | QUIET, stdout=log, stderr=log)
        while ran.poll() is None:
            own, every = _families(ran.pid, os.getpid())
            driver.note(own)
            executors.note(set(every) - set(own) - servers)
            time.sleep(0.1)
    if ran.returncode:
        raise Void(f"`run` exited with {ran.returncode} in {root}:\n{(root / 'run.log').read_text()[-2000:]}")
    cpu = [sum(usage.cpu.values()) for usage in (driver, executors)]
    # A program that they start has their memory for its first moment.
    python_and_java = sorted(driver.cpu, key=driver.cpu.__getitem__)[-2:] if settings else [ran.pid]
    return {
        "Landed, MB": _megabytes(root / "landing"),
        "Stored, MB": _megabytes(root / ".tidegate/store"),
        "Ledger, MB": sum(file.stat().st_size for file in root.glob(".tidegate/ledger.sqlite*")) / 1e6,
        "The driver reads, MB": sum(driver.read.values()) / 1e6,
        "The driver writes, MB": sum(driver.written.values()) / 1e6,
        "The driver's memory, MB": sum(driver.peak[process] for process in python_and_java) / 1e6,
        "The executors read, MB": sum(executors.read.values()) / 1e6,
        "The executors write, MB": sum(executors.written.values()) / 1e6,
        "The driver's CPU, s": cpu[0],
        "The executors' CPU, s": cpu[1],
        "The executors' share of CPU, %": 100 * cpu[1] / sum(cpu),
        "The run, s": time.perf_counter() - began,
    }


def _megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()) / 1e6


def _project(bench: Bench, orders: int) -> Guarded:
    shop = Guarded(bench, bench.folder / "spark" / f"orders-{orders}").create(0)
    options = "--folder", shop.root / "landing", "--start", START, "--days", 1, "--orders-per-day", orders
    timed(REPOSITORY, sys.executable, "-m", generate.__name__, *options)
    return shop


def _fingerprints(shop: Guarded, engine: str) -> object:
    root = shop.root.with_name(f"{shop.root.name}-{engine}")
    with sqlite3.connect(root / ".tidegate/ledger.sqlite") as ledger:
        return ledger.execute("select product, partition, row_count, digest from versions order by 1, 2").fetchall()


def print_spark(bench: Bench) -> bool:
    """Return whether the driver's figures are flat. DuckDB's, beside them, show what growth looks like."""
    shops, folder = [_project(bench, orders) for orders in (_ORDERS, 10 * _ORDERS)], bench.folder / "spark"
    here = [_run(shop, "") for shop in shops]
    with spark_servers.standalone(folder, workers=2) as master:
        settings = json.dumps({"master": master, "folder": str(folder), "conf": _CONF})
        small, large = (_run(shop, f"engine: spark\nspark: {settings}\n") for shop in shops)
    for shop in shops:
        agree("the fingerprints", duckdb=_fingerprints(shop, "duckdb"), spark=_fingerprints(shop, "spark"))
    print(f"| A day of | {_ORDERS:,} orders | {10 * _ORDERS:,} | Ratio | On DuckDB | |\n|---|--:|--:|--:|--:|---|")
    flat = True
    for name, figure in small.items():
        ratio = large[name] / figure
        is_missed = name.startswith("The driver") and name.endswith("MB") and ratio > _MOST_GROWTH
        flat &= not is_missed
        cells = f"{figure:,.1f}", f"{large[name]:,.1f}", f"{ratio:.2f}", " to ".join(f"{e[name]:,.1f}" for e in here)
        print(f"| {name} | {' | '.join(cells)} | {'**missed**' * is_missed} |")
    print(flush=True)
    return flat
