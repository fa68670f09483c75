"""The model registry and the record of every attempt. Only this package imports MLflow."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any

from fx_assets.errors import UsageError
from fx_assets.model.registry.attempts import Attempt
from fx_assets.model_rules import BUILTIN

if TYPE_CHECKING:
    from fx_assets.model.registry.client import Champion, Registry
    from fx_assets.model.trainer import Trainer
    from fx_assets.settings import Settings

__all__ = ["Attempt", "Champion", "Registry"]

# MLflow reads this when it is imported. A user's own value wins.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


def require_usable(settings: "Settings") -> None:
    """Only the model refuses these, as the variables may be meant for a team's other work."""
    way_out = "or switch the model off with FX_MODEL=none."
    if (settings.mlflow_uri or "").startswith("databricks"):
        raise UsageError(
            "MLFLOW_TRACKING_URI names Databricks, where the model cannot be kept. "
            f"Name an MLflow server or a database, {way_out}"
        )
    if settings.registry_uri not in (None, settings.tracking_uri):
        raise UsageError(
            "The model's versions are kept in the same store as its runs, and MLFLOW_REGISTRY_URI "
            f"names another than MLFLOW_TRACKING_URI. Make the two the same, {way_out}"
        )


def registry_of(settings: "Settings") -> "Registry":
    # This import waits until now, because MLflow takes longer to import than a day to load.
    from fx_assets.model.registry.client import Registry

    require_usable(settings)
    return Registry(settings.registry_folder, settings.base, settings.mlflow_uri)


def trainer_of(settings: "Settings") -> "Trainer":
    from fx_assets.model.trainer import BUILTIN_TRAINER, Trainer

    if settings.model == BUILTIN:
        return BUILTIN_TRAINER
    from fx_assets.model.registry import user_trainer

    return Trainer(settings.model, partial(user_trainer.fit, settings.model))


def __getattr__(name: str) -> Any:
    # Imported on first use, so that alias.py can be used without MLflow.
    if name in __all__:
        from fx_assets.model.registry import client

        return getattr(client, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
