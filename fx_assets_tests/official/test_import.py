from datetime import date
from decimal import Decimal
from pathlib import Path

import dagster as dg
import pandas as pd
import polars as pl
import pytest

import fx_assets
from fx_assets.definitions import build_definitions
from fx_assets.errors import FxError, UsageError
from fx_assets.settings import Settings
from fx_assets_tests.conftest import load_history

EXPORTS = Path(__file__).parents[1] / "sheets/exports"
HEADER = "base,quote,rate,day,until\n"
BUDGET = "month,base,quote,rate\n2024-03,EUR,USD,1.1\n2024-03,GBP,EUR,1.15\n2031-01,EUR,USD,1.05\n"
ROWS = """SELECT as_of::VARCHAR, until::VARCHAR, base, quote, rate::DOUBLE FROM fx_provider_rates
    ORDER BY ALL"""


@pytest.fixture(autouse=True)
def spring(home, seed_instance):
    load_history(home, date(2024, 4, 30), date(2024, 3, 1))
    seed_instance()


def test_a_row_holds_for_its_days_and_no_others(import_rates, sql):
    rows = [
        "1.01,2024-03-01,",
        "1.02,2024-03-04,",
        "1.03,2024-03-14,2024-03-24",
        "1.04,2024-03-26,",
    ]
    import_rates(HEADER + "".join(f"EUR,USD,{row}\n" for row in rows))
    money = "fx_money(100, 'EUR', 'USD', DATE '2024-02-29' + n::INTEGER, provider := 'budget')"
    found = [value for (value,) in sql(f"SELECT {money} FROM range(34) t(n) ORDER BY n")]
    assert found == [None, *[101] * 3, *[102] * 7, *[None] * 3, *[103] * 11, None, *[104] * 7, None]


def test_a_file_in_another_style_and_a_second_import(import_rates, sql, fx):
    assert "3 new and 0 revised" in import_rates(BUDGET).err
    clean = sql(ROWS)
    assert clean[0] == ("2024-03-01", "2024-03-31", "EUR", "USD", 1.1)
    saved = (
        "Budget rates\n\nBase;QUOTE;Month;Rate\neur;usd;Mar 2024;1,10\n;;;\nGBP;EUR;03/2024;1,15\n"
    )
    assert "0 new and 0 revised" in import_rates(saved).err
    assert "0 new and 1 revised" in import_rates(BUDGET.replace("1.15", "1.16")).err
    revisions = sql("SELECT provider, base, old_rate, new_rate FROM fx_revisions")
    assert revisions == [("BUDGET", "GBP", Decimal("1.15"), Decimal("1.16"))]
    assert "= 127.60 USD" in fx("convert 100 GBP USD --on 2024-03-09 --provider budget").out
    assert (
        "No stored rate of BUDGET has CHF" in fx("convert 1 CHF USD --provider budget", code=1).err
    )


@pytest.mark.slow
def test_a_bad_line_is_named_and_nothing_is_imported(import_rates, sql):
    for line, code, cause in [
        ("EUR,USD,1.5,2024-03-05,", 1, "Line 3: 1 EUR = 1.5 USD is +38%"),
        ("EUR,USD,1.5,2031-03-05,", 1, "of 2024-04-30"),
        ("USD,EUR,1.09,2024-03-05,", 1, "looks inverted"),
        ("USD,EUR,0.92,2024-03-02,", 2, "line 2 and line 3 each give"),
        ("EUR,GBP,0,2024-03-05,", 2, "line 3 '0' is not a rate"),
        ("EUR,GBP,0.85,2024-03-05,2024-03-04", 2, "until is before"),
        ("EUR,GBp,85,2024-03-05,", 2, "minor unit"),
        ("EUR,GBP,0.85,05/03/2024,", 2, "--dates dmy, mdy or ymd. In the UI, an option is the"),
        ("EUR,GBP,0.85,2024-02-30,", 2, "'2024-02-30' is not a date"),
    ]:
        text = f"{HEADER}EUR,USD,1.08,2024-03-01,2024-03-03\n{line}\n"
        assert cause in import_rates(text, code=code).err
    assert "built-in" in import_rates(BUDGET, name="nbp", code=2).err
    assert sql(ROWS) == []

    import_rates(f"{HEADER}EUR,USD,1.5,2024-03-05,\n", "--reason", "Contract of 2008")
    assert sql("SELECT provider, reason FROM fx_acceptances") == [("BUDGET", "Contract of 2008")]


