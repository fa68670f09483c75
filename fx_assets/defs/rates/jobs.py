"""The jobs that load and check days."""

from typing import Any

import dagster as dg

from fx_assets.defs import own_runs, partitions
from fx_assets.home import Home
from fx_assets.providers import ECB, Provider
from fx_assets.rates.catch_up import Load


def load_job(provider: Provider) -> Any:
    return dg.define_asset_job(
        provider.named("load"),
        dg.AssetSelection.assets(*map(provider.named, provider.stages)),
        description=f"Fetches, judges and loads the rates of {provider.title}.",
        tags=own_runs.TAGS | {own_runs.LANE_TAG: provider.word} if provider.word else own_runs.TAGS,
    )


def load_request(
    instance: dg.DagsterInstance, provider: Provider, load: Load, source: str | None = None
) -> dg.RunRequest:
    config = {"fetch": load.fetch, "refetch": load.refetch, "source": source}
    tags = partitions.covered(load.first, load.last)
    if provider.name == ECB.name:
        tags = partitions.tags_of_load(instance, load)
    if not load.fetch:
        tags[partitions.NOT_FETCHED_TAG] = "nothing, earlier rates kept"
    return dg.RunRequest(
        run_config={"ops": {provider.named("raw"): {"config": config}}},
        tags=tags,
        partition_key=tags.get(partitions.DAY_TAG),
    )


def definitions(home: Home) -> dg.Definitions:
    in_use = home.settings.providers
    assets = [provider.named(stage) for provider in in_use for stage in provider.stages]
    assets.append("fx_closes")
    if home.settings.has_model:
        assets.append("training_set")
    fresh = [dg.AssetCheckKey(dg.AssetKey(provider.named("fx")), "fresh") for provider in in_use]
    check_rates = dg.define_asset_job(
        "check_rates",
        dg.AssetSelection.checks_for_assets(*assets) - dg.AssetSelection.checks(*fresh),
        description="Runs the asset checks alone, on stored data. It changes nothing.",
        tags=own_runs.ATTENDED_TAGS,
    )
    return dg.Definitions(jobs=[check_rates])
