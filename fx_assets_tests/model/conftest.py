import pytest

from fx_assets.model.promotion import train_challenger
from fx_assets_tests.model.markets import ecb


@pytest.fixture(scope="session")
def usd():
    return ecb()


@pytest.fixture(scope="session")
def model_2004(usd):
    """The first model of a home that began on 2004-01-02."""
    return train_challenger(usd[:"2004-01-02"])


@pytest.fixture(scope="session")
def model_2020(usd):
    return train_challenger(usd[:"2020-03-20"])