def test_only_the_column_that_is_missing_is_asked_for(import_rates):
    said = import_rates("base,rate,day\nEUR,1.08,2024-03-01\n", code=2)
    assert (
        "has no column 'quote', only base, rate, day; give its name or number with --quote,"
        in said.err
    )


def converted(sql, *pairs, day="2024-03-02"):
    calls = [f"fx_money(110, '{p[:3]}', '{p[4:]}', '{day}', provider := 'BUDGET')" for p in pairs]
    return sql(f"SELECT {', '.join(calls)}")[0]


def test_rows_that_share_no_currency_convert_only_their_own_pairs(import_rates, sql):
    said = import_rates(f"{HEADER}EUR,USD,1.1,2024-03-01,\nGBP,CHF,1.12,2024-03-01,\n")
    assert "share no currency" in said.err
    assert converted(sql, "USD/EUR", "GBP/CHF", "EUR/CHF") == (100, Decimal("123.2"), None)


def test_the_home_stays_and_a_row_without_it_converts_only_its_own_pair(import_rates, sql, fx):
    march = "2024-03-01,2024-03-31"
    import_rates(f"{HEADER}EUR,USD,1.1,{march}\nGBP,USD,1.25,{march}\nUSD,JPY,150,{march}\n")
    fx("close 2024-03 --base JPY --provider budget")
    closed = sql("SELECT currency, period, rate FROM fx_closes ORDER BY ALL")
    rows = [f"EUR,{rate},2024-03-01,2024-03-09\n" for rate in ("GBP,0.85", "CHF,0.96", "PLN,4.3")]
    assert "crosses through USD" in import_rates(HEADER + "".join(rows)).err
    pairs = "EUR/GBP", "EUR/GBp", "GBP/JPY", "CHF/USD", "CHF/PLN"
    assert converted(sql, *pairs) == (Decimal("93.5"), 9350, 20625, None, None)
    assert converted(sql, "EUR/GBP", day="2024-03-10") == (Decimal("96.8"),)
    fx("close 2024-03 --base JPY --reopen --reason Again")
    assert sql("SELECT currency, period, rate FROM fx_closes ORDER BY ALL") == closed


@pytest.mark.slow
def test_an_unknown_code_needs_a_reason_once_and_replace_takes_it_out(import_rates, sql):
    import_rates(BUDGET)
    clean, slip = sql(ROWS), f"{HEADER}CHF,UDS,1.13,2024-03-01,\n"
    assert "Line 2: UDS is no ISO 4217 code" in import_rates(slip, code=1).err
    assert sql(ROWS) == clean
    import_rates(slip, "--reason", "It is real")
    import_rates(slip.replace("03-01", "03-04"))
    assert sql("SELECT currency, rules FROM fx_acceptances") == [("UDS", "unknown_code")]
    assert converted(sql, "GBP/USD") == (Decimal("139.15"),)
    assert "0 revised rates, and removed 2" in import_rates(BUDGET, "--replace").err
    assert sql(ROWS) == clean
    assert sql("SELECT quote, new_rate FROM fx_revisions") == [("UDS", None)] * 2


