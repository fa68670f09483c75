"""An MLflow model folder that stands alone: weights, code, signature, example and requirements."""

import hashlib
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema

from fx_assets.model.estimator import RiskModel
from fx_assets.model.registry import model_file
from fx_assets.model.registry.serving import WEIGHTS
from fx_assets.model.scores import QUANTILES

PACKAGE = Path(__file__).parents[2]
SHIPPED = (
    "errors.py",
    "rates/calendar.py",
    "model/returns.py",
    "model/scores.py",
    "model/features.py",
    "model/estimator.py",
    "model/registry/model_file.py",
)
REQUIREMENTS = ("mlflow", "holidays", "numpy", "pandas", "scikit-learn", "scipy", "skops")
EXAMPLE_FIXINGS, EXAMPLE_CURRENCIES = 80, 3


def _ship_code(folder: Path) -> Path:
    """Copy the model's code under a name of its own.

    MLflow puts it first on `sys.path`, where under our name it would hide an installed fx_assets,
    or be hidden by one that is already imported.
    """
    sources = {name: (PACKAGE / name).read_text(encoding="utf-8") for name in SHIPPED}
    digest = hashlib.sha256("".join(sources.values()).encode()).hexdigest()
    package = folder / f"fx_risk_{digest[:8]}"
    for name, source in sources.items():
        path = package / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (path.parent / "__init__.py").touch()
        path.write_text(source.replace("from fx_assets.", f"from {package.name}."), "utf-8")
    return package


def _signature() -> ModelSignature:
    day, currency = ColSpec("datetime", "as_of"), ColSpec("string", "currency")
    numbers = ["sigma", *QUANTILES, *(f"rate_{name}" for name in QUANTILES)]
    bands = [ColSpec("double", name) for name in numbers]
    return ModelSignature(
        inputs=Schema([day, currency, ColSpec("double", "rate")]),
        outputs=Schema([day, ColSpec("datetime", "target_day"), currency, *bands]),
    )


def _example(rates: pd.DataFrame) -> pd.DataFrame:
    recent = rates.tail(EXAMPLE_FIXINGS)
    recent = recent[recent.count().nlargest(EXAMPLE_CURRENCIES).index]
    rows = recent.reset_index(names="as_of").melt("as_of", var_name="currency", value_name="rate")
    return rows.dropna().reset_index(drop=True)


def save(model: RiskModel, base: str, rates: pd.DataFrame, scratch: Path) -> Path:
    """Write the folder inside `scratch`, and return it."""
    code, weights = _ship_code(scratch), scratch / Path(WEIGHTS).name
    model_file.write(model, base, weights)
    mlflow.pyfunc.save_model(
        str(scratch / "model"),
        loader_module=f"{code.name}.model.registry.model_file",
        data_path=str(weights),
        code_paths=[str(code)],
        signature=_signature(),
        input_example=_example(rates),
        pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
        metadata={"base": base},
    )
    return scratch / "model"
