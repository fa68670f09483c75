import html
import json
import re
import shutil
from dataclasses import asdict, replace
from datetime import date
from pathlib import Path

import duckdb
import pandas as pd
import polars
import pytest

import fx_assets
from fx_assets.errors import UsageError

BOOK = {"EUR": 2_000_000, "GBP": -500_000.5, "JPY": 90_000_000, "USD": 100_000}
MEASURES = ["var95", "var99", "es975"]


@pytest.fixture(autouse=True)
def reader(trained_original, home, tmp_path, monkeypatch):
    """All that `risk` needs of a home is fx.duckdb."""
    home.mkdir()
    shutil.copy(trained_original / "fx.duckdb", home)
    monkeypatch.setenv("FX_UNTIL", "2004-01-02")
    monkeypatch.chdir(tmp_path)
    write(BOOK)


def write(book):
    lines = "".join(f"{code},{amount}\n" for code, amount in book.items())
    Path("book.csv").write_text(f"currency,amount\n{lines}")


def test_the_figures_are_losses_in_the_base_and_the_shares_add_up(fx, sql):
    result = fx("risk book.csv --json")
    risk, shares = json.loads(result.out), pd.DataFrame(json.loads(result.out)["by_currency"])
    about = [risk[name] for name in ("base", "as_of", "horizon", "until", "model_version")]
    assert about == ["USD", "2004-01-02", 1, "2004-01-05", 1]
    assert result.err == "Columns used: 'amount' for amount, 'currency' for currency.\n"
    worth = " + ".join(f"fx_convert({n}, '{c}', 'USD', '2004-01-02')" for c, n in BOOK.items())
    assert risk["value"] == pytest.approx(sql(f"SELECT {worth}")[0][0])
    assert 0 < risk["var95"] < risk["var99"] < risk["es975"] < 0.03 * risk["value"]
    assert list(shares["currency"]) == ["EUR", "JPY", "USD", "GBP"]
    for name in ("value", *MEASURES):
        assert shares[name].sum() == pytest.approx(risk[name], rel=1e-12)
    assert fx("risk book.csv --json").out == result.out


def test_pence_in_a_file_are_added_to_the_pounds():
    write({"GBP": 1000, "GBp": 250})
    (position,) = fx_assets.risk("book.csv").by_currency
    assert (position.currency, position.amount) == ("GBP", 1002.5)


def test_one_currency_has_the_volatility_of_the_production_models_bands(sql):
    implied = "((q95 - q05) / 1.6104 + (q99 - q01) / 2.5084) / 4"
    ((sigma,),) = sql(f"SELECT {implied} FROM fx_forecasts WHERE currency = 'CHF'")
    held, owed = fx_assets.risk({"CHF": 1e6}), fx_assets.risk({"CHF": -1e6})
    assert (held.var99 + owed.var99) / 2 == pytest.approx(0.02508 * sigma * held.value, rel=0.001)


@pytest.mark.parametrize("horizon", ["1", "63", "month-end"])
def test_the_table_as_printed_adds_up(fx, horizon):
    out = fx(f"risk book.csv --horizon {horizon}").out
    assert ("by 2004-01-30 (20 fixings)" in out) == (horizon == "month-end")
    *parts, total = (re.sub("[,%]", "", line).split()[-5:] for line in out.splitlines()[-5:])
    assert [sum(map(int, column)) for column in zip(*parts, strict=True)] == list(map(int, total))
    assert f"a loss of {int(total[2]):,} USD" in out


def test_a_subtotal_is_not_counted_and_the_command_says_so(fx):
    result = fx("risk --json", Path(__file__).parents[1] / "sheets/ledgers/book-with-subtotals.csv")
    held = {row["currency"]: row["amount"] for row in json.loads(result.out)["by_currency"]}
    assert held == {"EUR": 5_000_000, "GBP": -1_200_000} and "Not counted: line 4" in result.err


