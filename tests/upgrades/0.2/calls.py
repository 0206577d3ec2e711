"""A user's program, written against version 0.2. Every later version has to run it, so it is never edited.

It runs in the project that was kept beside it, and prints what it sees as JSON.
"""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import tidegate

seen = {}


def command(*arguments):
    ran = subprocess.run([sys.executable, "-m", "tidegate", *arguments, "--json"], capture_output=True, text=True)
    return {"status": ran.returncode, "value": json.loads(ran.stdout)}


def see(line, *fields):
    """Keep the values of some fields, and of the others only that they are there."""
    ran = command(*line.split())
    value = ran["value"]
    if isinstance(value, dict):
        value = {name: each if name in fields else None for name, each in value.items()}
    seen[line] = {"status": ran["status"], "value": value}


see("status", "release", "holds", "locks", "mode")
see("history", "releases")
see("incident show 1", "id", "state", "title", "severity")
see("audit verify")
see("contract list")
see("monitor list")
see("token list")
see("incident next 1")
see("impact takings --from 2026-05-02 --to 2026-05-02")
see("explain takings total --where day=2026-05-02")
seen["query"] = [command("query", "from takings order by all", "--release", str(number)) for number in (1, 2, 3)]
seen["read"] = tidegate.read("takings", first="2026-05-02", reason="to compare").to_pylist()
checked = tidegate.check("contracts/receipts.odcs.yaml", "landing/receipts/2026-05-05.csv")
seen["check"] = [checked.passed, checked.rows, [each.rule for each in checked.results if each.outcome == "failed"]]
seen["diff"] = asdict(tidegate.diff("takings@1", "takings@published", key=["day", "town"]))

see("resume takings --reason corrected")
Path("landing/receipts/2026-05-05.csv").write_text("receipt,branch,state,amount\nR5-1,01,paid,50\n")
ran = tidegate.run()
seen["run"] = {**asdict(ran), "summary": None}
see("verify --rebuild", "passed", "release")
seen["hold"] = asdict(tidegate.hold("takings", "to be sure"))
print(json.dumps(seen, default=str))
