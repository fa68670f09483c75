"""The files in ledgers/, which are easy to read wrongly, each beside others of its kind."""

import csv
import subprocess
import sys
import zipfile
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fx_assets.errors import UsageError
from fx_assets.sheets import table
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.numbers import Side
from fx_assets_tests import exact
from fx_assets_tests.sheets.test_ledger import (
    amounts,
    holdings,
    lines,
    problems,
    read_file,
    workbook,
)

LEDGERS = Path(__file__).with_name("ledgers")
DAY = date(2024, 3, 14)
PAYEES = "payee,date,currency,amount\n"


@pytest.fixture
def saved(tmp_path):
    def save(text, encoding="utf-8"):
        (tmp_path / "in.csv").write_bytes(text.encode(encoding))
        return tmp_path / "in.csv"

    return save


@pytest.fixture
def convert(fx, history, tmp_path):
    def run(path, options="", code=0, out="out.parquet"):
        run.said = fx(f"convert-file --to SEK {options}", path, tmp_path / out, code=code)
        return pq.read_table(tmp_path / out) if code < 2 and out == "out.parquet" else None

    return run


def kronor(line):
    """'-12.50 CHF 14' is an amount, its currency, and a day of March 2024."""
    if not line:
        return None
    amount, code, day = line.split()
    return exact.money(amount, exact.rate(code, "SEK", f"2024-03-{day}"), "SEK")


GERMAN = "--day Datum --amount Betrag --currency Währung"
NUMBERED = "--day Buchung --amount Betrag --currency 5"


@pytest.mark.parametrize(
    ("name", "options", "code", "rows", "said"),
    [
        ("whole-amounts-with-dash.csv", "", 0, "1250 EUR 14,99.5 EUR 14,-12.5 EUR 14", "3 of 3"),
        ("payee-named-total.csv", "", 1, "100 EUR 14,,30 USD 15", "Line 3: The day is empty"),
        ("unquoted-thousands.csv", "", 1, ",20 EUR 15", "Line 2: The line has more cells"),
        ("sign-of-another-currency.csv", "", 1, ",,100 CAD 14,", "another currency"),
        ("slip-of-the-shift-key.csv", "", 1, "100 USD 14,,,1 GBP 14", "1 line is in GBp"),
        ("formula-never-calculated.xlsx", "", 1, ",", "open and save the workbook"),
        ("subtotals.csv", "", 0, "100 EUR 14,50 EUR 15,,30 USD 15,,,", "converted: lines 4, 6,"),
        ("order-with-item-rows.csv", "", 0, "59 EUR 14,,12 GBP 15", "Not converted: line 3,"),
        ("windows-1252.csv", f"--encoding cp1252 {GERMAN}", 0, "12.5 CHF 14", "1 of 1"),
        ("utf-16.csv", "--encoding utf-16", 0, "12.5 CHF 14", "1 of 1"),
        ("one-currency-statement.csv", "--from usd", 0, "-12.5 USD 14,2400 USD 15", "2 of 2"),
        ("code-in-amount.csv", "", 0, "12.5 CHF 14,300 SEK 15", "2 of 2"),
        ("two-columns-of-one-name.csv", NUMBERED, 0, "-12.5 CHF 14", "1 of 1"),
        ("debit-credit-marks.csv", "--negative dr", 0, "-120 EUR 14,45 EUR 15", "2 of 2"),
        ("unix-times.csv", "", 0, "100 EUR 14,100 EUR 15", "2 of 2"),
        ("code-in-number-format.xlsx", "", 0, "1234.5 USD 14", "1 of 1"),
        ("endless-date.parquet", "", 1, "5 EUR 14,", "is not a date"),
        ("stray-cell.xlsx", "", 0, "5 EUR 14", "1 of 1"),
    ],
)
def test_a_sample_gives_its_right_result(convert, name, options, code, rows, said):
    expected = list(map(kronor, rows.split(",")))
    assert convert(LEDGERS / name, options, code)["converted"].to_pylist() == expected
    assert said in convert.said.err and "\\x" not in convert.said.err
    assert f"Sum of converted: {sum(filter(None, expected)):.2f} SEK" in convert.said.out


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("half-swapped-dates.xlsx", "", "day and month swapped"),
        ("half-swapped-dates.xlsx", "--dates dmy", "day and month swapped"),
        ("windows-1252.csv", GERMAN, "--encoding"),
        ("utf-16.csv", "", "--encoding"),
        ("utf-16.csv", "--encoding hex", "is not an encoding"),
        ("one-currency-statement.csv", "", "--from"),
        ("one-currency-statement.csv", "--from USD --currency 2", "give only one"),
        ("book-with-subtotals.csv", "", "--on"),
        (
            "two-columns-of-one-name.csv",
            NUMBERED.replace("5", "Währung"),
            "column 5, .* --currency",
        ),
        ("debit-credit-marks.csv", "", "--negative"),
        ("repeated-long-text.parquet", "", "limit of 200 MB"),
    ],
)
def test_a_refusal_names_what_settles_it(convert, tmp_path, name, options, said):
    convert(LEDGERS / name, options, code=2)
    assert all(part in convert.said.err for part in said.split(".*"))
    assert not (tmp_path / "out.parquet").exists()