def test_every_way_to_give_a_book_has_the_same_answer(fx):
    Path("saved.csv").write_text(
        "Exposures;;\n\nDesk;CURRENCY;Amount\nA;jpy;90.000.000\nA;EUR;2.500.000\n"
        "B;EUR;(500.000)\nB;GBp;-50.000.050,00\nB;USD;100.000\n;Total;42.099.950\n"
    )
    frame = pd.DataFrame(BOOK.items(), columns=["currency", "amount"])
    frame.to_excel("book.xlsx", index=False)
    expected = fx_assets.risk(BOOK, 21)
    assert [fx_assets.risk(book, 21) for book in ("book.xlsx", frame)] == [expected] * 2
    saved = fx_assets.risk("saved.csv", 21)
    assert replace(saved, warnings=()) == expected and "Not counted: line 9" in str(saved.warnings)
    printed = fx("risk saved.csv --horizon 21 --json").out
    assert json.loads(printed) == json.loads(json.dumps(asdict(saved), default=str))


def test_each_currency_without_a_forecast_is_named(fx):
    write(BOOK | {"AED": 1, "CNY": 1})
    for command in ("risk", "model backtest --from 2003-06-01 --to 2003-06-30 --exposures"):
        result = fx(f"{command} book.csv", code=1)
        assert "AED (the ECB has no rate for it), CNY (" in result.err
        assert not result.out


@pytest.mark.parametrize("horizon", ["0", "261", "-1", "1.5", "week", "2004-01-04", "2005-06-01"])
def test_a_bad_horizon_is_refused(fx, horizon):
    assert "fixings" in fx(f"risk book.csv --horizon {horizon}", code=2).err


@pytest.mark.parametrize("book", [{}, {"EUR": None}, {"EUR": float("nan")}, {"euro": 1}, [1]])
def test_a_bad_book_is_refused(book):
    with pytest.raises(UsageError):
        fx_assets.risk(book)


def test_a_book_in_the_base_alone_has_no_risk(fx):
    write({"USD": 5})
    assert "a loss of 0.00 USD" in fx("risk book.csv --out page.html").out
    assert "no open position in a foreign currency" in Path("page.html").read_text()


def test_the_backtest_has_a_row_for_each_fixing(fx, sql):
    command = "model backtest --from 2003-12-01 --to 2003-12-30 --exposures book.csv --horizon 3"
    out = fx(command, "--out", "past.csv").out
    assert re.search(
        r"(?s)19 fixings scored.*trainer builtin.*\nbuiltin .*\nhistorical.*\nRiskM", out
    )
    past = pd.read_csv("past.csv")
    assert list(past) == ["as_of", *MEASURES, "loss"]
    assert (len(past), past["as_of"].iloc[0], past["loss"].count()) == (20, "2003-12-01", 19)
    lost = " + ".join(
        f"fx_convert({n}, '{c}', 'USD', '2003-12-01') - fx_convert({n}, '{c}', 'USD', '2003-12-04')"
        for c, n in BOOK.items()
    )
    assert past["loss"].iloc[0] == pytest.approx(sql(f"SELECT {lost}")[0][0])
    assert "overwrite" in fx(command, "--out", "book.csv", code=2).err


def test_the_page_has_the_figures_and_names_nothing_outside(fx):
    risk = json.loads(fx("risk book.csv --json --out page.html").out)
    page = Path("page.html").read_text()
    assert all(f"{risk[name]:,.0f}" in page for name in MEASURES)
    assert re.findall(r'(?:src|href)="(.{5})', page) == ["data:"] * 6
    assert page.index("A fixing is one") < page.index("ECB&#x27;s fixing")
    assert page.index("Value at risk (VaR) is") < page.index("VaR 99%")
    assert re.search('class="verdict">The figures have', page)


DATED = """currency,amount,{}
JPY,400000000,2004-01-09
JPY,-400000000,2004-02-07
EUR,1000,2003-12-01
EUR,2000,2003-12-01
GBP,5000,
USD,70,2004-01-20
"""


