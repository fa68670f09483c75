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
from fx_assets.portfolio.book_backtest import OURS
from fx_assets.progress import Show
from fx_assets.rates import no_fixings
from fx_assets.settings import Settings
from fx_assets.warehouse.published import reading

# Two years: about five breaches of the 99% figure are expected in it.
PAST_FIXINGS = 500


def render(settings: Settings, risk: Risk, show: Show) -> str:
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
        past=_past(settings, risk, show),
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return f"<table>{line('th', header)}{''.join(line('td', row) for row in rows)}</table>"


def _image(svg: bytes, description: str) -> str:
    data = base64.b64encode(svg).decode()
    return f'<img alt="{description}" src="data:image/svg+xml;base64,{data}">'


def _past(settings: Settings, risk: Risk, show: Show) -> str:
    """The backtest, which a new home has too, and the bands of the currencies held."""
    with reading(settings.home) as con:
        rates = forecast_tables.model_rates(con, risk.base).loc[: pd.Timestamp(risk.as_of)]
        stored = forecast_tables.made(con, risk.base, risk.as_of)
        skipped = no_fixings.days(con)
    book = assessment.foreign_part({p.currency: p.amount for p in risk.by_currency}, risk.base)
    days = pd.DatetimeIndex(rates.index)
    first_year = days[:TRAINING_FIXINGS][-1].year + 1
    days = days[days.year >= first_year][-PAST_FIXINGS:]
    try:
        if days.empty:
            raise FxError("Too few years of rates are stored to test the past.")
        past, made = assessment.look_back(rates, book, risk.horizon, days, skipped, show)
    except FxError as error:
        return f"<p>{escape(str(error))}</p>"
    show("Drawing the page")
    scores, scored = past.scores().loc[OURS], past.scored
    # Where a forecast was stored, the picture shows that one, as the figures above do.
    shown = pd.concat([made[made["as_of"] < pd.Timestamp(risk.as_of)], stored])
    overlap = " Periods overlap, so one bad week shows on many days." if risk.horizon > 1 else ""
    return f"""
        <p>Had these positions been held from {scored.index[0].date()} to {scored.index[-1].date()},
        the loss would have passed the 95% figure on {scores["over_var95_pct"]:.1f}% of
        {len(scored)} fixings, where 5% is expected, and the 99% figure on
        {scores["over_var99_pct"]:.1f}%, where 1% is expected. Each past figure comes from a model
        that was fitted on earlier years only.{overlap}</p>
        {_image(pictures.book_losses(past, risk.base), "Past losses against the value at risk")}
        <h2>The currencies inside their bands</h2>
        <p>Each band was forecast one fixing ahead. A rate should stay in the dark band on 9 days
        of 10, and in the light one on 49 of 50. A red dot fell outside both.</p>
        {_image(pictures.held_bands(rates, shown, risk.base, list(book)), "Rates in their bands")}
    """
