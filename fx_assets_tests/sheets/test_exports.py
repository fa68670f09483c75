"""The ledgers in exports/, as accounting systems lay them out, each beside others of its kind."""

from datetime import date
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from fx_assets.errors import UsageError
from fx_assets.portfolio import exposures
from fx_assets_tests import exact
from fx_assets_tests.conftest import load_directly, load_history
from fx_assets_tests.sheets.test_ledger import amounts, problems, read_file, workbook
from fx_assets_tests.stand_in import ecb_history, later_days, wide_csv

EXPORTS = Path(__file__).with_name("exports")
DAY = "2024-03-14"


@pytest.fixture
def saved(tmp_path):
    """Rows are parted by |, and the cells D and F are a past and a future day."""

    def save(text):
        days = {"D": DAY, "F": "2027-02-15"}
        rows = [[days.get(cell, cell) for cell in row.split(",")] for row in text.split("|")]
        (tmp_path / "in.csv").write_text("".join(",".join(row) + "\n" for row in rows))
        return tmp_path / "in.csv"

    return save


@pytest.fixture
def convert(fx, history, tmp_path):
    def run(path, *options, code=0):
        return fx("convert-file --to USD", path, tmp_path / "out.parquet", *options, code=code)

    return run


@pytest.fixture(scope="module")
def december(tmp_path_factory):
    """A home with invented fixings up to the exports' last day."""
    folder = tmp_path_factory.mktemp("december")
    load_history(folder, first=date(2026, 11, 1))
    (folder / "later.csv").write_text(wide_csv(later_days("2026-12-31")))
    load_directly(folder, date(2026, 11, 24), date(2026, 12, 31), str(folder / "later.csv"))
    return folder


@pytest.fixture
def held(history):
    """The net units of each currency. What was said of them is in `said`."""

    def read(source, **options):
        read.said, found = [], {}
        book = exposures.read(source, exposures.layout_of(options), read.said.append)
        for (code, _), net in book.items():
            found[code] = found.get(code, 0) + net.units
        return found

    return read


def lines_of(path, **options):
    """The amounts of the lines in EUR, and the rows with a problem."""
    columns = {role: options.pop(role, None) for role in ("amount", "side", "minus")}
    book = read_file(path, columns, currency="EUR", **options)
    return [amount for amount in amounts(book) if amount is not None], list(problems(book))


@pytest.mark.parametrize(
    ("name", "options", "total", "said"),
    [
        ("side-in-its-own-column.csv", "--side|5|--negative|Debit", "384.60", "credit' for side"),
        ("side-in-its-own-column.csv", "--side|none", "1803.20", "Not used: 'Payee', 'Debit/"),
        ("debit-and-credit-columns.csv", "--amount|4|--minus|5", "384.60", "3 of 3"),
        ("debit-and-credit-columns.csv", "--amount|4|--minus|none", "1093.90", "3 of 3"),
        (
            "debit-and-credit-one-currency.csv",
            "--from|EUR|--amount|Paid in|--minus|Paid out",
            "384.60",
            "3 of 3",
        ),
        ("home-amount-beside-foreign-currency.csv", "--amount|Foreign Amount", "4722.07", "3 of 3"),
        ("home-amount-beside-foreign-currency.csv", "--amount|Amount", "1469.48", "3 of 3"),
        (
            "opening-and-closing-rows.csv",
            "--from|EUR|--amount|3|--day|1",
            "1640.15",
            "line 5, where the amount is a total of other lines.\nNot converted: lines 2, 6, where",
        ),
        (
            "opening-and-closing-rows.csv",
            "--from|EUR|--amount|3|--day|1|--minus|4",
            "1640.15",
            "2 of 2",
        ),
    ],
)
def test_an_export_converts_to_its_right_sum(convert, name, options, total, said):
    result = convert(EXPORTS / name, *options.split("|"))
    assert said in result.err and "Columns used: " in result.err
    assert result.out == f"Sum of converted: {total} USD\n"