@pytest.mark.parametrize("name", ["due", "Due date", "MATURITY", "value_date", "date --due date"])
def test_lines_are_at_risk_until_they_fall_due(fx, name):
    column, _, option = name.partition(" --")
    Path("book.csv").write_text(DATED.format(column))
    result = fx(f"risk book.csv --json {option and '--' + option}")
    risk = json.loads(result.out)
    assert (risk["horizon"], risk["until"]) == (25, "2004-02-06")
    used, overdue, *_ = result.err.splitlines()
    assert f"'{column}' for due" in used
    assert overdue.startswith("2 lines were due before 2004-01-02. An overdue line stays open")
    months = pd.DataFrame(risk["by_month"])
    assert list(months["month"]) == ["2003-12", "2004-01", "2004-02", None]
    for figure in ("value", *MEASURES):
        assert months[figure].sum() == pytest.approx(risk[figure])
    yen = risk["by_currency"][0]
    assert (yen["currency"], yen["amount"]) == ("JPY", 0) and yen["var99"] > 100_000


def test_a_plain_date_is_not_a_due_day_and_the_command_says_so(fx):
    Path("book.csv").write_text("currency,amount,Date\nEUR,1000,2004-01-09\n")
    result = fx("risk book.csv --json")
    assert "'Date' is not used" in result.err and "--due" in result.err
    assert (json.loads(result.out)["horizon"], json.loads(result.out)["by_month"]) == (1, [])


def test_days_that_lie_ahead_are_asked_about(fx):
    Path("book.csv").write_text(DATED.format("Payment date"))
    said = fx("risk book.csv", code=2).err
    assert "'Payment date'" in said and "--due 3, and otherwise --due none" in said
    assert json.loads(fx("risk book.csv --json --due none").out)["horizon"] == 1
    assert fx_assets.risk("book.csv", due="Payment date").horizon == 25


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("deal|EUR,900,Buy|EUR,400,Sell", {"side": "deal", "negative": "sell"}),
        ("paid|EUR,900,|EUR,,400", {"minus": 3}),
    ],
)
def test_a_hedge_in_another_column_offsets_the_position(fx, text, options):
    Path("book.csv").write_text("currency,amount," + text.replace("|", "\n"))
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    assert flags.split()[0] in fx("risk book.csv", code=2).err
    expected = fx_assets.risk({"EUR": 500})
    assert json.loads(fx(f"risk book.csv --json {flags}").out)["var99"] == expected.var99
    for book in ("book.csv", pd.read_csv("book.csv")):
        assert fx_assets.risk(book, **options) == expected
    backtest = "model backtest --from 2003-12-01 --to 2003-12-30 --exposures book.csv"
    assert flags.split()[0] in fx(backtest, code=2).err


def test_due_days_are_the_same_by_every_route(fx):
    Path("book.csv").write_text(DATED.format("due"))
    expected = fx_assets.risk("book.csv", 30)
    texts, typed = pd.read_csv("book.csv"), pd.read_csv("book.csv", parse_dates=["due"])
    typed.to_excel("book.xlsx", index=False)
    typed.to_parquet("book.parquet")
    for book in (texts, typed, polars.from_pandas(typed), "book.xlsx", "book.parquet"):
        assert fx_assets.risk(book, 30) == expected
    months = [line.split()[0] for line in fx("risk book.csv").out.splitlines()[-6:]]
    assert months == ["Month", "2003-12", "2004-01", "2004-02", "No", "Total"]
    open_ended = fx_assets.risk(texts.assign(due=texts["due"].replace("2003-12-01", None)), 30)
    assert open_ended.var99 == pytest.approx(expected.var99)


def test_a_due_day_that_is_unclear_is_refused(fx):
    Path("book.csv").write_text("currency,amount,due\nEUR,1,soon\n")
    assert "Line 2 of book.csv: 'soon' is not a date" in fx("risk book.csv", code=2).err
    Path("book.csv").write_text("currency,amount,due\nEUR,1,02/03/2004\n")
    assert "--dates" in fx("risk book.csv", code=2).err
    assert "by 2004-03-02" in fx("risk book.csv --dates dmy").out
    with pytest.raises(UsageError, match="due day '20' is not a date"):
        fx_assets.risk(pd.DataFrame({"currency": ["EUR"], "amount": [1], "due": [20]}))


