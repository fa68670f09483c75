"""The pictures on the page of a book, as SVG."""

from io import BytesIO

import pandas as pd
from matplotlib import rc_context
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from fx_assets.model.pictures import BLUE, GREY, INK, RED, band_figure, label, new_figure
from fx_assets.portfolio.book_backtest import BookRecord


def _svg(figure: Figure) -> bytes:
    out = BytesIO()
    # Without a fixed salt and date, the same figure would give other bytes each time.
    with rc_context({"svg.hashsalt": "fx-assets"}):
        figure.savefig(out, format="svg", bbox_inches="tight", metadata={"Date": None})
    return out.getvalue()


def held_bands(rates: pd.DataFrame, forecasts: pd.DataFrame, base: str, held: list[str]) -> bytes:
    """Each currency of a book inside the bands forecast for it."""
    return _svg(band_figure("", rates, forecasts, base, held))


def book_losses(past: BookRecord, base: str) -> bytes:
    """What a book lost after each fixing, under the value at risk that was given on it."""
    figures = past.figures
    figure, (panel,) = new_figure("", 1, 1, 4)
    days, loss = date2num(figures.index), figures["loss"].to_numpy()  # type: ignore[no-untyped-call]
    panel.vlines(days, 0, loss, color=GREY, linewidth=0.8, label="Loss (a gain is below zero)")
    panel.plot(days, figures["var95"].to_numpy(), color=BLUE, linewidth=1, label="95%")
    panel.plot(days, figures["var99"].to_numpy(), color=INK, linewidth=1, label="99%")
    over = loss > figures["var99"].to_numpy()
    panel.plot(days[over], loss[over], "o", color=RED, markersize=4, label="Over 99%")
    panel.yaxis.set_major_formatter("{x:,.12g}")
    panel.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=4, frameon=False, fontsize=8)
    label(panel, f"Loss and value at risk, in {base}", figures.index, 10)
    return _svg(figure)
