"""Files of rates as their publishers lay them out."""

import random
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

from fx_assets.calendar import month_end
from fx_assets.errors import UsageError
from fx_assets.sheets import rate_rows
from fx_assets_tests.sheets.test_ledger import workbook

LONG = "month,base,quote,rate"


def read(source, **options):
    return rate_rows.read(source, rate_rows.layout_of(options), 7)


@pytest.fixture
def rates(tmp_path):
    """The rows of a text whose lines are parted by |, each as 'EUR USD 1.08 03-01 03-31'."""

    def from_text(text, **options):
        (tmp_path / "in.csv").write_text(text.replace("|", "\n"))
        rows, from_text.said = read(tmp_path / "in.csv", **options)
        return [
            f"{row.base} {row.quote} {row.rate.normalize():f} {row.as_of:%m-%d}"
            + (f" {row.until:%m-%d}" if row.until else "")
            for row in rows
        ]

    return from_text


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("code,rate|EUR,1.08", "base=code quote=usd month=2024-03", "EUR USD 1.08 03-01 03-31"),
        ("EUR,1.2000|GBP,1.3", "base=1 quote=USD rate=2 month=2024-03", "EUR USD 1.2,GBP USD 1.3"),
        ("date,CCY,rate|2024-03-04,EUR,7.8", "base=CCY quote=CNH", "EUR CNH 7.8 03-04"),
        (
            "date,USD,JPY|2024-03-04,1.08,N/A|2024-03-05,,160",
            "base=EUR",
            "EUR USD 1.08,EUR JPY 160",
        ),
        ("Base,EUR|date,base,USD|2024-03-04,EUR,1.08|Source: a bank", "", "EUR USD 1.08 03-04"),
        ("c,n,Mar-24,01/04/2024|JPY,100,0.6,0.7", "base=c quote=USD units=n", "JPY USD 0.006,JPY"),
        (f"{LONG},n|2024-03,JPY,USD,0.5,100", "units=none", "JPY USD 0.5"),
        (f"{LONG}|2024M03,EUR,USD,1.5", "", "EUR USD 1.5 03-01 03-31"),
        (f"{LONG},n|2024-03,EUR,USD,1.5,1.00", "", "EUR USD 1.5"),
        (f"{LONG}|2024-03,EUR,USD,1.0812|2024-03,USD,EUR,0.9249", "", "EUR USD 1.0812"),
        (f"{LONG}|2024-03,EUR,USD,1.0812|2024-03,USD,EUR,0.9259", "", "EUR USD,USD EUR"),
        (f"{LONG}|2024-03,EUR,IDR,17000.123456789", "", "EUR IDR 17000.1234568 "),
        (f"{LONG}|2024.09,EUR,USD,1.5|2024.1,EUR,USD,2", "", "EUR,EUR USD 2 10-01 10-31"),
        (f"{LONG}|2024.10,EUR,USD,1.5|2024.1,EUR,USD,2", "", "EUR USD 1.5 10-01,EUR USD 2 01-01"),
        (
            f"{LONG}|2024-04,USD,EUR,0.9|2024-01,EUR,USD,1.1",
            "until=next",
            "USD EUR 0.9 04-01 04-30,EUR USD 1.1 01-01 03-31",
        ),
    ],
)
def test_a_layout_gives_its_rates(rates, text, options, rows):
    found = rates(text, **dict(option.split("=") for option in options.split()))
    starts = rows.split(",")
    assert [row[: len(start)] for row, start in zip(found, starts, strict=True)] == starts


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (f"{LONG},per|2024-03,JPY,USD,0.5,100", "", "'per'.* --units 5, .* --units none"),
        (f"{LONG},per|2024-03,JPY,USD,0.5,", "units=per", "line 2 '' is not a count"),
        (f"{LONG}|2024-03,EUR,EUR,1.1", "", "both EUR"),
        (f"{LONG}|2024-03,EUR,USD,0.00000000001", "", "would be rounded to 0"),
        (f"{LONG}|2024.1,EUR,USD,1.1", "", "may be January or October"),
        (f"{LONG}|2024-03,EUR,USD,1.1", "base=GBP", "the base EUR, and not GBP"),
        (f"{LONG}|2024-03,EUR,USD,1.1", "month=1 day=1", "either --month or --day"),
        ("code,rate|EUR,1.08", "base=1 quote=USD month=2024-13", "'2024-13' is not a month"),
        ("code,rate|EUR,1.08", "base=1 quote=USD", "--month YYYY-MM"),
        ("code,value|EUR,1.2000|GBP,1.3000", "base=1 quote=USD", "no column 'rate'"),
        ("c,2024-03-01,2024-03-02|EUR,1.1,1.2", "base=1 quote=USD", "no column 'rate'"),
        ("c,Q1 2024,Q2 2024|EUR,1.1,1.2", "base=1 quote=USD", "no column 'rate'"),
        (f"{LONG}|2024-Q2,EUR,USD,1.1", "", "'2024-Q2' is not a month"),
        ("date,USD|2024-03-04,3.9|date,EUR|2024-03-05,4.3", "quote=PLN", "'EUR' in line 3 under"),
        ("date,USD|2024-03-04,1.08", "", "either --quote, .* or --base"),
        ("date,100 JPY|2024-03-04,1.6", "base=EUR", "need --quote"),
        ("date,USD,JPY|2024-03-04,3.9,2.6|units,1,100", "quote=PLN", "'100' in line 3 under 'JPY'"),
        ("date,USD,JPY|2024-03-04,3.9,#REF!", "quote=PLN", "line 2 '#REF!' is not a rate"),
        ("date,USD|2024-03-04,3.9|,3.8", "quote=PLN", "line 3 there must be either"),
        ("c,2024-03,2024-04|Euro,1.1,1.2", "base=1 quote=USD", "line 2 'Euro' is not a three"),
    ],
)
def test_what_cannot_be_told_names_its_cause(rates, text, options, cause):
    with pytest.raises(UsageError, match=cause):
        rates(text, **dict(option.split("=") for option in options.split()))


