from datetime import date

import pandas as pd
import pytest

from fx_assets import calendar
from fx_assets.providers import ECB, ECB_SITE
from fx_assets.rates import findings
from fx_assets.rates.gate import whole_days as gate_days
from fx_assets.rates.gate.answers import Answer, State
from fx_assets.rates.sources.ecb import Bundled
from fx_assets_tests.rates.corruptions import held_shares

DAY = pd.Timestamp("2024-03-13")


def real(first=date(2024, 1, 2), last=date(2024, 4, 30)):
    quotes = next(Bundled().fetch(first, last)).reset_index(drop=True)
    return quotes.assign(fetched_at=pd.Timestamp("2027-01-01").as_unit("ns"))


def judge(raw, source=ECB_SITE):
    """What the gate finds in these quotes when it knows no others."""
    days = raw["as_of"].dt.date
    answers = [Answer(day.toordinal(), day, source, State.NEW) for day in days.unique()]
    quotes = raw.assign(answer=days.map(date.toordinal), source=source.name)
    ruling = gate_days.decide(ECB, answers, quotes)
    found = [finding for some in ruling.findings.values() for finding in some]
    held = {date.fromordinal(n) for n, state in ruling.states.items() if state == State.HELD}
    assert held == {finding.as_of for finding in found if finding.check in findings.HOLDING}
    return found


def at(raw, code, day=DAY):
    return (raw["as_of"] == day) & (raw["currency"] == code)


def holds(found):
    return {(str(f.as_of), f.rule, f.currency) for f in found if f.check in findings.HOLDING}


def test_no_real_day_is_held_and_few_are_unusual():
    found = judge(real(calendar.FIRST_DAY, date.max))
    assert holds(found) == set()
    large = {(f.as_of, f.currency) for f in found if f.rule == "large_move"}
    assert 1 < len({day for day, _ in large}) / 28 < 3
    assert (date(2015, 1, 15), "CHF") in large


def test_seeded_corruptions_are_held():
    shares = held_shares()
    assert min(shares[kind] for kind in ("x10", "x100", "stale copy")) >= 0.999
    assert min(shares["inversion"], shares["swap"]) >= 0.98
    assert min(shares["one rate 10% up"], shares["one rate 10% down"]) >= 0.9
    assert min(shares["one rate 20% up"], shares["one rate 20% down"]) >= 0.99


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
    assert {(day, found) for day, found, _ in holds(judge(raw))} == {("2024-03-13", rule)}


def test_a_day_without_usd_a_closed_day_and_a_future_day_are_never_acceptable():
    raw = real()
    saturday = raw[raw["as_of"] == DAY].assign(as_of=pd.Timestamp("2024-03-16"))
    raw = pd.concat([raw[~at(raw, "USD")], saturday], ignore_index=True)
    raw["fetched_at"] = pd.Timestamp("2024-04-29 21:59").as_unit("ns")
    found = [finding for finding in judge(raw) if finding.check != "unusual"]
    assert {(str(f.as_of), f.check, f.rule) for f in found} == {
        ("2024-03-13", "schema", "no_usd"),
        ("2024-03-16", "schema", "closed_day"),
        ("2024-04-30", "schema", "future_day"),
    }


def test_rates_in_another_base_under_the_euros_name_are_held():
    raw = real()
    day = raw["as_of"] == DAY
    raw.loc[day, "quote"] = (raw["quote"][day].astype(float) / 1.0939).round(4).astype(str)
    assert ("2024-03-13", "all_moved", "") in holds(judge(raw))


@pytest.mark.parametrize(("gone", "expected"), [(6, set()), (7, {"currencies_gone"})])
def test_more_than_a_fifth_of_the_currencies_may_not_go(gone, expected):
    raw = real()
    found = judge(raw.drop(raw.index[raw["as_of"] == DAY][-gone:]))
    assert {rule for _, rule, _ in holds(found)} == expected


def test_an_error_that_lasts_stays_held_and_the_good_day_after_it_is_no_jump():
    raw = real()
    bad = raw["as_of"].between("2024-03-04", "2024-03-15") & (raw["currency"] == "INR")
    raw.loc[bad, "quote"] = (raw["quote"][bad].astype(float) * 100).round(2).astype(str)
    expected = calendar.open_days(date(2024, 3, 4), date(2024, 3, 15))
    assert holds(judge(raw)) == {(str(day), "jump", "INR") for day in expected}


@pytest.mark.parametrize("lacking", [5, 6, 45])
@pytest.mark.parametrize("whole_days", [True, False])
@pytest.mark.parametrize(("quote", "held"), [("9060", True), ("300", True), ("90.6", False)])
def test_a_rate_is_judged_across_any_gap(lacking, whole_days, quote, held):
    raw = real(last=DAY.date())
    raw.loc[at(raw, "INR"), "quote"] = quote
    gap = raw["as_of"].dt.date.isin(calendar.open_days_before(DAY.date(), lacking))
    assert bool(holds(judge(raw[~(gap & (whole_days | (raw["currency"] == "INR")))]))) == held


def test_a_summary_keeps_outside_text_as_text():
    raw = real()
    raw.loc[at(raw, "INR"), "quote"] = "![x](http://h/) <b> @all \x1b[2J"
    summary = findings.summarize([f for f in judge(raw) if f.check == "schema"]).splitlines()[0]
    assert summary.startswith("2024-03-13 INR = ")
    assert not set("![]<>@\x1b") & set(summary)
