import csv
import shutil
from datetime import date
from decimal import Decimal

import pytest

from examples.commerce.generate import generate
from examples.commerce.stage import PROJECT, REPOSITORY
from tests.harness import Shop, day

ELY = ("explain", "takings", "total", "--where", f"day={day(2)}", "--where", "town=Ely")


def lines(told, feed):
    return [
        (row["batch"], row["line"]) for source in told["sources"] if source["feed"] == feed for row in source["rows"]
    ]


def test_a_cell_of_an_old_release_leads_to_its_sql_columns_batches_and_lines(restated):
    restated.write("dbt_project/models/takings.sql", "half edited {{")
    told = restated.json(*ELY, "--release", 1)
    assert (told["value"], told["recomputed"]) == ("2008.00", True)
    assert [step["name"] for step in told["steps"]] == ["states", "paid_receipts", "takings"]
    assert "sum(amount) as total" in told["steps"][-1]["sql"]
    assert (lines(told, "receipts"), lines(told, "branches")) == ([(3, 2), (3, 3), (3, 4)], [(1, 2)])
    receipts = told["sources"][1]
    assert (receipts["value_columns"], receipts["other_columns"]) == (["amount"], ["day", "branch", "state"])
    assert receipts["narrowed"]
    assert lines(restated.json(*ELY), "receipts") == [(6, 2), (6, 4)]
    assert "receipts: 2 rows of batch 6 (2026-05-02.csv)" in restated.cli(*ELY).out


def test_a_window_gives_the_wider_set_and_says_so(restated):
    question = ("explain", "two_day_takings", "total", "--where", f"day={day(4)}")
    assert lines(restated.json(*question), "receipts") == [(4, 2), (5, 2)]
    assert (
        "wider set than the figure may need, because the window function in two_day_takings"
        in restated.cli(*question).out
    )


def test_a_move_names_the_batch_the_columns_and_the_coded_values(restated):
    moved = restated.json(*ELY, "--since", 1)
    assert (moved["before"]["value"], moved["after"]["value"], moved["code"], moved["contracts"]) == (
        "2008.00",
        "21.00",
        [],
        [],
    )
    (change,) = moved["sources"]
    assert [[batch["id"] for batch in change[side]] for side in ("batches_gone", "batches_new")] == [[3], [6]]
    assert change["changed"] == {"state": 1, "amount": 1}
    assert [tuple(shift.values()) for shift in (*change["sums"], *change["codes"])] == [
        ("amount", None, "2008.00", "21.00"),
        ("state", "open", 0, 1),
        ("state", "paid", 3, 2),
    ]
    gone = restated.cli(*ELY[:-1], "town=Rye", "--since", 1).out
    assert "and is absent" in gone and "Now from batch 6" in gone and 'state "open" went from 0 to 1' in gone
    assert "No source row, code or contract" in restated.cli(*ELY[:3], "--where", f"day={day(1)}", "--since", 1).out


def test_a_total_leads_to_the_release_the_segment_and_the_batch(restated):
    total = restated.json("explain", "takings", "total")["total"]
    assert [(each["release"], each["total"]) for each in total["releases"]] == [(1, "2097.00"), (2, "106.00")]
    move = total["move"]
    assert [tuple(each.values())[:4] for each in move["segments"]] == [
        ("day", day(2), "2012.00", "21.00"),
        ("town", "Ely", "2008.00", "21.00"),
    ]
    (source,) = move["sources"]
    assert [[batch["id"] for batch in source[side]] for side in ("replaced", "batches")] == [[3], [6]]
    assert (source["repeats"], move["code"], total["offers"][0]["operation"]) == ([], [], "incident open")
    assert "does not add up, so this is the mean" in restated.cli("explain", "two_day_takings", "total").out


