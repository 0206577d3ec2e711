import pytest

from tests.engines.readers.harness import table
from tidegate.engines.readers.headers import find_layout
from tidegate.engines.readers.table_edges import Row, without_footnotes

ROWS = "2026-03-01,Tea,4.50\n2026-03-02,Rent,-700.00\n2026-03-04,Tea,3.00\n"
TABLE = "day,what,amount\n" + ROWS

# Each file has its header at the `>`.
HEADERS = [
    ">" + TABLE,
    "Account,12345\nCurrency,EUR\n>" + TABLE,
    "Account,12345,\nCurrency,EUR,\n,,\n>" + TABLE,
    "Account,Name,Currency\n12345,Ann,EUR\n\n>" + TABLE,
    "Account,Name,Currency,Opened\n12345,Ann,EUR,2020-01-01\n\n>" + TABLE,
    "Account,Name,Currency,Opened\n12345,Ann,EUR,2020-01-01\n>" + TABLE,
    "Account,Currency\n12345,EUR\n>" + TABLE,
    "Account,Name,Currency\n12345,Ann,EUR\n>" + TABLE,
    "Account,12345\nCurrency,EUR\n>day,amount\n2026-03-01,4.50\n2026-03-02,5\n",
    "Account:,12345\nOwner:,Ann\nCurrency:,EUR\nBank:,X\n\n>what,amount\nTea,4.50\n",
    "# Exported: 2026-03-05\n# Source: tills\n>" + TABLE,
    "# Exported: March 5, 2026, by Ann, in full\n>name,town\nAnn,Ely\nBo,Hull\n",
    "# Exported: 2026-03-05\n>id\n1\n2\n",
    "Sales, March\n>name;amount\na;1,5\nb;2,5\n",
    "Konto;12345\nZeitraum;01.03.2026 - 31.03.2026\n\n>Tag;Text;Betrag\n01.03.2026;Tee;4,50\n",
    "Details,,Values\n>" + TABLE,
    "Report\n>name,town\nAnn,Ely\nBo,Hull\n",
    "Report,\n>name,town\nAnn,Ely\nBo,Hull\n",
    "People,,\n,,\n>country,2019,2020\nFrance,67,68\n",
    ">country,2019,2020\nFrance,67,68\n",
    ">country,1/22/20,1/23/20\nFrance,0,2\n",
    ">0,1,2\n5,6,7\n",
    ">q1,q2\n5,6\n",
    ">,name,town\nx,Ann,Ely\ny,Bo,Hull\n",
    ">,name\nx,Ann\ny,Bo\n",
    ">name,town,\nAnn,Ely,x\nBo,Hull,y\n",
    ">id,note,\n1,a,b\n",
    ">id,name\n1,Ann,\n2,Bo,\n",
    ">name,tags\nAnn,a;b\nBo,c;d\n",
    ">name,amount\nAnn,unknown\nBo,5\nCy,6\n",
    ">name,amount\nAnn,5\n\nBo,unknown\nCy,6\nDi,7\n",
    ">name,amount\nAnn,5\nBo,unknown\nCy,6\nDi,7\n",
    ">name,amount,paid\nAnn,5,2026-03-01\nBo,unknown,never\nCy,6,2026-03-02\nDi,7,2026-03-02\n",
    ">day,weight\nISO,kg\n2026-03-01,5\n2026-03-02,6\n",
    ">" + TABLE + "\n" + TABLE,
    ">#,name\n1,Ann\n",
    ">Q1: your age,Q2: your town\n31,Ely\nsecret,Hull\n40,Ely\n",
    ">key,kind\n1,a\n2,kind\n",
    ">name,town\n",
]


def layout(tmp_path, content):
    (path := tmp_path / "t.csv").write_text(content)
    return find_layout(path, table(), "t.csv", ",")


@pytest.mark.parametrize("content", HEADERS)
def test_the_header_is_found_with_no_names_to_go_by(tmp_path, content):
    above, _, rest = content.partition(">")
    delimiter, header = layout(tmp_path, above + rest)
    assert (header.first_line, header.holds_data) == (above.count("\n") + 1, False)
    assert delimiter == (";" if ";" in rest.partition("\n")[0] else ",")


@pytest.mark.parametrize(
    "content",
    [
        ROWS,
        "1,Ann\n",
        "5\n6\n",
        "1,5;2,5\n3,5;4,5\n",
        "A-1,Ann\nA-2,Bo\n",
        "Ann,n/a,3\nBo,5,4\n",
        "Ann,north\nBo,south\nCy,north\n",
        "Ann,ann@example.com\nBo,bo@example.com\n",
        "2001,Ann\n2002,Bo\n",
        "1,,\n2,Bo,x\n3,Cy,y\n",
    ],
)
def test_a_first_row_of_data_is_known_as_such(tmp_path, content):
    header = layout(tmp_path, content)[1]
    assert (header.first_line, header.holds_data) == (1, True)


@pytest.mark.parametrize(
    ("content", "notes"),
    [
        ("1,a\n2,b\n* Provisional\nSource: tills, March", [3, 4]),
        ("1,a\n2,b\nEnd of report,", [3]),
        ("Ann,1\nBo,2\n\nConfidential,", [4]),
        ("Ann,1\nBo,2\nFigures are not yet final,\nAsk the team,", [3, 4]),
        ("Ann,1\nBo,2\nCy Young,", []),
        ("Ann,1\n* Star,\nBo,2", []),
        ("1,a\n2,b\n3", []),
        ("#1,a\n#2,b\n#3,", []),
        ("Re: tea,1\nRe: rent,", []),
    ],
)
def test_only_notes_at_the_end_are_left_out(content, notes):
    rows = [Row(number, number, line.split(",")) for number, line in enumerate(content.split("\n"), 1) if line]
    found = []
    assert list(without_footnotes(rows, 2, found)) == [row for row in rows if row.first_line not in notes]
    assert found == notes


def test_notes_are_refused_until_the_contract_skips_them(reader):
    assert "footnotes to skip" in reader.refusal("id,n\n1,2\nSource: tills\n", table(id="BIGINT", n="BIGINT"))
    skipping = table({"footnotes": "skip"}, id="BIGINT", n="BIGINT")
    assert "Line 3 of t.csv has 1 value" in reader.refusal("id,n\n1,2\n3", skipping)


def test_a_file_without_a_header_must_have_the_contracts_width(reader):
    positional = table({"header": False}, id="BIGINT", n="DOUBLE")
    result = reader.read("1;2,5\n3;4,5\n", positional)
    assert (result.rows, result.lines) == ([(1, 2.5), (3, 4.5)], [1, 2])
    assert reader.read("\n", positional).rows == []
    assert "has 3 values, and the table has 2" in reader.refusal("1,2,3\n", positional)
