"""The model's pictures, as PNGs small enough to store in an event."""

from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, DayLocator, date2num
from matplotlib.figure import Figure
from PIL import Image

from fx_assets.model.drift import Drift

if TYPE_CHECKING:  # Some of these would bring in scikit-learn.
    from fx_assets.model.promotion import Verdict
    from fx_assets.model.replay import Replay

INK, BLUE, RED, GREEN, GREY = "#1f2933", "#2f6fb3", "#c8372d", "#23854f", "#8a939c"
INNER_BAND, OUTER_BAND = "#a9c8e8", "#dce9f6"
MOST_TRADED = ("EUR", "USD", "JPY", "GBP", "CNY", "CHF", "AUD", "CAD")
BAND_PANELS, BAND_COLUMNS = 6, 3
BAND_FIXINGS = 60
SIGNAL_FIXINGS = 500


def new_figure(
    title: str, rows: int, columns: int, height: float, width: float = 9
) -> tuple[Figure, list[Axes]]:
    # Margins are set by hand because a layout engine draws everything twice.
    figure = Figure(figsize=(width, height), dpi=100)
    figure.subplots_adjust(0.075, 0.5 / height, 0.975, 1 - 0.85 / height, 0.25, 0.55)
    if title:
        figure.text(0.012, 1 - 0.3 / height, title, size=11, weight="bold", color=INK)
    panels = [figure.add_subplot(rows, columns, n + 1) for n in range(rows * columns)]
    for panel in panels:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=8, color=GREY)
        panel.xaxis.get_offset_text().set_fontsize(8)
        panel.locator_params(axis="y", nbins=4)
    return figure, panels


def label(panel: Axes, title: str, days: pd.Index, ticks: int = 6) -> None:
    panel.set_title(title, loc="left", size=9, color=INK, y=1.0)
    if days.empty:
        panel.set_xticks([])
        return
    first, last = date2num([days[0], days[-1]])  # type: ignore[no-untyped-call]
    first = min(first, last - 4)
    panel.set_xlim(first - (last - first) / 50, last + (last - first) / 50)
    locator = (
        DayLocator(interval=2)  # type: ignore[no-untyped-call]
        if last - first < 10
        else AutoDateLocator(minticks=2, maxticks=ticks)  # type: ignore[no-untyped-call]
    )
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _say(panel: Axes, text: str) -> None:
    panel.set_axis_off()
    panel.text(0.5, 0.5, text, ha="center", color=GREY, transform=panel.transAxes)


def _png(figure: Figure) -> bytes:
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()  # type: ignore[no-untyped-call]
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    out = BytesIO()
    # A palette cuts the file to a third.
    image.quantize(64, Image.Quantize.MAXCOVERAGE).save(out, "PNG")
    return out.getvalue()


def _band_panel(panel: Axes, rate: "pd.Series[float]", made: pd.DataFrame) -> None:
    made = made.set_index(pd.DatetimeIndex(made["target_day"])).sort_index()
    days = rate.index.union(made.index[-1:])
    made, rate = made.reindex(days), rate.reindex(days)
    # Each band is a block around its target day, so that a lone one shows too.
    middle = date2num(days)  # type: ignore[no-untyped-call]
    edges = np.concatenate([[middle[0] - 0.5], (middle[1:] + middle[:-1]) / 2, [middle[-1] + 1]])
    for low, high, colour in (("q01", "q99", OUTER_BAND), ("q05", "q95", INNER_BAND)):
        lows, highs = (np.repeat(made[f"rate_{q}"].to_numpy(float), 2) for q in (low, high))
        panel.fill_between(np.repeat(edges, 2)[1:-1], lows, highs, color=colour, linewidth=0)
    panel.plot(middle, rate.to_numpy(), color=INK, linewidth=1)
    outside = ((rate < made["rate_q01"]) | (rate > made["rate_q99"])).to_numpy()
    panel.plot(middle[outside], rate.to_numpy()[outside], "o", color=RED, markersize=4)
    panel.ticklabel_format(axis="y", useOffset=False)


