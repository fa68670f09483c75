"""What the model sees. Every feature is a ratio, so that one model serves all currencies."""

import numpy as np

from fx_assets.model.returns import Floats, Mask, Returns, ewma


def unit(returns: Returns) -> Floats:
    """The size of return in which features and targets are measured."""
    return returns.size(21)


def features(returns: Returns, wanted: Mask) -> Floats:
    """A row for each wanted day and currency, in the order of `np.nonzero(wanted)`."""
    size = unit(returns)
    signed = np.clip(returns.pct / size, -6, 6)
    trend = ewma(signed, 21)
    days, targets = (d.to_numpy("datetime64[D]") for d in (returns.days, returns.target_days))
    own = [
        *(np.log(returns.size(k) / size) for k in (2, 5, 63, 250)),
        np.log(returns.riskmetrics() / size),
        np.log(returns.rms(250) / returns.size(250)),
        ewma(signed, 5),
        trend,
        np.abs(trend),
    ]
    daily = [
        (targets - days).astype(int) > 2,
        np.log(np.maximum(np.busday_count(days, targets), 1)),
        returns.target_days.weekday >= 3,
    ]
    rows = np.nonzero(wanted)[0]
    return np.column_stack([x[wanted] for x in own] + [x[rows] for x in daily])
