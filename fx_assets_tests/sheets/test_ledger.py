import random
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fx_assets.errors import UsageError
from fx_assets.portfolio import exposures
from fx_assets.sheets import ledger, numbers, table
from fx_assets.sheets.dates import Order
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.numbers import Mark

ROLES = {"amount": None, "currency": None, "day": None}
CLEAN = "id,amount,currency,day\n1,1234.5,EUR,2024-03-13\n2,-20,GBp,2024-03-04\n"
EXPECTED = [(Decimal("1234.5"), "EUR", date(2024, 3, 13)), (-20, "GBp", date(2024, 3, 4))]


def amounts(book):
    return [amount and Decimal(amount) for amount in book.amounts.to_pylist()]


def problems(book):
    return {row: book.problems[row] for row in book.problems.where().nonzero()[0].tolist()}


def lines(book):
    assert problems(book) == {}
    return [
        (amount, book.currencies[row], book.days[row])
        for row, amount in enumerate(amounts(book))
        if amount is not None
    ]


def holdings(*arguments):
    return {code: net.units for (code, _), net in exposures.read(*arguments).items()}


def read_file(path, columns=ROLES, **options):
    return ledger.read(path, Layout(columns, **options), "day")


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.fixture
def read(tmp_path):
    def from_text(text, columns=ROLES, **options):
        (path := tmp_path / "in.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_file(path, columns, **options)

    return from_text


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1234.5", "1.234,50 €"),
        CLEAN.replace("1234.5", '"€1,234.50"').replace("-20", "(20.00)"),
        CLEAN.replace("1234.5", "EUR 1\u00a0234.5").replace("-20", "20-"),
        CLEAN.replace("1234.5", "1'234.5").replace("-20", "\u2212\uff12\uff10"),
        CLEAN.replace("1234.5", "1.2345E+03").replace("EUR", " eur "),
        CLEAN.replace("amount,currency,day", "AMOUNT ,Currency_Code,Date"),
        CLEAN.replace("id", "Day").replace(",day", ",Date"),
        CLEAN.replace("2024-03-13", "13/03/2024").replace("2024-03-04", "04/03/2024"),
        CLEAN.replace("2024-03-13", "3/13/24 4:05 PM").replace("2024-03-04", "3/4/24"),
        CLEAN.replace("2024-03-13", "45364.75").replace("2024-03-04", "4-Mar-24"),
        "Invoices, March\n\n" + CLEAN.replace("\n2", "\n,,,\n2") + "Total,1214.5,,\nFrom SAP\n,,\n",
        CLEAN.replace("\n2", "\nid,amount,currency,day\nSubtotal,1234.5,EUR,\n2"),
        CLEAN.replace("\n1,", "\nTotal SA,"),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, text):
    assert lines(read(text)) == EXPECTED


def test_amounts_in_any_locale_come_back_exactly(read):
    rng = random.Random(13)
    money = [Decimal(rng.randint(-(10**n), 10**n)) / 100 for n in range(1, 18) for _ in range(9)]
    for group, point in (",.", ".,", " ,", "'.", "\u202f,"):
        cells = (f"{a:,.2f}".translate({44: group, 46: point}) for a in money)
        text = "amount;currency;day\n" + "".join(f"{cell};EUR;2024-03-13\n" for cell in cells)
        assert amounts(read(text)) == money


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("3,,EUR,2024-03-13", "The amount is empty"),
        ("3,#REF!,EUR,2024-03-13", "is not an amount"),
        ("3,1.2.3,EUR,2024-03-13", "is not an amount"),
        ("3,-(5),EUR,2024-03-13", "is not an amount"),
        ("3,-5 CR,EUR,2024-03-13", "is not an amount"),
        ("3,$5,EUR,2024-03-13", "another currency"),
        ("3,5 GBp,GBP,2024-03-13", "another currency"),
        ("3,1.23457E+11,IDR,2024-03-13", "without all its digits"),
        ("3,1e30,EUR,2024-03-13", "too large"),
        ("3,5,euro,2024-03-13", "not a three-letter"),
        ("3,5,CHf,2024-03-13", "like a minor unit"),
        ("3,5,,", "The currency is empty. The day is empty."),
        ("Total SA,5,EUR,2024-02-30", "'2024-02-30' is not a date"),
        ("3,1,234.50,EUR,2024-03-13", "more cells than the header"),
        ("3;5;EUR;2024-03-13", "The amount is empty"),
    ],
)
def test_a_bad_line_says_why_and_spares_the_others(read, line, problem):
    book = read(CLEAN + line)
    assert list(problems(book)) == [2] and problem in book.problems[2]
    assert amounts(book) == [Decimal("1234.5"), -20, None]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("1234.5", "1.234"), "'1.234' in line 2 has decimals or .* --decimal"),
        (CLEAN.replace("-20", '"2,5"'), "two decimal marks"),
        (CLEAN.replace("2024-03-04", "04/03/2024"), "line 3 has the day or the month .* --dates"),
        (CLEAN.replace("2024-03-13", "24-03-13"), "the day or the year first"),
        (CLEAN.replace("amount", "Net"), "no column 'amount', only id, Net, .* --amount"),
        (CLEAN.replace("id", "Amount"), "could each be the amount"),
        (CLEAN.replace("\n1,", '\n"1,'), "line 2; check its quotes"),
        (CLEAN.replace("\n2", "\nMüller").encode("cp1252"), r"not UTF-8 \(line 3\)"),
        ("amount,currency,day\n,,\n", "no lines"),
        ("", "is empty"),
        pytest.param(CLEAN + "1\n" * (table.ROW_LIMIT + 200), "1,000,000 rows", id="long"),
    ],
)
def test_a_file_that_cannot_be_told_names_the_cause(read, text, cause):
    with pytest.raises(UsageError, match=cause):
        read(text)


