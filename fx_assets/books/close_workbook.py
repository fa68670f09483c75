"""The workbook of a closed month, laid out for an auditor: results first, then their evidence."""

from collections.abc import Mapping, Sequence, Set
from datetime import date
from pathlib import Path

from fx_assets import calendar, remedies
from fx_assets.books import periods
from fx_assets.books.closes import Close, Key
from fx_assets.books.periods import PERIODS, Fixing
from fx_assets.errors import UsageError
from fx_assets.providers import ECB, FILE, PROVIDERS, Provider, find
from fx_assets.sheets import target, workbook, xlsx_file
from fx_assets.sheets.table import Cell
from fx_assets.sheets.workbook import Page

Rows = Sequence[Sequence[Cell]]

# The second has more decimals because a rupiah is worth 0.00005 pounds.
PER_BASE, IN_BASE = "#,##0.000000", "#,##0.0000000000"
RECORDS = {
    "Revisions": (
        "Changes to the stored fixings of the fiscal year to date. Those after the close are not "
        "in its figures.",
        ("Day", "Currency", "Old, {}", "New, {}", "Old source", "New source"),
        "Revised (UTC)",
    ),
    "Held rates": (
        "Rates of the fiscal year to date that a quality rule holds. No figure has them.",
        ("Day", "Currency", "Held rate", "Rule", "Why"),
        "Held (UTC)",
    ),
    "Acceptances": (
        "What a person released or did without, in the fiscal year to date.",
        ("Day", "Reason", "Rules"),
        "Accepted (UTC)",
    ),
    "Days without a fixing": (
        "Open days on which, as a person recorded, {} published nothing.",
        ("Day", "Reason"),
        "Recorded (UTC)",
    ),
}


def require_own(path: Path, keys: Sequence[Key]) -> None:
    """Raise if writing here would replace anything but a workbook of one of these closes."""
    is_free = not path.exists() or not path.stat().st_size
    if not is_free and xlsx_file.first_cell(path) not in map(_title, keys):
        raise UsageError(
            f"{path} exists, and is not the workbook of {keys[0]}. Nothing was closed or written. "
            f"Move that file away, or name another with {remedies.option('out')}."
        )


def _title(key: Key) -> str:
    """A workbook is known by this, also one that an earlier release wrote."""
    whose = f", for {key.entity}" if key.entity else ""
    return f"Exchange rates for {key.month:%B %Y}, in {key.base}{whose}"


def write(
    path: Path, versions: Sequence[Close], records: Mapping[str, Rows], late: Set[date]
) -> None:
    """`versions` ends with the close that stands. `records` has the rows for each of RECORDS.

    `late` has the days whose fixing came only after the close.
    """
    *earlier, close = versions
    with target.replacing(path) as draft, workbook.writing(draft) as book:
        _period_rates(book.page("Period rates"), close)
        _daily_fixings(book.page("Daily fixings"), close)
        for name, (explanation, header, when) in RECORDS.items():
            rows = [
                (*row, "before" if row[-1] <= close.closed_at else "after") for row in records[name]
            ]
            page = book.page(name)
            page.title(name, explanation.format(_publisher(close)))
            header = tuple(cell.format("rate" if close.has_pairs else "per EUR") for cell in header)
            _table(page, (*header, when, "Before or after the close"), rows)
        if from_a_file := _file_rates(close):
            page = book.page("Rates from a file")
            page.title("Rates from a file", "No other source had given these rates at the close.")
            _table(page, ("Day", "Currency", "Per EUR"), [fixing[:3] for fixing in from_a_file])
        if earlier:
            _earlier_closes(book.page("Earlier closes"), earlier)
        _method(book.page("Method"), close, late)


def _table(
    page: Page, header: Sequence[str], rows: Rows, formats: Mapping[int, str] | None = None
) -> None:
    page.table(
        header, list(zip(*rows or [["None"] + [""] * (len(header) - 1)], strict=True)), formats
    )


def _publisher(close: Close) -> str:
    provider = find(close.provider or ECB.name)
    return provider.title if provider else f"the imported rates {close.provider}"


