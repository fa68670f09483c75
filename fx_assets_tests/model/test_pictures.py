from datetime import date
from io import BytesIO

import numpy as np
import pytest
from PIL import Image, ImageColor

from fx_assets.model import pictures
from fx_assets.model.drift import watch
from fx_assets.model.promotion import judge
from fx_assets.model.replay import replay

pytestmark = pytest.mark.filterwarnings("error")


def pixels_in(png, colour, below=0):
    assert len(png) < 50_000
    pixels = np.asarray(Image.open(BytesIO(png)).convert("RGB"), dtype=int)[below:]
    return (np.abs(pixels - ImageColor.getrgb(colour)).max(axis=2) < 12).sum()


@pytest.mark.parametrize("since", [date(2004, 1, 2), date(2020, 3, 20)])
def test_bands_and_signals_of_a_long_reign_and_of_its_first_day(usd, model_2004, since):
    rates = usd[:"2020-03-20"]
    forecasts = model_2004.forecast(rates, since)
    assert pixels_in(pictures.bands(rates, forecasts, "USD"), pictures.INNER_BAND) > 1000
    assert pixels_in(pictures.signals(watch(rates, forecasts, since)), pictures.BLUE) > 20


def test_nothing_to_draw(usd, model_2004):
    rates, since = usd[:0], date(2004, 1, 2)
    forecasts = model_2004.forecast(rates, since)
    empty = pictures.bands(rates, forecasts, "USD")
    assert pixels_in(empty, pictures.INNER_BAND) == 0
    # The title is in ink, so the grey is that of "No forecasts yet" below it.
    assert pixels_in(empty, pictures.GREY, below=50) > 50
    assert pixels_in(pictures.signals(watch(rates, forecasts, since)), pictures.BLUE) == 0
    assert pixels_in(pictures.holdout(judge(rates, model_2004, None)), pictures.BLUE) == 0


def test_holdout_and_replay(usd, model_2004):
    verdict = judge(usd[:"2004-01-02"], model_2004, None)
    assert pixels_in(pictures.holdout(verdict), pictures.BLUE) > 500
    replayed = pictures.replayed(replay(usd, date(2004, 1, 2), date(2004, 2, 2)))
    assert pixels_in(replayed, pictures.GREEN) > 10