def test_options_settle_what_is_ambiguous(read):
    text = "Net,currency,day\n1.234,EUR,01/02/03\n"
    for decimal, order, amount, day in (
        (Mark.point, Order.dmy, Decimal("1.234"), date(2003, 2, 1)),
        (Mark.comma, Order.mdy, 1234, date(2003, 1, 2)),
        (Mark.comma, Order.ymd, 1234, date(2001, 2, 3)),
    ):
        book = read(text, ROLES | {"amount": "net"}, decimal=decimal, order=order)
        assert lines(book) == [(amount, "EUR", day)]


def test_a_workbook_is_searched_for_its_table(tmp_path):
    rows = [["March"], [], [None, "Amount", "Currency", "Date"]]
    rows += [[None, 1234.5, "EUR", datetime(2024, 3, 13, 23, 59)], [None, "-20", "GBp", 45355]]
    path = workbook(tmp_path / "in.XLSX", Notes=[["Read me"]], March=rows)
    assert lines(read_file(path)) == EXPECTED
    workbook(path, March=rows, April=rows[:-1])
    with pytest.raises(UsageError, match=r"several sheets \('March', 'April'\)"):
        read_file(path)
    assert lines(read_file(path, worksheet="april")) == EXPECTED[:1]


def test_parquet_numbers_count_as_they_print(tmp_path):
    book = pa.table({"amount": pa.array([0.1], pa.float32()), "currency": ["EUR"]})
    pq.write_table(book, tmp_path / "in.parquet")
    assert holdings(tmp_path / "in.parquet") == {"EUR": 0.1}


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet", "in.pdf"])
def test_a_file_that_is_not_what_its_name_says_is_refused(tmp_path, name):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(UsageError, match=r"is not an? |must end in"):
        read_file(tmp_path / name)


def test_holdings_never_lose_a_line(tmp_path):
    (path := tmp_path / "in.csv").write_text("Currency;Amount\neur;(5,5)\nGBp;250\nSum;244,5\n")
    assert holdings(path) == {"EUR": -5.5, "GBP": 2.5}
    path.write_text("currency,amount\nEUR,5\nJPY\n")
    with pytest.raises(UsageError, match=r"Line 3 of .*: The amount is empty"):
        holdings(path)


@pytest.mark.parametrize("mark", Mark)
def test_a_column_reads_as_each_of_its_cells_would_alone(read, mark):
    rng = random.Random(0)
    pieces = [
        *"00127899..,,- '",
        "e1",
        "E-2",
        "EUR",
        "€",
        "Fr.",
        "(",
        ")",
        "\uff17",
        "\uff0e",
        "DR",
    ]
    texts = ["".join(rng.choices(pieces, k=rng.randint(1, 7))) for _ in range(12_000)]
    rows = "".join(f"{text};CHF;2024-03-13\n" for text in texts)
    book = read("amount;currency;day\n" + rows, decimal=mark, negative=numbers.Side.dr)

    def alone(text):
        written = numbers.amount(text)
        value = written and written.unit in ("", "Fr.") and written.value(mark, numbers.Side.dr)
        return value if isinstance(value, Decimal) else None

    pairs = [(alone(text), found) for text, found in zip(texts, amounts(book), strict=True)]
    pairs = [pair for pair in pairs if pair[0] is None or abs(pair[0]) < 10**11]
    assert sum(found is not None for _, found in pairs) > 1500
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