def test_a_budget_that_begins_in_march_closes_march(import_rates, fx, sql):
    import_rates(BUDGET)
    assert "none holds for 2024-04-01" in fx("close 2024-04 --provider budget", code=1).err
    fx("close 2024-03 --base USD --provider budget")
    rows = sql("SELECT period, base_per_unit, note FROM fx_closes WHERE currency = 'GBP'")
    assert {period: tuple(rest) for period, *rest in rows} == {
        "closing": (1.265, None),
        "month": (1.265, None),
        "quarter": (1.265, "began on 2024-03-01"),
        "year": (1.265, "began on 2024-03-01"),
    }


def means(fx, tmp_path, code, base="USD"):
    """March's mean in the base, from the export, a file and a close. None where there is none."""
    (tmp_path / "in.csv").write_text(f"day,amount,currency\n2024-03-05,1,{code}\n")
    fx(f"export monthly {tmp_path}/means.csv --provider budget --base {base}")
    exported = pd.read_csv(tmp_path / "means.csv").query("month == '2024-03-01'")
    mean = exported.set_index("currency").loc[code, f"avg_{base.lower()}_per_unit"]
    options = f"--to {base} --provider budget --rule month-average"
    fx(f"convert-file {tmp_path}/in.csv {tmp_path}/out.csv {options}", code=int(pd.isna(mean)))
    fx(f"close 2024-03 --base {base} --provider budget")
    fx(f"export closes {tmp_path}/closes.csv --period month")
    closed = pd.read_csv(tmp_path / "closes.csv", index_col="currency")["base_per_unit"]
    found = mean, pd.read_csv(tmp_path / "out.csv")["rate"][0], closed.get(code)
    return [None if pd.isna(rate) else rate for rate in found]


def weekly(base, quote, *rates):
    days = zip((1, 8, 15, 22, 29), rates, strict=True)
    return HEADER + "".join(f"{base},{quote},{rate},2024-03-{day:02},\n" for day, rate in days)


def test_a_pairs_mean_rests_on_its_own_rows(import_rates, fx, sql, tmp_path):
    import_rates(weekly("EUR", "USD", 1.1, 1.1, 1.1, 1.1, 1.2))
    import_rates("month,base,quote,rate\n2024-03,GBP,USD,1.25\n")
    assert means(fx, tmp_path, "EUR") == pytest.approx([1.12] * 3, rel=1e-14)
    query = "SELECT base_per_unit, fixings, note FROM fx_closes WHERE currency = 'EUR' AND period"
    assert sql(f"{query} = 'closing'") == [(1.2, 1, None)]
    assert sql(f"{query} = 'month'") == [(1.12, 5, None)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("rates", "mean"), [((10, 25, 60, 60, 60), 43), ((10, 10, 50, 50, 50), None)]
)
def test_a_change_of_unit_is_a_factor_of_five_between_consecutive_rates(
    import_rates, fx, tmp_path, rates, mean
):
    import_rates(weekly("USD", "VES", *rates))
    expected = pytest.approx([mean] * 3, rel=1e-14) if mean else [None] * 3
    assert means(fx, tmp_path, "USD", "VES") == expected


@pytest.mark.parametrize(
    ("name", "options", "count", "said", "money"),
    [
        ("per-100-units.csv", "--units units", 2, "'units' for units", "10000 CLP PLN 03-15 41.00"),
        (
            "other-column-names.csv",
            "--base 3 --quote 4 --rate 5",
            3,
            "",
            "100 EUR USD 03-01 108.00",
        ),
        (
            "one-base-in-the-header.csv",
            "--base GBP --quote 3 --rate 4 --day 5 --until 6",
            3,
            "'End date' for until",
            "1000 USD GBP 03-15 793.65",
        ),
        (
            "currencies-across.csv",
            "--encoding cp1250 --day 1 --quote PLN",
            6,
            "Not used: 'nr tabeli'",
            "100000 JPY PLN 03-13 2650.00",
        ),
        ("months-across.xlsx", "--base 1 --quote USD", 6, "", "100 GBP USD 02-15 126.00"),
        ("computed-in-a-cell.xlsx", "", 2, "Rounded to", "1000 USD EUR 03-15 925.93"),
        ("with-the-home-row.csv", "", 1, "itself at 1: line 2", "100 EUR USD 03-15 108.00"),
        ("in-both-directions.csv", "", 1, "earlier line: line 3", "100 GBP USD 03-15 125.00"),
        (
            "until-the-next-row.csv",
            "",
            3,
            "2024-04-08 to 2024-04-30. With --until next",
            "100 EUR USD 03-07 108.00",
        ),
        ("until-the-next-row.csv", "--until next", 3, "", "100 EUR USD 03-15 108.00"),
    ],
)
@pytest.mark.slow
def test_a_publishers_file_loads_as_it_comes(fx, sql, name, options, count, said, money):
    result = fx(f"import-rates --name X {options}", EXPORTS / f"rates-{name}")
    assert f"{count} new" in result.err and said in result.err and "Columns used: " in result.err
    amount, origin, target, day, expected = money.split()
    call = f"fx_money({amount}, '{origin}', '{target}', '2024-{day}', provider := 'X')"
    assert sql(f"SELECT {call}") == [(Decimal(expected),)]