@pytest.mark.parametrize(
    ("horizon", "fixings", "until"),
    [
        ("quarter-end", 63, "2004-03-31"),
        ("2004-01-11", 5, "2004-01-09"),
        (date(2004, 1, 5), 1, "2004-01-05"),
        (260, 260, "2005-01-04"),
        (None, 260, "2005-01-04"),
    ],
)
def test_a_horizon_is_a_count_a_day_or_a_periods_end(horizon, fixings, until):
    book = pd.DataFrame({"currency": ["EUR"], "amount": [1], "due": [date(2030, 1, 1)]})
    risk = fx_assets.risk(book, horizon)
    assert (risk.horizon, str(risk.until)) == (fixings, until)
    assert any("counted only up to then" in text for text in risk.warnings) == (horizon is None)


def test_a_peg_is_named():
    hong_kong, denmark = fx_assets.risk({"HKD": 1}), fx_assets.risk({"DKK": 1, "SEK": 1})
    assert hong_kong.warnings + denmark.warnings == (
        "HKD moves as if pegged to USD. Its figure assumes that the peg holds.",
        "DKK moves as if pegged to EUR. Its figure assumes that the peg holds.",
    )


def test_the_same_quantiles_give_the_same_figures_whatever_the_sigma(home):
    before = fx_assets.risk(BOOK, 5)
    with duckdb.connect(home / "fx.duckdb") as con:
        con.execute("UPDATE fx_forecasts SET sigma = sigma / 3")
    assert fx_assets.risk(BOOK, 5) == before


def test_a_month_has_its_share_and_the_risk_of_its_lines_alone(fx):
    Path("book.csv").write_text(DATED.format("due"))
    lines, risk = pd.read_csv("book.csv"), fx_assets.risk("book.csv")
    for month in risk.by_month:
        own = lines[lines["due"].str[:7].fillna("") == (month.month or "")]
        alone = fx_assets.risk(own, risk.horizon)
        for name in MEASURES:
            assert getattr(month, f"{name}_alone") == pytest.approx(getattr(alone, name))
    assert [(m.lines, m.overdue_lines) for m in risk.by_month] == [(2, 2), (2, 0), (1, 0), (1, 0)]
    january = risk.by_month[1]
    assert january.var99_alone > 5 * abs(january.var99)
    assert re.search(rf"2004-01 .* {january.var99_alone:,.0f}\n", fx("risk book.csv").out)


def test_the_terminal_json_and_the_page_have_the_same_warnings_and_notes(fx, monkeypatch):
    # With another trainer named, the page fits no model.
    monkeypatch.setenv("FX_MODEL", "not_needed:train")
    Path("book.csv").write_text("<b>Book</b>\n\n" + DATED.format("due") + "HKD,1,2004-07-01\n")
    terminal = fx("risk book.csv --out page.html")
    warnings = json.loads(fx("risk book.csv --json").out)["warnings"]
    page = html.unescape(Path("page.html").read_text())
    used = "Columns used: 'amount' for amount, 'currency' for currency, 'due' for due."
    assert terminal.err.splitlines() == [used, *warnings, "Wrote page.html."]
    assert re.findall('class="warning">(.*?)</p>', page) == warnings
    assert list(fx_assets.risk("book.csv").warnings) == warnings
    for words in ("The header is in line", "only a rough guide", "overdue", "pegged"):
        assert words in " ".join(warnings)
    for words in ("JPY nets to zero and still has risk", "2003-12 (overdue)"):
        assert words in page and words in terminal.out
    assert "There is no verdict." in page and "0 of them can be scored" in page


@pytest.mark.parametrize(("horizon", "is_rough"), [(62, False), (63, True)])
def test_figures_from_63_fixings_on_are_called_rough(horizon, is_rough):
    assert ("rough guide" in str(fx_assets.risk(BOOK, horizon).warnings)) == is_rough