def bands(rates: pd.DataFrame, forecasts: pd.DataFrame, base: str) -> bytes:
    """The most traded currencies' recent rates, inside the bands forecast for them."""
    title = "Rates in their 5-95% (dark) and 1-99% (light) bands; a red dot fell outside both"
    if forecasts.empty or rates.empty:
        figure, (panel,) = new_figure(title, 1, 1, 2)
        _say(panel, "No forecasts yet")
        return _png(figure)
    newest = forecasts[forecasts["as_of"] == forecasts["as_of"].max()]
    live = sorted(set(newest["currency"]) & set(rates.columns))
    shown = list(dict.fromkeys([c for c in MOST_TRADED if c in live] + live))[:BAND_PANELS]
    rows = -(-len(shown) // BAND_COLUMNS) or 1
    figure, panels = new_figure(title, rows, min(len(shown), BAND_COLUMNS) or 1, 1 + 2 * rows)
    for panel, currency in zip(panels, shown, strict=False):
        draw_bands(panel, rates, forecasts, base, currency)
    for panel in panels[len(shown) :]:
        panel.set_axis_off()
    return _png(figure)


def draw_bands(
    panel: Axes, rates: pd.DataFrame, forecasts: pd.DataFrame, base: str, currency: str
) -> None:
    last = pd.DatetimeIndex([forecasts["target_day"].max()])
    recent = rates[currency][rates.index <= last[0]]
    recent = recent.tail(min(BAND_FIXINGS, forecasts["as_of"].nunique() + BAND_FIXINGS // 4))
    _band_panel(panel, recent, forecasts[forecasts["currency"] == currency])
    label(panel, f"{currency} per {base}", recent.index.union(last), ticks=5)


def signals(drift: Drift) -> bytes:
    """Each drift signal against its threshold."""
    recent = drift.signals.tail(SIGNAL_FIXINGS)
    figure, panels = new_figure(
        "Drift signals; a red dot over the dashed line is an alarm", 2, 2, 4.6
    )
    for panel, (signal, threshold) in zip(panels, drift.thresholds.items(), strict=True):
        level = recent[signal]
        panel.axhline(threshold, color=RED, linestyle="--", linewidth=1)
        top = level.to_numpy().max(initial=threshold)
        panel.set_ylim(-0.05 * top, 1.15 * top)
        if len(level):
            panel.plot(level, color=BLUE, linewidth=1, marker="o", markersize=3, markevery=[-1])
            alarmed = [pd.Timestamp(alarm.day) for alarm in drift.alarms if alarm.signal == signal]
            panel.plot(level[level.index.isin(alarmed)], "o", color=RED, markersize=5)
        state = f"{drift.levels[signal]:.2f} of {threshold:g}" if len(level) else "no fixing yet"
        lasts = ", drift lasts" if signal in drift.lasting else ""
        label(panel, f"{signal[0].upper()}{signal[1:]}: {state}{lasts}", recent.index)
    return _png(figure)


def _lead(panel: Axes, loss: "pd.Series[float]", rival: "pd.Series[float]") -> None:
    """The running loss saved, scaled so that it ends at the gain in percent."""
    lead = 100 * (rival - loss).cumsum() / rival.sum()
    panel.axhline(0, color=GREY, linewidth=1)
    panel.plot(lead, color=BLUE)
    panel.set_ylim(1.1 * min(lead.min(), -0.1), 1.1 * max(lead.max(), 0.1))


def holdout(verdict: "Verdict") -> bytes:
    """Challenger against champion, or against RiskMetrics if it is the first model."""
    losses = verdict.losses
    rival, name = (
        ("champion", "champion") if "champion" in losses else ("riskmetrics", "RiskMetrics")
    )
    title = f"Challenger against {name}: {'promoted' if verdict.promoted else 'not promoted'}"
    if not verdict.scores:
        figure, (panel,) = new_figure(title, 1, 1, 2)
        _say(panel, "Too few unseen fixings to judge on")
        return _png(figure)
    figure, (daily, lead) = new_figure(title, 2, 1, 4.8)
    daily.plot(losses[rival], color=GREY, linewidth=2, label=name)
    daily.plot(losses["challenger"], color=BLUE, linewidth=1, label="challenger")
    daily.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=2, frameon=False, fontsize=8)
    label(daily, "Daily band loss on the holdout (lower is better)", losses.index, 8)
    _lead(lead, losses["challenger"], losses[rival])
    ending = f"ends at {verdict.scores['gain_pct']:+.2f}%, DM {verdict.scores['dm']:.2f}"
    label(lead, f"The challenger's running lead, in %: {ending}", losses.index, 8)
    return _png(figure)


def replayed(replay: "Replay") -> bytes:
    """When the loop alarmed, tried and promoted, and what that was worth."""
    losses = replay.losses
    figure, (events, lead) = new_figure(
        f"The retraining loop, replayed with the trainer {replay.trainer}", 2, 1, 4.8
    )
    figure.subplots_adjust(left=0.11)
    rows = {
        "promoted": ([a.as_of for a in replay.attempts if a.promoted], "^", GREEN),
        "kept": ([a.as_of for a in replay.attempts if not a.promoted], "o", GREY),
        "alarms": ([alarm.day for alarm in replay.alarms], "v", RED),
    }
    for row, (days, marker, colour) in enumerate(rows.values()):
        events.plot(pd.DatetimeIndex(days), [row] * len(days), marker, color=colour, markersize=5)
    events.set_yticks(range(len(rows)), [f"{name}: {len(row[0])}" for name, row in rows.items()])
    events.set_ylim(-0.5, len(rows) - 0.5)
    span = losses.index.insert(0, pd.Timestamp(replay.attempts[0].as_of))
    label(events, "Alarms and attempts", span, 12)
    _lead(lead, losses["loop"], losses["never_retrained"])
    ending = f"ends at {replay.gain_pct:+.2f}%"
    label(lead, f"Running lead over never retraining, in % of band loss: {ending}", span, 12)
    return _png(figure)