def test_cells_are_written_back_as_they_were(convert, saved, tmp_path):
    odd = ' amount ,date,currency,a,b\n 5 ,2024-03-14, eur,"x ""y"", z\r\nw",5" nail\t\n'
    for path in (LEDGERS / "cells-to-keep.csv", saved(odd)):
        convert(path, out="out.csv")
        with path.open(newline="") as before, (tmp_path / "out.csv").open(newline="") as after:
            assert [row[:5] for row in csv.reader(after)] == list(csv.reader(before))


@pytest.mark.parametrize(
    ("encoding", "mark"), [("cp1252", ""), ("utf-16", ""), ("utf-16-be", "\ufeff"), ("cp932", "")]
)
def test_a_csv_file_is_written_in_the_encoding_that_was_read(
    convert, saved, tmp_path, encoding, mark
):
    text = f"{mark}payee;date;currency;amount\r\n§ 5 ±;2024-03-14;SEK;1,5"
    convert(saved(text, encoding), f"--encoding {encoding}", out="out.csv")
    header, line, _ = (tmp_path / "out.csv").read_bytes().decode(encoding).split("\r\n")
    assert header.startswith(f"{mark}payee;") and line.startswith("§ 5 ±;2024-03-14;SEK;1,5;1,50")


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_a_date_past_pythons_last_is_written_in_every_format(convert, tmp_path, out):
    convert(LEDGERS / "endless-date.parquet", code=1, out=out)
    assert "Converted 1 of 2" in convert.said.err and (tmp_path / out).exists()


@pytest.mark.parametrize(
    ("cell", "code", "amount"),
    [
        ("-1.250,-", "EUR", "-1250"),
        ("1.250,--", "EUR", "1250"),
        ("Fr. 1'250.\u2013", "CHF", "1250"),
        ("kr 1 250,- ", "NOK", "1250"),
        ("(1.250,-)", "EUR", "-1250"),
        ("1.250,00-", "EUR", "-1250"),
        ("1250 -", "EUR", "-1250"),
        ("US$5", "USD", "5"),
        ("A$5", "AUD", "5"),
        ("5 zł", "PLN", "5"),
        ("S$5", "SEK", None),
        ("H$5", "HUF", None),
        ("N$5", "NOK", None),
        ("$5", "AED", None),
        ("5 kr", "EUR", None),
        ("5.00 Cr", "EUR", "-5"),
        ("CR 5.00", "EUR", "-5"),
        ("€5.00DR", "EUR", "5"),
        ("5 IDR", "IDR", "5"),
        ("5 CRC CR", "CRC", "-5"),
        ("(5.00) CR", "EUR", None),
    ],
)
def test_what_stands_beside_a_figure(saved, cell, code, amount):
    book = read_file(saved(f"date;currency;amount\n{DAY};{code};{cell}\n"), negative=Side.cr)
    assert amounts(book) == [amount and Decimal(amount)] and len(problems(book)) == (not amount)


def test_a_code_in_the_amount_counts_only_if_it_is_certain(saved):
    cells = ["€5", "5 GBp", "R$5", "$5", "5", "5 USd"]
    book = read_file(saved("date,amount\n" + "".join(f"{DAY},{cell}\n" for cell in cells)))
    assert [book.currencies[row] for row in range(6)] == ["EUR", "GBp", "BRL", None, None, None]
    assert list(problems(book)) == [3, 4, 5]


def test_one_currency_for_all_does_not_overrule_a_line_that_says_otherwise(saved):
    text = f"date,currency,amount\n{DAY},,$5\n{DAY},USD,5\n{DAY},,5 EUR\n{DAY},CAD,5\n"
    assert list(problems(read_file(saved(text), currency="CAD"))) == [1, 2]