@pytest.mark.parametrize(
    ("name", "options", "lines"),
    [
        (
            "sign-only-on-the-totals.csv",
            "--amount|Amount|--from|EUR",
            "500 EUR 12-15,1200 EUR 12-21,300 EUR 11-10",
        ),
        (
            "group-headers-with-sums.xlsx",
            "--amount|Amount in Currency",
            "100000 EUR 12-14,50000 EUR 12-15,80000 GBP 12-16",
        ),
        (
            "subtotals-without-a-word.csv",
            "--amount|5|--currency|6|--day|3",
            "1000000 EUR 12-14,-400000 EUR 12-15,250000 EUR 12-16",
        ),
    ],
)
def test_only_the_lines_of_an_export_convert(convert, december, monkeypatch, name, options, lines):
    monkeypatch.setenv("FX_HOME", str(december))
    days, total = ecb_history() | later_days("2026-12-31"), 0
    for amount, code, day in map(str.split, lines.split(",")):
        total += exact.money(amount, exact.rate(code, "USD", f"2026-{day}", days), "USD")
    assert convert(EXPORTS / name, *options.split("|")).out == f"Sum of converted: {total} USD\n"


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("side-in-its-own-column.csv", "", "'Debit/credit'.*--side 5 .*--side none"),
        ("side-in-its-own-column.csv", "--negative|dr", "'Debit/credit'.*--side 5"),
        ("side-in-its-own-column.csv", "--negative|Debit", "unless --side names"),
        ("side-in-its-own-column.csv", "--side|5", "--side needs --negative"),
        ("side-in-its-own-column.csv", "--side|5|--negative|dr", "'debit'.*would leave positive"),
        ("debit-and-credit-columns.csv", "--amount|4", "'Credit (Source)'.*--minus 5.*minus none"),
        ("debit-and-credit-one-currency.csv", "--from|EUR|--amount|Paid in", "'Paid out'.*--minus"),
        ("home-amount-beside-foreign-currency.csv", "", "'Foreign Amount'.*--amount 8 or"),
        ("sign-only-on-the-totals.csv", "--amount|Amount", "--from"),
        ("debit-and-credit-columns.csv", "--amount|4|--booked|5", "needs --revalue-on"),
    ],
)
def test_a_column_that_could_change_the_result_is_asked_about(convert, name, options, said):
    result = convert(EXPORTS / name, *filter(None, options.split("|")), code=2)
    assert all(part in result.err for part in said.split(".*"))


@pytest.mark.parametrize(
    ("name", "options", "book"),
    [
        ("subtotals-without-a-word.csv", {"amount": 5, "currency": 6, "due": 4}, {"EUR": 850_000}),
        (
            "starred-totals.txt",
            {"amount": "Amount in doc. curr.", "currency": "Curr.", "due": "Net due dt"},
            {"EUR": 600, "JPY": 500_000},
        ),
        (
            "group-headers-with-sums.xlsx",
            {"amount": "Amount in Currency"},
            {"EUR": 150_000, "GBP": 80_000},
        ),
        ("side-in-its-own-column.csv", {"side": 5, "negative": "debit"}, {"EUR": 350}),
        ("debit-and-credit-columns.csv", {"amount": 4, "minus": 5}, {"EUR": 350}),
    ],
)
def test_an_export_is_the_right_book(held, name, options, book):
    assert held(EXPORTS / name, **options) == book


def test_an_invoices_amount_on_each_item_is_counted_with_a_warning(held, saved):
    path = EXPORTS / "invoice-total-on-each-item.csv"
    assert held(path, amount="InvoiceAmountDue", due="DueDate") == {"EUR": 3000, "GBP": 800}
    assert "lines 2, 3 repeat an amount with the same 'InvoiceNumber'" in held.said[0]
    assert held(path, amount="LineAmount", due="DueDate") == {"EUR": 1500, "GBP": 800}
    assert held.said == []
    held(saved("account,currency,amount|4001,EUR,5|4001,EUR,5|4001,EUR,7|4002,EUR,1"))
    assert held.said == []


@pytest.mark.parametrize(
    ("plus", "minus"),
    [("H", "S"), ("Buy", "SELL"), ("Receivable", "Payable"), ("+", "-"), ("C", "d"), ("CR", "DR")],
)
def test_each_pair_of_marks_is_asked_about_and_then_gives_the_sign(saved, plus, minus):
    path = saved(f"date,amount,kind|{DAY},10,{plus}|{DAY},4, {minus}|,6,")
    with pytest.raises(UsageError, match=r"column 'kind'.* --side 3"):
        lines_of(path)
    assert lines_of(path, side="kind", negative=minus.lower()) == ([10, -4], [])


