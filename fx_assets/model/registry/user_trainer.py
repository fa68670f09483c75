"""Running the function in FX_MODEL, and saving its model together with the user's own code."""

import inspect
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module, invalidate_caches
from importlib.metadata import packages_distributions, version
from pathlib import Path
from types import ModuleType

import cloudpickle  # type: ignore[import-untyped]
import pandas as pd
from mlflow.pyfunc.model import PythonModel

from fx_assets.model.forecaster import NO_FIXINGS, PyfuncModel, UnusableModelError
from fx_assets.model.registry.model_folder import ModelFolder, without_advice
from fx_assets.model.returns import Days, long
from fx_assets.user_code import describe, searching_working_folder

Modules = dict[str, ModuleType]
LIBRARY_FOLDERS = ("site-packages", "dist-packages")


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedModel(PyfuncModel):
    """A user's model as it is loaded from its folder, which is what gets registered."""

    folder: ModelFolder


def fit(name: str, rates: pd.DataFrame, no_fixings: Days) -> SavedModel:
    module_name, _, function_name = name.partition(":")
    trained_to, folder = rates.index[-1].date(), ModelFolder()
    with searching_working_folder(), without_advice():
        with _blaming(name, "cannot be imported"):
            module = _import_anew(module_name)
            train = getattr(module, function_name)
        with _blaming(name, "failed"):
            if NO_FIXINGS in inspect.signature(train).parameters:
                known = sorted(day for day in no_fixings if day <= trained_to)
                model = train(long(rates), no_fixings=known)
            else:
                model = train(long(rates))
        if not isinstance(model, PythonModel):
            raise UnusableModelError(
                f"The trainer {name} returned a {type(model).__name__}, "
                "not an mlflow.pyfunc.PythonModel."
            )
        own = _own_modules(module)
        with _blaming(name, "returned a model that cannot be saved"), _pickled_by_value(own):
            folder.save_python_model(model, _requirements(own))
    # An import inside `predict` would run whatever the module holds by then, so it fails here.
    with _hidden(own):
        loaded = folder.load(f"The model of the trainer {name}", trained_to, is_builtin=False)
        loaded.forecast(rates, trained_to, no_fixings)
    return SavedModel(**vars(loaded), folder=folder)


@contextmanager
def _blaming(name: str, what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise UnusableModelError(f"The trainer {name} {what}: {describe(error)}.") from None


def _import_anew(module_name: str) -> ModuleType:
    """So that an edit counts without a restart, and no fit finds what another left in a global."""
    sys.modules.pop(module_name, None)
    invalidate_caches()
    return import_module(module_name)


def _own_modules(trainer: ModuleType) -> Modules:
    """The trainer's package, and unless that is installed, all that was imported from beside it."""
    file = Path(trainer.__file__ or "")
    root = file.parents[trainer.__name__.count(".") + (file.stem == "__init__")]
    package = trainer.__name__.partition(".")[0]
    own = {trainer.__name__: trainer}
    for name, module in sys.modules.copy().items():
        top = name.partition(".")[0]
        if top == "fx_assets" or (top != package and root.name in LIBRARY_FOLDERS):
            continue
        source = str(inspect.getattr_static(module, "__file__", ""))
        if source.startswith(str(root / top)) and source.endswith(".py"):
            own[name] = module
    return own


def _requirements(own: Modules) -> list[str]:
    """The libraries that the user's modules name. MLflow's own search starts a process."""
    used = {"mlflow", "cloudpickle", "pandas"}
    for module in own.values():
        for value in vars(module).values():
            origin = inspect.getmodule(value)
            if origin and origin.__name__ not in own:
                used.add(origin.__name__.partition(".")[0])
    installed = packages_distributions()
    names = {name for top in used for name in installed.get(top, ())}
    return [f"{name}=={version(name)}" for name in sorted(names)]


@contextmanager
def _pickled_by_value(own: Modules) -> Iterator[None]:
    """With MLflow's `code_paths`, whichever copy of a module is imported first would run."""
    for module in own.values():
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in own.values():
            cloudpickle.unregister_pickle_by_value(module)


@contextmanager
def _hidden(own: Modules) -> Iterator[None]:
    sys.modules.update(dict.fromkeys(own))  # type: ignore[arg-type]
    try:
        yield
    finally:
        sys.modules.update(own)
