"""The words and the table in which a book's risk is shown, in the terminal and on the page."""

from fx_assets.portfolio.assessment import Risk

MEASURES = {
    "var95": ("Value at risk, 95%", "A larger loss comes once in 20 times."),
    "var99": ("Value at risk, 99%", "A larger loss comes once in 100 times."),
    "es975": ("Expected shortfall, 97.5%", "The average of the worst 2.5% of outcomes."),
}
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
    return (
        f"Values and shares of the loss are in {risk.base}. A negative amount is owed, "
        "and a negative share offsets the loss on the others."
    )


def _column(parts: list[float], decimals: int) -> list[str]:
    """The parts and their total. The largest takes the rounding error, so that they add up."""
    rounded, total = [round(part, decimals) for part in parts], round(sum(parts), decimals)
    rounded[parts.index(max(parts, key=abs))] += total - sum(rounded)
    return [f"{amount:z,.{decimals}f}" for amount in (*rounded, total)]


def shares_table(risk: Risk) -> tuple[list[str], list[tuple[str, ...]]]:
    held, decimals = risk.by_currency, _decimals(risk.var95 or risk.value)

    def column(name: str) -> list[str]:
        return _column([getattr(position, name) for position in held], decimals)

    percent = [100 * position.var99 / (risk.var99 or 1) for position in held]
    columns = {
        "Currency": [*(position.currency for position in held), "Total"],
        "Amount": [*(f"{position.amount:z,.{decimals}f}" for position in held), ""],
        "Value": column("value"),
        "VaR 95%": column("var95"),
        "VaR 99%": column("var99"),
        "ES 97.5%": column("es975"),
        "Of VaR 99%": [f"{share}%" for share in _column(percent, 0)],
    }
    return list(columns), list(zip(*columns.values(), strict=True))
