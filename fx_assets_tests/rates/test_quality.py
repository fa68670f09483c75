from datetime import date

import pandas as pd
import pytest

from fx_assets.rates import calendar, quality
from fx_assets.sources.ecb import Bundled
from fx_assets_tests.rates.corruptions import held_shares

DAY = pd.Timestamp("2024-03-13")


def real(first=date(2024, 1, 2), last=date(2024, 4, 30)):
    said = next(Bundled().fetch(first, last)).reset_index(drop=True)
    return said.assign(fetched_at=pd.Timestamp("2027-01-01").as_unit("ns"))


def judge(raw, stored=None, accepted=()):
    nothing = raw.iloc[:0].assign(rate_per_eur=1.0)
    return quality.judge(raw, nothing if stored is None else stored, accepted)


def at(raw, code, day=DAY):
    return (raw["as_of"] == day) & (raw["currency"] == code)


def holds(verdict):
    return {(f"{h.as_of:%Y-%m-%d}", h.rule, h.currency) for h in verdict.holds.itertuples()}


def test_no_real_day_is_held_and_few_are_unusual():
    verdict = judge(real(calendar.FIRST_DAY, date.max))
    assert holds(verdict) == set()
    assert verdict.passed["as_of"].nunique() == 7142
    large = verdict.findings[verdict.findings["rule"] == "large_move"]
    assert 1 < large["as_of"].nunique() / 28 < 3
    assert (pd.Timestamp("2015-01-15"), "CHF") in set(
        zip(large["as_of"], large["currency"], strict=True)
    )


def test_seeded_corruptions_are_held():
    shares = held_shares()
    assert min(shares[kind] for kind in ("x10", "x100", "stale copy")) >= 0.999
    assert min(shares["inversion"], shares["swap"]) >= 0.98


@pytest.mark.parametrize(
    ("column", "value", "rule"),
    [
        *[("quote", bad, "bad_rate") for bad in ("-90.5", "0", "null", "", "abc", "inf", "NaN")],
        *[("quote", bad, "bad_rate") for bad in ("1e999", "1e-9", "1e13", "true")],
        *[("currency", bad, "bad_code") for bad in ("inr", "INR\n", "IN", "INRR", "", "İNR")],
        ("currency", "JPY", "two_rates"),
        ("currency", "EUR", "bad_euro"),
        ("base", "USD", "bad_base"),
        ("quote", "9050", "jump"),
        ("quote", "0.011", "inverted"),
        ("quote", "90.61234567", "extra_digits"),
    ],
)
def test_one_bad_cell_holds_its_day_and_no_other(column, value, rule):
    raw = real()
    raw.loc[at(raw, "INR"), column] = value
    verdict = judge(raw)
    assert {(day, found) for day, found, _ in holds(verdict)} == {("2024-03-13", rule)}
    assert set(raw["as_of"]) - set(verdict.passed["as_of"]) == {DAY}


def test_a_day_without_usd_a_closed_day_and_a_future_day_are_never_acceptable():
    raw = real()
    saturday = raw[raw["as_of"] == DAY].assign(as_of=pd.Timestamp("2024-03-16"))
    raw = pd.concat([raw[~at(raw, "USD")], saturday], ignore_index=True)
    raw["fetched_at"] = pd.Timestamp("2024-04-29 21:59").as_unit("ns")
    found = judge(raw).holds
    assert set(found["check"]) == {"schema"}
    assert set(found["rule"]) == {"no_usd", "closed_day", "future_day"}
    assert set(found["as_of"].astype(str)) == {"2024-03-13", "2024-03-16", "2024-04-30"}


def test_rates_in_another_base_under_the_euros_name_are_held():
    raw = real()
    day = raw["as_of"] == DAY
    raw.loc[day, "quote"] = (raw["quote"][day].astype(float) / 1.0939).round(4).astype(str)
    assert ("2024-03-13", "all_moved", "") in holds(judge(raw))


@pytest.mark.parametrize(("gone", "expected"), [(6, set()), (7, {"currencies_gone"})])
def test_more_than_a_fifth_of_the_currencies_may_not_go(gone, expected):
    raw = real()
    verdict = judge(raw.drop(raw.index[raw["as_of"] == DAY][-gone:]))
    assert set(verdict.holds["rule"]) == expected


def test_an_error_that_lasts_stays_held_and_the_good_day_after_it_is_no_jump():
    raw = real()
    bad = raw["as_of"].between("2024-03-04", "2024-03-15") & (raw["currency"] == "INR")
    raw.loc[bad, "quote"] = (raw["quote"][bad].astype(float) * 100).round(2).astype(str)
    expected = calendar.open_days(date(2024, 3, 4), date(2024, 3, 15))
    assert holds(judge(raw)) == {(str(day), "jump", "INR") for day in expected}


@pytest.mark.parametrize(("lacking", "held"), [(5, True), (6, False)])
@pytest.mark.parametrize("whole_days", [True, False])
def test_moves_are_not_judged_across_more_than_five_absent_fixings(lacking, held, whole_days):
    raw = real(last=DAY.date())
    raw.loc[at(raw, "INR"), "quote"] = "300"
    gap = raw["as_of"].dt.date.isin(calendar.open_days_before(DAY.date(), lacking))
    assert bool(holds(judge(raw[~(gap & (whole_days | (raw["currency"] == "INR")))]))) == held


def test_a_reload_may_revise_a_stored_day_but_not_lose_its_currencies():
    stored, raw = judge(real()).passed, real(DAY.date(), DAY.date())
    assert holds(judge(raw[~at(raw, "INR")], stored)) == {("2024-03-13", "currency_lost", "INR")}
    raw.loc[at(raw, "INR"), "quote"] = "90.7"
    assert judge(raw, stored).findings["rule"].tolist() == ["revised"]


def test_acceptance_is_tied_to_the_exact_values_however_they_are_spelled():
    raw = real(last=DAY.date())
    raw.loc[at(raw, "INR"), "quote"] = "9050"
    accepted = [quality.digest(raw[raw["as_of"] == DAY])]
    raw.loc[at(raw, "INR"), "quote"] = "9.05e3"
    assert not holds(judge(raw, accepted=accepted))
    raw.loc[at(raw, "INR"), "quote"] = "9051"
    assert holds(judge(raw, accepted=accepted))


def test_a_summary_keeps_outside_text_as_text():
    raw = real()
    raw.loc[at(raw, "INR"), "quote"] = "![x](http://h/) <b> @all \x1b[2J"
    summary = quality.summarize(judge(raw).holds).splitlines()[0]
    assert summary.startswith("2024-03-13 INR = ")
    assert not set("![]<>@\x1b") & set(summary)
