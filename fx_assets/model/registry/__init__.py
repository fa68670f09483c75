"""The model registry and the record of every attempt. Only this package imports MLflow."""

import os
from functools import partial
from typing import TYPE_CHECKING, Any

# MLflow is configured through the environment alone, in part on import. A user's own value wins.
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
os.environ.setdefault("MLFLOW_DISABLE_AGENT_HINT", "true")
os.environ.setdefault("MLFLOW_LOGGING_LEVEL", "ERROR")
os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
# The default of seven retries with backoff spends four minutes on a server that is down.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "5")
# A pooled connection would go on using a store that has been deleted or restored from a backup.
os.environ.setdefault("MLFLOW_SQLALCHEMYSTORE_POOLCLASS", "NullPool")

from fx_assets.model.registry.attempts import Attempt
from fx_assets.model_rules import BUILTIN

if TYPE_CHECKING:
    from fx_assets.model.registry.client import Champion, Registry
    from fx_assets.model.trainer import Trainer
    from fx_assets.settings import Settings

__all__ = ["Attempt", "Champion", "Registry"]


def registry_of(settings: "Settings") -> "Registry":
    # This import waits until now, because MLflow takes longer to import than a day to load.
    from fx_assets.model.registry.client import Registry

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
