"""Finding definitions: in every module of this package, and in the one in FX_DEFINITIONS.

A module has its assets, checks and jobs at its top level. Those that depend on the settings come
from its function `definitions(home)`.
"""

import warnings
from importlib import import_module
from pkgutil import walk_packages
from types import ModuleType

import dagster as dg

from fx_assets import defs
from fx_assets.errors import UsageError
from fx_assets.home import Home
from fx_assets.user_code import describe, searching_working_folder

# This one starts Celery's app when it is imported.
_WORKER = f"{defs.__name__}.worker"
_MODEL = f"{defs.__name__}.model."


def in_source(home: Home) -> dg.Definitions:
    with warnings.catch_warnings():
        # We use these two before they are final. A host's own use of them is still warned of.
        warnings.filterwarnings("ignore", ".*`backfill_policy`", dg.BetaWarning)
        warnings.filterwarnings("ignore", ".*[Vv]irtual", dg.PreviewWarning)
        names = [module.name for module in walk_packages(defs.__path__, f"{defs.__name__}.")]
        if not home.settings.has_model:
            names = [name for name in names if not name.startswith(_MODEL)]
        return _read([import_module(name) for name in names if name != _WORKER], home)


def in_setting(home: Home) -> dg.Definitions:
    name = home.settings.definitions
    if not name:
        return dg.Definitions()
    try:
        with searching_working_folder():
            found = _read([import_module(name)], home)
    except Exception as error:
        raise UsageError(f"FX_DEFINITIONS: {name} cannot be read: {describe(error)}.") from error
    if not any([found.assets, found.asset_checks, found.jobs, found.sensors, found.schedules]):
        raise UsageError(
            f"FX_DEFINITIONS: {name} has no asset, check, job or sensor at its top level."
        )
    return found


def checks_in(definitions: dg.Definitions) -> set[str]:
    """Each as its asset and its name, as in raw_rates:my_check."""
    steps = [*(definitions.assets or ()), *(definitions.asset_checks or ())]
    return {
        key.to_user_string()
        for step in steps
        if isinstance(step, dg.AssetsDefinition)
        for key in step.check_keys
    }


def _read(modules: list[ModuleType], home: Home) -> dg.Definitions:
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        fixed = dg.load_definitions_from_modules(modules)
    factories = [each.definitions for each in modules if callable(vars(each).get("definitions"))]
    return dg.Definitions.merge(fixed, *(factory(home) for factory in factories))