@pytest.mark.parametrize(
    ("rows", "negative", "found"),
    [
        ("D,10,Bill|D,4,Refund|D,1,Credit note", "refund, credit note", ([10, -4, -1], [])),
        ("D,10,|D,4,CR", "cr", ([10, -4], [])),
        ("D,10,Credit|D,4,Credit", "debit", ([10, 4], [])),
        ("D,10,Credit|D,-4,Debit", "debit", ([10, -4], [])),
        ("D,10,Credit|D,4,Debit|D,-3,Debit", "debit", ([10, -4], [2])),
        ("D,1,Credit|D,-4,Debit|Total,-3,", "debit", ([1, -4], [])),
        ("D,10,Credit|D,3,", "debit", ([10], [1])),
        ("D,10,Credit|D,4,Debit|D,3,", "debit", ([10, -4], [2])),
    ],
)
def test_a_side_gives_a_sign_only_where_it_is_clear(saved, rows, negative, found):
    assert lines_of(saved(f"date,amount,kind|{rows}"), side="3", negative=negative) == found


def test_marks_that_the_signs_do_not_follow_are_pointed_out(saved):
    book = read_file(saved("date,currency,amount,k|D,EUR,9,Buy|D,EUR,4,Sell|D,EUR,-1,Buy"))
    assert amounts(book) == [9, 4, -1] and "--side 4" in book.doubts[0]


@pytest.mark.parametrize(
    ("rows", "found"),
    [
        ("D,,4|D,10,|D,-,0.5|D,0.00,0.00", ([-4, 10, Decimal("-0.5"), 0], [])),
        ("D,0.3,0.1|D,,-2|D,1,3", ([Decimal("0.2"), 2, -2], [])),
        ("D,1.250,|D,,0.5", ([Decimal("1.25"), Decimal("-0.5")], [])),
        ("D,x,4|D,5,x|D,,x|D,5 EUR,4 USD|D,,4 USD|D,,1", ([-1], [0, 1, 2, 3, 4])),
        ("D,10,|D,,4|Total,10,4", ([10, -4], [])),
    ],
)
def test_a_line_is_its_amount_less_the_other_column(saved, rows, found):
    assert lines_of(saved(f"date,amount,out|{rows}"), minus="out") == found


def test_a_column_of_negative_amounts_is_not_subtracted(saved):
    with pytest.raises(UsageError, match="only negative amounts in its column 'out'"):
        lines_of(saved("date,amount,out|D,10,|D,,-4"), minus="out")


def test_a_first_line_with_only_a_credit_is_no_title(held, saved):
    path = saved("Text,Soll,Haben,Whg|Payroll,,40000,EUR|Sale,100,,EUR")
    with pytest.raises(UsageError, match=r"'Haben'.* line 2; .*--minus 3"):
        held(path, amount=2, currency=4)
    assert held(path, amount=2, minus=3, currency=4) == {"EUR": -39_900}


def test_an_option_names_a_column_as_the_user_counts_it(tmp_path):
    rows = [["date", "amount", None, "k"], [DAY, 1, None, "S"], [DAY, 2, None, "H"]]
    path = workbook(tmp_path / "in.xlsx", A=[[None, *row] for row in rows])
    with pytest.raises(UsageError, match="--side 5 "):
        lines_of(path)
    assert lines_of(path, side="5", negative="h") == ([1, -2], [])


@pytest.mark.parametrize(
    "text",
    [
        "date,amount,Tax amount|D,10,2|D,0,0|D,4,1",
        "date,amount,Foreign amount|D,10,|D,0,|D,4,",
        "date,amount,kind|D,10,Debit|D,0,Debit|D,4,Debit",
        "date,amount,rating|D,10,C|D,0,A|D,4,d",
        "date,amount,balance|D,10,10|D,0,10|D,4,14",
        "date,amount,memo|D,10,|D,0,see 12|D,4,|Lines,,3",
    ],
)
def test_a_harmless_column_is_not_asked_about(saved, text):
    assert lines_of(saved(text)) == ([10, 0, 4], [])


@pytest.mark.parametrize(
    ("header", "cell"),
    [("Payment date", "2026-12-01"), ("Fällig", "15.02.2027"), ("Maturity Date", "46433")],
)
def test_days_that_lie_ahead_are_asked_about(held, saved, header, cell):
    path = saved(f"currency,amount,{header}|EUR,5,{cell}|EUR,7,")
    with pytest.raises(UsageError, match=f"'{header}'.* --due 3, and otherwise --due none"):
        held(path)
    assert held(path, due="none") == held(path, due=3) == {"EUR": 12}


