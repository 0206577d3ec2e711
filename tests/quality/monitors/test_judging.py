"""Made-up sales, day after day and as one growing table, held to their own history."""

import gc
from dataclasses import dataclass, replace
from datetime import date, timedelta

import pytest

from tidegate import sql
from tidegate.engines.factory import in_process
from tidegate.engines.local.workspace import LocalWorkspace, open_workspace
from tidegate.engines.profiles.profiling import Profiled, take_profile
from tidegate.project.contracts.rules import Severity
from tidegate.project.contracts.tables import Column, Table
from tidegate.project.partitions import Grain
from tidegate.project.settings.monitors import Sensitivity
from tidegate.quality.classification.masking import Masker
from tidegate.quality.monitors import stored_profiles
from tidegate.quality.monitors.charts import FigureChart
from tidegate.quality.monitors.deviations import Load, Watched, measure
from tidegate.quality.monitors.history import History, StoredLoad
from tidegate.quality.monitors.judging import Monitors
from tidegate.storage.ledger.types import Outcome
from tidegate.storage.store.files import Store

TYPES = {
    "id": "BIGINT",
    "day": "DATE",
    "region": "VARCHAR",
    "shop's code": "VARCHAR",
    "amount": "DOUBLE",
    "units": "BIGINT",
}
SALES = Table(
    "sales", tuple(Column(*each) for each in TYPES.items()), key=("id",), grain=Grain.DAY, partition_column="day"
)
WHOLE_SALES = replace(SALES, grain=None, partition_column=None)
NORMAL = {None: Sensitivity.NORMAL}
# A Monday, and a Wednesday three weeks later.
FIRST, TODAY = date(2026, 3, 2), 23


def sold(number, rows=None):
    """Weekends have a third of the rows."""
    day = FIRST + timedelta(number)
    rows = rows or (200 if day.weekday() > 4 else 600) + number * 37 % 41
    draws = ", ".join(f"md5_number_lower('{name}{number} ' || range) % 10000 / 10000 as {name}" for name in "abcd")
    return f"""(select {number} * 10000 + range as id, date '{day}' as day,
        ['north', 'north', 'south', 'east', 'west'][1 + floor(a * 5)::int] as region,
        'AB-' || (1000 + b * 8999)::int as "shop's code", round(exp(2 + 2 * c), 2) as amount,
        1 + floor(d * d * 30)::bigint as units from (select range, {draws} from range({rows})))"""


def changed(column, value, where="true"):
    return f"select * replace (if({where}, {value}, {sql.name(column)}) as {sql.name(column)}) from t"


@dataclass
class Loads:
    space: LocalWorkspace
    store: Store

    def stored(self, query, number=None):
        key = "" if number is None else str(FIRST + timedelta(number))
        return StoredLoad(self.store.put("batches", self.space.write_parquet(query), ".parquet"), key, key)

    def days(self, count):
        return tuple(self.stored(f"from {sold(number)}", number) for number in range(count))

    def judge(self, load, earlier, table=SALES, hidden=(), sensitivities=NORMAL, **history):
        history = History(sensitivities, tuple(earlier), whole=table.grain is None, **history)
        return Monitors(in_process(self.space), self.store, table, hidden.__contains__).judge(load, history).result


@pytest.fixture(scope="module")
def loads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("monitors")
    with open_workspace() as space:
        yield Loads(space, Store(folder / "store", cache=folder / "derived"))


@pytest.fixture(scope="module")
def weeks(loads):
    return loads.days(TODAY)


@pytest.fixture
def today(loads, weeks):
    return lambda query, **options: loads.judge(
        loads.stored(f"with t as {sold(TODAY)} {query}", TODAY), weeks, **options
    )


def test_no_ordinary_day_is_found_unusual_from_the_second_on(loads, weeks):
    assert [n for n, day in enumerate(weeks) if loads.judge(day, weeks[:n]).outcome is not Outcome.PASSED] == []


def test_measuring_leaves_nothing_for_the_cycle_collector(loads):
    """The command seldom runs the collector, so a first load would pile this up for each partition."""
    days = [Load(take_profile(loads.space, Profiled(SALES), sold(number))) for number in range(9)]
    gc.collect()
    gc.disable()
    try:
        assert measure(days, Watched()).figures > 20
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect()
        assert [each for each in gc.garbage if str(getattr(each, "__module__", "")).startswith("tidegate")] == []
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


