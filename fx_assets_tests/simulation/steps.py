"""The steps of the simulation. Each is taken by the product and by the reference."""

import shutil
from collections import Counter
from contextlib import contextmanager, nullcontext, suppress
from copy import deepcopy
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import count
from unittest.mock import patch

from fx_assets import calendar, providers
from fx_assets.books import month_end
from fx_assets.delivery import transfer
from fx_assets.errors import DeliveryError, FxError, SourceError
from fx_assets.home import Home
from fx_assets.rates import decisions, healths, loading, own_rates, planning
from fx_assets.settings import Settings
from fx_assets.sheets.rate_rows import Row
from fx_assets.warehouse.store import Warehouse
from fx_assets_tests.simulation.reference import (
    DAY,
    IMPORTED,
    Books,
    Feed,
    Rates,
    days,
    end_of,
    month_of,
    months_back,
)
from fx_assets_tests.simulation.world import CODES, EXPECTED, FIRST, START, World

WEIGHTS = {
    "days_pass": 10,
    "wrong_answer": 4,
    "late_answer": 3,
    "absent_rate": 2,
    "arrival": 2,
    "revision": 6,
    "correction": 1,
    "accept": 3,
    "no_fixing": 2,
    "import_rates": 6,
    "close": 9,
    "reopen": 3,
    "backup": 1,
    "restore": 1,
    "deliver": 2,
}
BASES = {None: ["GBP", "EUR"], "ECB": ["GBP"], "NBP": ["PLN", "GBP"], IMPORTED: ["USD", "GBP"]}
ENTITIES = ["Alfa", "Beta", "Gamma"]
PAIRS = {"EUR/USD": 1.07, "GBP/USD": 1.21, "USD/VES": 10, "EUR/GBP": 0.88, "USD/CHF": 0.93}
_ANY_DAY = date.min, date.max


