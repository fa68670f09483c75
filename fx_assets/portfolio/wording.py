"""The words and the table in which a book's risk is shown, in the terminal and on the page."""

from collections.abc import Sequence

from fx_assets.portfolio.assessment import Month, Position, Risk

MEASURES = {
    "var95": ("Value at risk, 95%", "A larger loss comes once in 20 times."),
    "var99": ("Value at risk, 99%", "A larger loss comes once in 100 times."),
    "es975": ("Expected shortfall, 97.5%", "The average of the worst 2.5% of outcomes."),
}
MONTHS_NOTE = (
    "Each line is at risk until its day, or until the horizon if that comes first. The shares add "
    "up to the book's figures. 'Alone' is what a month risks without the others."
)
# From here on, cents say nothing about an estimate.
WHOLE_UNITS_FROM = 1000


def _decimals(amount: float) -> int:
    return 0 if abs(amount) >= WHOLE_UNITS_FROM else 2


def money(amount: float) -> str:
    return f"{amount:z,.{_decimals(amount)}f}"


def question(risk: Risk) -> str:
    fixings = "1 fixing" if risk.horizon == 1 else f"{risk.horizon} fixings"
    return f"What the book may lose by {risk.until} ({fixings})"


def provenance(risk: Risk) -> str:
    return (
        f"The book's net value is {money(risk.value)} {risk.base} at the ECB's fixing of "
        f"{risk.as_of}. The figures are from model version {risk.model_version}."
    )


def shares_note(risk: Risk) -> str:
    note = (
        f"Values and shares of the loss are in {risk.base}. A negative amount is owed, "
        "and a negative share offsets the loss on the others."
    )
    for position in risk.by_currency:
        if round(position.amount, 2) == 0 and round(position.var99, 2) != 0:
            note += (
                f" {position.currency} nets to zero and still has risk, because its lines fall "
                "due on different days and its rate can move in between."
            )
    return note


def _column(parts: list[float], decimals: int) -> list[str]:
    """The parts and their total. The largest takes the rounding error, so that they add up."""
    rounded, total = [round(part, decimals) for part in parts], round(sum(parts), decimals)
    rounded[parts.index(max(parts, key=abs))] += total - sum(rounded)
    return [f"{amount:z,.{decimals}f}" for amount in (*rounded, total)]


def _figures(risk: Risk, parts: Sequence[Position | Month]) -> dict[str, list[str]]:
    decimals = _decimals(risk.var95 or risk.value)
    titles = {"Value": "value", "VaR 95%": "var95", "VaR 99%": "var99", "ES 97.5%": "es975"}
    percent = [100 * part.var99 / (risk.var99 or 1) for part in parts]
    return {
        title: _column([getattr(part, name) for part in parts], decimals)
        for title, name in titles.items()
    } | {"Of VaR 99%": [f"{share}%" for share in _column(percent, 0)]}


def shares_table(risk: Risk) -> tuple[list[str], list[tuple[str, ...]]]:
    held, decimals = risk.by_currency, _decimals(risk.var95 or risk.value)
    columns = {
        "Currency": [*(position.currency for position in held), "Total"],
        "Amount": [*(f"{position.amount:z,.{decimals}f}" for position in held), ""],
        **_figures(risk, held),
    }
    return list(columns), list(zip(*columns.values(), strict=True))


def _month_label(month: Month) -> str:
    if month.overdue_lines == month.lines:
        return f"{month.month} (overdue)"
    if month.overdue_lines:
        return f"{month.month} (partly overdue)"
    return month.month or "No date"


def months_table(risk: Risk) -> tuple[list[str], list[tuple[str, ...]]]:
    months, decimals = risk.by_month, _decimals(risk.var95 or risk.value)
    columns = {
        "Month due": [*map(_month_label, months), "Total"],
        **_figures(risk, months),
        "VaR 99% alone": [*(f"{month.var99_alone:z,.{decimals}f}" for month in months), ""],
    }
    return list(columns), list(zip(*columns.values(), strict=True))