@pytest.mark.parametrize("cell", ["2026-11-30", "31/10/26", "46433", "10-20-30", "46433.50"])
def test_other_days_and_numbers_are_not(held, saved, cell):
    assert held(saved(f"currency,amount,entered|EUR,5,{cell}")) == {"EUR": 5}


@pytest.mark.parametrize("header", ["Amount due", "Mandate", "Year to date"])
def test_a_figure_is_not_taken_for_a_serial_day(held, saved, header):
    assert held(saved(f"currency,amount,{header}|EUR,5,47000")) == {"EUR": 5}


def test_a_frame_is_read_like_a_file(held):
    columns = {"Net": [10.0, 4.5], "ccy": ["EUR"] * 2, "deal": ["Buy", "Sell"]}
    mixed = pd.DataFrame(columns | {"memo": [1, "a"]})
    for frame in (mixed, pl.DataFrame(columns)):
        with pytest.raises(UsageError, match="The frame has no negative amount"):
            held(frame, amount="Net")
        assert held(frame, amount="Net", side="deal", negative="sell") == {"EUR": 5.5}
    with pytest.raises(UsageError, match="--due 3"):
        held(pl.DataFrame({"currency": ["EUR"], "amount": [1], "paid": [date(2027, 1, 4)]}))
    with pytest.raises(UsageError, match="no option 'colour', only amount, "):
        held(mixed, colour="red")
    with pytest.raises(UsageError, match="not a mapping"):
        held({"EUR": 1}, decimal="comma")


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("name|A,100|B,200|,300", 300),
        ("name|,300|A,100|B,200", 300),
        ("name|A,70|,70|B,10|C,20|,30|,100", 100),
        ("name|A,100|B,200|C,300", 600),
        ("name|A,100|B,200|,250", 550),
        ("name|A,100|,100", "Line 3"),
        ("name|A,5|,300|B,100|C,200", "Line 3"),
        ("name|A,33000.40|B,67000.40|,100001", "Line 4"),
        ("name|A,1|B,2|,3|C,4|D1,5|,9|E,1|G,1|,7", "Line 10"),
        ("name,memo|A,x,100|A,,100", 200),
        ("name,memo|A,x,100|A,y,200|A,,300", 300),
        ("name,memo|A,x,100|B,y,200|C,,300", "Line 4"),
        ("name,memo|A,x,100|B,y,200|C,,300|E,,5|G,,8", 613),
        ("name,memo|A,x,70|B,,70|,,140", 140),
        ("name,tax|A,19.00,100|B,38.00,200|,57.00,300", 300),
        ("name,due|A,F,100|B,,100", 200),
        ("name,due|A,F,100|A,,100|Total,,200", 200),
        ("name,due|A,F,100|A,F,200|A,,300", "Line 4"),
        ("due|F,100|F,200|,300", "Line 4"),
        ("name,due|A,F,100|,,100", 100),
        ("name,due|A,F,100|B,F,200|Total,F,300", 300),
        ("name,due|Opening,,100|B,F,200|Closing,,300", "Line 4"),
        ("date,name|,Opening,100|D,B,200|,Total,200|,Closing,300", 300),
    ],
)
def test_a_book_counts_each_line_once_or_is_refused(held, saved, text, result):
    header, *rows = text.split("|")
    path = saved("|".join([f"{header},amount,currency", *(f"{row},EUR" for row in rows)]))
    if isinstance(result, str):
        with pytest.raises(UsageError, match=f"{result} of .* may be a total or a line"):
            held(path)
    else:
        assert held(path) == {"EUR": result}


@pytest.mark.parametrize(
    ("rows", "kept", "bad"),
    [
        ("D,A,100|D,B,200|,,300", [100, 200], []),
        ("D,A,100|D,B,200|D,TOTAL:,300", [100, 200], []),
        ("D,A,7|D,Total,7|D,B,1|D,C,2|D,Total,3", [7, 1, 2], []),
        ("D,A,100|D,B,200|D,Total,50", [100, 200, 50], []),
        ("D,A,100|D,B,200|D,Total SA,300", [100, 200, 300], []),
        ("D,A,20|D,,20", [20, 20], []),
        ("D,A,100|D,B,200|D,,300", [100, 200], [2]),
        ("D,A,1|D,B,2|D,,3|D,C,4|D,E,5|D,,9", [1, 2, 4, 5], []),
        ("D,A,100|D,A,200|31.02.2024,A,300", [100, 200], [2]),
        (",Brought forward,50|D,A,100|,Carried forward,150", [100], []),
        (",Brought forward,50|D,A,100|,Carried forward,151", [100], [0, 2]),
        (",B,50|D,A,100|,Total,150", [100], [0]),
    ],
)
def test_a_sum_is_not_converted_and_no_line_vanishes(saved, rows, kept, bad):
    assert lines_of(saved(f"date,payee,amount|{rows.replace(',D,', ',D1,')}")) == (kept, bad)


