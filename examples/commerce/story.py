"""The payments incident: as it happened, the response, and what the same fault meets afterwards."""

from pathlib import Path

from examples.commerce import before, marketing_export, stage
from examples.commerce.terminal import ask, cd, cp, export, run, say

ORDERS_PER_DAY = 43_000
REPLAYS = {"2026-10-13": "16:08/44", "2026-10-14": "20:29/45", "2026-10-15": "11:00/45"}
DAYS = "--from 2026-10-13 --to 2026-10-14"
STAGING = "stg_payments_api__payments"
MARKETING_JOB = "python -m examples.commerce.marketing_export"
ACTIONS = {
    "load_check": ("Make payment_id a critical key in staging", "prevent", "analytics"),
    "publish_gate": ("Make revenue-matches-payments critical", "prevent", "analytics"),
    "alert_routing": ("Give daily_revenue tier 1, and alerts a way to on-call", "detect", "analytics"),
    "consumer_notice": ("Declare the marketing export as an exposure", "mitigate", "marketing"),
}


def play(folder: Path) -> None:
    stage.copy_project(folder)
    before.take_back(folder)
    _as_it_happened(folder)
    number = _declaration()
    _correction(number)
    _closure(number)
    _afterwards(folder)
    _learning(number)


def _at(moment: str) -> None:
    export("TIDEGATE_NOW", f"2026-10-{moment}:00Z")


def _land(start: str, days: int = 1) -> None:
    replay = f" --replay {start}T{REPLAYS[start]}" if start in REPLAYS else ""
    options = f"--start {start} --days {days} --orders-per-day {ORDERS_PER_DAY} --strays 0{replay}"
    run(f"python -m examples.commerce.generate {options}")


def _as_it_happened(folder: Path) -> None:
    say(
        "AN INCIDENT. This is a copy of the project as it once was: staging neither removes repeated payments nor has "
        "a rule against them, no table has a tier, and revenue-matches-payments only warns, into a console that nobody "
        "watches. Finance's flash report has opted in to provisional data."
    )
    cd(folder)
    _at("13T06:00")
    _land(before.START, 3)
    run("tidegate run")
    say("On the 13th the payments feed replays three quarters of an hour. On the 14th it does so again.")
    for day in (13, 14):
        _at(f"{day + 1}T06:00")
        _land(f"2026-10-{day}")
        run("tidegate run")
        run(MARKETING_JOB)


def _declaration() -> int:
    say("Finance notices that the flash report is above the bank's figure, and an incident is declared.")
    _at("15T13:35")
    run(
        f'tidegate incident open --product daily_revenue --class duplicate {DAYS} --title "Net revenue is too high" '
        '--detected-by consumer --reported "The flash report is above the settlements" --figure net_revenue --unit EUR'
    )
    number: int = ask("tidegate incident list")[-1]["id"]
    run(f"tidegate incident assign {number} coordination analytics")
    run(f"tidegate incident next {number}")
    _at("15T13:45")
    run('tidegate hold daily_revenue --reason "net revenue is too high"')
    run(f"tidegate impact daily_revenue {DAYS}")
    say("Lineage says that it cannot see every reader. Asked, marketing turns out to have an export of its own.")
    _at("15T15:10")
    run(
        "tidegate lineage add-reader marketing_export --reads daily_revenue --owner marketing "
        f'--copy {marketing_export.FILE} --columns {marketing_export.COLUMNS} --reason "pulls it nightly"'
    )
    run(f'tidegate incident irreversible {number} "Two flash reports went to management" --owner finance')
    return number


def _correction(number: int) -> None:
    say("order_id is unique all the way down, so the cause is further up.")
    _at("15T17:20")
    run(f'tidegate incident note {number} "The feed may have replayed events" --kind hypothesis')
    run(
        'tidegate query "select payment_date, count(*) - count(distinct payment_id) as repeated '
        f'from {STAGING} group by all order by all"'
    )
    run(f'tidegate incident widen {number} --product {STAGING} {DAYS} --reason "payment_id repeats"')
    run(
        f'tidegate incident cause {number} "Staging kept replayed payments, and the join summed them into their orders"'
    )
    say("The model is corrected. The backfill passes the incident's hold, shows the difference, and waits.")
    _at("15T23:40")
    cp(stage.REPOSITORY / before.STAGING, before.STAGING)
    run(f"tidegate backfill {STAGING} {DAYS} --incident {number}")
    _at("16T00:00")
    run(f"tidegate publish --incident {number}")


def _closure(number: int) -> None:
    say("The run was green, and that proves nothing about what people read.")
    run(f"tidegate incident close {number}", status=1)
    _at("16T00:20")
    run(MARKETING_JOB)
    for consumer in ("finance_flash_report", "marketing_export"):
        run(f"tidegate incident sign-off {number} {consumer} --retried")
    run(f'tidegate incident review {number} irreversible-1 --reason "A corrected report has gone out"')
    run(f"tidegate incident unknown {number} coverage --owner analytics --next-check 2026-10-23")
    run(f'tidegate breach assess {number} --not-a-breach --reason "Only our own totals were wrong"')
    run('tidegate resume daily_revenue --reason "it is restated"')
    run(f"tidegate incident close {number}")
    run(f"tidegate incident show {number}")


def _afterwards(folder: Path) -> None:
    say(
        "AFTERWARDS. The contracts get their tiers and a critical key in staging, and alerts a way to on-call. Suppose "
        "that a later change loses the deduplication again, and that the feed replays again."
    )
    cp(stage.REPOSITORY / "contracts", "contracts")
    before.restore_settings(folder)
    before.drop_deduplication(folder)
    _at("16T06:00")
    _land("2026-10-15")
    run("tidegate run", status=1)
    run("tidegate incident list --all")


def _learning(number: int) -> None:
    say("LEARNING. The record proposes which controls failed, and the review gives each an action.")
    _at("20T10:00")
    run(f"tidegate finding accept {number}")
    found = {each["control"]: each["id"] for each in ask(f"tidegate finding list {number}")["findings"]}
    for control, (action, kind, owner) in ACTIONS.items():
        run(f'tidegate finding action {found[control]} "{action}" --kind {kind} --owner {owner} --due 2026-10-30')
        if control != "consumer_notice":
            run(f"tidegate finding done {found[control]}")
    run(f"tidegate postmortem {number}")
    run("tidegate review")
