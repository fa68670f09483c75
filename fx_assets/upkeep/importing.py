"""From a user's file or frame to stored rates, in Python and without Dagster."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from fx_assets import remedies
from fx_assets.books import close_tables, closes
from fx_assets.errors import FxError, as_usage_error
from fx_assets.home import Home
from fx_assets.providers import parse_key
from fx_assets.rates import own_rates
from fx_assets.settings import load_settings
from fx_assets.sheets import rate_rows
from fx_assets.sheets.rate_spans import Row
from fx_assets.upkeep import repairs
from fx_assets.warehouse.provider_rates import OPEN_ROW_DAYS
from fx_assets.warehouse.published import FILE_NAME


def import_rates(
    rates: Any,
    name: str,
    reason: str | None = None,
    replace: bool = False,
    home: str | Path | None = None,
    **options: object,
) -> list[str]:
    """Store your own rates as the provider `name`, and return what the command would say.

    `rates` is a pandas or Polars frame, an Arrow table, or the path of a spreadsheet. `options` are
    those of the command, such as `quote="USD"` or `until="next"`. `home` defaults to FX_HOME.
    This starts no Dagster run, so an asset of your own may call it.
    """
    settings = load_settings()
    if home:
        settings = settings.model_copy(update={"home": Path(home).expanduser().resolve()})
    if not any((settings.home / part).exists() for part in ("warehouse", FILE_NAME)):
        raise FxError(f"There are no rates in {settings.home}. Check FX_HOME, or {remedies.SYNC}.")
    with as_usage_error("name"):
        key = parse_key(name)
    source = Path(rates).expanduser() if isinstance(rates, str | PathLike) else rates
    rows, notices = rate_rows.read(source, rate_rows.layout_of(options), OPEN_ROW_DAYS)
    return store(Home(settings), key, rows, reason, replace=replace) + notices


def store(
    home: Home, key: str, rows: Sequence[Row], reason: str | None, *, replace: bool
) -> list[str]:
    """Returns what to say, which includes the closed months whose rates this has changed."""
    repairs.restore(home)
    before = _changes_under_closes(home, key)
    remarks = own_rates.store(home, key, rows, reason, replace=replace)
    after = _changes_under_closes(home, key)
    revised = {close: found for close, found in after.items() if found != before.get(close)}
    return [*remarks, closes.describe(revised)] if revised else remarks


def _changes_under_closes(home: Home, key: str) -> dict[closes.Key, list[closes.Change]]:
    with home.warehouse.reading() as con:
        own = [close for close in close_tables.standing(con) if close.provider == key]
        return close_tables.changes(con, own)
