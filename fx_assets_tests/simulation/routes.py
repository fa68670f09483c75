"""Every way to get a figure out of a home, each compared with the reference."""

import csv
import json
from datetime import date
from decimal import Decimal

import pandas as pd
import pytest

import fx_assets
from fx_assets.errors import UsageError
from fx_assets_tests.simulation.reference import (
    DAY,
    IMPORTED,
    days,
    end_of,
    mean,
    money,
    month_of,
)
from fx_assets_tests.simulation.steps import BASES, ENTITIES
from fx_assets_tests.simulation.world import CODES

RULES = ["same-day", "previous-fixing", "month-end", "month-average", "year-average"]
FIRST = date(2022, 10, 1)
AMOUNT = Decimal("1234567.89")
CLOSE_COLUMNS = ["month", "base", "currency", "period", "rate", "base_per_unit"]
CLOSES = f"""SELECT '', {", ".join(CLOSE_COLUMNS)} FROM {{0}}fx_closes
    UNION ALL SELECT entity, {", ".join(CLOSE_COLUMNS)} FROM {{0}}fx_entity_closes"""


class Routes:
    def __init__(self, simulation, fx, sql, pg):
        self.simulation, self.fx, self.sql, self.pg = simulation, fx, sql, pg
        self.rng, self.folder = simulation.rng, simulation.folder

    @property
    def now(self):
        return self.simulation.books.now

    def codes(self, provider):
        return {
            None: ["EUR", *CODES["ECB"], *CODES["BDI"]],
            "ECB": ["EUR", *CODES["ECB"]],
            "NBP": ["PLN", *CODES["NBP"]],
            IMPORTED: sorted(self.now.imports.codes()),
        }[provider]

    def choices(self):
        """Each provider with each currency that books may be kept in."""
        return [(name, base) for name in BASES for base in BASES[name] if base in self.codes(name)]

    def closed_choices(self):
        """The same for the books that have a close, with their entity if they have one."""
        books = self.simulation.books
        closes = [close for close in books.closes.values() if not close.entity]
        closes += filter(None, map(books.last_close, ENTITIES))
        return [
            (c.provider, c.base, c.entity) for c in closes if (c.provider, c.base) in self.choices()
        ]

    def compare_one(self):
        route = self.rng.choice([self.convert, self.macros, self.python, self.exports, self.closes])
        choice = self.rng.choice(self.choices())
        if self.rng.random() < 0.4:
            closed = self.rng.choice(self.closed_choices() or [(*choice, None)])
            self.convert_file(*closed, self.rng.choice(RULES))
        else:
            route(*choice)

    def compare_all(self):
        for choice in self.choices():
            for route in (self.convert, self.macros, self.python, self.exports):
                route(*choice)
        of_entities = [choice for choice in self.closed_choices() if choice[2]]
        for choice in [*((*each, None) for each in self.choices()), *of_entities]:
            for rule in RULES:
                self.convert_file(*choice, rule)
        self.closes()

    def lines(self, provider, base):
        """Every currency on every day of the simulation."""
        every_day = days(FIRST, self.simulation.world.today)
        return [(code, day) for code in self.codes(provider) if code != base for day in every_day]

    def compare(self, route, provider, base, lines, found):
        expected = [
            money(AMOUNT, self.now.rate(provider, code, base, d), base) for code, d in lines
        ]
        same(f"{route} of {provider} to {base}", lines, found, expected)

    def convert(self, provider, base):
        code, day = self.rng.choice(self.lines(provider, base))
        expected = money(AMOUNT, self.now.rate(provider, code, base, day), base)
        line = f"convert {AMOUNT} {code} {base} --on {day} --json {named(provider)}"
        said = self.fx(line, code=1 if expected is None else 0)
        assert expected is None or Decimal(json.loads(said.out)["money"]) == expected, line

    def _query(self, function, provider, base, lines):
        values = ", ".join(f"({n}, '{code}', DATE '{day}')" for n, (code, day) in enumerate(lines))
        key = f"'{provider}'" if provider else "NULL"
        return f"""SELECT {function}({AMOUNT}, code, '{base}', day, provider := {key})
            FROM (VALUES {values}) lines(n, code, day) ORDER BY n"""

    def macros(self, provider, base):
        lines = self.lines(provider, base)
        found = [row[0] for row in self.sql(self._query("fx_money", provider, base, lines))]
        self.compare("fx_money", provider, base, lines, found)
        found = [row[0] for row in self.sql(self._query("fx_convert", provider, base, lines))]
        rates = [self.now.rate(provider, code, base, day) for code, day in lines]
        same("fx_convert", lines, found, [near(r and r * float(AMOUNT)) for r in rates])

    def python(self, provider, base):
        lines = self.lines(provider, base)
        frame = pd.DataFrame(lines, columns=["currency", "day"]).assign(amount=AMOUNT)
        try:
            found = list(fx_assets.convert(frame, to=base, exact=True, provider=provider))
        except UsageError:
            found = [None] * len(lines)
        self.compare("Python", provider, base, lines, found)

    def convert_file(self, provider, base, entity, rule):
        books, lines = self.simulation.books, self.lines(provider, base)
        if rule not in RULES[:2]:
            starts = {date(2022, 12, 1), date(2023, 1, 1)}
            lines = [(c, d) for c, d in lines if d in starts or (d.day == 1 and rule != RULES[-1])]
        closed = [end_of(month) for month, _ in books.closes] or [FIRST]
        revalue_on = self.rng.choice(closed) - self.rng.randint(-2, 3) * DAY
        revalue_on = min(revalue_on, self.simulation.world.today)
        rates = [books.ledger_rate(provider, code, base, day, rule, entity) for code, day in lines]
        later = {
            code: books.ledger_rate(provider, code, base, revalue_on, RULES[0], entity)
            for code in self.codes(provider)
            if code != base
        }
        expected = [
            (money(AMOUNT, rate, base), money(AMOUNT, later[code], base))
            for rate, (code, _) in zip(rates, lines, strict=True)
        ]
        ledger, out = self.folder / "in.csv", self.folder / "out.csv"
        ledger.write_text(
            "amount,currency,day\n" + "".join(f"{AMOUNT},{c},{d}\n" for c, d in lines)
        )
        whose = f"--entity {entity}" if entity else f"--to {base} {named(provider)}"
        options = f"{whose} --rule {rule} --revalue-on {revalue_on}"
        code = 1 if any(None in pair for pair in expected) else 0
        self.fx(f"convert-file {ledger} {out} {options}", code=code)
        found = [(number(row["converted"]), number(row["revalued"])) for row in read(out)]
        same(f"convert-file {options}", lines, found, expected)

    def exports(self, provider, base):
        out, today = self.folder / "export.csv", self.simulation.world.today
        options = f"--base {base} --from {FIRST} --to {today} {named(provider)}"
        # Unlike a conversion, these tables have only fixings, and no legal rate.
        lines = [(c, d) for c, d in self.lines(provider, base) if c != "HRK" or d.year == 2022]
        if not any(self.now.rate(provider, base, code, day) for code, day in lines):
            return
        self.fx(f"export daily {out} {options}")
        daily = {(row["currency"], row["day"]): float(row["rate"]) for row in read(out)}
        expected = [near(self.now.rate(provider, base, code, day)) for code, day in lines]
        same(f"export daily {options}", lines, [daily.get((c, str(d))) for c, d in lines], expected)
        self.fx(f"export monthly {out} {options}")
        means = {(r["currency"], r["month"]): r["avg_rate"] for r in read(out) if r["avg_rate"]}
        self.monthly(f"export monthly {options}", provider, base, lines, means)

    def monthly(self, route, provider, base, lines, means):
        months = sorted({(code, month_of(day)) for code, day in lines})
        series = (self.now.series(provider, base, code, m, end_of(m)) for code, m in months)
        expected = [near(mean([rate for rate in rates if rate])) for rates in series]
        found = [means.get((code, str(month))) for code, month in months]
        same(route, months, [mean and float(mean) for mean in found], expected)

    def closes(self, *_):
        self._closes("The tables of closes", self.sql(CLOSES.format("")))
        rows, out = [], self.folder / "closes.csv"
        for entity in dict.fromkeys(c.entity for c in self.simulation.books.closes.values()):
            self.fx(f"export closes {out}", *(["--entity", entity] if entity else []))
            rows += [[row.get("entity", ""), *map(row.get, CLOSE_COLUMNS)] for row in read(out)]
        self._closes("export closes", rows)

    def _closes(self, route, rows):
        found = {
            (entity, str(month), base, code, period): (float(rate), float(inverse))
            for entity, month, base, code, period, rate, inverse in rows
            if code != base
        }
        expected = {
            (close.entity or "", str(close.month), close.base, code, period): tuple(
                map(near, rates)
            )
            for close in self.simulation.books.closes.values()
            for code in {*self.codes(None), *close.rates.imports.codes()} - {close.base}
            for period, rates in close.figures(code).items()
        }
        keys = sorted({*found, *expected})
        same(route, keys, list(map(found.get, keys)), list(map(expected.get, keys)))

    def postgres(self):
        for provider, base in self.choices():
            lines = self.lines(provider, base)
            found = [row[0] for row in self.pg(self._query("fx.fx_money", provider, base, lines))]
            self.compare("Postgres", provider, base, lines, found)
        self._closes("Postgres's closes", self.pg(CLOSES.format("fx.")))
        rows = self.pg("SELECT currency, month::text, avg_rate FROM fx.fx_rates_monthly")
        lines = [(c, d) for c, d in self.lines(None, "USD") if c != "HRK" or d.year == 2022]
        self.monthly("Postgres's means", None, "USD", lines, {row[:2]: row[2] for row in rows})


def named(provider):
    return f"--provider {provider}" if provider else ""


def near(rate):
    return rate and pytest.approx(float(rate), rel=1e-13)


def number(text):
    return Decimal(text) if text else None


def read(path):
    with path.open() as file:
        return list(csv.DictReader(file))


def same(route, keys, found, expected):
    each = zip(keys, found, expected, strict=True)
    wrong = [f"{key}: {got}, not {right}" for key, got, right in each if got != right]
    assert not wrong, f"{route} has {len(wrong)} wrong figures, such as {wrong[:3]}"