def test_a_rate_that_is_inverted_near_parity_is_refused(sql):
    with pytest.raises(FxError, match=r"Line 2: 1 CHF = 0.96 EUR is -8% .* looks inverted"):
        fx_assets.import_rates(EXPORTS / "rates-inverted-near-parity.csv", "X")
    assert sql(ROWS) == []
    # The cross is 1.0436. One is too near to it, and the other's inverse is not near enough.
    rates = pd.DataFrame({"day": ["2024-03-01", "2024-03-02"], "rate": [1.02, 0.99]})
    assert "2 new" in fx_assets.import_rates(rates, "X", base="CHF", quote="EUR")[0]


@pytest.mark.slow
def test_the_job_takes_the_commands_options_and_names_a_bad_field(sql):
    job = build_definitions(Settings(), executor=False).resolve_job_def("import_rates")

    def run(**fields):
        config = {"file": str(EXPORTS / "rates-per-100-units.csv"), "name": "X"} | fields
        run_config = {"ops": {"import_file": {"config": config}}}
        return job.execute_in_process(run_config, raise_on_error=False)

    for fields, cause in [
        ({"decimal": "dot"}, "decimal: 'dot' is not one of point, comma."),
        ({}, "--units 4, and otherwise --units none. In the UI, an option is the field"),
    ]:
        assert cause in run(**fields).failure_data_for_node("import_file").error.message
    assert run(units="4").success and sql(ROWS)[0][2:] == ("CLP", "PLN", 0.0041)


def test_an_asset_of_ones_own_imports_a_frame(sql, home, monkeypatch):
    @dg.asset
    def plan():
        rates = pl.DataFrame({"day": [date(2024, 3, 4)], "EUR": [1.08], "100 JPY": [2 / 3]})
        return fx_assets.import_rates(rates, "plan", quote="USD", until="next")

    said = dg.materialize([plan]).output_for_node("plan")
    assert said[0] == "Imported PLAN: 2 new and 0 revised rates." and "Rounded" in said[2]
    assert sql(ROWS) == [
        ("2024-03-04", "2024-03-31", "EUR", "USD", 1.08),
        ("2024-03-04", "2024-03-31", "JPY", "USD", 0.0066666667),
    ]
    monkeypatch.setenv("FX_HOME", str(home / "nowhere"))
    rates = pd.DataFrame({"month": ["2024-03"], "base": ["EUR"], "quote": ["USD"], "rate": [2]})
    with pytest.raises(FxError, match="There are no rates in"):
        fx_assets.import_rates(rates, "plan")
    with pytest.raises(UsageError, match="must be a pandas or Polars DataFrame"):
        fx_assets.import_rates([1.08], "plan", home=home)
    fx_assets.import_rates(rates, "plan", "A stress test", True, home)
    assert sql(ROWS, home) == [("2024-03-01", "2024-03-31", "EUR", "USD", 2)]
