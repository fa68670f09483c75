"""Rates against another currency than the euro, computed from the ECB's digits."""

import pandas as pd

from fx_assets.rates.schemas import FX_RATES


def against_usd(validated: pd.DataFrame) -> pd.DataFrame:
    """The rows of fx_rates: each quote against the dollar, and a row for the euro itself."""
    euro = validated.drop_duplicates("as_of").assign(currency="EUR", rate_per_eur=1.0)
    rates = pd.concat([validated, euro]).sort_values(["as_of", "currency"], ignore_index=True)
    dollar = validated[validated["currency"].isin(["USD"])].set_index("as_of")["rate_per_eur"]
    usd = dollar.reindex(rates["as_of"]).to_numpy()
    crossed = rates.assign(
        rate=rates["rate_per_eur"] / usd, usd_per_unit=usd / rates["rate_per_eur"]
    )
    return crossed[list(FX_RATES.columns)]


def wide(rates: pd.DataFrame) -> pd.DataFrame:
    """A row for each fixing and a column for each currency, as the model reads them."""
    return rates.pivot(index="as_of", columns="currency", values="rate")
