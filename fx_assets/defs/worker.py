"""The app of a Celery worker: `celery -A fx_assets.defs.worker worker`."""

from dagster_celery.app import app

from fx_assets import urls
from fx_assets.defs.assembly import build_definitions
from fx_assets.defs.own_runs import LOST_AFTER
from fx_assets.errors import UsageError
from fx_assets.settings import load_settings

__all__ = ["app"]

# Redis hands a step to another worker after this long, even if the first is still working on it.
# So it is longer than any run may last. A dead worker's run is redone by the sensors long before.
REDELIVER_SECONDS = 2 * LOST_AFTER.total_seconds()

if not (_redis := load_settings().celery_broker_url):
    raise UsageError("A worker needs FX_CELERY_BROKER_URL.")
urls.require_host(_redis.get_secret_value(), "FX_CELERY_BROKER_URL")
app.conf.update(
    broker_url=_redis.get_secret_value(),
    result_backend=_redis.get_secret_value(),
    broker_transport_options={"visibility_timeout": REDELIVER_SECONDS},
    task_acks_late=True,
    worker_prefetch_multiplier=1,
)
# This imports every module before the worker forks, so that no step waits for them.
build_definitions()