@pytest.mark.parametrize(
    ("rows", "bad"),
    [
        ("EUR,1,234.50,\nEUR,2,500.00,", [0, 1]),
        ("EUR,1,234.50\nEUR,20.00\nEUR,30.00", [0]),
        ("EUR,12,50,\nEUR,20,taxi\nEUR,30,", [0]),
        ("EUR,5.00,taxi,\nEUR,100,250,\nEUR,1,234.50,,", [2]),
        ("EUR,100,250\nEUR,20.00,taxi", []),
    ],
)
def test_a_separator_too_many_is_told_from_one_that_ends_each_line(saved, rows, bad):
    text = "date,currency,amount,memo\n" + "".join(f"{DAY},{row}\n" for row in rows.split("\n"))
    assert list(problems(read_file(saved(text)))) == bad


def test_line_numbers_count_empty_lines_and_breaks_within_cells(saved):
    text = f'Q1\n{PAYEES}"A\r\nB",{DAY},EUR,1\n\nx\nC, {DAY}, "EUR", "1,000.5"\nD,{DAY},EUR,x'
    book = read_file(saved(text))
    assert book.sheet.lines.tolist() == [3, 5, 6, 7, 8]
    assert amounts(book) == [1, None, None, Decimal("1000.5"), None]


@pytest.mark.parametrize(
    ("above", "first"),
    [
        ("", 1),
        ("Buchung;Text;Betrag\n", 2),
        ("Currency;EUR;\n\n", 3),
        ("Saldo;;5\n\nTag;Text;Betrag\n", 4),
    ],
)
def test_columns_by_number_lose_no_line_with_or_without_a_header(saved, above, first):
    path = saved(above + "14.03.2024;Rent, March;-1.250,00\n15.03.2024;Tea;3,50\n")
    book = read_file(path, {"day": "1", "amount": "3"}, currency="EUR")
    assert lines(book) == [(-1250, "EUR", DAY), (Decimal("3.5"), "EUR", date(2024, 3, 15))]
    assert book.sheet.lines[0] == first


def test_a_name_comes_before_a_number_and_empty_columns_count(saved, tmp_path):
    book = read_file(saved(f"date,currency,5,3\n{DAY},EUR,3,7\n"), {"amount": "3"})
    assert lines(book) == [(7, "EUR", DAY)]
    path = workbook(tmp_path / "in.xlsx", A=[[None, "Tag", "a", "b"], [None, DAY, 1, 2]])
    assert lines(read_file(path, {"day": "2", "amount": "3"}, currency="EUR")) == [(1, "EUR", DAY)]
    with pytest.raises(UsageError, match="no column '9'"):
        read_file(saved(f"date,currency,x\n{DAY},EUR,3\n"), {"amount": "9"})


