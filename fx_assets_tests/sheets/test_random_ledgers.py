"""Random ledgers in random local styles. A line is exact or has a problem, and is never wrong."""

import csv
import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fx_assets.errors import UsageError
from fx_assets.sheets import ledger
from fx_assets.sheets.dates import Order
from fx_assets.sheets.layout import Layout
from fx_assets.sheets.numbers import Mark, Side
from fx_assets_tests import exact
from fx_assets_tests.sheets.test_ledger import amounts, problems, read_file, workbook

SIGNS = {"EUR": "€", "USD": "US$", "GBP": "£", "CAD": "C$", "PLN": "zł", "CHF": "Fr."}
GROUPS = [("", "."), (",", "."), ("'", "."), ("", ","), (".", ","), (" ", ","), ("\u202f", ",")]
NEGATIVES = ["-{}", "\u2212{}", "{} -", "({})", "{} DR"]
DATES = {"%Y-%m-%d": None, "%d.%m.%Y": "dmy", "%m/%d/%Y": "mdy", "%d/%m/%y 09:30": "dmy"}
DATES |= {"%d %b %Y": None, "%Y%m%d": None, "unix": None}
PAYEES = ["Müller, Söhne", 'The "Sum" Ltd', "Total Freight", "Total", "  Taxi", "A;B", "two\nlines"]
NOTES = ["Prepared for review, figures before tax", "Page 2", "Totals follow", "E. & O. E."]
MARKS = [("Credit", "Debit"), ("H", "S"), ("BUY", "SELL"), ("Receivable", "Payable"), ("+", "-")]
# Each makes a line's cell from the random numbers, the style and the line's position.
EXTRAS = {
    "Document": lambda rng, style, n: str(1800000 + n),
    "Memo": lambda rng, style, n: rng.choice(["", "", "rent", "see 12", "INV-7"]),
    "Tax amount": lambda rng, style, n: f"{rng.randrange(50)}{style.point}{rng.randrange(10)}0",
    "Quantity": lambda rng, style, n: rng.choice(["1", "10", "100"]),
    "Status": lambda rng, style, n: rng.choice(["Open", "Paid", "Credit"]),
    "Entered": lambda rng, style, n: f"2024-03-{rng.randint(10, 28)}",
    "Foreign ref": lambda rng, style, n: "",
}


class Line(NamedTuple):
    amount: Decimal
    code: str
    day: date
    # Whether it was written so badly that a problem is the right result.
    is_spoiled: bool


class Style:
    def __init__(self, rng):
        self.rng = rng
        self.group, self.point = rng.choice(GROUPS)
        self.negative, self.dates = rng.choice(NEGATIVES), rng.choice(list(DATES))
        self.unit = rng.choice(["{figure}"] * 3 + ["{sign} {figure}", "{figure} {code}"])
        self.no_cents = rng.choice(["00", "-", "--"])
        self.ending = rng.choice([".csv"] * 4 + [".xlsx", ".parquet"])
        self.encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        self.columns = rng.sample(["payee", "date", "currency", "amount"], 4)
        if "code" in self.unit and rng.random() < 0.5:
            self.columns.remove("currency")

    def amount(self, value, code):
        if self.ending == ".xlsx" and self.unit == "{figure}" and self.rng.random() < 0.5:
            return float(value)
        whole, cents = f"{abs(value):,.2f}".split(".")
        figure = whole.replace(",", self.group) + self.point + cents.replace("00", self.no_cents)
        text = self.unit.format(figure=figure, sign=SIGNS[code], code=code)
        return self.negative.format(text) if value < 0 else text

    def day(self, day):
        if self.dates == "unix":
            return str(int(datetime(*day.timetuple()[:3], 23, 59, tzinfo=UTC).timestamp()))
        return day.strftime(self.dates)

    def write(self, path, rows):
        rows = [self.columns, *([row.get(name, "") for name in self.columns] for row in rows)]
        if self.ending == ".xlsx":
            return workbook(path, Ledger=[["Ledger 2024"], *rows])
        if self.ending == ".parquet":
            return pq.write_table(pa.table(list(zip(*rows[1:], strict=True)), rows[0]), path)
        quoting = self.rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        with path.open("w", encoding=self.encoding, newline="") as file:
            writer = csv.writer(file, delimiter=self.rng.choice(",;\t|"), quoting=quoting)
            return writer.writerows([["Ledger 2024"], *rows])


def random_ledger(seed, folder):
    """The file, its style, and for each row its Line, or None if it is no line."""
    rng = random.Random(seed)
    style, rows, truth = Style(rng), [], []
    for _ in range(rng.randint(1, 4)):
        code, subtotal = rng.choice(list(SIGNS)), 0
        for _ in range(rng.randint(1, 5)):
            cents = rng.randint(1, 10 ** rng.randint(1, 9)) * rng.choice([1, 1, -1, 100])
            value, day = Decimal(cents) / 100, date(2024, 1, 1) + timedelta(rng.randrange(366))
            row = {"payee": rng.choice(PAYEES), "date": style.day(day), "currency": code}
            row["amount"] = style.amount(value, code)
            faults = [
                {"date": ""},
                {"date": "31.31.2024"},
                {"amount": "1.2.3"},
                {"amount": "5 USd"},
            ]
            fault = rng.choice(faults) if subtotal and rng.random() < 0.1 else {}
            rows.append(row | fault)
            truth.append(Line(value, code, day, bool(fault)))
            subtotal += value
        label = rng.choice(["Total", f"{code} total", "Zwischensumme", "Total of the week"])
        total = {"currency": rng.choice([code, ""]), "amount": style.amount(subtotal, code)}
        others = [total | {rng.choice(["payee", "date"]): label}] if rng.random() < 0.7 else []
        others.append(rng.choice([{}, {style.columns[0]: rng.choice(NOTES)}]))
        rows += others
        truth += [None] * len(others)
    path = folder / f"ledger{style.ending}"
    style.write(path, rows)
    return path, style, truth


