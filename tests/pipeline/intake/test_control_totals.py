from decimal import Decimal

import pytest

from tests.engines.readers.harness import table
from tidegate.engines.local.workspace import open_workspace
from tidegate.errors import TidegateError
from tidegate.pipeline.intake.control_totals import read_control_file


@pytest.fixture(scope="module")
def totals():
    with open_workspace() as space:

        def read(content, *sums, **dialect):
            (path := space.new_file(".csv")).write_text(content)
            feed = table(dialect, amount="DECIMAL(10,2)", items="BIGINT")
            return list(read_control_file(space, path, feed, sums, "totals.csv").values())

        yield read


@pytest.mark.parametrize(
    "written", ["1,200", '"1,200"', "1.200", "1\u00a0200", "1,200.00", "1200.0", "001200", "1.2e3"]
)
def test_a_count_has_no_fraction(totals, written):
    assert totals(f"rows\n{written}\n") == [1200]


def test_sums_are_read_as_their_columns_are(totals):
    content = "Tills\nrows;items;amount\n1,200;(12,345);0012.50\nEnd of file\n"
    assert totals(content, "items", "amount") == [1200, -12345, Decimal("12.5")]
    assert totals("rows,items,amount\n12.000,,\n", "items", "amount", decimalSeparator=".") == [12, None, None]


@pytest.mark.parametrize(
    ("row", "said"),
    [("1.5,1", 'rows is "1.5"'), (",1", "rows is empty"), ("1,$5", r'amount is "\$5"'), ("1,1\n2,2", "more than one")],
)
def test_what_is_no_total_is_named(totals, row, said):
    with pytest.raises(TidegateError, match=said):
        totals(f"rows,amount\n{row}\n", "amount")
