"""`check` and `diff`, on millions of orders."""

import json
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.measuring import PEERS, TIDEGATE, Bench, Row, Timing, Void, agree, in_turns, once, timed

_CONTRACT = "orders.odcs.yaml"
_ROWS = 5_000_000
_REQUIREMENTS = {
    "soda": "soda-duckdb~=4.28.0",
    "pandera": "pandera[polars]~=0.37.0",
    "datacompy": "datacompy~=1.1.0",
    "reladiff": "reladiff[duckdb]~=0.6.0",
}
_COUNTS = ("missing", "extra", "changed")
# Seven values that break a rule each. A checker that looked at nothing would agree on the clean orders.
_SPOILED = """
select * replace (
    if(order_id = 'O0000000001', 'lost', status) as status,
    if(order_id in ('O0000000002', 'O0000000003'), 0, quantity) as quantity,
    if(order_id = 'O0000000004', null, channel) as channel,
    if(order_id = 'O0000000005', 'nobody', email) as email,
    if(order_id = 'O0000000006', 'DEU', country) as country,
    if(order_id = 'O0000000007', 'O0000000008', order_id) as order_id
) from (from 'orders.parquet' limit 1000)
"""


def _python_of(bench: Bench, peer: str) -> Path:
    def install(folder: Path) -> None:
        timed(folder, sys.executable, "-m", "venv", ".")
        timed(folder, folder / "bin/python", "-m", "pip", "install", "--quiet", _REQUIREMENTS[peer])

    return once(bench.folder / "peers" / peer, install) / "bin/python"


def _orders(bench: Bench, rows: int) -> Path:
    def write(folder: Path) -> None:
        if not (bench.workloads / _CONTRACT).is_file():
            raise Void(f"There are no workloads in {bench.workloads}. Name their folder with --workloads.")
        shutil.copy(bench.workloads / _CONTRACT, folder)
        timed(folder, sys.executable, bench.workloads / "make_workloads.py", ".", rows)

    return once(bench.folder / f"files-{rows}", write)


def _status(file: str) -> int:
    return int(Path(file).stem != "orders")


def _check(folder: Path, file: str, *options: str) -> Timing:
    return timed(folder, TIDEGATE, "check", _CONTRACT, file, "--json", *options, status=_status(file))


def _diff(folder: Path, *options: str) -> Timing:
    sides = "orders.parquet", "orders_copy.parquet"
    return timed(folder, TIDEGATE, "diff", *sides, "--key", "order_id", "--json", *options, status=1)


def _verdict(checked: Timing) -> dict[str, object]:
    broken = {each["column"] for each in checked.json["results"] if each["outcome"] != "passed"}
    return {"rows": checked.json["rows"], "broken": sorted(broken)}


def _counts(compared: Timing) -> list[int]:
    return [compared.json[name] for name in _COUNTS]


def _soda_command(bench: Bench, folder: Path, file: str) -> Timing:
    """Its answer is read from the table that it prints."""
    source = {"type": "duckdb", "name": "bench", "connection": {"database": file}}
    (folder / "source.yml").write_text(json.dumps(source))
    (folder / "soda.yml").write_text((PEERS / "soda.yml").read_text().replace("/orders", f"/{Path(file).stem}"))
    command = _python_of(bench, "soda").with_name("soda"), "contract", "verify", "-ds", "source.yml", "-c", "soda.yml"
    took, column, broken = timed(folder, *command, status=_status(file)), "", set[str]()
    for named, outcome in re.findall(r"^\| (\S*) .*(PASSED|FAILED) ", took.output, re.MULTILINE):
        column = named or column
        broken.update([column] if outcome == "FAILED" else [])
    rows = int(re.findall(r"dataset_rows_tested: (\d+)", took.output)[0])
    return replace(took, output=json.dumps({"rows": rows, "broken": sorted(broken)}))


def check(bench: Bench) -> Iterator[Row]:
    folder, parquet = _orders(bench, _ROWS), "`check`, 5 million rows of Parquet"
    script = {
        peer: partial(timed, folder, _python_of(bench, peer), PEERS / f"with_{peer}.py") for peer in ("soda", "pandera")
    }
    peers: dict[str, Callable[[str], Timing]] = {
        "Soda Core's command": partial(_soda_command, bench, folder),
        "Soda Core from Python": script["soda"],
        "pandera": script["pandera"],
    }
    for work, suffix, limits in (
        (parquet, "parquet", {"Soda Core's command": (0.6, 600), "Soda Core from Python": (None, None)}),
        ("`check`, the same as CSV", "csv", {"pandera": (0.5, 800)}),
    ):
        spoiled, shuffled = f"spoiled.{suffix}", f"shuffled.{suffix}"
        with duckdb.connect(config={"file_search_path": str(folder)}) as db:
            db.execute(f"copy ({_SPOILED}) to ?", [str(folder / spoiled)])
            db.execute("copy (from 'orders_copy.parquet') to ?", [str(folder / shuffled)])
        found = {name: peers[name](spoiled).json for name in limits}
        agree(spoiled, tidegate=_verdict(_check(folder, spoiled)), **found)
        # Keys in order and a file that passes each spare Tidegate work that its peers do anyway.
        for file, how in ((f"orders.{suffix}", ""), (shuffled, ", shuffled, with 50 bad keys")):
            theirs = {name: partial(peers[name], file) for name in limits}
            took = in_turns(bench.repeats, {"own": partial(_check, folder, file), **theirs})
            agree(file, tidegate=_verdict(took["own"]), **{name: took[name].json for name in limits})
            yield from (Row(work + how, took["own"], name, took[name], *limit) for name, limit in limits.items())


def diff(bench: Bench) -> Iterator[Row]:
    folder, work = _orders(bench, _ROWS), "`diff`, 5 million rows a side"
    by_hand = partial(timed, folder, sys.executable, PEERS / "with_a_join.py")
    took = in_turns(bench.repeats, {"own": partial(_diff, folder), "join": by_hand})
    agree("the differences", tidegate=_counts(took["own"]), join=_counts(took["join"]))
    yield Row(work, took["own"], "a hand-written full join", took["join"], 1.0, 800)
    for peer in ("datacompy", "reladiff"):
        theirs = partial(timed, folder, _python_of(bench, peer), PEERS / f"with_{peer}.py")
        # Untimed: it fills Python's bytecode cache, and loads reladiff's tables.
        theirs("prepare")
        slow = theirs()
        agree("the differences", tidegate=_counts(took["own"]), peer=_counts(slow))
        yield Row(work, took["own"], peer, slow, 0.1)


def large(bench: Bench) -> Iterator[Row]:
    folders, limited = {rows: _orders(bench, rows) for rows in (_ROWS, 10 * _ROWS)}, ("--memory", "2GB")
    commands: dict[str, Callable[[Path], Timing]] = {
        "`check`, 50 million rows of Parquet": lambda folder: _check(folder, "orders.parquet", *limited),
        "`check`, 50 million rows of CSV": lambda folder: _check(folder, "orders.csv", *limited),
        "`diff`, 50 million rows a side": lambda folder: _diff(folder, *limited),
    }
    for work, command in commands.items():
        small = in_turns(bench.repeats, {"small": partial(command, folders[_ROWS])})["small"]
        big = command(folders[10 * _ROWS])
        if "rows" in big.json:
            agree(work, large=_verdict(big), expected={"rows": 10 * _ROWS, "broken": []})
        else:
            agree(work, large=_counts(big), small=_counts(small))
        yield Row(f"{work}, `--memory 2GB`", big, "5 million", small, 12)