class Simulation:
    def __init__(self, rng, server, folder, monkeypatch):
        self.rng, self.folder, self.world = rng, folder, World(rng, server)
        self.books = Books(Rates(*(Feed(EXPECTED[name]) for name in CODES)))
        # How often each step did something, and the errors that someone has accepted.
        self.done, self.accepted = Counter(), set()
        self.saved, self.delivered, self.was_restored = None, set(), False
        self._ticks = count()
        monkeypatch.setattr(calendar, "now", self._now)
        monkeypatch.setenv("FX_EXTRA_CURRENCIES", ",".join(CODES["BDI"]))
        monkeypatch.setenv("FX_OFFICIAL_RATES", f"NBP:{','.join(CODES['NBP'])}")
        self.home = Home(Settings())
        with self._publishing_once():
            self._fetch_again(CODES, FIRST, START)

    @contextmanager
    def _publishing_once(self):
        """Nothing reads fx.duckdb within a step, so all that ask to publish share one time."""
        with patch.object(Warehouse, "publish") as publish:
            yield
        if publish.called:
            self.home.warehouse.publish()

    def _now(self):
        evening = datetime.combine(self.world.today, time(23), calendar.FRANKFURT)
        return evening + timedelta(milliseconds=next(self._ticks))

    def take(self, name):
        """Returns whether the step found anything to do."""
        with nullcontext() if name == "deliver" else self._publishing_once():
            has_acted = getattr(self, name)() is not False
        self.done[name] += has_acted
        return has_acted

    def feed(self, name):
        now = self.books.now
        return {"ECB": now.ecb, "BDI": now.extra, "NBP": now.bank}[name]

    def _record(self, what):
        self.books.records.add((what, next(self._ticks)))

    def _load(self, name, span=None):
        """What `sync` does for one provider or, with a span, `sync --from`."""
        provider = providers.find(name)
        source = "ecb" if name == "ECB" else provider.sources[0].name
        again = bool(span)
        if not again:
            known = FIRST, self.world.today
            ask = planning.to_ask_now(healths.of(self.home, provider), known, source)
            span = (min(ask), max(ask)) if ask else None
        if span:
            with suppress(SourceError):
                loading.fetch(self.home, provider, span, source, lambda _: None, refetch=again)
        loading.publish(self.home, provider, _ANY_DAY)

    def _sync(self, names=CODES):
        self.world.serve()
        for name in names:
            self._load(name)
        self._receive()

    def _fetch_again(self, names, first, last):
        self.world.serve()
        for name in names:
            self._load(name, (first, last))
        # A day that the ECB now has opens the way for its extra currencies.
        self._sync(["BDI"] if "ECB" in names else [])

    def _receive(self):
        for name in CODES:
            for day in self.world.published(name):
                if name == "BDI" and not self.feed("ECB").rates.get(day):
                    continue
                errors = self.world.errors_of(name, day)
                wrong = {code for code in errors if errors[code] not in self.accepted}
                if self.feed(name).receive(day, self.world.per_home(name, day), wrong):
                    self._record("revision")

    def _a_day(self, some_days):
        """The edges of a month are where features meet, so they are taken more often."""
        some_days = sorted(some_days)
        edges = [d for d in some_days if d.day <= 2 or (end_of(d) - d).days <= 2]
        return self.rng.choice(edges if edges and self.rng.random() < 0.6 else some_days)

    def days_pass(self):
        self.world.today += self.rng.choice([1, 1, 2, 3, 5, 8]) * DAY
        self._sync()

    def wrong_answer(self):
        name, world = self.rng.choice(["ECB", "BDI", "NBP", "NBP", "NBP"]), self.world
        first, luck = self._a_day(world.coming(name, 6)), self.rng.random()
        if name == "NBP" and luck < 0.25:
            world.freeze(self.rng.randint(1, 5))
        elif name == "BDI" and luck < 0.4:
            world.redenominate()
        elif luck > 0.8:
            # A stored day gets a wrong revision.
            day = self._a_day(world.published(name)[-40:-3])
            if world.spoil(name, [day]):
                self._fetch_again([name], day, day)
        else:
            lasting = [day for day in world.coming(name, 12) if day >= first]
            world.spoil(name, lasting[: self.rng.randint(1, 6)])
        self.days_pass()

    def late_answer(self):
        name = self.rng.choice(["ECB", "BDI", "NBP", "NBP"])
        self.world.withhold(name, self._a_day(self.world.coming(name, 5)))
        self.days_pass()

    def absent_rate(self):
        name = self.rng.choice(["BDI", "NBP"])
        coming = self.world.coming(name, 23)
        self.world.omit(name, max(day for day in coming if day.month == coming[0].month))
        self.days_pass()

    def _overdue(self, names):
        today = self.world.today
        return [(n, day) for n in names for day in sorted(self.world.withheld[n]) if day <= today]

    def arrival(self):
        """A day that is not there after 100 days never comes."""
        late = [(n, day) for n, day in self._overdue(CODES) if (self.world.today - day).days < 90]
        if not late:
            return False
        name, day = self.rng.choice(late)
        self.world.withheld[name].remove(day)
        return self.days_pass()

    def revision(self):
        closed = sorted(self.books.closes)
        name = self.rng.choice(["ECB", "ECB", "BDI", "NBP"])
        recent = self.world.published(name)[-60:]
        if closed and self.rng.random() < 0.7:
            month, _ = self.rng.choice(closed)
            recent = [day for day in self.world.published(name) if month_of(day) == month]
        if not (free := [day for day in recent if self.world.is_free(name, day)]):
            return False
        day = self._a_day(free)
        self.world.revise(name, day)
        return self._fetch_again([name], day, day)

    def correction(self):
        """A frozen feed is left, since what it has repeated would look like a new freeze."""
        errors = [
            (name, day)
            for name in CODES
            for day, (_, codes) in self.world.errors[name].items()
            if day <= self.world.today and codes != set(CODES["NBP"])
        ]
        if not errors:
            return False
        name, day = self.rng.choice(errors)
        mended = self.world.correct(name, day)
        return self._fetch_again([name], min(mended), min(max(mended), self.world.today))

    def accept(self):
        held = {}
        for name in CODES:
            for day, codes in sorted(self.feed(name).held.items()):
                for code in sorted(codes):
                    number = self.world.errors_of(name, day)[code]
                    held.setdefault(number, []).append((name, day, code))
        if not held:
            return False
        number = self.rng.choice(sorted(held))
        name, day, code = self.rng.choice(held[number])
        if code == "EGP":
            name, day, code = held[number][0]
        if code == "AED" and not any(d > day for d in self.feed(name).days_with(code)):
            # The right rate after an accepted jump would be a jump itself.
            return False
        if name == "ECB":
            decisions.accept(self.home, day, "Checked")
        else:
            named = providers.find(name) if name == "NBP" else None
            decisions.accept_rate(self.home, day, None if named else code, "Checked", named)
        self.accepted.add(number)
        self._record("acceptance")
        return self._sync([name, "BDI"] if name == "ECB" else [name])

    def no_fixing(self):
        open_days = [(n, d) for n, d in self._overdue(["ECB", "NBP"]) if self.feed(n).is_open(d)]
        if not open_days:
            return False
        name, day = self.rng.choice(open_days)
        decisions.record_no_fixing(self.home, day, "Nothing came", providers.find(name))
        self.feed(name).no_fixings.add(day)
        return self._record("no fixing")

    def _rows(self, pair, month):
        base, quote = pair.split("/")
        last, style = (
            end_of(month),
            self.rng.choice(["month", "month", "weekdays", "weeks", "part"]),
        )
        spans = {
            "month": [(month, last)],
            "weekdays": [(day, None) for day in days(month, last) if day.weekday() < 5],
            "weeks": [(day, None) for day in days(month, last) if day.weekday() == 2],
            "part": [(month, month + self.rng.randint(5, 25) * DAY)],
        }[style]
        rows, level = [], PAIRS.get(pair, 1.1)
        for number, (day, until) in enumerate(spans):
            if quote == "VES" and number in (1, 2):
                level *= self.rng.choice([2.5, 2.5, 2.5, 6])
            rate = Decimal(f"{level * self.rng.uniform(0.98, 1.02):.4f}")
            rows.append(Row(number + 2, day, base, quote, rate, until))
        return rows

    def import_rates(self):
        imports, rng = self.books.now.imports, self.rng
        month = months_back(month_of(self.world.today), rng.choice([0, 1, 1, 2]))
        pairs = rng.sample(sorted(PAIRS), rng.randint(1, 3))
        is_slip, replace = rng.random() < 0.1, rng.random() < 0.1
        rows = [row for pair in pairs + ["CHF/UDS"] * is_slip for row in self._rows(pair, month)]
        exact = [(r.as_of, r.base, r.quote, Fraction(r.rate), r.until) for r in rows]
        before, untouched = dict(imports.rows), deepcopy(imports)
        should_load = not is_slip and imports.add(exact, replace)
        try:
            options = {"replace": True} if replace else {}
            own_rates.store(self.home, IMPORTED, rows, None, **options)
        except FxError as error:
            # Near parity, an invented rate may be rightly taken for its inverse.
            if "looks inverted" in str(error):
                vars(imports).update(vars(untouched))
                return False
            assert not should_load, f"The import was refused: {error}"
            return False
        assert should_load, "An import with a slip or an overlap has loaded"
        if any(imports.rows.get(key) != row for key, row in before.items()):
            self._record("revision")
        return self.books.records.update(imports.rows.items())

    def close(self):
        month = months_back(month_of(self.world.today), self.rng.choice([0, 1, 1, 1, 1, 2]))
        provider = self.rng.choice([None, None, "ECB", "NBP", "NBP", IMPORTED, IMPORTED])
        base = self.rng.choice(BASES[provider])
        entity = self.rng.choice([None, None, *ENTITIES])
        if (month, entity or base) in self.books.closes:
            return False
        reason = self.rng.choice([None, None, "It will not come"])
        year_starts = self.rng.choice([None, 7, month.month])
        if self.books.last_close(entity):
            provider = provider or "default"
            if self.rng.random() < 0.6:
                base = provider = year_starts = None
        return self._close(month, base, year_starts, False, reason, provider, entity)

    def reopen(self):
        if not self.books.closes:
            return False
        close = self.books.closes[self.rng.choice(sorted(self.books.closes))]
        others = [name or "default" for name in BASES if close.base in BASES[name]]
        provider = self.rng.choice([None, None, self.rng.choice(others)])
        base = close.base
        if close.entity and not provider:
            base = self.rng.choice([None, None, *BASES[close.provider]])
        return self._close(close.month, base, None, True, "Revised", provider, close.entity)

    def _close(self, month, base, year_starts, reopen, reason, provider, entity):
        key = provider and provider.upper()
        request = month_end.Request(month, base, year_starts, reopen, reason, key, entity)
        draft = self.books.draft(month, base, provider, year_starts, entity)
        must_refuse, may_refuse = self._obstacles(draft, request)
        try:
            month_end.close(self.home, request)
        except FxError as error:
            assert must_refuse or may_refuse, f"{request} was refused: {error}"
            return False
        assert not must_refuse, f"{request} has closed, although {must_refuse}"
        self.books.closes[month, entity or base] = draft
        self.done["close of an entity"] += bool(entity)
        return self._record("close")

    def _obstacles(self, draft, request):
        """Why the close must be refused, and whether it may wait for something unsettled."""
        rates, provider, last = draft.rates, draft.provider, end_of(draft.month)
        span = days(draft.first_day("year"), last)
        if last > self.world.today:
            return "the month is not over", True
        before = self.books.last_close(draft.entity)
        if before and before.terms != draft.terms and not request.reason:
            return "the entity has other terms", True
        if provider == IMPORTED:
            named = sorted(rates.imports.codes() - {draft.base})
            pairs = {pair for pair, _ in rates.imports.rows}
            for day in days(draft.month, last):
                if not any(rates.imports.leg(*pair, day) for pair in pairs):
                    return f"no row holds on {day}", True
            unsettled = False
        else:
            feed = rates.bank if provider == "NBP" else rates.ecb
            needed = [day for day in span if feed.is_open(day)]
            for day in needed:
                if day not in feed.rates or (provider != "NBP" and feed.held[day]):
                    return f"{day} is missing or held", True
            name = {None: "BDI", "NBP": "NBP"}.get(provider)
            named = sorted(set(CODES.get(name, ())) - {draft.base})
            unsettled = name and not all(self.feed(name).is_settled(d, CODES[name]) for d in needed)
        if not any("closing" in draft.figures(code) for code in {*named, "USD"} - {draft.base}):
            return "the base has no closing rate", True
        standing = self.books.closes.get((draft.month, draft.entity or draft.base))
        for code in filter(draft.lacks, named):
            if not request.reason or (standing and "closing" in standing.figures(code)):
                return f"{code} has no closing rate", True
        return None, unsettled

    def backup(self):
        shutil.rmtree(self.folder / "backup", ignore_errors=True)
        shutil.copytree(self.home.settings.home, self.folder / "backup")
        self.saved = deepcopy((self.books, self.accepted))

    def restore(self):
        if not self.saved:
            return False
        shutil.rmtree(self.home.settings.home)
        shutil.copytree(self.folder / "backup", self.home.settings.home)
        self.books, self.accepted = deepcopy(self.saved)
        self.was_restored = True
        return self._fetch_again(CODES, FIRST, self.world.today)

    def deliver(self):
        lost = self.delivered - self.books.records
        try:
            transfer.deliver(self.home, lambda _: None)
            assert not lost, f"The delivery has undone {lost}"
        except DeliveryError as error:
            assert self.was_restored, f"The delivery was refused: {error}"
            self.done["refused delivery"] += 1
            transfer.deliver(self.home, lambda _: None, overwrite=True)
        self.delivered, self.was_restored = set(self.books.records), False
