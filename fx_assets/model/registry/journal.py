"""The MLflow experiment in which each attempt, and each other move of the alias, is a run."""

import time
from collections.abc import Mapping
from datetime import date
from importlib.metadata import version

from mlflow.entities import LifecycleStage, Param, Run, RunTag, ViewType

from fx_assets.model.registry.alias import model_name
from fx_assets.model.registry.attempts import (
    ABANDONED,
    RULES,
    Attempt,
    is_attempt,
    is_unfinished,
    read_attempt,
    read_history,
)
from fx_assets.model.registry.store import Store, unless_missing

RESTORED = "The experiment had been deleted in MLflow, and was restored to record this."
# These tags are copied to the parameters of a run when it closes, where no edit can reach them.
RECORD = (
    *("as_of", "trigger", "decision", "reason"),
    *("challenger_version", "champion_version", "package_version"),
    *RULES,
)


class Journal:
    def __init__(self, store: Store, base: str) -> None:
        self._store, self._base, self._name = store, base, model_name(base)

    def runs(self) -> list[Run]:
        """Our runs, oldest first. An experiment that was renamed is found through the versions.

        MLflow only hides a deleted run. It still counts here, unless it was left unfinished,
        because a deleted run can no longer be written to.
        """
        if self._store.absent:
            return []
        client = self._store.client
        named = client.get_experiment_by_name(self._name)
        found = self._runs_in(named.experiment_id) if named else {}
        for registered in client.search_model_versions(f"name = '{self._name}'"):
            if registered.run_id and registered.run_id not in found:
                with unless_missing():
                    run = client.get_run(registered.run_id)
                    if is_attempt(run) and run.data.params.get("base") == self._base:
                        found |= self._runs_in(run.info.experiment_id)
        runs = [
            run
            for run in found.values()
            if is_attempt(run)
            and not (is_unfinished(run) and run.info.lifecycle_stage == LifecycleStage.DELETED)
        ]
        return sorted(runs, key=lambda run: run.info.start_time)

    def _runs_in(self, experiment_id: str) -> dict[str, Run]:
        found: dict[str, Run] = {}
        token = None
        while True:
            page = self._store.client.search_runs(
                [experiment_id], run_view_type=ViewType.ALL, page_token=token
            )
            found |= {run.info.run_id: run for run in page}
            if not (token := page.token):
                return found

    def open(self, as_of: date, trigger: str) -> Run:
        client, runs = self._store.client, self.runs()
        tags = {"as_of": str(as_of), "trigger": trigger, "package_version": version("fx-assets")}
        if runs:
            experiment = client.get_experiment(runs[-1].info.experiment_id)
        else:
            experiment = client.get_experiment_by_name(self._name) or client.get_experiment(
                client.create_experiment(self._name, self._store.artifact_location(self._name))
            )
        if experiment.lifecycle_stage == LifecycleStage.DELETED:
            # A deleted experiment keeps its name, so no new one can take its place.
            client.restore_experiment(experiment.experiment_id)
            tags["note"] = RESTORED
        # The history is ordered by start time, so that must rise even if the clock is set back.
        start = max([int(time.time() * 1000), *(run.info.start_time + 1 for run in runs)])
        return client.create_run(experiment.experiment_id, start, tags, f"pending, {as_of}")

    def tag(self, run_id: str, tags: Mapping[str, object]) -> None:
        written = [RunTag(key, "" if value is None else str(value)) for key, value in tags.items()]
        self._store.client.log_batch(run_id, tags=written)

    def read(self, run_id: str) -> Attempt:
        return read_attempt(self._store.client.get_run(run_id))

    def close(self, run_id: str, decision: str) -> Attempt:
        self.tag(run_id, {"decision": decision})
        run = self._store.client.get_run(run_id)
        tags, attempt = run.data.tags, read_attempt(run)
        lacking = [key for key in RECORD if tags.get(key) and key not in run.data.params]
        self._store.client.log_batch(run_id, params=[Param(key, tags[key]) for key in lacking])
        self._store.client.update_run(run_id, name=attempt.title)
        self._store.client.set_terminated(run_id, "KILLED" if decision == ABANDONED else "FINISHED")
        return next(entry for entry in read_history(self.runs()) if entry.run_id == run_id)

    def abandon(self, run_id: str, reason: str) -> None:
        self.tag(run_id, {"reason": reason})
        self.close(run_id, ABANDONED)
