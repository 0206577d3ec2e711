"""Reading and converting rows. Spark shares large inputs among tasks, and has to give what one reader gives."""

import gzip
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from tidegate import sql
from tidegate.engines.factory import in_process
from tidegate.engines.readers.results import UnreadableFile
from tidegate.project.contracts.dialect import Dialect
from tidegate.project.contracts.tables import Column, Table

SALES = Table(
    "sales", tuple(map(Column, ("id", "day", "amount", "note"), ("BIGINT", "DATE", "DECIMAL(12,2)", "VARCHAR")))
)


def given(space, query):
    return space.as_stored(space.local.write_parquet(query))


def rows_of(space, typed):
    marks, rows = f"{sql.LINE}, {sql.MISTYPED}", sql.read_parquet([space.fetch(typed.relation)])
    return space.local.rows(f"select * exclude ({marks}), {marks} from {rows} order by {sql.LINE}")


def test_a_models_values_convert_exactly_or_are_mistyped(space):
    values = (
        "(1.50, 0.1::double + 0.2, 3000000000, timestamp '2026-05-01 10:00', 0.1, '2026-05-01', 300::smallint), "
        "(2.00, 1.005, 7, timestamp '2026-05-01', 123456789.12345678912, 'soon', 1)"
    )
    types = ("BIGINT", "DECIMAL(10,2)", "INTEGER", "DATE", "DOUBLE", "DATE")
    table = Table("t", (*map(Column, "abcdef", types), Column("g", "SMALLINT", native="TINYINT")))
    first, second = rows_of(space, space.conform(given(space, f"from (values {values}) t(a, b, c, d, e, f, g)"), table))
    assert first[:-1] == (None, Decimal("0.30"), None, None, 0.1, date(2026, 5, 1), None, 1)
    assert first[-1] == {"a": "1.50", "c": "3000000000", "d": "2026-05-01 10:00:00", "g": "300"}
    assert second[:-1] == (2, None, 7, date(2026, 5, 1), None, None, 1, 2)
    assert second[-1] == {"b": "1.005", "e": "123456789.12345678912", "f": "soon"}


