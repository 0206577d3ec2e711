"""Publish two weeks of the commerce example with a bad batch among them, and then play an incident."""

import argparse
import gc
import os
import shlex
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from examples.commerce import generate, stage, story
from examples.commerce.terminal import Surprise, ask, cd, export, run, say
from tidegate.errors import TidegateError

DAYS = 14
BAD_DAY = generate.START + timedelta(days=DAYS - 1)
NEXT_DAY = BAD_DAY + timedelta(days=1)
LATEST_REVENUE = (
    'tidegate query "select order_date, sum(orders) as orders, sum(net_revenue) as net_revenue_eur '
    'from daily_revenue group by all order by order_date desc limit 3"'
)


def guarded_days(folder: Path) -> None:
    def land(start: date, days: int, options: str = "") -> None:
        try:
            run(f"python -m examples.commerce.generate --start {start} --days {days} {options}".strip())
        finally:
            stage.claim(folder, generate.files(folder / stage.LANDING, start, days))

    say(
        f"A web shop lands {DAYS} days of orders and payments. On {BAD_DAY} its payment provider starts to send "
        "refunds with a minus sign. Subtracted as usual, they would raise revenue. The clock is simulated."
    )
    cd(folder)
    export("TIDEGATE_NOW", f"{NEXT_DAY}T06:00:00Z")
    land(generate.START, DAYS, f"--signed-refunds {BAD_DAY}")

    say("One run checks each file against its contract, builds with dbt, audits, and publishes what passes.")
    run("tidegate run", status=1)

    say("It exited 1: the data said no. The batch is kept, with every row that broke a rule.")
    for batch in ask("tidegate quarantine list"):
        run(f"tidegate quarantine show {batch['id']} --limit 3")

    say("Readers have the good days, and nothing of the bad one.")
    run(LATEST_REVENUE)

    say("Later that morning the provider sends a corrected file under the same name.")
    export("TIDEGATE_NOW", f"{NEXT_DAY}T09:30:00Z")
    land(BAD_DAY, 1)
    run("tidegate run")
    run(LATEST_REVENUE)
    run("tidegate status")


def where_next(folder: Path) -> None:
    say("Where to look next:")
    at_home = folder == stage.REPOSITORY
    shown = Path() if at_home else folder
    # `make demo` runs it without activating its environment.
    tidegate = ".venv/bin/tidegate" if at_home else "tidegate"
    project = f"--project {shlex.quote(str(shown))}"
    incident = f"--project {shlex.quote(str(shown / stage.STORY))}"
    places = {
        "make ui" if at_home else f"{tidegate} ui {project}": "the two weeks, and the failed check, in Dagster",
        f"{tidegate} ui {incident}": "the incident's runs",
        str(shown / stage.STORY / "postmortems/incident-1.html"): "its postmortem",
        str(shown / "contracts/payments.odcs.yaml"): "the contract that stopped the batch",
        "docs/guides/on-call.md": "what to do when it happens to you",
    }
    for place, what in places.items():
        print(f"#   {place:{max(map(len, places))}}  {what}")


def _keep_to_itself() -> None:
    """Whatever the shell is pointed at, the demo must write only to its own folder."""
    for name in ("TIDEGATE_PROJECT", "TIDEGATE_ENV", "DAGSTER_HOME"):
        os.environ.pop(name, None)
    gc.set_threshold(100_000)  # As the command does.


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.commerce.demo", description=__doc__)
    parser.add_argument(
        "--folder", type=Path, default=stage.REPOSITORY, help="play in a copy of the project, made here if need be"
    )
    folder = parser.parse_args(arguments).folder.resolve()
    try:
        stage.prepare(folder)
        _keep_to_itself()
        guarded_days(folder)
        story.play(folder / stage.STORY)
        where_next(folder)
    except (stage.Refusal, Surprise, TidegateError, OSError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "\nThe demo was interrupted. Run it again to start afresh.\n")


if __name__ == "__main__":
    main()