def test_a_total_stays_with_the_doubted_day_even_if_it_is_the_first(shop):
    shop.cli("suspect", "takings", "--from", day(1), "--to", day(1), "--reason", "too high")
    move = shop.json("explain", "takings", "total")["total"]["move"]
    assert (move["partitions"], move["sources"][0]["batches"][0]["partition"]) == ([day(1)], day(1))


def test_a_move_names_a_change_of_code_and_of_contract(shop):
    shop.edit("dbt_project/models/takings.sql", "sum(amount)", "sum(amount) / 8")
    shop.edit("contracts/takings.odcs.yaml", "decimal(14,2)", "decimal(14,3)")
    shop.edit("contracts/takings.odcs.yaml", "version: 1.0.0", "version: 2.0.0")
    assert not shop.backfill("takings", day(2), day(2)).data_said_no
    moved = shop.json(*ELY, "--since", 1)
    assert (moved["after"]["value"], moved["sources"]) == ("2.500", [])
    ((code,), (contract,)) = moved["code"], moved["contracts"]
    of_total = shop.json("explain", "takings", "total")["total"]["move"]
    assert (of_total["code"], of_total["contracts"], of_total["sources"]) == ([code], [contract], [])
    assert (code["name"], "+select day, town, sum(amount) / 8 as total" in code["lines"]) == ("takings", True)
    assert (contract["before"], contract["after"]) == ("1.0.0", "2.0.0")
    assert contract["lines"] == ["-column total DECIMAL(14,2) required", "+column total DECIMAL(14,3) required"]


@pytest.mark.parametrize(
    ("question", "said"),
    [
        (["town"], "is no amount, so it has no total. To explain one row, add --where COLUMN=VALUE for: day, town"),
        (["total", "--since", "2", "--release", "1"], "--since 2 is later than --release 1"),
        (["totl"], "Did you mean total?"),
        (["total", "--where", "day"], "names no value"),
        (["total", "--where", "day=soon"], '"soon" is no DATE'),
        (["total", "--where", "town=' or true --"], "has no published row"),
        (["total", "--release", "9"], "There is no release 9"),
    ],
)
def test_a_bad_question_names_its_remedy(shop, question, said):
    ran = shop.cli("explain", "takings", *question)
    assert (ran.status, said in ran.err) == (2, True), ran.err


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.long
def test_every_figure_of_the_commerce_revenue_is_recomputed_from_its_source_rows(tmp_path):
    shop = Shop(tmp_path / "commerce")
    shop.root.mkdir()
    for name in PROJECT:
        (shutil.copytree if (REPOSITORY / name).is_dir() else shutil.copy)(REPOSITORY / name, shop.root / name)
    generate(shop.root / "landing", start=date(2026, 10, 1), days=1, orders_per_day=200, strays=5)
    assert not shop.run().data_said_no
    published, repeats = shop.json("query", "from daily_revenue"), 0
    assert len(published) == 4
    for row in published:
        folder, where = tmp_path / row["country"], [f"--where={key}={row[key]}" for key in ("order_date", "country")]
        told = shop.json("explain", "daily_revenue", "net_revenue", *where, "--export", folder)
        assert told["recomputed"] and all(source["narrowed"] for source in told["sources"])
        assert {s["feed"]: s["value_columns"] for s in told["sources"] if s["value_columns"]} == {
            "payments": ["amount"]
        }
        events = read(folder / "payments.csv")
        latest = {event["payment_id"]: event for event in sorted(events, key=lambda event: event["delivered_at"])}
        repeats += len(events) - len(latest)
        charged, refunded = (
            sum(Decimal(p["amount"]) for p in latest.values() if (p["kind"], p["status"]) == (kind, "settled"))
            for kind in ("charge", "refund")
        )
        figures = [Decimal(row[name]) for name in ("orders", "charged", "refunded", "net_revenue")]
        assert figures == [len(read(folder / "orders.csv")), charged, refunded, charged - refunded]
        assert {customer["country"] for customer in read(folder / "customers.csv")} == {row["country"]}
    assert repeats > 0