CODE = sql.name("shop's code")
FAULTS = {
    "a weekend's volume on a Wednesday": ("from t where id % 3 = 0", "rows", "fewer than usual"),
    "nothing": ("from t where false", "rows", "it has 0 rows"),
    "a region missing": ("from t where region != 'east'", "region.vanished", '"east" make up 0%'),
    "loaded twice": ("from t union all select * replace (-id as id) from t", "repeats", "loaded twice"),
    "yesterday again": (
        f"select * replace (id + 10000 as id, day + 1 as day) from {sold(TODAY - 1)}",
        "replay",
        "2026-03-24 sent again?",
    ),
    "empty in a region": (
        changed("amount", "null", "region = 'west'"),
        "amount.empty",
        'region is "west" account for 100%',
    ),
    "zeros": (changed("amount", 0, "id % 2 = 0"), "amount.zero", "zeros in amount make up 50%"),
    "stand-ins": (changed("units", 9999, "id % 5 = 0"), "units.nines", "a stand-in for missing values?"),
    "signs": (changed("amount", "-amount"), "amount.negative", "a sign turned?"),
    "cents": (changed("amount", "amount * 100"), "amount.level", "cents for euros?"),
    "cents in a region": (changed("amount", "amount * 100", "region = 'south'"), "amount.large", 'region is "south"'),
    "decimals": (changed("amount", "trunc(amount)"), "amount.fraction", "decimals cut off?"),
    "swapped": ("select * replace (units::double as amount, amount as units) from t", "", "swapped columns?"),
    "constant": (changed("units", 7), "units.", "make up"),
    "case": (changed("region", "upper(region)"), "region.", "make up"),
    "cut": (changed("shop's code", f"left({CODE}, 4)"), "shop's code.", "shop's code"),
    "shape": (changed("shop's code", f"replace({CODE}, '-', '_')"), "shop's code.shape", "of a new shape"),
    "renamed": (changed("region", "'other'", "region = 'east'"), "region.vanished", 'renamed to "other"?'),
    "merged": (changed("region", "'west'", "region = 'east'"), "region.vanished", 'merged into "west"?'),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_stopped_and_named(today, fault):
    query, rule, words = FAULTS[fault]
    result = today(query)
    assert result.blocks, result.message
    assert result.rule.startswith(f"monitor.{rule}"), result.message
    assert words in result.message


def test_a_finding_has_its_rows_and_its_chart(loads, today):
    result = today(changed("amount", "null", "region = 'west'"))
    rows = sql.read_parquet([loads.store.path(result.failing)])
    assert loads.space.rows(f"select distinct region, amount from {rows}") == [("west", None)]
    *earlier, (name, _, value, _, most) = FigureChart.from_json(result.chart).points
    assert (name, len(earlier)) == ("2026-03-25", TODAY)
    assert value > 0.15 > most


def test_what_is_only_unusual_warns(today):
    assert today("from t where id % 10 >= 3").warns


def test_a_part_of_a_day_may_be_small_and_not_in_cents(today):
    part = "from t where region = 'east'"
    assert today(part, is_part=True).outcome is Outcome.PASSED
    assert today(f"select * replace (amount * 100 as amount) from ({part})", is_part=True).blocks


@pytest.mark.parametrize(
    ("table", "column", "severity"),
    [
        ("normal", "off", None),
        ("normal", "record", Severity.INFO),
        ("off", "low", Severity.ERROR),
        ("record", "record", Severity.INFO),
    ],
)
def test_a_column_has_its_own_sensitivity(today, table, column, severity):
    result = today(
        changed("amount", "amount * 100"), sensitivities={None: Sensitivity(table), "amount": Sensitivity(column)}
    )
    assert (result.severity if result.is_finding else None) is severity


def test_after_a_new_normal_the_weekend_is_still_known(loads, weeks):
    def tripled(number):
        return loads.stored(f"from {sold(number, 600 if number % 7 > 4 else 1800)}", number)

    assert loads.judge(tripled(TODAY), weeks).blocks
    earlier = [*weeks, replace(tripled(TODAY), is_new_normal=True)]
    for number in range(TODAY + 1, TODAY + 7):
        assert loads.judge(tripled(number), earlier).outcome is Outcome.PASSED
        earlier.append(tripled(number))


def test_a_classified_column_leaves_no_value_in_a_profile_or_a_message(loads, weeks, today):
    stored_profiles.forget(loads.store, [each.rows for each in weeks])
    before = set(loads.store.derived.rglob("*.json"))
    assert today(changed("region", "upper(region)"), hidden=("region",)).blocks
    new = set(loads.store.derived.rglob("*.json")) - before
    assert len(new) == TODAY + 1
    assert not any("north" in path.read_text().lower() for path in new)


@pytest.mark.parametrize(
    ("fault", "secret"), [("cents", "amount"), ("renamed", "region"), ("empty in a region", "region")]
)
def test_a_column_that_is_classified_later_is_masked_in_what_was_found(today, fault, secret):
    result = today(FAULTS[fault][0])
    shown = Masker(SALES, frozenset({secret}), frozenset({secret})).result(result)
    gone = {"cents": result.actual, "renamed": "east", "empty in a region": "west"}[fault]
    assert gone in result.message
    assert gone not in f"{shown.message} {shown.actual} {shown.chart}"


def test_judging_reads_no_old_rows_and_survives_a_damaged_profile(tmp_path, loads):
    own = Loads(loads.space, Store(tmp_path / "store", cache=tmp_path / "derived"))
    first, second = own.days(2)
    cents = own.stored(f"with t as {sold(2)} {FAULTS['cents'][0]}", 2)
    expected = own.judge(cents, [first, second])
    own.store.remove([first.rows])
    next(own.store.derived.rglob(f"{second.rows[11:30]}*")).write_text("damaged")
    stored_profiles.forget(own.store, [])
    assert expected.blocks
    assert own.judge(cents, [first, second]) == expected


def up_to(days):
    return "(" + " union all ".join(f"from {sold(number)}" for number in range(days)) + ")"


@pytest.mark.parametrize(
    "query",
    [
        "from t union all select * replace (-id as id) from t",
        "from t where id % 3 > 0",
        changed("amount", "amount * 100"),
        changed("amount", "null", "id % 2 = 0"),
        f"from t union all select * replace (amount * 100 as amount) from {sold(4)}",
        f"from t union all select * replace (-id as id) from {sold(3)}",
    ],
)
def test_a_gross_change_of_a_whole_table_is_stopped_on_its_second_load(loads, query):
    load = loads.stored(f"with t as {up_to(4)} {query}")
    assert loads.judge(load, [loads.stored(f"from {up_to(4)}")], WHOLE_SALES).blocks


def test_a_whole_table_may_grow(loads):
    grown = [loads.stored(f"from {up_to(days)}") for days in range(1, 12)]
    results = [loads.judge(load, grown[:n], WHOLE_SALES) for n, load in enumerate(grown)]
    assert [result.message for result in results if result.is_finding] == []


def test_totals_grow_with_the_days_that_they_cover(loads):
    def totals(days, factor=1):
        query = f"select region, sum(amount) * {factor} as amount from {up_to(days)} group by 1 order by 1"
        return replace(loads.stored(query), extent=days)

    assert loads.judge(totals(20), [totals(1)], WHOLE_SALES).outcome is Outcome.PASSED
    assert loads.judge(totals(2, 100), [totals(1)], WHOLE_SALES).blocks


def test_one_row_a_day_is_no_share_to_block_on(loads):
    def total(number, amount, units):
        return loads.stored(f"select {amount}::double as amount, {units} as units", number)

    earlier = [total(n, 1000 + n * 37 % 90, 1 + n * n % 7) for n in range(14)]
    assert loads.judge(first_zero := total(14, 1010, 0), earlier).warns
    assert loads.judge(total(15, 1020, 0), [*earlier, first_zero]).outcome is Outcome.PASSED
    assert loads.judge(total(14, 101000, 3), earlier).blocks


def test_four_months_are_history_enough(loads):
    def month(number, where="true"):
        return replace(loads.stored(f"from {sold(7 * number)} where {where}"), partition=f"2026-0{number}")

    monthly, earlier = replace(SALES, grain=Grain.MONTH), [month(number) for number in range(1, 5)]
    assert loads.judge(month(5), earlier, monthly).outcome is Outcome.PASSED
    assert loads.judge(month(5, "region != 'east'"), earlier, monthly).blocks


def test_running_totals_may_mostly_stay_the_same_but_not_all(loads):
    def report(number, as_of):
        moved = " + ".join(f"(range % 10 < {(2, 8, 3, 6, 1, 7)[n % 6]})::int * 0.01" for n in range(as_of + 1))
        return loads.stored(f"select range as id, round(100 + range + {moved}, 2) as amount from range(200)", number)

    earlier = [report(n, n) for n in range(16)]
    assert loads.judge(report(16, 16), earlier).outcome is Outcome.PASSED
    again = loads.judge(report(16, 15), earlier)
    assert (again.blocks, again.rule) == (True, "monitor.replay")


def test_a_counter_may_gain_a_digit(loads, today):
    assert today(changed("shop's code", f"{CODE} || '7'")).outcome is Outcome.PASSED


def test_a_new_column_is_no_finding(loads, weeks):
    wider = replace(SALES, columns=(*SALES.columns, Column("note")))
    load = loads.stored(f"select *, 'fine' as note from {sold(TODAY)}", TODAY)
    assert loads.judge(load, weeks, wider).outcome is Outcome.PASSED


@pytest.mark.parametrize(
    "value",
    [
        # DuckDB's own hash of these texts has few values, and that of 0 and -1 in a wide number has one.
        "printf('aaaaaaa%cbbbbbbb%ccc', 65 + a, 65 + b)",
        "(a - b)::decimal(38, 0)",
        "nullif(a - b, 0)::int",
        "to_json([a, nullif(b % 3, 0)])",
        "timestamptz '2026-05-01' + to_seconds(a * b)",
    ],
)
def test_repeats_are_those_that_comparing_the_values_finds(loads, value):
    rows = f"(select {value} as v, a % 2 as w from range(26) s(a), range(26) t(b), range(2))"
    table = Table("t", tuple(Column(*each) for each in loads.space.columns(rows).items()))
    distinct = loads.space.value(f"select count(*) from (select distinct * from {rows})")
    assert take_profile(loads.space, Profiled(table), rows).repeats == 26 * 26 * 2 - distinct
