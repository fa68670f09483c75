"""The settings that our own calls of MLflow run under. Other code in the process keeps its own."""

import logging
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# MLflow reads these from the environment at each call. A user's own value wins.
VARIABLES = {
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # The default of seven retries with backoff spends four minutes on a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    # A pooled connection would go on using a store that has been deleted or restored from a backup.
    "MLFLOW_SQLALCHEMYSTORE_POOLCLASS": "NullPool",
}

# Sensors are threads of one process. The first call applies the settings, and the last undoes them.
_lock = threading.Lock()
_open_calls = 0
_undo = ExitStack()


@contextmanager
def our_defaults() -> Iterator[None]:
    global _open_calls
    with _lock:
        if not _open_calls:
            _apply()
        _open_calls += 1
    try:
        yield
    finally:
        with _lock:
            _open_calls -= 1
            if not _open_calls:
                _undo.close()


def _apply() -> None:
    for name in VARIABLES.keys() - os.environ.keys():
        os.environ[name] = VARIABLES[name]
        _undo.callback(os.environ.pop, name, None)
    # Its warning of each retry has the URL, which may have a secret.
    _show_only_errors("urllib3.connectionpool")
    if "MLFLOW_LOGGING_LEVEL" not in os.environ:
        _show_only_errors("mlflow")
        _show_only_errors("alembic")


def _show_only_errors(name: str) -> None:
    logger = logging.getLogger(name)
    _undo.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.ERROR)