def test_each_line_is_exact_or_has_a_problem(tmp_path):
    exact_lines = unaided = 0
    for seed in range(250):
        path, style, truth = random_ledger(seed, tmp_path)
        options = {"encoding": style.encoding, "negative": Side.dr}
        try:
            book = read_file(path, **options)
            unaided += 1
        except UsageError as refusal:
            assert "--dates" in str(refusal) or "--decimal" in str(refusal), seed
            order = Order(DATES[style.dates] or "dmy")
            mark = Mark.point if style.point == "." else Mark.comma
            book = read_file(path, order=order, decimal=mark, **options)
        found, bad = amounts(book), problems(book)
        is_clean = not any(line and line.is_spoiled for line in truth)
        assert not (is_clean and bad), (seed, bad)
        assert not any(truth[len(found) :]), seed
        for row, (amount, line) in enumerate(zip(found, truth, strict=False)):
            if not line:
                assert amount is None, (seed, row)
            elif line.is_spoiled:
                assert row in bad and amount is None, (seed, row)
            else:
                assert (amount, book.currencies[row], book.days[row]) == line[:3], (seed, row)
                exact_lines += 1
    assert exact_lines > 1500 and unaided > 200


@pytest.mark.parametrize("seed", range(1000, 1006))
def test_the_command_gives_those_lines_their_exact_money(fx, history, tmp_path, seed):
    path, style, truth = random_ledger(seed, tmp_path)
    options = f"--encoding {style.encoding} --negative dr --dates {DATES[style.dates] or 'dmy'}"
    code = int(any(line and line.is_spoiled for line in truth))
    fx(f"convert-file --to JPY {options}", path, tmp_path / "out.parquet", code=code)
    found = pq.read_table(tmp_path / "out.parquet")["converted"].to_pylist()
    assert [money for money in found if money is not None] == [
        exact.money(line.amount, exact.rate(line.code, "JPY", exact.in_force(line.day)), "JPY")
        for line in truth
        if line and not line.is_spoiled
    ]


def random_export(seed, folder):
    """The file, its style, the options that give its signs, and each row's Line or None."""
    rng = random.Random(seed)
    style, rows, truth = Style(rng), [], []
    signs, (plus, minus) = rng.choice(["own", "side", "minus"]), rng.choice(MARKS)
    extras, nothing = rng.sample(list(EXTRAS), rng.randint(0, 4)), rng.choice(["", "0"])
    for name in extras + ([] if signs == "own" else [signs]):
        style.columns.insert(rng.randint(0, len(style.columns)), name)

    def cells(value, code):
        row = {"currency": code, "amount": style.amount(value, code)}
        if signs == "side":
            row |= {"amount": style.amount(abs(value), code), "side": minus if value < 0 else plus}
        elif signs == "minus" and value < 0:
            row |= {"amount": nothing, "minus": style.amount(-value, code)}
        elif signs == "minus":
            row |= {"minus": nothing}
        return row

    totals = rng.choice(["none", "below", "below", "above"])
    for _ in range(rng.randint(1, 4)):
        code, group, lines = rng.choice(list(SIGNS)), [], []
        for _ in range(rng.randint(1 if truth else 2, 5)):
            # Round amounts often equal a sum by chance. The first two have opposite signs.
            size = rng.choice([Decimal(rng.randint(1, 10**7)) / 100, rng.randint(1, 3) * 100])
            position = len(truth) + len(lines)
            value = size * ([1, -1][position] if position < 2 else rng.choice([1, 1, -1]))
            day = date(2024, 1, 1) + timedelta(rng.randrange(366))
            row = {name: EXTRAS[name](rng, style, position) for name in extras}
            row |= {"payee": f"Payee {rng.choice('ABC')}", "date": style.day(day)}
            group.append(row | cells(value, code))
            lines.append(Line(value, code, day, False))
        if totals != "none":
            place = len(lines) if totals == "below" else 0
            group.insert(place, cells(sum(line.amount for line in lines), code))
            lines.insert(place, None)
        rows += group
        truth += lines
    path = folder / f"export{style.ending}"
    style.write(path, rows)
    negative = f"{minus},dr" if signs == "side" else "dr"
    return path, style, ({} if signs == "own" else {signs: signs}, negative), truth


@pytest.mark.parametrize(("days", "seeds"), [("day", range(100)), ("due", range(100, 200))])
def test_a_sign_in_another_column_is_asked_about_and_a_harmless_column_is_not(
    tmp_path, days, seeds
):
    asked = unaided = 0
    for seed in seeds:
        path, style, (columns, negative), truth = random_export(seed, tmp_path)
        spelling = {
            "encoding": style.encoding,
            "order": Order(DATES[style.dates] or "dmy"),
            "decimal": Mark.point if style.point == "." else Mark.comma,
        }
        try:
            book = ledger.read(path, Layout(negative="dr", **spelling), days)
            unaided += 1
        except UsageError as refusal:
            assert columns and f"--{next(iter(columns))} " in str(refusal), (seed, refusal)
            book = ledger.read(path, Layout(columns, negative=negative, **spelling), days)
            asked += 1
        found = [(amount, book.currencies[row]) for row, amount in enumerate(amounts(book))]
        assert problems(book) == {}, seed
        assert found == [line[:2] if line else (None, None) for line in truth], seed
    assert asked > 50 and unaided > 20
