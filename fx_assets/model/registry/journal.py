"""The MLflow experiment in which each attempt, and each other move of the alias, is a run."""

import time
from collections.abc import Mapping
from datetime import date
from importlib.metadata import version

from mlflow.entities import Experiment, LifecycleStage, Run, RunTag, ViewType

from fx_assets.model.registry.attempts import ABANDONED, Attempt, read_attempt
from fx_assets.model.registry.store import Store

RESTORED = "The experiment had been deleted in MLflow, and was restored to record this."


class Journal:
    def __init__(self, store: Store, name: str) -> None:
        self._store, self._name = store, name

    def experiment(self) -> Experiment | None:
        return None if self._store.absent else self._store.client.get_experiment_by_name(self._name)

    def runs(self) -> list[Run]:
        """Our runs, oldest first. Runs that a user adds to the experiment lack our tags.

        MLflow only hides a deleted run. It still counts here, unless it was left unfinished,
        because a deleted run can no longer be written to.
        """
        if (experiment := self.experiment()) is None:
            return []
        runs: list[Run] = []
        token = None
        while True:
            page = self._store.client.search_runs(
                [experiment.experiment_id], run_view_type=ViewType.ALL, page_token=token
            )
            runs += [
                run
                for run in page
                if {"as_of", "trigger"} <= run.data.tags.keys()
                and not (is_unfinished(run) and run.info.lifecycle_stage == LifecycleStage.DELETED)
            ]
            if not (token := page.token):
                return sorted(runs, key=lambda run: run.info.start_time)

    def open(self, as_of: date, trigger: str) -> Run:
        client = self._store.client
        tags = {"as_of": str(as_of), "trigger": trigger, "package_version": version("fx-assets")}
        if (experiment := self.experiment()) is None:
            location = self._store.artifact_location(self._name)
            experiment = client.get_experiment(client.create_experiment(self._name, location))
        elif experiment.lifecycle_stage == LifecycleStage.DELETED:
            # A deleted experiment keeps its name, so no new one can take its place.
            client.restore_experiment(experiment.experiment_id)
            tags["note"] = RESTORED
        # The history is ordered by start time, so that must rise even if the clock is set back.
        start = max([int(time.time() * 1000), *(run.info.start_time + 1 for run in self.runs())])
        return client.create_run(experiment.experiment_id, start, tags, f"pending, {as_of}")

    def tag(self, run_id: str, tags: Mapping[str, object]) -> None:
        written = [RunTag(key, "" if value is None else str(value)) for key, value in tags.items()]
        self._store.client.log_batch(run_id, tags=written)

    def read(self, run_id: str) -> Attempt:
        return read_attempt(self._store.client.get_run(run_id))

    def close(self, run_id: str, decision: str) -> Attempt:
        self.tag(run_id, {"decision": decision})
        attempt = self.read(run_id)
        self._store.client.update_run(run_id, name=attempt.title)
        self._store.client.set_terminated(run_id, "KILLED" if decision == ABANDONED else "FINISHED")
        return attempt

    def abandon(self, run_id: str, reason: str) -> None:
        self.tag(run_id, {"reason": reason})
        self.close(run_id, ABANDONED)


def is_unfinished(run: Run) -> bool:
    return run.info.status in ("RUNNING", "SCHEDULED")