def test_a_single_column_keeps_its_commas(convert, saved, tmp_path):
    for cell, line in (("1250.5", "1250.5,1250.50,"), ("1.250,5", "1.250,5;1250,50;")):
        convert(saved(f"Amount\n{cell}\n"), "--from SEK --on 2024-03-14", out="out.csv")
        assert (tmp_path / "out.csv").read_text().splitlines()[1].startswith(line)


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx", "out.parquet"])
def test_parquet_columns_of_any_type_are_read_by_number_and_kept(convert, tmp_path, out):
    columns = {
        "a": pa.array([datetime(2024, 3, 13, 23, 30), None], pa.timestamp("ms", "Asia/Tokyo")),
        "b": pa.array(["EUR", "Total"]).dictionary_encode(),
        "c": pa.array([1.005, 1.005], pa.float32()),
        "view": pa.array(["=1", None], pa.string_view()),
        "lists": [[{"x": "y"}], None],
        "bytes": [b"\xff", None],
        "nothing": pa.nulls(2),
        "tiny": pa.array([Decimal("1e-9"), 0], pa.decimal128(20, 10)),
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet")
    found = convert(tmp_path / "in.parquet", "--day 1 --currency 2 --amount 3", out=out)
    assert f"{kronor('1.005 EUR 14')} SEK" in convert.said.out
    if out == "out.parquet":
        assert found.select(list(columns)).equals(pq.read_table(tmp_path / "in.parquet"))
    if out == "out.csv":
        line = "2024-03-14 08:30:00+0900,EUR,1.005,'=1,[{'x': 'y'}],b'\\xff',,0.0000000010,"
        assert line in (tmp_path / out).read_text()


def test_a_tie_is_exact_however_its_amount_is_written(fx, history, saved, tmp_path):
    cells = {"250,-": 21758, "\uff12\uff15\uff10": 21758, "2,5E+2": 21758, "(0250)": -21758}
    path = saved("amount;x\n" + "\n".join(cells))
    fx("convert-file --from EUR --to GBp --on 2023-11-22", path, tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet")["converted"].to_pylist() == [*cells.values()]


def test_a_unix_time_counts_for_its_day_in_utc(tmp_path):
    times = [1710374400, 1710460799, 1710460799999, 1710460800000]
    for kind in (pa.int64(), pa.float64()):
        columns = {"day": pa.array(times).cast(kind), "amount": [1] * 4, "currency": ["EUR"] * 4}
        pq.write_table(pa.table(columns), tmp_path / "in.parquet")
        found = [day.day for _, _, day in lines(read_file(tmp_path / "in.parquet"))]
        assert found == [14, 14, 14, 15]


@pytest.mark.parametrize(
    ("rows", "kept", "bad"),
    [
        ("A,D,EUR,70|Total,D,EUR,70", [0], [1]),
        ("A,D,EUR,70|B,D,EUR,30|Total,,EUR,100.01", [0, 1], [2]),
        ("A,D,EUR,70|B,D,EUR,30|Total,,,30", [0, 1], [2]),
        ("A,D,EUR,70|B,D,EUR,30|C,,EUR,100", [0, 1], [2]),
        ("A,D,EUR,70|B,D,USD,30|C,D,EUR,5|Total EUR,,,75|Total,,USD,30", [0, 1, 2], []),
        ("A,D,EUR,7|A Total,,,7|B,D,EUR,3|Zwischensumme,,,3|,Grand total,,10", [0, 2], []),
        ("Total,,EUR,0.67|A,D,EUR,0.3333|B,D,EUR,0.3333", [1, 2], []),
        ("A,D,EUR,7|Europe,,,|B,D,EUR,3|C,D,,|Total Europe,,,3", [0, 2], []),
        ("A,D,EUR,7|See our terms, page 2, or call us, any day, any time", [0], []),
        ("A,D,EUR,7|B,x,y,,,EUR,5", [0], [1]),
        ('A,D,EUR,7|"B,2024-03-14,EUR,5"', [0], [1]),
    ],
)
def test_a_total_with_a_word_takes_a_sum(saved, rows, kept, bad):
    book = read_file(saved(PAYEES + rows.replace(",D,", f",{DAY},").replace("|", "\n")))
    assert book.currencies.where().nonzero()[0].tolist() == kept and list(problems(book)) == bad


def test_a_book_counts_the_swap_and_not_the_subtotal_and_says_so():
    said = []
    book = holdings(LEDGERS / "book-with-subtotals.csv", Layout(), said.append)
    assert book == {"EUR": 5_000_000, "GBP": -1_200_000}
    assert said[0].startswith("Not counted: line 4,") and said[1].endswith("not fit: line 3.")


@pytest.mark.parametrize(
    ("rows", "result"),
    [
        ("Cash,EUR,5|Bond,EUR,9|Total return swap,EUR,9", 23),
        ("A,EUR,5|B,EUR,9|Total assets,EUR,14|C,EUR,-2|Total debts,EUR,-2|Net total,EUR,12", 12),
        ("Total assets,EUR,14|A,EUR,5|B,EUR,9", 14),
        ("A,EUR,5|B,EUR,9|Total,EUR,15", "Line 4 .* is not the sum"),
        ("A,EUR,5000.4|B,EUR,9000.4|Total assets,EUR,14001", "Line 4 .* may be a total or a line"),
        ("Cash,EUR,1|A,EUR,5|B,EUR,9|Total loans,EUR,14", "Line 5 .* may be a total or a line"),
    ],
)
def test_a_book_is_summed_once_or_refused(saved, rows, result):
    path = saved("position,currency,amount\n" + rows.replace("|", "\n"))
    if isinstance(result, str):
        with pytest.raises(UsageError, match=result):
            holdings(path)
    else:
        assert holdings(path) == {"EUR": result}


def test_a_day_makes_a_line_even_where_days_are_not_read(saved, history):
    path = saved(
        f"Buchung,payee,currency,amount\n{DAY},A,EUR,7\n{DAY},TOTAL,EUR,7\n,Total,EUR,14\n"
    )
    said = []
    assert holdings(path, Layout(), said.append) == {"EUR": 14} and "line 3" in said[1]


def test_a_workbook_is_read_by_its_values_and_not_by_their_looks(tmp_path):
    formats = [
        "0.00 USD",
        '#,##0.00 "days"',
        "[$CHF-807] #,##0.00;[Red]-0",
        "General HKD",
        "0.0E+0",
    ]
    for epoch in (False, True):
        with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"date_1904": epoch}) as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["date", "currency", "amount"])
            for row, code in enumerate(formats, 1):
                style = book.add_format({"num_format": "[$-F800]dddd, mmmm d yyyy h:mm:ss.00"})
                sheet.write_datetime(row, 0, datetime(2024, 3, 14, 23, 59), style)
                sheet.write_rich_string(row, 1, "E", book.add_format({"bold": True}), "UR")
                sheet.write_formula(row, 2, "=1+1", book.add_format({"num_format": code}), 1.234)
            sheet.write(len(formats) + 3, 16_000, "stray")
        assert lines(read_file(tmp_path / "in.xlsx")) == [(Decimal("1.234"), "EUR", DAY)] * 5


