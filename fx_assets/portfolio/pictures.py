"""The pictures on the page of a book, as SVG."""

from io import BytesIO

import pandas as pd
from matplotlib import rc_context
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from fx_assets.model.pictures import BLUE, GREY, INK, RED, draw_bands, label, new_figure
from fx_assets.portfolio.book_backtest import BookRecord


def _svg(figure: Figure, box: str | None = None) -> bytes:
    out = BytesIO()
    # Without a fixed salt and date, the same figure would give other bytes each time.
    with rc_context({"svg.hashsalt": "fx-assets"}):
        figure.savefig(out, format="svg", bbox_inches=box, metadata={"Date": None})
    return out.getvalue()


def held_band(rates: pd.DataFrame, forecasts: pd.DataFrame, base: str, currency: str) -> bytes:
    """A picture for each currency, so that the page can set as many in a row as fit."""
    figure, (panel,) = new_figure("", 1, 1, 2.3, width=3.4)
    # Fitting the margins to the labels would draw each picture twice.
    figure.subplots_adjust(0.17, 0.17, 0.96, 0.88)
    draw_bands(panel, rates, forecasts, base, currency)
    return _svg(figure)


def book_losses(past: BookRecord, base: str, inches: float) -> bytes:
    """What a book lost after each fixing, under the value at risk that was given on it."""
    figures = past.figures
    figure, (panel,) = new_figure("", 1, 1, 4, inches)
    days, loss = date2num(figures.index), figures["loss"].to_numpy()  # type: ignore[no-untyped-call]
    panel.vlines(days, 0, loss, color=GREY, linewidth=0.8, label="Loss (a gain is below zero)")
    panel.plot(days, figures["var95"].to_numpy(), color=BLUE, linewidth=1, label="95%")
    panel.plot(days, figures["var99"].to_numpy(), color=INK, linewidth=1, label="99%")
    over = loss > figures["var99"].to_numpy()
    panel.plot(days[over], loss[over], "o", color=RED, markersize=4, label="Over 99%")
    panel.yaxis.set_major_formatter("{x:,.12g}")
    columns = 4 if inches > 6 else 2
    panel.legend(
        loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=columns, frameon=False, fontsize=8
    )
    label(panel, f"Loss and value at risk, in {base}", figures.index, round(inches) + 1)
    return _svg(figure, "tight")
