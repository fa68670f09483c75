import os
import shutil
import subprocess

import pytest

from fx_assets.defs.instance import open_instance
from fx_assets.model.promotion import fit_before_holdout
from fx_assets.model.registry import Registry
from fx_assets_tests.model.markets import ecb
from fx_assets_tests.system.processes import BIN

FIRST_MODEL = "2004-01-02"


@pytest.fixture(scope="session")
def usd():
    return ecb()


@pytest.fixture(scope="session")
def model_2004(usd):
    """The first model of a home that began on 2004-01-02."""
    return fit_before_holdout(usd[:"2004-01-02"])


@pytest.fixture(scope="session")
def model_2020(usd):
    return fit_before_holdout(usd[:"2020-03-20"])


@pytest.fixture(scope="session")
def trained_original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained") / "home"
    kept = {k: v for k, v in os.environ.items() if not k.startswith(("FX_", "DAGSTER_", "MLFLOW_"))}
    environment = kept | {"FX_HOME": str(folder), "FX_UNTIL": FIRST_MODEL}
    subprocess.run([BIN / "fx-assets", "sync", "--offline"], env=environment, check=True)
    return folder


@pytest.fixture
def trained(trained_original, home, monkeypatch):
    """FX_HOME with five years of rates and a first model."""
    monkeypatch.setenv("FX_UNTIL", FIRST_MODEL)
    return shutil.copytree(trained_original, home)


@pytest.fixture
def instance(trained):
    with open_instance(trained) as opened:
        yield opened


@pytest.fixture
def mlflow(trained, monkeypatch):
    """It stands for MLflow's UI in another process, so it must leave no connection in this one."""
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")
    uri = Registry(trained / "mlflow", "USD").uri
    return MlflowClient(uri, uri)


@pytest.fixture
def sync(fx, monkeypatch):
    def to(day, *more, code=0):
        monkeypatch.setenv("FX_UNTIL", day)
        return fx("sync --offline", *more, code=code)

    return to