def test_a_formula_counts_only_with_a_value_that_a_spreadsheet_saved(tmp_path):
    path = workbook(tmp_path / "in.xlsx", A=[["date", "currency", "amount"], [DAY, "EUR", "=1-1"]])
    assert "open and save" in problems(read_file(path))[0]
    with (
        zipfile.ZipFile(LEDGERS / "formula-never-calculated.xlsx") as source,
        zipfile.ZipFile(path, "w") as copy,
    ):
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b' fullCalcOnLoad="1"', b""))
    assert amounts(read_file(path, {"minus": "none"})) == [0, 0]


def test_dates_beside_text_are_read_if_no_spreadsheet_can_have_swapped_them(tmp_path):
    rows = [
        [date(2024, 3, 4), "EUR", 1.5],
        [date(2024, 3, 13), "EUR", "2,5"],
        ["14/03/2024", "EUR", 1],
    ]
    path = workbook(tmp_path / "in.xlsx", A=[["date", "currency", "amount"], *rows])
    assert [(float(a), day.day) for a, _, day in lines(read_file(path))] == [
        (1.5, 4),
        (2.5, 13),
        (1, 14),
    ]
    workbook(path, A=[["date", "currency", "amount"], [45385, "EUR", 1], ["3/14/24", "EUR", 1]])
    with pytest.raises(UsageError, match="swapped"):
        read_file(path)


def test_a_small_file_that_would_unpack_past_the_limits_is_refused(saved, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["date", "currency", "amount"])
    book.active["CM1048576"] = "x"
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(UsageError, match="1,000,000 rows"):
        read_file(tmp_path / "in.xlsx")
    with pytest.raises(UsageError, match="20,000,000 cells"):
        read_file(saved(PAYEES + "a\n" * 3000 + "," * 9000))
    texts = pa.DictionaryArray.from_arrays(pa.array([0] * 3000), ["x" * 100_000])
    line = {"date": [DAY], "currency": ["EUR"], "amount": [1]}
    one_row = pa.ListArray.from_arrays([0, 3000], texts)
    for columns in (
        line | {"memo": one_row},
        {k: v * 3000 for k, v in line.items()} | {"memo": texts},
    ):
        pq.write_table(pa.table(columns), tmp_path / "in.parquet", store_schema=False)
        with pytest.raises(UsageError, match=f"{table.UNPACKED_LIMIT >> 20} MB"):
            read_file(tmp_path / "in.parquet")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "code"),
    [("repeated-long-text.parquet", 2), ("stray-cell.xlsx", 0), ("subtotals.csv", 0)],
)
def test_a_small_file_takes_little_memory_and_no_pandas(history, tmp_path, name, code):
    """Importing pandas would take a quarter of the time of 100,000 lines."""
    script = """if True:
        import atexit, re, sys
        from fx_assets.cli.app import main
        peak = lambda: re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
        atexit.register(lambda: print(peak(), "pandas" in sys.modules))
        main()"""
    command = ["convert-file", LEDGERS / name, tmp_path / "out.csv", "--to", "SEK"]
    done = subprocess.run([sys.executable, "-c", script, *command], capture_output=True, text=True)
    kilobytes, has_pandas = done.stdout.split()[-2:]
    assert (done.returncode, has_pandas) == (code, "False") and int(kilobytes) < 600_000