def _other_providers(close: Close) -> list[Provider]:
    names = {fixing.provider for fixing in close.fixings} - {close.provider}
    return [each for each in PROVIDERS if each.name in names - {ECB.name}]


def _file_rates(close: Close) -> list[Fixing]:
    return [fixing for fixing in close.fixings if fixing.provider == FILE.name]


def _provider_notes(close: Close) -> list[str]:
    notes = []
    for provider in _other_providers(close):
        caveat = " It calls its rates indicative, not official." if provider.is_indicative else ""
        notes.append(
            f"The provider {provider.name} is {provider.title}, read through Frankfurter.{caveat} "
            "A held rate is left out, and no mean spans a change of unit."
        )
    if _file_rates(close):
        notes.append(
            f"The provider '{FILE.name}' marks figures that use a rate which was loaded from a "
            "file, and which no other source had given. The sheet 'Rates from a file' lists them."
        )
    return notes


def _period_rates(page: Page, close: Close) -> None:
    base, starts = close.base, periods.starts(close.month, close.year_start.month)
    sources = [
        f"{each.title} where the provider is {each.name}" for each in _other_providers(close)
    ]
    if _file_rates(close):
        sources.append(f"a loaded file where the provider is '{FILE.name}'")
    main = f"{_publisher(close)} ({close.provider})" if close.has_pairs else "European Central Bank"
    credit = ", and ".join([main, *sources])
    page.title(
        _title(close.key),
        f"Closing is the fixing of {close.fixings[-1].as_of}. The others are means up to that day:",
        "Month from {month}, Quarter from {quarter} and Year from {year}.".format(**starts),
        f"'Per {base}' is units of the currency for 1 {base}. 'In {base}' is {base} for 1 unit.",
        f"Closed on {close.closed_at:%Y-%m-%d at %H:%M} UTC. Source: {credit}.",
    )
    names = [period.capitalize() for period in PERIODS]
    header = ["Currency", *(f"{name}\n{way} {base}" for way in ("per", "in") for name in names)]
    header += [*(f"{name}\nfixings" for name in names[1:]), "Provider", "Note"]
    found = {rate[:2]: rate for rate in close.rates}
    rows = []
    for code in sorted({rate.currency for rate in close.rates}):
        rates = [found.get((code, period)) for period in PERIODS]
        longest = [rate for rate in rates if rate][-1]
        rows.append(
            [
                code,
                *(rate and rate.rate for rate in rates),
                *(rate and rate.base_per_unit for rate in rates),
                *(rate.fixings if rate else 0 for rate in rates[1:]),
                longest.provider,
                longest.note,
            ]
        )
    _table(page, header, rows, dict(enumerate([PER_BASE] * 4 + [IN_BASE] * 4 + ["0"] * 3, 1)))


def _daily_fixings(page: Page, close: Close) -> None:
    what = "A column A/B has units of B for one A" if close.has_pairs else "Units per euro"
    page.title("Daily fixings", f"{what}, as they stood when the month was closed.")
    series = periods.by_currency(f._replace(currency=f.pair or f.currency) for f in close.fixings)
    codes = sorted(series, key=lambda code: (code != close.base, code))
    days = sorted({fixing.as_of for fixing in close.fixings})
    rates = [
        [series[code][day].figure if day in series[code] else None for day in days]
        for code in codes
    ]
    page.table(["Day", *codes], [days, *rates])


def _earlier_closes(page: Page, earlier: Sequence[Close]) -> None:
    page.title("Earlier closes", "The figures that stood until the month was reopened.")
    bases = {close.base for close in earlier}
    base = earlier[0].base if len(bases) == 1 else "base"
    header = ["Version", "Closed (UTC)", "Reopened (UTC)", "Currency", "Period"]
    rows = [
        (c.version, c.closed_at, c.reopened_at, *rate[:5], c.reopen_reason, c.base)
        for c in earlier
        for rate in c.rates
    ]
    header += [f"Per {base}", f"In {base}", "Fixings", "Reason for reopening", "Base"]
    _table(page, header, rows, {5: PER_BASE, 6: IN_BASE})