def test_a_number_in_a_workbook_is_not_taken_for_january(tmp_path):
    rows = [["base", 2026.09, 2026.10], ["EUR", 1.1, 1.2]]
    found, _ = read(workbook(tmp_path / "in.xlsx", A=rows), quote="USD")
    assert [row.as_of for row in found] == [date(2026, 9, 1), date(2026, 10, 1)]


def test_a_wide_file_past_the_limit_is_refused():
    frame = pd.DataFrame({"day": "2024-03-04", "USD": [1.1] * 50_001, "GBP": 0.8})
    with pytest.raises(UsageError, match="100,000 rates"):
        read(frame, base="EUR")


def random_layouts(rng, months, units, values):
    """The same rates in USD, as rows, with currencies across, and with months across."""
    spelling = rng.choice(["%Y-%m", "%b %Y", "%m/%Y", "%Y-%m-%d"])
    name = {month: month.strftime(spelling) for month in months}
    long = [[name[m], code, units[code], rate] for (m, code), rate in values.items()]
    yield [["When", "Code", "Per", "Mid"], *long], {"month": 1, "base": 2, "units": 3, "rate": 4}
    header = ["Month", *(f"{units[code]} {code}" for code in units), "Table"]
    yield [header, *([name[m], *(values[m, c] for c in units), "A/7"] for m in months)], {}
    rows = [[code, units[code], *(values[m, code] for m in months)] for code in units]
    yield [["Code", "Per", *name.values()], *rows], {"base": "code", "units": "per"}


def test_every_layout_of_the_same_rates_reads_alike(tmp_path):
    for seed in range(25):
        rng = random.Random(seed)
        months = [date(2024, n, 1) for n in rng.sample(range(1, 13), rng.randint(1, 4))]
        codes = rng.sample(["EUR", "JPY", "GBP", "HUF", "ALL"], rng.randint(1, 4))
        units = {code: rng.choice([1, 1, 100]) for code in codes}
        values = {(m, c): rng.randrange(1001, 99999, 2) / 10**4 for m in months for c in codes}
        expected = {
            (month, code, "USD", Decimal(str(rate)) / units[code], month_end(month))
            for (month, code), rate in values.items()
        }
        for table, options in random_layouts(rng, months, units, values):
            text = "".join(";".join(map(str, row)).replace(".", ",") + "\n" for row in table)
            (tmp_path / "in.csv").write_text(f"Budget rates\n\n{text}")
            book = workbook(tmp_path / "in.xlsx", A=[["Budget rates"], *table])
            for source in (tmp_path / "in.csv", book, pd.DataFrame(table[1:], columns=table[0])):
                rows, _ = read(source, quote="USD", **options)
                assert {row[1:] for row in rows} == expected, (seed, source, options)
