import csv
import json
import random
from datetime import date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import duckdb
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fx_assets
from fx_assets_tests import exact
from fx_assets_tests.cli.test_close import close, revise
from fx_assets_tests.conftest import load_directly, load_history
from fx_assets_tests.sheets.test_ledger import workbook
from fx_assets_tests.stand_in import ecb_history, wide_csv

pytestmark = pytest.mark.usefixtures("history")
HEADER = "amount,currency,day\n"


@pytest.fixture
def convert(fx, tmp_path):
    def run(text, options="--to GBP", out="out.csv", code=0):
        (tmp_path / "in.csv").write_text(text)
        said = fx(f"convert-file {options}", tmp_path / "in.csv", tmp_path / out, code=code)
        run.out, run.err = said.out, said.err
        return rows_of(tmp_path / out) if code < 2 else None

    return run


def rows_of(path):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".xlsx":
        header, *rows = openpyxl.load_workbook(path, data_only=True).active.values
        return [dict(zip(header, row, strict=True)) for row in rows]
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True)))


def random_lines(target, rate_of, size):
    """Every other amount is the smallest that lands on a tie, if that is a decimal of any use."""
    rng, lines, ties = random.Random(target), [], 0
    while len(lines) < size:
        day = date(2024, 1, 1) + timedelta(days=rng.randrange(366))
        code = rng.choice(["EUR", "EUR", "USD", "JPY", "GBP", "IDR"])
        factor, scale = rate_of(code, day), 10 ** exact.DECIMALS.get(target, 2)
        amount = Decimal(rng.randrange(10 ** rng.randint(1, 13))).scaleb(-rng.choice([0, 2, 3]))
        odd = factor.numerator // (factor.numerator & -factor.numerator)
        tie = Fraction(odd, 2 * scale) / factor
        if len(lines) % 2 and (tie * 10**6).denominator == 1 and tie < 10**8:
            amount, ties = Decimal(tie.numerator) / tie.denominator, ties + 1
        amount *= rng.choice([1, -1])
        lines.append((amount, code, day, exact.money(amount, factor, target)))
    assert ties > size / 20
    return lines


@pytest.fixture(scope="module")
def with_dinars(tmp_path_factory):
    """A home with a made-up KWD, as none of the ECB's currencies has three decimals."""
    days = {day: quotes for day, quotes in ecb_history().items() if "2023-12" < day < "2025"}
    days = {d: q | {"KWD": f"{float(q['USD']) * 0.3071:.5f}"} for d, q in days.items()}
    folder = tmp_path_factory.mktemp("dinars")
    (folder / "rates.csv").write_text(wide_csv(days))
    first, last = date(2023, 12, 1), date(2024, 12, 31)
    load_directly(folder, first, last, str(folder / "rates.csv"))
    return folder, days


@pytest.mark.parametrize("target", ["JPY", "GBP", "KWD"])
def test_every_route_equals_exact_fractions(with_dinars, monkeypatch, fx, convert, target):
    folder, days = with_dinars
    monkeypatch.setenv("FX_HOME", str(folder))
    lines = random_lines(
        target, lambda code, day: exact.rate(code, target, exact.in_force(day), days), 2000
    )
    expected = [line[3] for line in lines]
    frame = pd.DataFrame([line[:3] for line in lines], columns=["amount", "currency", "day"])
    floats = frame.astype({"amount": float})
    with duckdb.connect(folder / "fx.duckdb", read_only=True) as con:
        for table in map(pa.table, (frame, floats)):
            con.register("lines", table.append_column("n", [range(len(lines))]))
            query = "SELECT fx_money(amount, currency, ?, day) FROM lines ORDER BY n"
            assert [money for (money,) in con.execute(query, [target]).fetchall()] == expected
    for kind in (frame, floats, pl.from_pandas(floats)):
        assert fx_assets.convert(kind, to=target, exact=True).to_list() == expected
    for out in ("out.csv", "out.parquet"):
        rows = convert(frame.to_csv(index=False), f"--to {target}", out)
        assert [Decimal(row["converted"]) for row in rows] == expected
    for amount, code, day, money in lines[:4]:
        printed = fx(f"convert {amount} {code} {target} --on {day} --json").out
        assert Decimal(json.loads(printed)["money"]) == money


