"""Champions, challengers and rollbacks, kept consistent whenever a process dies.

Every write holds the home's lock. A run is RUNNING only under that lock and SCHEDULED while it
waits for its verdict, so the next holder knows that a RUNNING one has lost its process. Moving the
alias is the commit: a run announces it before (`moves_to`) and records its `decision` after.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from fx_assets.errors import FxError
from fx_assets.registry import attempts
from fx_assets.registry.attempts import KEPT, PROMOTED, ROLLED_BACK, Attempt, read_attempt
from fx_assets.registry.store import Store

# scikit-learn and skops are imported where used: reading the history needs neither.
if TYPE_CHECKING:
    from fx_assets.model.estimator import RiskModel
    from fx_assets.model.promotion import Verdict

PRODUCTION, CHALLENGER = "production", "challenger"
ROLLBACK = "rollback"
UNFINISHED = ("RUNNING", "SCHEDULED")


@dataclass(frozen=True)
class Champion:
    version: int
    model: "RiskModel"
    # The data day of its promotion, or of the rollback to it.
    since: date


class Registry:
    """One base currency's registered model. Methods that only read create nothing."""

    def __init__(self, folder: Path, base: str, tracking_uri: str | None = None) -> None:
        self._store = Store(folder, tracking_uri)
        self.base = base.upper()
        self.name = f"fx_risk_{base.lower()}"
        self.uri = self._store.uri

    def champion(self) -> Champion | None:
        with self._store.plain_errors():
            version = self._production()
            if version is None:
                return None
            since = date.fromisoformat(version.tags["since"])
            return Champion(int(version.version), self.model(str(version.run_id)), since)

    def history(self) -> list[Attempt]:
        """Every attempt and rollback, oldest first."""
        with self._store.plain_errors():
            runs = self._runs()
            if any(run.info.status in UNFINISHED for run in runs):
                with self._writing():
                    runs = self._runs()
            return [read_attempt(run) for run in runs]

    def last_attempt(self) -> date | None:
        """The data day of the last verdict or rollback."""
        decided = [a for a in self.history() if a.decision in attempts.DECIDED]
        return decided[-1].as_of if decided else None

    def model(self, run_id: str) -> "RiskModel":
        from fx_assets.registry import model_file

        with self._fetched(run_id, f"model/data/{model_file.FILE_NAME}") as path:
            return model_file.read(path)[0]

    def add_challenger(
        self, model: "RiskModel", rates: pd.DataFrame, trigger: str, parameters: dict[str, object]
    ) -> Attempt:
        from fx_assets.registry import packaging

        as_of = rates.index[-1].date()
        with TemporaryDirectory() as scratch:
            folder = packaging.save(model, self.base, rates, Path(scratch))
            with self._writing(create=True):
                self._abandon_waiting("A newer challenger took its place before it was judged.")
                run = self._open_run(as_of, trigger)
                run_id = run.info.run_id
                params = [Param(key, str(value)) for key, value in parameters.items()]
                self._client.log_batch(run_id, params=params)
                self._client.log_artifacts(run_id, str(folder), "model")
                if self._aliases() is None:
                    self._client.create_registered_model(self.name)
                version = self._client.create_model_version(
                    self.name, f"{run.info.artifact_uri}/model", run_id, {"since": str(as_of)}
                ).version
                self._tag(run_id, {"challenger_version": version})
                self._client.set_registered_model_alias(self.name, CHALLENGER, version)
                self._client.update_run(run_id, "SCHEDULED")
                return read_attempt(self._client.get_run(run_id))

    @contextmanager
    def waiting_attempt(self) -> Iterator[Attempt | None]:
        """The attempt that waits for its verdict. Nobody else can write until the block ends."""
        with self._writing():
            yield next((a for a in self.history() if a.decision == attempts.PENDING), None)

    def record_verdict(
        self, attempt: Attempt, verdict: "Verdict", as_of: date, pictures: dict[str, bytes]
    ) -> Attempt:
        """Close the waiting attempt, and move `production` to its challenger if that has won."""
        run_id, version = attempt.run_id, str(attempt.challenger_version)
        met = champion.version if (champion := self._production()) else ""
        now = int(time.time() * 1000)
        self._client.log_batch(run_id, [Metric(k, v, now, 0) for k, v in verdict.scores.items()])
        self._tag(run_id, {"reason": verdict.reason, "champion_version": met, "as_of": as_of})
        with TemporaryDirectory() as scratch:
            for name, png in pictures.items():
                Path(scratch, name).write_bytes(png)
            self._client.log_artifacts(run_id, scratch)
        if verdict.promoted:
            if champion:
                self._client.set_model_version_tag(self.name, version, "replaced", met)
            self._move_production(run_id, version, as_of)
        self._close(run_id, PROMOTED if verdict.promoted else KEPT)
        return self.last_verdict()

    def last_verdict(self) -> Attempt:
        if not (judged := [a for a in self.history() if a.decision in (PROMOTED, KEPT)]):
            raise FxError("There is no challenger to judge: train one first.")
        with self._fetched(judged[-1].run_id, "holdout.png") as path:
            return replace(judged[-1], holdout_png=path.read_bytes())

    def rollback(self, as_of: date) -> Attempt:
        """Bring back the version that the champion replaced."""
        with self._writing():
            if (champion := self._production()) is None:
                raise FxError("There is no production model to roll back.")
            earlier = champion.tags.get("replaced")
            if earlier is None:
                raise FxError(
                    f"Version {champion.version} replaced no earlier model, "
                    "so there is nothing to roll back to."
                )
            # Or a retraining run already under way would undo this at once.
            self._abandon_waiting("A rollback came before it was judged.")
            run_id = self._open_run(as_of, ROLLBACK).info.run_id
            reason = f"Rolled back from version {champion.version} to version {earlier} on request."
            versions = {"challenger_version": earlier, "champion_version": champion.version}
            self._tag(run_id, versions | {"reason": reason})
            self._move_production(run_id, earlier, as_of)
            return self._close(run_id, ROLLED_BACK)

    @property
    def _client(self) -> MlflowClient:
        return self._store.client

    @contextmanager
    def _writing(self, *, create: bool = False) -> Iterator[None]:
        """Hold the lock, having first finished whatever a dead process left."""
        lock = nullcontext() if self._store.absent and not create else self._store.locked()
        with self._store.plain_errors(), lock:
            for run in self._runs():
                if run.info.status in UNFINISHED:
                    self._recover(run)
            yield

    def _recover(self, run: Run) -> None:
        tags, production = run.data.tags, self._production()
        if "decision" in tags:
            self._close(run.info.run_id, tags["decision"])
        elif production and tags.get("moves_to") == str(production.version):
            self._close(run.info.run_id, ROLLED_BACK if tags["trigger"] == ROLLBACK else PROMOTED)
        elif run.info.status == "RUNNING":
            self._abandon(run, "Its process ended before it was complete.")

    def _abandon_waiting(self, reason: str) -> None:
        for run in self._runs():
            if run.info.status == "SCHEDULED":
                self._abandon(run, reason)

    def _abandon(self, run: Run, reason: str) -> None:
        self._tag(run.info.run_id, {"reason": reason})
        self._close(run.info.run_id, attempts.ABANDONED)

    def _open_run(self, as_of: date, trigger: str) -> Run:
        experiment = self._client.get_experiment_by_name(self.name)
        experiment_id = (
            experiment.experiment_id
            if experiment
            else self._client.create_experiment(self.name, self._store.artifact_location(self.name))
        )
        # The history is ordered by start time, so that must rise even if the clock is set back.
        start = max([int(time.time() * 1000), *(run.info.start_time + 1 for run in self._runs())])
        tags = {"as_of": str(as_of), "trigger": trigger}
        return self._client.create_run(experiment_id, start, tags, f"{as_of} {trigger}")

    def _move_production(self, run_id: str, version: str, as_of: date) -> None:
        self._client.set_model_version_tag(self.name, version, "since", str(as_of))
        self._tag(run_id, {"moves_to": version})
        self._client.set_registered_model_alias(self.name, PRODUCTION, version)

    def _close(self, run_id: str, decision: str) -> Attempt:
        self._tag(run_id, {"decision": decision})
        self._client.set_terminated(
            run_id, "KILLED" if decision == attempts.ABANDONED else "FINISHED"
        )
        return read_attempt(self._client.get_run(run_id))

    def _tag(self, run_id: str, tags: Mapping[str, object]) -> None:
        self._client.log_batch(run_id, tags=[RunTag(k, str(v)) for k, v in tags.items()])

    def _runs(self) -> list[Run]:
        """Our runs, oldest first. Runs that a user adds to the experiment lack our tags."""
        experiment = None if self._store.absent else self._client.get_experiment_by_name(self.name)
        if experiment is None:
            return []
        runs: list[Run] = []
        token = None
        while True:
            page = self._client.search_runs([experiment.experiment_id], page_token=token)
            runs += [run for run in page if {"as_of", "trigger"} <= run.data.tags.keys()]
            if not (token := page.token):
                return sorted(runs, key=lambda run: run.info.start_time)

    def _aliases(self) -> dict[str, str] | None:
        """None if the model has never been registered."""
        try:
            return dict(self._client.get_registered_model(self.name).aliases)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def _production(self) -> ModelVersion | None:
        version = None if self._store.absent else (self._aliases() or {}).get(PRODUCTION)
        return self._client.get_model_version(self.name, version) if version else None

    @contextmanager
    def _fetched(self, run_id: str, artifact: str) -> Iterator[Path]:
        with TemporaryDirectory() as scratch:
            yield Path(self._client.download_artifacts(run_id, artifact, scratch))