def test_a_wall_time_becomes_an_instant_in_its_columns_zone(space):
    table = Table("t", (Column("sent", "TIMESTAMPTZ", timezone="Europe/Berlin"),))
    typed = space.conform(given(space, "select timestamp '2026-05-01 02:00' as sent"), table)
    seconds = space.local.value(f"select epoch(sent) from {sql.read_parquet([space.fetch(typed.relation)])}")
    assert seconds == datetime(2026, 5, 1, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(("nulls", "note"), [(("",), "n/a"), (("n/a",), None)])
def test_rows_of_the_right_types_keep_their_values_and_lines(space, nulls, note):
    rows = given(space, f"from (values (1::bigint, 'n/a', 0, 7::bigint), (2, '', 0, 9)) t(ID, note, extra, {sql.LINE})")
    typed = space.conform(rows, replace(SALES, dialect=Dialect(null_values=nulls)), keep_lines=True)
    assert (typed.absent, typed.unexpected) == (("day", "amount"), ("extra",))
    assert rows_of(space, typed) == [(1, None, None, note, 7, None), (2, None, None, "", 9, None)]


def test_a_landed_file_gives_its_lines_and_mistyped_values_or_its_fault(space, tmp_path):
    def read(content):
        (file := tmp_path / "landed").write_text(content)
        return space.read(file, SALES, name="sales.csv", partition=None, timezone="UTC")

    typed = read('Sales\nid;amount;note\n1;1,50;"two\nlines"\n\nx;2,25;\n')
    assert typed.absent == ("day",)
    assert rows_of(space, typed) == [
        (1, None, Decimal("1.50"), "two\nlines", 3, None),
        (None, None, Decimal("2.25"), None, 6, {"id": "x"}),
    ]
    with pytest.raises(UnreadableFile, match=r"Line 3 of sales\.csv has 3 values"):
        read("id,amount\n1,2\n3,4,5\n")


@pytest.fixture
def tasks(spark, monkeypatch):
    """The number of tasks of each job that converts."""
    from tidegate.engines.spark import converting

    counts, run = [], converting.run_tasks
    monkeypatch.setattr(converting, "run_tasks", lambda *given: counts.append(len(given[2])) or run(*given))
    return counts


def outcome(space, convert):
    try:
        typed = convert(space)
    except UnreadableFile as error:
        return str(error)
    return replace(typed, relation="", surveyed=()), rows_of(space, typed)


def read_both_ways(spark, file, table, monkeypatch):
    """Return what two tasks make of it, which is also what DuckDB does."""
    monkeypatch.setattr("tidegate.engines.spark.pieces.PIECE_BYTES", file.stat().st_size // 2 + 1)
    ours, theirs = (
        outcome(each, lambda space: space.read(file, table, name=file.name, partition=None, timezone="UTC"))
        for each in (in_process(spark.local), spark)
    )
    assert theirs == ours
    return theirs


def csv(changes={}, usual="{n},2026-05-01,1.50,a", header="id,day,amount,note", end="\n"):  # noqa: B006
    """The second piece starts near row 600."""
    return end.join([header, *(changes.get(n, usual).format(n=n) for n in range(1, 901)), ""]).encode()


def late(row):
    return dict.fromkeys(range(500, 901), row)


ODD_ROWS = {5: "x,,,", 400: '{n},,,"two\r\nlines"', 450: "", 800: ",,,", 850: "{n},soon,n/a,é"}
# Each with its settings, and whether pieces will do.
TEXT_FILES = {
    "odd rows": (b"\xef\xbb\xbfSales\r\n\r\n" + csv(ODD_ROWS, end="\r\n").rstrip(), {}, True),
    "stated formats": (csv(late('{n},13/05/2026,"1,5",a')), {"decimal_separator": ",", "date_order": "dmy"}, True),
    "a cut inside quotes": (csv({600: '{n},,,"' + "1,,,\n" * 2000 + '"'}), {}, False),
    "a first row inside quotes": (csv({299: '{n},,,"a\n1,,,b"'}), {}, False),
    "a late byte of another encoding": (csv({400: "{n},,,é"}) + b"901,,,\xe9\n", {}, False),
    "a carriage return": (csv({400: "{n},,,a\r0,,,b"}), {}, False),
    "a space after quotes": (csv({400: " ", 850: '{n},,,"a" '}), {}, False),
    "a row of totals": (csv() + b"Total,,1350.00,\n", {}, False),
    "late decimal commas": (csv({400: "{n},,1.500,a", **late('{n},,"1,5",a')}, usual="{n},,1,a"), {}, False),
    "a stray decimal comma": (csv({350: '{n},,"1,5",a', 850: "{n},,1.50,a"}, usual="{n},,1,a"), {}, False),
    "a late date order": (csv({400: "{n},01/05/2026,,a", 850: "{n},13/05/2026,,a"}), {}, False),
    "late rows of another width": (csv(late("{n},2026-05-01,1.50,a,")), {}, False),
    "a late value without a name": (csv({850: "{n},,,,x"}, "{n},,,a,", "id,day,amount,note,"), {}, False),
    "gzip": (gzip.compress(csv(), 0), {}, False),
}


@pytest.mark.cluster
@pytest.mark.parametrize("case", TEXT_FILES)
def test_a_text_file_in_pieces_reads_as_it_does_whole(spark, tasks, case, tmp_path, monkeypatch):
    content, settings, is_split = TEXT_FILES[case]
    (file := tmp_path / "sales.csv").write_bytes(content)
    read_both_ways(spark, file, replace(SALES, dialect=Dialect(**settings)), monkeypatch)
    assert tasks == ([2] if is_split else [2, 1])


@pytest.mark.cluster
@pytest.mark.parametrize("content", [csv(ODD_ROWS), csv()[:99]], ids=["odd rows", "a few lines"])
def test_the_driver_reads_for_executors_that_cannot(spark, content, tmp_path, monkeypatch):
    monkeypatch.setattr(spark.spark.cluster, "runs_tasks", False)
    (file := tmp_path / "sales.csv").write_bytes(content.rpartition(b"\n")[0])
    assert read_both_ways(spark, file, SALES, monkeypatch)[1]


@pytest.mark.cluster
def test_a_file_that_may_have_footnotes_is_not_cut(spark, tasks, tmp_path, monkeypatch):
    (file := tmp_path / "sales.csv").write_bytes(csv() + b"\nSource: the tills\n")
    typed, _ = read_both_ways(spark, file, replace(SALES, dialect=Dialect(footnotes="skip")), monkeypatch)
    assert (typed.footnotes, tasks) == ((903,), [1])


@pytest.mark.cluster
@pytest.mark.parametrize("fault", [None, "damaged", "two names"])
def test_parquet_in_row_groups_reads_as_it_does_whole(spark, tasks, fault, tmp_path, monkeypatch):
    rows = "select n as id, if(n % 3000 = 7, 1.005, 1.5)::double as amount, n as ix from range(9000) t(n)"
    file = tmp_path / "sales.parquet"
    spark.local.run(f"copy ({rows}) to {sql.text(str(file))} (row_group_size 2048)")
    content = file.read_bytes()
    if fault == "damaged":
        file.write_bytes(content[:20] + b"\xff" * 5000 + content[5020:])
    elif fault:
        file.write_bytes(content.replace(b"\x02ix", b"\x02ID"))
    found = read_both_ways(spark, file, SALES, monkeypatch)
    assert tasks == ([2, 1] if fault else [2])
    if fault:
        assert ("sound Parquet" if fault == "damaged" else "two columns for id") in found
    else:
        assert [row[-2:] for row in found[1] if row[-1]] == [(n, {"amount": "1.005"}) for n in (8, 3008, 6008)]


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("day", "jobs"),
    [
        ("date '2026-05-01'", []),
        ("if(n = 20, 'soon', '2026-05-01')", [3]),
        ("if(n = 20, '13/05/2026', '01/05/2026')", [3, 1]),
    ],
)
def test_many_rows_are_converted_by_several_tasks_or_none(spark, tasks, day, jobs, monkeypatch):
    monkeypatch.setattr("tidegate.engines.spark.slices.PART_ROWS", 10)
    file = spark.local.write_parquet(f"select n as id, {day} as day from range(25) t(n)")
    ours, theirs = (
        outcome(each, lambda space: space.conform(space.as_stored(file), SALES))
        for each in (in_process(spark.local), spark)
    )
    assert theirs == ours and len(ours[1]) == 25 and tasks == jobs