@pytest.mark.parametrize("rule", ["previous-fixing", "month-end", "month-average"])
def test_each_rule_equals_exact_fractions(convert, rule):
    def rate_of(code, day):
        first, last = f"{day:%Y-%m}-01", f"{day:%Y-%m}-31"
        if rule == "month-average":
            return exact.mean_rate(code, "GBP", first, last)
        fixing = exact.in_force(last if rule == "month-end" else day - timedelta(days=1))
        return exact.rate(code, "GBP", fixing)

    lines = random_lines("GBP", rate_of, 300)
    text = HEADER + "".join(f"{amount:f},{code},{day}\n" for amount, code, day, _ in lines)
    rows = convert(text, f"--to GBP --rule {rule}")
    assert [Decimal(row["converted"]) for row in rows] == [line[3] for line in lines]


def test_a_years_mean_and_a_revaluation_equal_exact_fractions(convert):
    rng, codes = random.Random(0), ["USD", "JPY", "IDR", "GBP"]
    means = {code: exact.mean_rate(code, "GBP", "2023-01-01", "2023-12-31") for code in codes}
    lines = [(Decimal(rng.randint(-(10**n), 10**n)) / 100, codes[n % 4]) for n in range(1, 18)] * 2
    text = "".join(f"{a},{code},2023-{rng.randint(1, 12):02}-28\n" for a, code in lines)
    rows = convert(HEADER + text, "--to GBP --rule year-average --revalue-on 2024-03-31")
    booked = [exact.money(amount, means[code], "GBP") for amount, code in lines]
    closing = [exact.rate(code, "GBP", "2024-03-28") for _, code in lines]
    now = [exact.money(line[0], rate, "GBP") for line, rate in zip(lines, closing, strict=True)]
    assert list(rows[0])[-4:] == ["problem", "revalued", "revaluation_rate", "difference"]
    for row, before, after, rate in zip(rows, booked, now, closing, strict=True):
        money = [Decimal(row[name]) for name in ("converted", "revalued", "difference")]
        assert money == [before, after, after - before]
        assert float(row["revaluation_rate"]) == pytest.approx(float(rate), rel=1e-15)
        assert row["fixing"] == "2023-01-02 to 2023-12-29"
    by_currency = [["currency", "amount", "converted", "revalued", "difference"]]
    for code in sorted(codes):
        own = [n for n, line in enumerate(lines) if line[1] == code]
        amount = sum(lines[n][0] for n in own)
        before, after = sum(booked[n] for n in own), sum(now[n] for n in own)
        by_currency.append([code, *map(str, (amount, before, after, after - before))])
    assert [line.split() for line in convert.out.splitlines()[:5]] == by_currency
    assert convert.out.splitlines()[5:] == [
        f"Sum of converted: {sum(booked)} GBP",
        f"Sum of difference: {sum(now) - sum(booked)} GBP",
    ]


@pytest.mark.parametrize("out", ["out.parquet", "out.xlsx"])
def test_a_line_that_cannot_be_revalued_is_a_problem(convert, out):
    text = HEADER + "100,RUB,2022-01-03\n100,USD,2024-04-02\n"
    gone, later = convert(text, "--to EUR --revalue-on 2024-03-28", out, code=1)
    assert (str(gone["converted"]), gone["difference"]) == ("1.18", None)
    assert "cannot be revalued. RUB is discontinued" in gone["problem"]
    assert float(later["revalued"]) == 92.5 and "after 2024-03-28: line 3" in convert.err


