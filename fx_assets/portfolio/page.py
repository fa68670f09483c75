"""A book's risk as one HTML page that needs nothing else."""

import base64
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string import Template

import pandas as pd

from fx_assets.errors import FxError
from fx_assets.model import forecast_tables
from fx_assets.model.policy import TRAINING_FIXINGS
from fx_assets.portfolio import assessment, pictures, wording
from fx_assets.portfolio.assessment import Risk
from fx_assets.portfolio.book import Book, schedule
from fx_assets.portfolio.book_backtest import OURS, Verdict
from fx_assets.progress import Show
from fx_assets.settings import Settings
from fx_assets.warehouse.published import reading

# Two years: about five breaches of the 99% figure are expected in it.
PAST_FIXINGS = 500
# They touch this many calendar years. One fit serves them all, as retraining gains little.
PAST_YEARS = 3
# The columns that a phone has no room for.
WIDE_ONLY = ("Amount", "VaR 95%", "ES 97.5%")
VERDICTS = {
    Verdict.HELD: "The figures have held: losses passed them about as often as they should.",
    Verdict.TOO_LOW: "The figures have been too low: losses passed them more often than chance "
    "explains. Allow for more than they say.",
    Verdict.TOO_HIGH: "The figures have been too cautious: losses passed them less often than "
    "chance explains.",
    Verdict.TOO_FEW: "The past has too few periods of this length to say whether the figures hold.",
}


def render(settings: Settings, book: Book, risk: Risk, show: Show) -> str:
    figures = (
        f"<div><b>{wording.money(getattr(risk, name))} <small>{risk.base}</small></b>"
        f"<h3>{title}</h3><p>{meaning}</p></div>"
        for name, (title, meaning) in wording.MEASURES.items()
    )
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        as_of=risk.as_of,
        question=escape(wording.question(risk)),
        provenance=escape(wording.provenance(risk)),
        warnings="".join(f'<p class="warning">{escape(text)}</p>' for text in risk.warnings),
        figures="".join(figures),
        shares_note=escape(wording.shares_note(risk)),
        shares=_table(*wording.shares_table(risk)),
        months=_months(risk),
        past=_past(settings, book, risk, show),
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        kinds = ("wide" if title in WIDE_ONLY else "" for title in header)
        parts = zip(kinds, map(escape, cells), strict=True)
        return "<tr>" + "".join(f'<{tag} class="{k}">{c}</{tag}>' for k, c in parts) + "</tr>"

    body = line("th", header) + "".join(line("td", row) for row in rows)
    return f'<div class="shares"><table>{body}</table></div>'


def _image(svg: bytes, description: str, kind: str = "") -> str:
    data = base64.b64encode(svg).decode()
    return f'<img class="{kind}" alt="{description}" src="data:image/svg+xml;base64,{data}">'


def _months(risk: Risk) -> str:
    if not risk.by_month:
        return ""
    table = _table(*wording.months_table(risk))
    return f"<h2>When it falls due</h2><p>{wording.MONTHS_NOTE}</p>{table}"


def _past(settings: Settings, book: Book, risk: Risk, show: Show) -> str:
    """The backtest, which a new home has too, and the bands of the currencies held."""
    with reading(settings.home) as con:
        market = assessment.read_market(con, risk.base, book)
        stored = forecast_tables.made(con, risk.base, risk.as_of)
    as_of = pd.Timestamp(risk.as_of)
    plan = schedule(book, risk.horizon, risk.as_of, market.no_fixings)
    days = pd.DatetimeIndex(market.rates[:as_of].index)
    first_year = days[:TRAINING_FIXINGS][-1].year + 1
    days = days[days.year >= first_year][-PAST_FIXINGS:]
    try:
        if days.empty:
            raise FxError("Too few years of rates are stored to test the past.")
        past, made = assessment.look_back(market, plan, days, show, PAST_YEARS)
    except FxError as error:
        return f"<p>{escape(str(error))}</p>"
    show("Drawing the page")
    scores, scored = past.scores().loc[OURS], past.scored
    # Where a forecast was stored, the picture shows that one, as the figures above do.
    shown = pd.concat([made[made["as_of"] < as_of], stored[stored["as_of"] == as_of]])
    held = [position.currency for position in risk.by_currency if position.currency != risk.base]
    overlap = ""
    if past.horizon > 1:
        overlap = f"""One bad week shows on many days, as the periods overlap. The number of
            separate ones is {past.periods}."""
    bands = "".join(
        _image(
            pictures.held_band(market.quoted[:as_of], shown, risk.base, code),
            f"{code} in its bands",
        )
        for code in held
    )
    losses = (
        _image(pictures.book_losses(past, risk.base, inches), "Past losses against the VaR", kind)
        for kind, inches in (("wide", 9), ("narrow", 4))
    )
    return f"""
        <p class="verdict">{VERDICTS[past.verdict]}</p>
        <p>Had these positions been held from {scored.index[0].date()} to {scored.index[-1].date()},
        the loss would have passed the 95% figure on {scores["over_var95_pct"]:.1f}% of
        {len(scored)} fixings, where 5% is expected, and the 99% figure on
        {scores["over_var99_pct"]:.1f}%, where 1% is expected. Each past figure comes from the
        built-in model, fitted on earlier years only. {overlap}</p>
        {"".join(losses)}
        <h2>The currencies inside their bands</h2>
        <p>Each band was forecast one fixing ahead. A rate should stay in the dark band on 9 days
        of 10, and in the light one on 49 of 50. A red dot fell outside both.</p>
        <div class="bands">{bands}</div>
    """
