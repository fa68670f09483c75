"""A book's risk as one HTML page that needs nothing else."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

from fx_assets.errors import FxError
from fx_assets.portfolio import pictures, track_record, wording
from fx_assets.portfolio.assessment import Risk
from fx_assets.portfolio.book import Book
from fx_assets.portfolio.book_backtest import OURS, Verdict
from fx_assets.progress import Show
from fx_assets.settings import Settings

# In characters.
CELL_PADDING = 2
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


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    titles = [escape(title) for title in header]
    lines = ["".join(f"<th>{title}</th>" for title in titles)]
    for row in rows:
        cells = zip(titles, map(escape, row), strict=True)
        lines.append("".join(f'<td data-title="{title}">{cell}</td>' for title, cell in cells))
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    # The style sheet reads the table's width in characters from this size, which no text has.
    width = sum(max(map(len, column)) + CELL_PADDING for column in zip(header, *rows, strict=True))
    return f'<div class="shares" style="font-size: {width}px"><table>{body}</table></div>'


def _image(svg: bytes, description: str, kind: str = "") -> str:
    data = base64.b64encode(svg).decode()
    return f'<img class="{kind}" alt="{description}" src="data:image/svg+xml;base64,{data}">'


def _months(risk: Risk) -> str:
    if not risk.by_month:
        return ""
    table = _table(*wording.months_table(risk))
    return f"<h2>When it falls due</h2><p>{wording.MONTHS_NOTE}</p>{table}"


def _past(settings: Settings, book: Book, risk: Risk, show: Show) -> str:
    """The champion's record with this book, and the bands of the currencies held."""
    try:
        found = track_record.of_champion(settings, book, risk, show)
    except FxError as error:
        return f'<p class="verdict">There is no verdict.</p><p>{escape(str(error))}</p>'
    show("Drawing the page")
    past = found.past
    scores, scored = past.scores().loc[OURS], past.scored
    held = [position.currency for position in risk.by_currency if position.currency != risk.base]
    overlap = ""
    if past.horizon > 1:
        overlap = f"""One bad week shows on many days, as the periods overlap. The number of
            separate ones is {past.periods}."""
    bands = "".join(
        _image(
            pictures.held_band(found.rates, found.forecasts, risk.base, code),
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
        {scores["over_var99_pct"]:.1f}%, where 1% is expected. {escape(found.source)} {overlap}</p>
        {"".join(losses)}
        <h2>The currencies inside their bands</h2>
        <p>Each band was forecast one fixing ahead. A rate should stay in the dark band on 9 days
        of 10, and in the light one on 49 of 50. A red dot fell outside both.</p>
        <div class="bands">{bands}</div>
    """