def _method(page: Page, close: Close, late: Set[date]) -> None:
    base, notes = close.base, _provider_notes(close)
    lacking = f"These came after the close, and are not in its figures: {calendar.describe(late)}."
    legal = " One that joined the euro goes on at its legal rate, with the provider EU."
    whose = f" for {close.entity}" if close.entity else ""
    page.title("Method")
    facts = {
        "Close": f"{close.month:%B %Y} in {base}{whose}, version {close.version}, closed on "
        f"{close.closed_at:%Y-%m-%d at %H:%M:%S} UTC. The fiscal year began on "
        f"{close.year_start}.",
        "Daily rate": f"A day's rate per {base} is the currency's fixing divided by that of "
        f"{base}, both from the sheet Daily fixings. Its rate in {base} is the reverse. "
        "Nothing is rounded; the cells show fewer digits than they hold.",
        "Closing rate": "The daily rate at the month's last fixing. A currency that was not "
        "quoted on that day has none.",
        "Means": "The simple mean of the daily rates over the period's fixings. Weekends and "
        "holidays have no fixing and no weight. Each direction is averaged on its own, so a "
        f"mean in {base} is not 1 divided by the mean per {base}.",
        "To check a mean": "On the sheet Daily fixings, divide the currency's column by the "
        f"column {base}, row by row, and average the rows of the period.",
        "Part periods": "A currency that began or ended inside a period is averaged over the "
        f"fixings that it has, and has a note.{'' if close.provider else legal}",
        "Later revisions": "They never change these figures. Only reopening the month does, "
        "which needs a reason and keeps the earlier figures.",
        **({"Later fixings": lacking} if late else {}),
        "Credit": "Source of the fixings: European Central Bank, euro foreign exchange "
        "reference rates, which it publishes free of charge and for information only. Cross "
        "rates and means are calculated by fx-assets, not by the ECB.",
        **({"Other providers": " ".join(notes)} if notes else {}),
        "Digest (SHA-256)": close.digest,
        "To check the digest": "Write a line such as 2024-03-28,GBP,0.855100 for each rate on "
        "the sheet Daily fixings, with six decimals and a line feed at its end. Sort the lines "
        "and take their SHA-256. The table fx_close_history has the same digest.",
    }
    page.facts(facts | (_named_method(close) if close.has_pairs else {}))


def _named_method(close: Close) -> dict[str, str]:
    """What differs for a close on a named provider's rates."""
    provider, base = find(close.provider), close.base
    origin = "read through Frankfurter" if provider else "which a person loaded from a file"
    caveat = " It calls its rates indicative." if provider and provider.is_indicative else ""
    days = "on which one of its rows begins, or one with a last day holds"
    return {
        "Daily rate": "The sheet Daily fixings has each pair in its published direction, all "
        f"against one currency. A day's rate per {base} is crossed through that one, and its rate "
        f"in {base} is the reverse. Nothing is rounded; the cells show fewer digits than they hold."
        + (
            ""
            if provider
            else f" A pair's fixing is a day {days}. A pair's own row comes before a cross."
        ),
        "Means": "The simple mean of the daily rates over the period's fixings. Each direction is "
        f"averaged on its own, so a mean in {base} is not 1 divided by the mean per {base}.",
        "To check a mean": "On the sheet Daily fixings, work out each row's daily rate, and "
        "average the rows of the period.",
        "Part periods": "A currency that began or ended inside a period is averaged over the "
        "fixings that it has, and has a note.",
        "Credit": f"Source of the fixings: {_publisher(close)}, {origin}.{caveat} No other "
        "provider's rate is used. Cross rates and means are calculated by fx-assets.",
        "To check the digest": "Write a line such as 2024-03-28,USD/PLN,3.9886000000 for each rate "
        "on the sheet Daily fixings, with ten decimals and a line feed at its end. Sort the lines "
        "and take their SHA-256. The table fx_close_history has the same digest.",
    }
