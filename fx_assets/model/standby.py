"""Running the champion, in a second process if one was started in time.

scikit-learn and skops take longer to import than all the rest of a day's forecast. So `sync` starts
a process that imports them while the rates load. That process only computes, and writes to no file,
so it may be killed at any moment. If it gives no answer, the same function runs here.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from importlib import import_module
from typing import TYPE_CHECKING

from fx_assets.model.registry.serving import ServingCache
from fx_assets.settings import Settings, load_settings

if TYPE_CHECKING:
    import pandas as pd

_waiting: list[subprocess.Popen[bytes]] = []


@contextmanager
def started(settings: Settings) -> Iterator[None]:
    """No process is started if this one has the libraries, or needs them to check a champion."""
    cache = ServingCache(settings.registry_folder, settings.base, settings.mlflow_uri)
    if "skops" in sys.modules or not cache.read():
        yield
        return
    command = sys.executable, "-P", "-m", __name__
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        _waiting.append(process)
        try:
            yield
        finally:
            _waiting.clear()
            process.kill()


def forecast(weights: bytes, rates: "pd.DataFrame", since: date) -> "pd.DataFrame":
    """`RiskModel.forecast` of the model with this file."""
    if _waiting:
        process = _waiting.pop()
        # Pickles pass only through the pipes to our own child. The weights stay a skops file.
        answer, _ = process.communicate(pickle.dumps((weights, rates, since)))
        if process.returncode == 0 and answer:
            made: pd.DataFrame = pickle.loads(answer)
            return made
    from fx_assets.model.registry import model_file

    return model_file.parse(weights)[0].forecast(rates, since)


def _expects_work(settings: Settings) -> bool:
    from fx_assets.rates import health_queries as healths
    from fx_assets.warehouse.published import reading

    with reading(settings.home) as con:
        health = healths.read(con, settings)
    return bool(health.overdue or not health.drift_is_current)


def _serve() -> None:
    gc.disable()
    # Whatever a library prints must stay out of the answer.
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    if _expects_work(load_settings()):
        import_module("fx_assets.model.registry.model_file")
        pickle.dump(forecast(*pickle.load(sys.stdin.buffer)), answers)
        answers.flush()
    # The parent is waiting, and an orderly exit would take a tenth of a second.
    os._exit(0)


if __name__ == "__main__":
    _serve()
