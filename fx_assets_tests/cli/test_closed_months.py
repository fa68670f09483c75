"""In `convert-file`, a closed month's fixings count as they were."""

from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

from fx_assets_tests.cli.test_close import close, revise
from fx_assets_tests.conftest import load_history


@pytest.fixture
def convert(home, fx, tmp_path):
    load_history(home, date(2025, 1, 3), date(2024, 1, 1))

    def run(rule, day):
        lines = "".join(f"1000000,{code},{day}\n" for code in ("EUR", "DEM", "USD"))
        (tmp_path / "in.csv").write_text(f"amount,currency,day\n{lines}")
        options = f"--to GBP --rule {rule} --revalue-on 2024-12-31"
        run.err = fx(f"convert-file {tmp_path}/in.csv {tmp_path}/out.csv {options}").err
        return pd.read_csv(tmp_path / "out.csv", dtype=str).to_dict("list")

    return run


@pytest.mark.slow
def test_a_revision_changes_no_line_of_a_closed_month_under_any_rule(convert, home):
    cases = [
        ("same-day", "2024-12-31"),
        # These two days are in an open month, and have December's last fixing.
        ("same-day", "2025-01-01"),
        ("previous-fixing", "2025-01-02"),
        ("month-end", "2024-12-05"),
        ("month-average", "2024-12-05"),
        ("year-average", "2024-05-05"),
    ]
    before = [convert(*case) for case in cases]
    assert set(map(Decimal, before[0]["difference"])) == {0}
    close(date(2024, 12, 1), "GBP", year_starts=7)
    revise(home, "2024-12-31", GBP="0.83168")
    assert [convert(*case) for case in cases] == before
    revise(home, "2024-11-29", GBP="0.83")
    assert convert("same-day", "2024-12-01")["converted"][0] == "830000.00"


def test_the_command_says_once_that_a_close_differs_from_todays_rates(convert, home):
    close(date(2024, 12, 1), "GBP", year_starts=7)
    convert("month-end", "2024-12-05")
    unrevised = convert.err.splitlines()
    assert unrevised[-1] == "The rates for 2024-12 are those of the close."
    revise(home, "2024-12-31", GBP="0.83168")
    convert("month-end", "2024-12-05")
    *same, remark = convert.err.splitlines()
    assert same == unrevised and "2024-12" in remark and "0.83168" in remark
