"""The parts of drills that are plain functions."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf

import duckdb
import pytest

from tidegate.operations.definitions.learning import FAULTS
from tidegate.operations.drills.alterations import alterations
from tidegate.operations.drills.faults import NUMBER, ROWS, Fault, FeedProfile, Inapplicable, Values
from tidegate.operations.drills.figures import Move
from tidegate.operations.drills.scoring import Drill, DrillAnswer, HiddenFault, Marks, mark, median_minutes
from tidegate.operations.drills.verdicts import Trial, TrialOutcome, outcome_of
from tidegate.project.contracts.tables import Code, Column, Table
from tidegate.project.partitions import Grain

KEY = Values(Column("id", "BIGINT"), 3, 3, ("1", "2"), 3)
STATE = Values(
    Column('st"ate', codes=(Code("it's"), Code("b"))), 3, 2, ("it's", "b"), has_lower_case=True, median_length=4
)
PRICE = Values(Column("price", "DECIMAL(3,2)"), 3, 3, ("1.50", "2.25"), 9.99, has_fractions=True)
COST = Values(Column("cost", "DECIMAL(3,2)"), 3, 1, ("1.00",), 1)
COUNT = Values(Column("count", "SMALLINT"), 3, 3, ("4", "15"), 30000)
CLEAN = "(1, 'it''s', 1.5, 1, 4, 0), (2, 'b', 2.25, 1, 15, 1), (3, 'it''s', 9.99, 1, 30000, 2)"


def profile(*columns, grain=Grain.DAY):
    return FeedProfile(Table("t", tuple(each.column for each in columns), key=("id",), grain=grain), 3, columns)


@pytest.mark.parametrize(
    ("fault", "columns", "shown", "expected"),
    [
        (Fault.CODE, (STATE,), '"st""ate"', ["it's", "it's", "it's"]),
        (Fault.SWAP, (STATE,), '"st""ate"', ["b", "it's", "b"]),
        (Fault.SWAP, (STATE, PRICE, COST), "cost", ["1.50", "2.25", "9.99"]),
        (Fault.REPLAY, (), "id", ["1", "32", "2", "3"]),
        (Fault.UNIT, (PRICE,), "price", ["150.00", "225.00", "999.00"]),
        (Fault.UNIT, (COUNT,), "count", ["400", "1500", "3000000"]),
        (Fault.TYPE, (COUNT, PRICE), "price", ["1", "2", "9"]),
        (Fault.TYPE, (COUNT,), "count", ["0-9", "10-19", "30000-30009"]),
        (Fault.ROWS_LOST, (), "id", ["1", "2"]),
        (Fault.DOUBLED, (), "id", ["1", "32", "2", "33", "3", "34"]),
        (Fault.SEGMENT, (STATE,), "id", ["1", "3"]),
        (Fault.EMPTY, (COUNT,), "count", [None, "15", None]),
        (Fault.CONSTANT, (PRICE,), "price", ["1.50", "1.50", "1.50"]),
        (Fault.ZERO, (PRICE,), "price", ["0.00", "2.25", "0.00"]),
        (Fault.SIGN, (COUNT,), "count", ["-4", "-15", "-30000"]),
        (Fault.UNIT_PART, (PRICE,), "price", ["150.00", "2.25", "9.99"]),
        (Fault.CASE, (STATE,), '"st""ate"', ["IT'S", "B", "IT'S"]),
        (Fault.SHAPE, (STATE,), '"st""ate"', ['"it\'s"', '"b"', '"it\'s"']),
        (Fault.LENGTH, (STATE,), '"st""ate"', ["it", "b", "it"]),
        (Fault.NEW_CODE, (STATE,), '"st""ate"', ["it's_2", "b", "it's"]),
        (Fault.LOST_CODE, (STATE,), '"st""ate"', ["it's", None, "it's"]),
    ],
)
def test_what_each_fault_does_to_rows(fault, columns, shown, expected):
    kinds = f'id bigint, "st""ate" text, price decimal(3,2), cost decimal(3,2), count smallint, {NUMBER} int'
    with duckdb.connect() as db:
        db.execute(f"create table {ROWS} ({kinds}); insert into {ROWS} values {CLEAN}")
        query = alterations(fault, profile(*columns, KEY))[0].query
        rows = db.execute(f"select {shown}::text from ({query}) order by {NUMBER}, id").fetchall()
    assert [value for (value,) in rows] == expected


@pytest.mark.parametrize(
    ("fault", "chosen", "expected"),
    [
        (Fault.EMPTY, (), [("id",), ('st"ate',), ("price",), ("cost",), ("count",)]),
        (Fault.UNIT, (), [("price",), ("cost",), ("count",)]),
        (Fault.UNIT, ("cost", "id"), [("cost",)]),
        (Fault.CONSTANT, (), [("id",), ("price",), ("count",)]),
        (Fault.SWAP, (), [("price", "cost"), ('st"ate',)]),
        (Fault.SWAP, ("cost",), [("price", "cost")]),
        (Fault.UNIT, ("id",), ["it does not fit id"]),
        (Fault.DOUBLED, ("id",), ["it alters whole rows"]),
    ],
)
def test_a_fault_is_tried_in_each_column_that_it_fits(fault, chosen, expected):
    plans = alterations(fault, profile(KEY, STATE, PRICE, COST, COUNT), chosen)
    assert [plan.reason if isinstance(plan, Inapplicable) else plan.columns for plan in plans] == expected


@pytest.mark.parametrize(("names", "pairs"), [("abcd", ["ab", "cd"]), ("abcde", ["ab", "cd", "de"])])
def test_each_column_is_swapped_without_trying_every_pair(names, pairs):
    columns = (replace(PRICE, column=Column(name, "DOUBLE")) for name in names)
    assert ["".join(plan.columns) for plan in alterations(Fault.SWAP, profile(*columns))] == pairs


def test_the_help_names_every_fault():
    assert sorted(FAULTS.replace(" or ", ", ").split(", ")) == sorted(Fault)


def test_a_bare_key_without_partitions_can_only_be_repeated_or_lost():
    plans = {fault: alterations(fault, profile(KEY, grain=None))[0] for fault in Fault}
    applicable = {fault for fault, plan in plans.items() if not isinstance(plan, Inapplicable)}
    assert applicable == {Fault.REPLAY, Fault.DOUBLED, Fault.ROWS_LOST, Fault.EMPTY, Fault.CONSTANT}
    assert plans[Fault.LATE].reason == "it has no partitions"


RULE, MOVED = [("t", "r")], [Move("p", "c", 1)]


@pytest.mark.parametrize(
    ("stops", "warnings", "moves", "fate"),
    [
        (RULE, RULE, [], TrialOutcome.STOPPED),
        (RULE, [], MOVED, TrialOutcome.REACHED),
        ([], RULE, MOVED, TrialOutcome.FLAGGED),
        ([], [], [], TrialOutcome.UNNOTICED),
    ],
)
def test_a_fault_is_stopped_only_if_no_figure_moved(stops, warnings, moves, fate):
    assert outcome_of(stops, warnings, moves) is fate


TRIAL = Trial(
    "t", "", "unit", TrialOutcome.REACHED, "", ("price",), moves=(Move("end", "x", 1), Move("middle", "x", 1))
)
RIGHT = DrillAnswer("t", Fault.UNIT, "price", ("end.x",))


@pytest.mark.parametrize(
    ("otherwise", "marks"),
    [
        ({}, (True, True)),
        ({"moved": ("middle.x", "end.x")}, (True, True)),
        ({"moved": ("middle.x",)}, (True, False)),
        ({"moved": ("end.x", "end.y")}, (True, False)),
        ({"column": None}, (False, True)),
        ({"fault": Fault.TYPE}, (False, True)),
        ({"culprit": "other"}, (False, True)),
    ],
)
def test_an_answer_needs_the_change_and_the_figures_at_the_end(otherwise, marks):
    assert mark(replace(RIGHT, **otherwise), HiddenFault(TRIAL, ("t",), ("end.x",))) == Marks(*marks)


def test_late_and_missing_pass_for_each_other():
    secret = HiddenFault(Trial("t", "", "late", TrialOutcome.UNNOTICED, ""), ("t",), ())
    assert mark(DrillAnswer("t", Fault.MISSING), secret) == Marks(True, True)


def test_giving_up_never_improves_the_median():
    start = datetime(2026, 5, 1, tzinfo=UTC)

    def drill(minutes, solved=True):
        return Drill(1, "", "", "", start, start, start + timedelta(minutes=minutes), solved, 0)

    unplayed = replace(drill(0, solved=False), started_at=None)
    assert median_minutes([unplayed]) is None
    assert median_minutes([drill(10), drill(20), unplayed]) == 15
    assert median_minutes([drill(10), drill(20), drill(1, solved=False)]) == 20
    assert median_minutes([drill(10), drill(1, solved=False)]) == inf