def test_many_totals_are_told_from_a_column_that_is_optional(held, saved):
    groups = [f"A,{n},EUR|B,{2 * n},EUR|,{3 * n},EUR" for n in range(1, 61)]
    assert held(saved("|".join(["name,amount,currency", *groups]))) == {"EUR": 5490}
    lines = [f"D,{'memo' * (n % 3 > 0)},{n % 5 + 1}" for n in range(300)]
    kept, bad = lines_of(saved("|".join(["date,memo,amount", *lines])))
    assert (sum(kept), bad) == (900, [])


def test_a_quote_that_a_stray_one_closes_swallows_no_line(saved):
    for text in (
        'date,amount,memo|D,1,"Alder|D,2,tea|D,3,nail 5"',
        'memo,date,amount|"Alder,D,1|nail 5",D,3',
    ):
        with pytest.raises(UsageError, match="quote in line 2"):
            lines_of(saved(text))
    assert lines_of(saved('date,amount,to|D,1,"Mill Lane, 5,|Flat, 12, York"')) == ([1], [])


@pytest.mark.parametrize(
    ("rows", "found"),
    [
        ("D,1,234.50|D,20.00,taxi", ([20], [0])),
        ("D,1,234.50|D,-2,500.00|D,20.00", ([20], [0, 1])),
        ("D,1,234|D,20,taxi", ([20], [0])),
        ("D,1,234.50|D,20.00,3.80", ([1, 20], [])),
        ("D,100,119.00|D,200,238.00", ([100, 200], [])),
    ],
)
def test_thousands_without_quotes_show_in_a_column_without_numbers(saved, rows, found):
    assert lines_of(saved(f"date,amount,next|{rows}")) == found


def test_one_currency_for_all_does_not_overrule_a_cells_format(tmp_path):
    formats = ["[$¥-411]#,##0", '_("$"* #,##0.00_)', "0.00 USD", "#,##0.00\\ [$€-407]", "[Red]0.0"]
    with xlsxwriter.Workbook(tmp_path / "in.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["date", "amount"])
        for row, code in enumerate(formats, 1):
            sheet.write(row, 0, DAY)
            sheet.write(row, 1, row, book.add_format({"num_format": code}))
    assert lines_of(tmp_path / "in.xlsx") == ([4, 5], [0, 1, 2])
    assert "formatted as ¥" in problems(read_file(tmp_path / "in.xlsx", currency="EUR"))[0]


def test_a_revaluation_starts_from_the_booked_value(convert, saved, tmp_path):
    rows = "D,EUR,100,110.005,H|D,EUR,40,45,S|D,GBP,10,$12.00,H|D,GBP,1,,H|D,GBP,1,€1,H"
    path = saved(f"date,currency,amount,home,side|{rows}")
    options = "--side side --negative s --booked home --revalue-on 2024-03-28"
    result = convert(path, *options.split(), code=1)
    lines = [(100, "EUR", "110.01"), (-40, "EUR", "-45"), (10, "GBP", "12")]
    now = [exact.money(n, exact.rate(code, "USD", "2024-03-28"), "USD") for n, code, _ in lines]
    gains = [value - Decimal(line[2]) for value, line in zip(now, lines, strict=True)]
    assert pq.read_table(tmp_path / "out.parquet")["difference"].to_pylist() == [*gains, None, None]
    assert [line.split() for line in result.out.splitlines()[:3]] == [
        ["currency", "amount", "booked", "revalued", "difference"],
        ["EUR", "60.00", "65.01", str(sum(now[:2])), str(sum(gains[:2]))],
        ["GBP", "10.00", "12.00", str(now[2]), str(gains[2])],
    ]
    assert "Line 5: Its booked value cannot" in result.err and "Line 6: Its booked" in result.err
