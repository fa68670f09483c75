"""An MLflow model's folder: writing one that stands alone, and running the code of any."""

import ast
import hashlib
import re
import shutil
import sys
import warnings
import weakref
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from importlib.metadata import version
from pathlib import Path
from pickle import UnpicklingError
from tempfile import mkdtemp
from types import ModuleType
from typing import TYPE_CHECKING, Any
from zipfile import BadZipFile

import mlflow.pyfunc
import pandas as pd
from mlflow.models import Model, ModelSignature
from mlflow.pyfunc.model import PythonModel
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from yaml import YAMLError

from fx_assets.errors import FxError
from fx_assets.model import forecaster
from fx_assets.model.forecaster import LostModelError, PyfuncModel, UnusableModelError
from fx_assets.model.registry.defaults import our_defaults
from fx_assets.model.returns import long
from fx_assets.model.scores import QUANTILES
from fx_assets.user_code import describe

if TYPE_CHECKING:
    from fx_assets.model.estimator import RiskModel

PACKAGE = Path(__file__).parents[2]
ENTRY_POINT = "model.registry.model_file"
REQUIREMENTS = ("mlflow", "holidays", "numpy", "pandas", "scikit-learn", "scipy", "skops")
EXAMPLE_FIXINGS, EXAMPLE_CURRENCIES = 80, 3
# What reading a file raises if that is cut short or altered.
DAMAGE = (BadZipFile, zlib.error, EOFError, UnpicklingError, YAMLError)
_DAY, _CURRENCY = ColSpec("datetime", "as_of"), ColSpec("string", "currency")
_RATES = Schema([_DAY, _CURRENCY, ColSpec("double", "rate")])
_NO_FIXINGS = ParamSpec(forecaster.NO_FIXINGS, "string", [], shape=(-1,))


@contextmanager
def without_advice() -> Iterator[None]:
    """MLflow advises two ways to get a signature, and a user's model needs neither."""
    show = warnings.showwarning

    def show_others(message: Warning | str, *where: Any) -> None:
        if "Add type hints" not in str(message):
            show(message, *where)

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        # A filter would not do for the other, as MLflow puts one of its own first.
        warnings.showwarning = show_others  # type: ignore[assignment]
        yield


class ModelFolder:
    """A temporary folder for one model, which lasts as long as the model that is loaded from it."""

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="fx-model-")).resolve() / "model"
        weakref.finalize(self, shutil.rmtree, self.path.parent, ignore_errors=True)
        self._modules: dict[str, ModuleType] = {}
        self._search_path: list[str] = []

    def save(self, model: "RiskModel", base: str, rates: pd.DataFrame) -> None:
        """Weights, code, signature, example and requirements."""
        from fx_assets.model.registry import model_file

        code, weights = _ship_code(self.path.parent), self.path.with_name("model.skops")
        model_file.write(model, base, weights)
        _require_portable(weights)
        with self._own_modules():
            mlflow.pyfunc.save_model(
                str(self.path),
                loader_module=f"{code.name}.{ENTRY_POINT}",
                data_path=str(weights),
                code_paths=[str(code)],
                signature=_signature(),
                input_example=_example(rates),
                pip_requirements=[f"{name}=={version(name)}" for name in REQUIREMENTS],
                metadata={"base": base},
            )

    @our_defaults()
    def save_python_model(self, model: PythonModel, requirements: list[str]) -> None:
        """A user's model is called for one day at a time, so it is not offered `since`."""
        signature = ModelSignature(_RATES, params=ParamSchema([_NO_FIXINGS]))
        mlflow.pyfunc.save_model(
            str(self.path), python_model=model, signature=signature, pip_requirements=requirements
        )

    def load(self, name: str, trained_to: date, *, is_builtin: bool) -> PyfuncModel:
        try:
            flavor = Model.load(self.path / "MLmodel").flavors.get("python_function", {})
            for part in filter(None, map(flavor.get, ("code", "data"))):
                (self.path / part).stat()
            with self._own_modules(), without_advice():
                loaded = mlflow.pyfunc.load_model(str(self.path), suppress_warnings=True)
        except (Exception, SystemExit) as error:
            raise self._unloadable(name, error) from None

        def predict(rows: pd.DataFrame, params: dict[str, Any]) -> object:
            with self._own_modules():
                return loaded.predict(rows, params or None)

        schema = loaded.metadata.get_params_schema()
        parameters = {spec.name for spec in schema.params} if schema else set()
        return PyfuncModel(name, trained_to, predict, parameters, is_builtin)

    def _unloadable(self, name: str, error: BaseException) -> UnusableModelError:
        lacks_a_file = isinstance(error, FileNotFoundError) and self._holds(error.filename)
        if lacks_a_file or not (self.path / "MLmodel").exists():
            return LostModelError(f"The files of {name} are missing.")
        if isinstance(error, DAMAGE):
            return LostModelError(f"The files of {name} are damaged.")
        return UnusableModelError(f"{name} cannot be loaded here: {describe(error)}.")

    def _holds(self, path: object) -> bool:
        return str(path).startswith(str(self.path))

    @contextmanager
    def _own_modules(self) -> Iterator[None]:
        """Python has one module for each name, and two models may bring different code under it."""
        before = set(sys.modules)
        sys.path[:0] = self._search_path
        sys.modules.update(self._modules)
        try:
            with our_defaults():
                yield
        finally:
            new = {name: sys.modules[name] for name in sys.modules.keys() - before}
            self._modules = {name: new[name] for name in new if self._is_own(new[name])}
            for name in self._modules:
                del sys.modules[name]
            self._search_path = [entry for entry in sys.path if self._holds(entry)]
            sys.path[:] = [entry for entry in sys.path if not self._holds(entry)]

    def _is_own(self, module: ModuleType | None) -> bool:
        spec = getattr(module, "__spec__", None)
        return spec is not None and self._holds(spec.origin)


