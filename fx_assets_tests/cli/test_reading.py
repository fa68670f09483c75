import json
import subprocess
import sys
from datetime import date

import duckdb
import pandas as pd
import pytest

from fx_assets_tests.conftest import load_history
from fx_assets_tests.stand_in import ecb_history


def test_convert_on_a_sunday(history, fx):
    result = json.loads(fx("convert -100 eur usd --on 2024-11-03 --json").out)
    assert result == {
        "amount": -100 * 1.0885,
        "rate": 1.0885,
        "as_of": "2024-11-01",
        "money": "-108.85",
        "provider": "ECB",
    }
    assert json.loads(fx("convert 5 EUR EUR --on 1950-01-01 --json").out)["amount"] == 5


def test_convert_without_a_day_names_the_fixing_and_says_when_it_is_stale(history, fx, clock):
    clock("2026-11-24 09:00")
    result = fx("convert 100 EUR USD")
    assert result.out == "100 EUR = 109.39 USD (rate 1.0939, fixing of 2026-11-23)\n"
    assert result.err == ""
    clock("2026-12-14 09:00")
    assert "stale" in fx("convert 100 EUR USD").err


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("RUB USD", "RUB is discontinued: its last fixing is 2022-03-01"),
        ("RUB EUR --on 2000-01-05", "its first fixing is 2005-04-01"),
        ("USD ISK --on 2012-01-05", "did not quote it"),
        ("USD XYZ", "XYZ is an unknown code"),
        ("USD EUR --on 2026-11-24", "not yet published"),
        ("USD EUR --on 2099-01-01", "not yet published"),
        ("USD EUR --on 1998-01-01", "first fixing is 1999-01-04"),
    ],
)
def test_no_rate_exits_1_with_the_reason(history, fx, arguments, reason):
    result = fx(f"convert 1 {arguments}", code=1)
    assert (result.out, reason in result.err) == ("", True)


def test_a_held_friday_has_no_rate_over_the_weekend_and_shows_in_status(server, load, fx, clock):
    clock("2024-03-20 17:00")
    server.scale("2024-03-15", "INR", 10)
    load("2024-03-14", "2024-03-19", code=1)
    assert "2024-03-15 is held" in fx("convert 1 USD EUR --on 2024-03-17", code=1).err
    assert json.loads(fx("status --json").out) == {
        "newest_fixing": "2024-03-19",
        "freshness": "late",
        "missing_days": ["2024-03-20"],
        "held_days": ["2024-03-15"],
        "incomplete_days": [],
        "unconfirmed_days": ["2024-03-14", "2024-03-18", "2024-03-19"],
        "until": None,
        "production_model": None,
        "drift": None,
    }


def test_status_is_fresh_on_the_morning_after_christmas(home, fx, clock):
    load_history(home, date(2025, 12, 24), date(2025, 12, 1))
    clock("2025-12-29 09:00")
    assert "2025-12-24 (fresh)" in fx("status").out


@pytest.mark.slow
@pytest.mark.parametrize("table", ["rates", "daily", "monthly"])
def test_an_export_in_usd_is_the_published_table(history, fx, sql, tmp_path, table):
    fx(f"export {table}", tmp_path / "o'clock.parquet")
    exported = duckdb.read_parquet(str(tmp_path / "o'clock.parquet"))
    name = "fx_rates" if table == "rates" else f"fx_rates_{table}"
    assert exported.columns == [row[0] for row in sql(f"DESCRIBE {name}")]
    assert exported.fetchall() == sql(f"FROM {name} ORDER BY 1, 2")


def test_monthly_means_are_taken_after_rebasing(history, fx, tmp_path):
    fx("export monthly --base gbp --from 2024-03-15 --to 2024-03-20", tmp_path / "march.CSV")
    row = pd.read_csv(tmp_path / "march.CSV", index_col="currency").loc["JPY"]
    march = [quotes for day, quotes in ecb_history().items() if day.startswith("2024-03")]
    yen = pd.Series([float(quotes["JPY"]) / float(quotes["GBP"]) for quotes in march])
    assert row["avg_rate"] == pytest.approx(yen.mean(), rel=1e-14)
    assert row["avg_gbp_per_unit"] == pytest.approx((1 / yen).mean(), rel=1e-14)
    assert (row["fixings"], row["complete"]) == (20, True)


def test_an_export_with_nothing_in_it_leaves_the_old_file(history, fx, tmp_path):
    (path := tmp_path / "out.csv").write_text("old")
    assert "unknown code" in fx("export rates --base XYZ", path, code=1).err
    assert "nothing to export" in fx("export daily --base RUB --from 2023-01-01", path, code=1).err
    assert path.read_text() == "old"


@pytest.mark.parametrize(
    "line", ["status", "convert 1 EUR USD", "forecast", "export rates o.csv", "model rollback"]
)
def test_reading_creates_no_home(fx, home, line):
    assert "fx-assets sync" in fx(line, code=1).err
    assert not home.exists()


def test_quick_commands_import_neither_pandas_nor_dagster(history):
    program = """import sys
from fx_assets.cli.app import app
for line in ("status", "convert 1 EUR USD", "--help"):
    app(line.split(), standalone_mode=False)
print({"pandas", "dagster", "mlflow"} & set(sys.modules))"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).endswith("set()\n")
