"""Text becomes a typed value exactly, or is reported as mistyped."""

from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from tests.engines.readers.harness import table
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column, Table

DAY = date(2026, 3, 4)
MOMENT = datetime(2026, 3, 4, 15, 5)

# Each case is one file: a column, what it reads, and what it calls mistyped.
CASES = {
    "integers": (
        Column("v", "BIGINT"),
        {"5": 5, " -5 ": -5, "+5": 5, "5.0": 5, "1e+05": 100000, "1 200": 1200, "(7)": -7, "7-": -7, "\uff17": 7},
        ["1.5", "007", "0x10", "1_000", "9223372036854775808", "1.23457E+11", "1e-1", "-", ".", "five", "--5", "1 2"],
    ),
    "small integers": (Column("v", "SMALLINT"), {"-32768": -32768}, ["32768"]),
    "decimals": (
        Column("v", "DECIMAL(6,2)"),
        {"1.50": Decimal("1.5"), ".5": Decimal("0.5"), "2.5000": Decimal("2.5"), "125e-2": Decimal("1.25"), "0e9": 0},
        ["1.005", "10000", "0.001", "$5", "5%", "NaN", "1.2.3"],
    ),
    "doubles": (
        Column("v", "DOUBLE"),
        {
            "0.1": 0.1,
            "1.234": 1.234,
            "1e300": 1e300,
            "9007199254740992": 2.0**53,
            "30.295064899999996": 30.295064899999996,
        },
        ["nan", "inf", "-inf", "1e999", "1e-999", "9007199254740993"],
    ),
    "booleans": (Column("v", "BOOLEAN"), {"true": True, "FALSE": False, "Y": True, "0": False}, ["2", "maybe"]),
    "dates": (
        Column("v", "DATE"),
        dict.fromkeys(
            [
                *("2026-03-04", "2026/3/4", "20260304", "4 March 2026", "04-MAR-26", "04Mar2026", "Mar. 4th, 2026"),
                *("Wednesday, March 4, 2026", "2026-03-04 00:00:00", "2026-03-04T00:00"),
            ],
            DAY,
        ),
        ["2026-02-30", "2026-03-04 10:00", "2026-03-04T00:00:00+02:00", "infinity", "epoch", "46085", "2026-03-04 x"],
    ),
    "timestamps": (
        Column("v", "TIMESTAMP"),
        dict.fromkeys(
            ["2026-03-04 15:05:00", "2026-03-04T15:05", "2026-03-04 15:05:00.000000000", "4 Mar 2026 3:05 pm"], MOMENT
        )
        | dict.fromkeys(["2026-03-04 17:05:00+02:00", "2026-03-04T15:05:00Z"], MOMENT),
        ["2026-03-04 15:05:00.0000001", "2026-03-04 24:00:00"],
    ),
    "instants": (
        Column("v", "TIMESTAMPTZ", timezone="Europe/Berlin"),
        dict.fromkeys(
            ["2026-03-04T15:05:00Z", "2026-03-04 17:05:00+02", "2026-03-04 10:05 -0500", "2026-03-04 16:05:00"],
            MOMENT.replace(tzinfo=UTC),
        ),
        ["2026-03-29 02:30:00", "2026-10-25 02:30:00", "2026-03-04 15:05:00 CST"],
    ),
    "times": (
        Column("v", "TIME"),
        {"15:05": time(15, 5), "12:05:09 AM": time(0, 5, 9), "01:02:03.25": time(1, 2, 3, 250000)},
        ["25:00", "15:05:00+02", "2026-03-04 15:05:00"],
    ),
    "formats": (
        Column("v", "TIMESTAMP", formats=("%m/%d/%Y %H:%M", "%m/%d/%y %H:%M")),
        dict.fromkeys(["3/4/2026 15:05", "3/4/26 15:05", "2026-03-04T15:05:00"], MOMENT),
        ["25/3/2026 15:05", "epoch", "4 March 2026"],
    ),
    "formats with an offset": (
        Column("v", "TIMESTAMPTZ", formats=("%d.%m.%Y %H:%M %z",)),
        {"04.03.2026 17:05 +02:00": MOMENT.replace(tzinfo=UTC)},
        ["04.03.2026 17:05"],
    ),
    "formats with an offset, in a column without a zone": (
        Column("v", "TIMESTAMP", formats=("%d.%m.%Y %H:%M %z",)),
        {"04.03.2026 17:05 +02:00": MOMENT},
        [],
    ),
    "json": (Column("v", "JSON"), {"[1, 2]": "[1, 2]"}, ["[1,"]),
    "text": (Column("v"), {"007": "007", " a ": " a ", "NULL": "NULL", "1.10": "1.10"}, []),
}


def column_file(*values: str) -> str:
    return "n|v\n" + "".join(f"{index}|{value}\n" for index, value in enumerate(values))