def _sources(module: str, found: dict[Path, str]) -> dict[Path, str]:
    """The text of a module of ours, and of all those that it imports, by their paths."""
    path = Path(*module.split(".")).with_suffix(".py")
    if path in found or not (PACKAGE / path).is_file():
        return found
    found[path] = (PACKAGE / path).read_text(encoding="utf-8")
    for node in ast.walk(ast.parse(found[path])):
        if isinstance(node, ast.Import | ast.ImportFrom):
            parent = [node.module or ""] if isinstance(node, ast.ImportFrom) else []
            for name in [*parent, *(".".join([*parent, alias.name]) for alias in node.names)]:
                if name.startswith("fx_assets."):
                    _sources(name.removeprefix("fx_assets."), found)
    return found


def _ship_code(folder: Path) -> Path:
    """Copy the model's code under a name of its own.

    MLflow puts it first on `sys.path`, where under our name it would hide an installed fx_assets,
    or be hidden by one that is already imported.
    """
    sources = _sources(ENTRY_POINT, {})
    digest = hashlib.sha256("".join(sources.values()).encode()).hexdigest()
    package = folder / f"fx_risk_{digest[:8]}"
    for name, source in sources.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        for parent in name.parents:
            (package / parent / "__init__.py").touch()
        (package / name).write_text(re.sub(r"\bfx_assets\b", package.name, source), "utf-8")
    return package


def _require_portable(weights: Path) -> None:
    from skops.io import get_untrusted_types

    for name in get_untrusted_types(file=weights):
        if name.startswith("fx_assets."):
            raise FxError(
                f"The model holds a {name}, which would tie its version to the installed code. "
                "Keep plain values and libraries' estimators in its fields."
            )


def _signature() -> ModelSignature:
    numbers = [*forecaster.NUMBERS, *(f"rate_{name}" for name in QUANTILES)]
    bands = [ColSpec("double", name) for name in numbers]
    since = ParamSpec(forecaster.SINCE, "string", "")
    return ModelSignature(
        inputs=_RATES,
        outputs=Schema([_DAY, ColSpec("datetime", "target_day"), _CURRENCY, *bands]),
        params=ParamSchema([since, _NO_FIXINGS]),
    )


def _example(rates: pd.DataFrame) -> pd.DataFrame:
    recent = rates.tail(EXAMPLE_FIXINGS)
    return long(recent[recent.count().nlargest(EXAMPLE_CURRENCIES).index])
