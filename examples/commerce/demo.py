"""Publish two weeks of the commerce example, and show a bad batch being stopped and then corrected."""

import argparse
import shlex
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from examples.commerce import generate, stage
from examples.commerce.terminal import Surprise, Terminal
from tidegate.errors import TidegateError

DAYS = 14
BAD_DAY = generate.START + timedelta(days=DAYS - 1)
NEXT_DAY = BAD_DAY + timedelta(days=1)
LATEST_REVENUE = (
    'tidegate query "select order_date, sum(orders) as orders, sum(net_revenue) as net_revenue_eur '
    'from daily_revenue group by all order by order_date desc limit 3"'
)


def play(folder: Path) -> None:
    terminal = Terminal(stage.REPOSITORY, TIDEGATE_PROJECT=str(folder))
    at_home = folder == stage.REPOSITORY

    def land(start: date, days: int, *options: str) -> None:
        landing = folder / stage.LANDING
        where = () if at_home else ("--folder", str(landing))
        words = shlex.join(("--start", str(start), "--days", str(days), *options, *where))
        try:
            terminal.type(f"python -m examples.commerce.generate {words}")
        finally:
            stage.claim(folder, generate.files(landing, start, days))

    terminal.say(
        f"A web shop lands {DAYS} days of orders and payments. On {BAD_DAY} its payment provider starts to send "
        "refunds with a minus sign. Subtracted as usual, they would raise revenue. The clock is simulated."
    )
    if not at_home:
        terminal.export("TIDEGATE_PROJECT", str(folder))
    terminal.export("TIDEGATE_NOW", f"{NEXT_DAY}T06:00:00Z")
    land(generate.START, DAYS, "--signed-refunds", str(BAD_DAY))

    terminal.say("One run checks each file against its contract, builds with dbt, audits, and publishes what passes.")
    terminal.type("tidegate run", status=1)

    terminal.say("It exited 1: the data said no. The batch is kept, with every row that broke a rule.")
    for batch in terminal.ask("tidegate quarantine list"):
        terminal.type(f"tidegate quarantine show {batch['id']} --limit 3")

    terminal.say("Readers have the good days, and nothing of the bad one.")
    terminal.type(LATEST_REVENUE)

    terminal.say("Later that morning the provider sends a corrected file under the same name.")
    terminal.export("TIDEGATE_NOW", f"{NEXT_DAY}T09:30:00Z")
    land(BAD_DAY, 1)
    terminal.type("tidegate run")
    terminal.type(LATEST_REVENUE)
    terminal.type("tidegate status")

    terminal.say("Where to look next:")
    tidegate, project = ".venv/bin/tidegate", "" if at_home else f" --project {shlex.quote(str(folder))}"
    shown = Path() if at_home else folder
    places = {
        "make ui" if at_home else f"{tidegate} ui{project}": "both runs, the assets and the failed check, in Dagster",
        f"{tidegate} history{project}": "the releases",
        str(shown / stage.FINANCE_COPY): "the copy that finance reads",
        str(shown / "contracts/payments.odcs.yaml"): "the contract that stopped the batch",
        "docs/examples.md": "this project, and one on real data",
    }
    for place, what in places.items():
        print(f"#   {place:{max(map(len, places))}}  {what}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m examples.commerce.demo", description=__doc__)
    parser.add_argument(
        "--folder", type=Path, default=stage.REPOSITORY, help="play in a copy of the project, made here if need be"
    )
    folder = parser.parse_args(arguments).folder.resolve()
    try:
        stage.prepare(folder)
        play(folder)
    except (stage.Refusal, Surprise, TidegateError, OSError) as error:
        parser.exit(2, f"{error}\n")
    except KeyboardInterrupt:
        parser.exit(130, "\nThe demo was interrupted. Run it again to start afresh.\n")


if __name__ == "__main__":
    main()