@pytest.mark.parametrize(("column", "good", "bad"), CASES.values(), ids=CASES)
def test_a_value_is_exact_or_mistyped(reader, column, good, bad):
    result = reader.read(column_file(*good, *bad, ""), Table("t", (column,)))
    assert [value for (value,) in result.rows] == [*good.values(), *[None] * len(bad), None]
    assert result.mistyped == {line: {"v": text} for line, text in enumerate(bad, len(good) + 2)}


@pytest.mark.parametrize(
    ("type", "dialect", "texts", "values"),
    [
        ("DOUBLE", {}, ["1,234", "2,5"], [1.234, 2.5]),
        ("DOUBLE", {}, ["1,234", "2.5"], [1234, 2.5]),
        ("DOUBLE", {}, ["1.234", "1.234,5"], [1234, 1234.5]),
        ("BIGINT", {}, ["1,234", "1,234,567", "12,34,567"], [1234, 1234567, 1234567]),
        ("BIGINT", {}, ["1.000", "1.000.000"], [1000, 1000000]),
        ("DECIMAL(9,2)", {}, ["1.500", "0.250"], [1.5, 0.25]),
        ("DECIMAL(9,2)", {}, ["1'234.50", "(1,234.50)"], [1234.5, -1234.5]),
        ("DECIMAL(9,2)", {}, ["1.005"], [None]),
        ("DECIMAL(9,2)", {}, ["1.25", "2.50", "1,5"], [1.25, 2.5, None]),
        ("DECIMAL(9,3)", {"decimalSeparator": ","}, ["1.250", "1,250", "1.5"], [1250, 1.25, None]),
        ("BIGINT", {"decimalSeparator": "."}, ["1,234", "1.000"], [1234, 1]),
        ("DATE", {}, ["04/03/2026", "25/03/2026"], [DAY, date(2026, 3, 25)]),
        ("DATE", {}, ["3/4/26", "3/25/26"], [DAY, date(2026, 3, 25)]),
        ("DATE", {}, ["04.03.26", "25.03.26"], [DAY, date(2026, 3, 25)]),
        ("DATE", {}, ["03/03/2026"], [date(2026, 3, 3)]),
        ("DATE", {"dateOrder": "dmy"}, ["04/03/2026", "03/25/2026"], [DAY, None]),
        ("DATE", {"dateOrder": "ymd"}, ["26-03-04"], [DAY]),
        ("TIMESTAMP", {}, ["3/4/2026 3:05 PM", "3/25/2026"], [MOMENT, datetime(2026, 3, 25)]),
    ],
)
def test_the_column_or_the_contract_settles_a_spelling(reader, type, dialect, texts, values):
    result = reader.read(column_file(*texts), table(dialect, v=type))
    assert [value for (value,) in result.rows] == values
    assert len(result.mistyped) == values.count(None)


@pytest.mark.parametrize(
    ("type", "texts", "setting"),
    [
        ("BIGINT", ["5", "1,234"], "decimalSeparator"),
        ("BIGINT", ["5", "1.000"], "decimalSeparator"),
        ("DECIMAL(9,2)", ["5", "1.500"], "decimalSeparator"),
        ("DOUBLE", ["2.5", "1,234", "2,5"], "decimalSeparator"),
        ("DOUBLE", ["2,5", *["1.234"] * 20], "decimalSeparator"),
        ("DATE", ["2026-03-04", "03/04/2026"], "dateOrder"),
        ("DATE", ["25/03/2026", "03/04/2026", "03/25/2026"], "dateOrder"),
        ("DATE", ["", "26/03/04"], "dateOrder"),
    ],
)
def test_an_ambiguous_value_is_named_with_its_line_and_setting(reader, type, texts, setting):
    message = reader.refusal(column_file(*texts), table(v=type))
    assert f'v is ambiguous: "{texts[1]}" (line 3 of t.csv)' in message
    assert setting in message


def test_an_ambiguity_below_an_empty_line_has_its_true_line(reader):
    assert "(line 4 of t.csv)" in reader.refusal("a;b\n1;2\n\n1,234;2\n", table(a="BIGINT"))


def test_decimal_commas_cast_doubt_on_points_in_other_columns(reader):
    assert 'b is ambiguous: "1.234"' in reader.refusal("a;b\n2,5;1.234\n", table(a="DOUBLE", b="DOUBLE"))


def test_null_values_and_trimming(reader):
    content = "a,b\nNA,NA\n x ,-1\n, \n"
    result = reader.read(content, table({"nullValues": ["NA", "-1"]}, a="VARCHAR", b="BIGINT"))
    assert (result.rows, result.mistyped) == ([(None, None), (" x ", None)], {})
    assert reader.read("a,b\n x ,1\n ,2\n", table({"trim": True}, a="VARCHAR")).rows == [("x",), (None,)]


@pytest.mark.parametrize(
    "setting",
    [{"delimiter": ";;"}, {"delimiter": '"'}, {"encoding": "klingon"}, {"encoding": "hex"}, {"dateOrder": "dym"}],
)
def test_a_setting_that_cannot_work_is_refused(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Dialect(**setting)
