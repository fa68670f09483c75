"""The jobs that forecast, retrain, and judge a user's own model."""

import os

import dagster as dg
from pydantic import Field

from fx_assets.calendar import parse_day
from fx_assets.defs import own_runs
from fx_assets.defs.model import production
from fx_assets.defs.resources import MESSAGE, Fx
from fx_assets.defs.runs.failures import explained
from fx_assets.errors import UsageError, as_usage_error
from fx_assets.model import challenger, uris

_FORECASTS = dg.AssetSelection.assets("fx_forecasts", "drift_report")
_TRAINING = dg.AssetSelection.assets("training_set", "challenger_model", "production_model")

forecast_and_watch = dg.define_asset_job(
    "forecast_and_watch",
    _FORECASTS,
    description="Forecasts each new fixing and checks for drift.",
    tags=own_runs.TAGS,
)
retrain = dg.define_asset_job(
    "retrain",
    _TRAINING | _FORECASTS,
    description="Trains a challenger, and promotes it if it beats the champion.",
    tags=own_runs.TAGS,
)


class ChallengeConfig(dg.Config):
    uri: str = Field(
        description="An MLflow model: a folder's full path, runs:/... or models:/... "
        "Give an http or https URL as `env: NAME`, since Dagster stores what is typed here."
    )
    trained_until: str = Field(description="The last day that it was trained on, as YYYY-MM-DD.")


@dg.op(out=MESSAGE)
@explained()
def judge_model(context: dg.OpExecutionContext, config: ChallengeConfig, fx: Fx) -> str:
    with as_usage_error("trained_until"):
        trained_until = parse_day(config.trained_until)
    attempt = challenger.challenge(fx, config.uri, trained_until)
    production.show(context, attempt)
    context.log.info(text := challenger.describe(fx, attempt))
    return text


@dg.configured(judge_model, ChallengeConfig.to_fields_dict())
def challenge(config: dict[str, str]) -> dict[str, str]:
    """Dagster calls this before it stores the run, so a URI that is refused is never stored."""
    uri = uris.locate(config["uri"])
    # Dagster has already put a variable's value in the place of `env: NAME`.
    if uri.lower().startswith(("http:", "https:")) and uri not in os.environ.values():
        raise UsageError(
            "A web address may have a secret in its path, and Dagster would store it. Put it in an "
            "environment variable of the code location, and write `uri: {env: NAME}`."
        )
    return config | {"uri": uri}


@dg.job(tags=own_runs.ATTENDED_TAGS)
def challenge_model() -> None:
    """Puts your own MLflow model through the promotion gate. Loading a model runs its code."""
    challenge()