@pytest.mark.parametrize(("on", "fixing"), [("2024-03-31", "2024-03-28"), ("latest", "2026-11-23")])
def test_one_day_for_every_line_has_the_rate_of_fx_quote(convert, sql, on, fixing):
    (row,) = convert(
        "amount,value date\n100,01/02/24\n", f"--to JPY --from GBp --on {on}", "out.parquet"
    )
    ((quote, money),) = sql(
        f"SELECT fx_quote('GBp', 'JPY', '{fixing}'), fx_money(100, 'GBp', 'JPY', '{fixing}')"
    )
    assert [row[name] for name in ("rate", "fixing", "provider")] == list(quote.values())
    assert row["converted"] == money


def test_a_close_gives_the_rates_for_its_year_and_its_last_days(convert, monkeypatch, home):
    monkeypatch.setenv("FX_HOME", str(home))
    load_history(home, date(2024, 1, 2), date(2023, 1, 1))
    close(date(2023, 12, 1), "GBP", year_starts=1)
    revise(home, "2023-12-29", GBP="0.87")
    revise(home, "2023-12-28", GBP="0.87")
    mean = exact.money(10**6, exact.mean_rate("EUR", "GBP", "2023-01-01", "2023-12-31"), "GBP")
    for day, revalued in (("12-28", 870_600), ("12-29", 869_050), ("12-31", 869_050)):
        options = f"--to GBP --rule year-average --revalue-on 2023-{day}"
        (row,) = convert(HEADER + "1000000,EUR,2023-05-05", options)
        assert (Decimal(row["converted"]), Decimal(row["revalued"])) == (mean, revalued)


@pytest.mark.parametrize(
    ("rule", "line", "result"),
    [
        ("same-day", "100,USD,2024-03-31", "92.50 2024-03-28 ECB"),
        ("previous-fixing", "100,USD,2024-04-02", "92.50 2024-03-28 ECB"),
        ("month-end", "100,USD,2024-03-01", "92.50 2024-03-28 ECB"),
        ("month-average", "100,USD,2024-03-01", "91.98 2024-03-01 to 2024-03-28 ECB"),
        ("previous-fixing", "1000000,HRK,2023-01-01", "132722.81 2023-01-01 EU"),
        ("month-average", "1000000,HRK,2040-01-01", "132722.81 2023-01-01 EU"),
        ("month-average", "1.5,EUR,1990-01-01", "1.50  "),
    ],
)
def test_a_line_names_its_fixing_and_provider(convert, rule, line, result):
    (row,) = convert(HEADER + line, f"--to EUR --rule {rule}")
    assert "{converted} {fixing} {provider}".format(**row) == result


@pytest.mark.parametrize(
    ("rule", "line", "problem"),
    [
        ("same-day", "1,RUB,2024-03-28", "RUB is discontinued"),
        ("same-day", "1,GPB,2024-03-28", "GPB is an unknown code"),
        ("same-day", "1,USD,9999-12-31", "not yet published"),
        ("previous-fixing", "1,USD,1999-01-04", "first fixing is 1999-01-04"),
        ("month-end", "1,USD,2026-11-02", "not yet published"),
        ("month-average", "1,USD,2026-11-02", "The mean needs the whole month"),
        ("month-average", "1,RUB,2022-03-01", "its last fixing is 2022-03-01"),
        ("year-average", "1,USD,2026-01-02", "The mean needs the whole year"),
        ("year-average", "1,RUB,2022-01-03", "its last fixing is 2022-03-01"),
        ("same-day", "ten,USD,2024-03-28", "'ten' is not an amount"),
    ],
)
@pytest.mark.slow
def test_a_line_without_a_rate_says_why_and_the_file_is_written(convert, rule, line, problem):
    good, bad = convert(f"{HEADER}5,GBP,2024-03-28\n{line}", f"--to GBP --rule {rule}", code=1)
    assert (good["converted"], good["problem"], bad["converted"], bad["rate"]) == (
        "5.00",
        *[""] * 3,
    )
    assert problem in bad["problem"] and f"Line 3: {bad['problem']}" in convert.err


