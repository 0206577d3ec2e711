from tests.harness import day, refused

RECEIPTS = "contracts/receipts.odcs.yaml"


def with_drift(shop, counts, extra="", severity="error"):
    implementation = f"{{drift: rows, tolerance: 0.2, baseline: 3{extra}}}"
    rule = f"{{id: volume, type: custom, engine: tidegate, severity: {severity}, implementation: {implementation}}}"
    shop.append(RECEIPTS, f"    quality: [{rule}]\n")
    for number, count in enumerate(counts, 1):
        shop.land(number, *[1] * count)


def stopped(shop, intake):
    return [int(batch[:2]) for batch in intake(shop) if batch.endswith("quarantined")]


def test_a_weekly_rhythm_raises_no_alarm_and_a_real_drop_does(empty_shop, intake):
    with_drift(empty_shop, [10, 2, 2, 10, 10, 10, 10] * 3 + [10, 2, 2, 2], ", by: weekday")
    assert stopped(empty_shop, intake) == [25]


def test_a_slow_creep_is_caught_against_a_pinned_period(empty_shop, intake):
    with_drift(empty_shop, [100, 100, 100, 106, 112, 118, 124], f", pinned: {{from: {day(1)}, to: {day(3)}}}")
    assert stopped(empty_shop, intake) == [7]
    assert "from 100 to 124, against the median of 3 pinned partitions" in empty_shop.cli("quarantine", "list").out


def test_a_skipped_day_is_neither_judged_nor_part_of_a_baseline(empty_shop, intake):
    with_drift(empty_shop, [10, 10, 10, 0, 0, 10])
    empty_shop.cli("skip", "receipts", "--from", day(4), "--to", day(5), "--reason", "closed")
    assert stopped(empty_shop, intake) == []


def test_a_lasting_shift_says_so_and_can_be_accepted(empty_shop, intake):
    with_drift(empty_shop, [10, 10, 10, 20, 20, 20, 5])
    (empty_shop.root / f"landing/receipts/{day(7)}.csv").rename(empty_shop.root / "later.csv")
    assert stopped(empty_shop, intake) == [4, 5, 6]
    assert f"3 times running, since {day(4)}" in empty_shop.cli("status").out
    assert empty_shop.cli("drift", "accept", "receipts", day(2), "--reason", "x").status == 1

    assert empty_shop.json("drift", "accept", "receipts", day(4), "--reason", "a second till")["rules"] == ["volume"]
    (empty_shop.root / "later.csv").rename(empty_shop.root / f"landing/receipts/{day(7)}.csv")
    assert stopped(empty_shop, intake) == [7]
    assert "a second till" in empty_shop.cli("history").out


def test_accepting_a_shift_lifts_the_label_that_its_warnings_gave(empty_shop):
    with_drift(empty_shop, [10, 10, 10, 20, 20], severity="major")
    assert refused(empty_shop.run()) == {}
    assert list(empty_shop.labels().values()) == ["good"] * 3 + ["provisional"] * 2
    empty_shop.cli("drift", "accept", "receipts", day(4), "--reason", "a second till")
    assert set(empty_shop.labels().values()) == {"good"}


def test_replay_tries_todays_rules_keeps_drifted_batches_in_its_baseline_and_changes_nothing(empty_shop, intake):
    for number, count in enumerate([10, 10, 10, 20, 20, 20, 20], 1):
        empty_shop.land(number, *[number] * count)
    intake(empty_shop)
    with_drift(empty_shop, [])
    empty_shop.edit(RECEIPTS, '"decimal(10,2)"', '"decimal(10,2)", logicalTypeOptions: {maximum: 6}')

    def state():
        return empty_shop.json("contract", "list"), sorted((empty_shop.root / ".tidegate/store").rglob("*"))

    before, ran = state(), empty_shop.cli("replay", "--json")
    assert {each["partition"]: [r["rule"] for r in each["results"]] for each in ran.json["breaches"]} == {
        day(4): ["volume"],
        day(5): ["volume"],
        day(7): ["amount.maximum"],
    }
    assert (ran.status, state()) == (1, before)
    assert empty_shop.json("replay", "receipts", "--from", day(5), "--to", day(6))["breaches"][0]["partition"] == day(5)