def test_a_file_without_one_readable_line_is_still_written(convert):
    assert convert(HEADER + "x,EUR,\n", out="out.xlsx", code=1)[0]["amount"] == "x"


def test_a_european_file_stays_one_with_all_its_rows(fx, tmp_path):
    (tmp_path / "in.csv").write_text(
        "März\nKunde;Betrag;Währung;Datum;rate\nMüller;-1.250,00;EUR;22.11.2023;007\n\nSumme;-1250;;;\n"
    )
    names = "--amount betrag --currency Währung --day Datum"
    result = fx(f"convert-file --to GBP {names}", tmp_path / "in.csv", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == [
        "\ufeffKunde;Betrag;Währung;Datum;rate;converted;rate_2;fixing;provider;problem",
        "Müller;-1.250,00;EUR;22.11.2023;007;-1087,88;0,8703;2023-11-22;ECB;",
        ";;;;;;;;;",
        "Summe;-1250;;;;;;;;A total, which is not converted.",
    ]
    assert "Converted 1 of 1 lines" in result.err and "rate_2" in result.err


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx", "out.parquet"])
def test_cells_that_look_like_formulas_stay_text(convert, out):
    texts = ["=1+1", "@SUM(A1)", "+A1", "-2+3", "{=A1}", "<r>a & b</r>", "http://a.example"]
    lines = "".join(f"-5,GBP,2024-03-28,{text}\n" for text in texts)
    rows = convert("amount,currency,day,=note\n" + lines, out=out)
    quote = "'" * (out == "out.csv")
    assert [row[quote + "=note"] for row in rows] == [quote + t for t in texts[:4]] + texts[4:]
    assert rows[0]["amount"] == "-5"


@pytest.mark.parametrize("out", ["out.xlsx", "out.parquet"])
def test_a_workbook_keeps_its_kinds_of_cells(fx, tmp_path, out):
    moment = datetime(2023, 11, 22, 9, 30)
    cells = {"id": "007", "amount": 250, "currency": "EUR", "date": moment, "paid": True}
    path = workbook(tmp_path / "in.xlsx", March=[list(cells), list(cells.values())])
    fx("convert-file --to GBP", path, tmp_path / out)
    (row,) = rows_of(tmp_path / out)
    assert cells.items() <= row.items()
    assert (str(row["converted"]), str(row["fixing"])[:10]) == ("217.58", "2023-11-22")


@pytest.mark.slow
def test_parquet_keeps_its_types_and_a_workbook_loses_no_digit(fx, tmp_path):
    table = pa.table(
        {
            "id": [2**62 + 1],
            "amount": [Decimal("1234567890123456.78")],
            "currency": ["GBP"],
            "day": pa.array([1], pa.timestamp("ns", "Asia/Tokyo")),
        }
    )
    pq.write_table(table, tmp_path / "in.parquet")
    for out in ("out.parquet", "out.xlsx"):
        fx("convert-file --to GBP", tmp_path / "in.parquet", tmp_path / out)
    assert pq.read_table(tmp_path / "out.parquet", columns=table.column_names) == table
    (row,) = rows_of(tmp_path / "out.xlsx")
    assert (row["id"], row["converted"]) == (str(2**62 + 1), "1234567890123456.78")


def test_the_input_is_never_overwritten_and_a_refusal_writes_nothing(convert, tmp_path):
    (tmp_path / "link.csv").symlink_to("in.csv")
    text = HEADER + "1.234,EUR,01/02/2024\n"
    for out, options, cause in (
        ("in.csv", "--to GBP", "never overwritten"),
        ("link.csv", "--to GBP", "never overwritten"),
        ("out.csv", "--to GBP", "--dates"),
        ("out.csv", "--to GBP --dates dmy", "--decimal"),
        ("out.csv", "--to GPB --dates dmy --decimal comma", "GPB is an unknown code"),
    ):
        convert(text, options, out, code=2)
        assert cause in convert.err
        assert (tmp_path / "in.csv").read_text() == text and not (tmp_path / "out.csv").exists()
