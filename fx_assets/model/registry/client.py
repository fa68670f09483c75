"""Champions, challengers and rollbacks, kept consistent whenever a process dies.

The alias `production` is the truth, whoever moved it. Every write holds the home's lock. A run is
RUNNING only under that lock and SCHEDULED while it waits for its verdict, so the next holder knows
that a RUNNING one has lost its process. Moving the alias is the commit: a run announces it before
(`moves_to`) and records its `decision` after.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run
from mlflow.entities.model_registry import ModelVersion

from fx_assets import remedies
from fx_assets.errors import FxError
from fx_assets.model.forecaster import LostModelError, PyfuncModel, UnusableModelError
from fx_assets.model.promotion import Verdict
from fx_assets.model.registry import attempts
from fx_assets.model.registry.alias import PRODUCTION, model_name
from fx_assets.model.registry.attempts import Attempt, is_unfinished
from fx_assets.model.registry.journal import Journal
from fx_assets.model.registry.model_folder import ModelFolder
from fx_assets.model.registry.store import Store, unless_missing
from fx_assets.model_rules import BUILTIN, Rules

CHALLENGER = "challenger"
WAYS_OUT = f"To leave this model, {remedies.ROLL_BACK}, or remove that alias."
MOVED_MEANWHILE = "The alias `production` was moved before the challenger was judged."

# It raises an UnusableModelError if the model cannot forecast.
Trial = Callable[[PyfuncModel], object]


@dataclass(frozen=True)
class Champion:
    version: int
    model: PyfuncModel
    # The data day on which the alias came to it.
    since: date
    production_id: str
    # As in an attempt.
    trainer: str
    # A stored forecast with its number is its own, and for a day it has not seen, from this day on.
    own_from: date


class Registry:
    """One base currency's registered model. Methods that only read create nothing."""

    def __init__(self, folder: Path, base: str, tracking_uri: str | None = None) -> None:
        self.base, self.name = base.upper(), model_name(base)
        self._store = Store(folder, tracking_uri)
        self._journal = Journal(self._store, self.base)
        self.uri = self._store.uri

    def champion(self) -> Champion | None:
        with self._store.plain_errors():
            if (version := self._production()) is None:
                return None
            number = int(version.version)
            model = replace(self._load(version), remedy=WAYS_OUT)
            history = self.history()
            since = attempts.in_production_since(history, number) or model.trained_to
            trainers = {entry.challenger_version: entry.trainer for entry in history}
            own_from = max(attempts.registered_on(history, number) or since, model.trained_to)
            trainer = trainers.get(number, "")
            return Champion(number, model, since, _identity(version), trainer, own_from)

    def production_id(self) -> str:
        """What the alias points at, or an empty text."""
        with self._store.plain_errors():
            version = self._production()
            return _identity(version) if version else ""

    def model(self, version: int) -> PyfuncModel:
        with self._store.plain_errors():
            with unless_missing():
                return self._load(self._client.get_model_version(self.name, str(version)))
            raise LostModelError(
                f"{self.name} version {version} has been deleted: {remedies.TRAIN}."
            )

    def fetch(self, uri: str) -> ModelFolder:
        folder = ModelFolder()
        self._store.fetch(uri, folder.path)
        return folder

    def history(self) -> list[Attempt]:
        """Every attempt and every other move of the alias, oldest first."""
        with self._store.plain_errors():
            runs = self._journal.runs()
            if any(map(is_unfinished, runs)):
                with self._writing():
                    runs = self._journal.runs()
            return attempts.read_history(runs)

    def last_decision(self) -> Attempt | None:
        decided = [attempt for attempt in self.history() if attempt.decision in attempts.DECIDED]
        return decided[-1] if decided else None

    def with_picture(self, attempt: Attempt) -> Attempt:
        """The attempt with the picture of its contest, if it had one and that is still there."""
        with self._store.plain_errors(), TemporaryDirectory() as scratch:
            file = Path(scratch, "holdout.png")
            self._store.download(attempt.run_id, file.name, file.parent)
            return replace(attempt, holdout_png=file.read_bytes() if file.exists() else None)

    def runs_page(self) -> str:
        """The path of the list of attempts in MLflow's UI, whose start page does not show them."""
        with self._store.plain_errors():
            if not (runs := self._journal.runs()):
                raise FxError(f"No attempt has been made yet: {remedies.SYNC}.")
            experiment = runs[-1].info.experiment_id
            return f"/#/experiments/{experiment}/runs?workflowType=machine_learning"

    def add_challenger(
        self, folder: ModelFolder, as_of: date, trigger: str, parameters: dict[str, object]
    ) -> Attempt:
        with self._writing(create=True):
            self.follow_alias(as_of)
            self._abandon_waiting("A newer challenger took its place before it was judged.")
            run = self._journal.open(as_of, trigger)
            run_id = run.info.run_id
            described = parameters | {"base": self.base, "trigger": trigger}
            params = [Param(key, str(value)) for key, value in described.items()]
            self._client.log_batch(run_id, params=params)
            self._client.log_artifacts(run_id, str(folder.path), "model")
            if self._aliases() is None:
                self._client.create_registered_model(self.name)
            source, tags = f"{run.info.artifact_uri}/model", {"trainer": parameters["trainer"]}
            version = self._client.create_model_version(self.name, source, run_id, tags).version
            self._journal.tag(run_id, {"challenger_version": version})
            self._client.set_registered_model_alias(self.name, CHALLENGER, version)
            self._client.update_run(run_id, "SCHEDULED")
            return self._journal.read(run_id)

    def locked(self) -> AbstractContextManager[None]:
        """Nobody else can write until the block ends."""
        return self._writing(create=True)

    @contextmanager
    def waiting_attempt(self, as_of: date) -> Iterator[Attempt | None]:
        """The attempt that waits for its verdict. Nobody else can write until the block ends."""
        with self._writing():
            self.follow_alias(as_of)
            yield next((a for a in self.history() if a.decision == attempts.PENDING), None)

    def record_verdict(
        self,
        attempt: Attempt,
        verdict: Verdict,
        rules: Rules,
        met: str,
        as_of: date,
        pictures: dict[str, bytes],
    ) -> None:
        """`met` is the `production_id` at the start of the contest."""
        if met != self.production_id():
            self._journal.abandon(attempt.run_id, MOVED_MEANWHILE)
            raise FxError(f"{MOVED_MEANWHILE} Make the attempt again.")
        run_id, now = attempt.run_id, int(time.time() * 1000)
        self._client.log_batch(run_id, [Metric(k, v, now, 0) for k, v in verdict.scores.items()])
        champion = self._production_number()
        outcome = {"reason": verdict.reason, "champion_version": champion, "as_of": as_of}
        self._journal.tag(run_id, outcome | asdict(rules))
        with TemporaryDirectory() as scratch:
            for name, png in pictures.items():
                Path(scratch, name).write_bytes(png)
            self._client.log_artifacts(run_id, scratch)

    def promote(self, attempt: Attempt) -> Attempt:
        self._move_production_alias(attempt.run_id, str(attempt.challenger_version))
        return self._journal.close(attempt.run_id, attempts.PROMOTED)

    def keep_champion(self, attempt: Attempt) -> Attempt:
        return self._journal.close(attempt.run_id, attempts.KEPT)

    def follow_alias(self, as_of: date) -> None:
        """If someone else has moved or removed the alias, record that, as of this data day."""
        with self._writing():
            last, after = self.last_decision(), self._production_number()
            before = last.production_version if last else None
            if before == after:
                return
            what = f"moved to version {after}" if after else "removed, or its version deleted,"
            reason = f"The alias `production` was {what} in MLflow."
            reason += f" It was on version {before}." if before else ""
            run_id = self._open_move(as_of, attempts.BY_HAND, before, after, reason)
            self._journal.close(run_id, attempts.MOVED if after else attempts.REMOVED)

    def rollback(self, as_of: date, trial: Trial) -> Attempt:
        """Bring back the newest earlier champion that can be loaded and passes the trial."""
        with self._writing():
            self.follow_alias(as_of)
            current = self._production_number()
            earlier, faults = self._earlier_champion(current, trial)
            withdrawn = f"from version {current} " if current else ""
            reason = f"Rolled back {withdrawn}to version {earlier} on request."
            reason = " ".join([reason, *faults])
            run_id = self._open_move(as_of, attempts.ROLLBACK, current, earlier, reason)
            self._move_production_alias(run_id, str(earlier))
            return self._journal.close(run_id, attempts.ROLLED_BACK)

    def _earlier_champion(self, current: int | None, trial: Trial) -> tuple[int, list[str]]:
        """Its number, and the fault of each newer one that loads and fails the trial."""
        earlier = [v for v in attempts.succession(self.history()) if v != current]
        faults: list[str] = []
        for version in reversed(earlier):
            try:
                model = self.model(version)
            except UnusableModelError:
                continue
            try:
                trial(model)
                return version, faults
            except UnusableModelError as error:
                faults.append(str(error))
        if earlier:
            none = "No earlier production model can forecast, so there is nothing to roll back to."
            raise FxError(" ".join([none, *faults, f"For a new one, {remedies.TRAIN}."]))
        if current:
            raise FxError(
                f"Version {current} replaced no earlier model, so there is nothing to roll back to."
            )
        raise FxError(f"There is no production model to roll back. To train one, {remedies.SYNC}.")

    @property
    def _client(self) -> MlflowClient:
        return self._store.client

    @contextmanager
    def _writing(self, *, create: bool = False) -> Iterator[None]:
        """Hold the lock, having first finished whatever a dead process left."""
        lock = nullcontext() if self._store.absent and not create else self._store.locked()
        with self._store.plain_errors(), lock:
            for run in filter(is_unfinished, self._journal.runs()):
                self._recover(run)
            yield

    def _recover(self, run: Run) -> None:
        run_id, tags = run.info.run_id, attempts.facts(run)
        if "decision" in tags:
            self._journal.close(run_id, tags["decision"])
        elif tags.get("moves_to") == str(self._production_number()):
            rollback = tags.get("trigger") == attempts.ROLLBACK
            self._journal.close(run_id, attempts.ROLLED_BACK if rollback else attempts.PROMOTED)
        elif run.info.status == "RUNNING":
            self._journal.abandon(run_id, "Its process ended before it was complete.")

    def _abandon_waiting(self, reason: str) -> None:
        for run in self._journal.runs():
            if run.info.status == "SCHEDULED":
                self._journal.abandon(run.info.run_id, reason)

    def _open_move(
        self, as_of: date, trigger: str, before: int | None, after: int | None, reason: str
    ) -> str:
        # Otherwise a retraining run that is already under way would undo the move at once.
        self._abandon_waiting(MOVED_MEANWHILE)
        run_id: str = self._journal.open(as_of, trigger).info.run_id
        versions = {"challenger_version": after, "champion_version": before}
        self._journal.tag(run_id, versions | {"reason": reason})
        return run_id

    def _move_production_alias(self, run_id: str, version: str) -> None:
        self._journal.tag(run_id, {"moves_to": version})
        self._client.set_registered_model_alias(self.name, PRODUCTION, version)

    def _aliases(self) -> dict[str, str] | None:
        """None if the model is not registered."""
        with unless_missing():
            return dict(self._client.get_registered_model(self.name).aliases)
        return None

    def _production_number(self) -> int | None:
        version = None if self._store.absent else (self._aliases() or {}).get(PRODUCTION)
        return int(version) if version else None

    def _production(self) -> ModelVersion | None:
        number = self._production_number()
        return self._client.get_model_version(self.name, str(number)) if number else None

    def _load(self, version: ModelVersion) -> PyfuncModel:
        """What is known of a version is in its run's parameters, which nobody can edit."""
        name = f"{self.name} version {version.version}"
        run_id, params = version.run_id or "", {}
        with unless_missing():
            params = self._client.get_run(run_id).data.params if run_id else {}
        if params.get("base") != self.base or "trained_to" not in params:
            raise UnusableModelError(
                f"{name} is not a model that fx-assets trained or judged for {self.base}. "
                f"{WAYS_OUT}"
            )
        folder, trained_to = ModelFolder(), date.fromisoformat(params["trained_to"])
        self._store.download(run_id, folder.path.name, folder.path.parent)
        try:
            return folder.load(name, trained_to, is_builtin=attempts.trainer_in(params) == BUILTIN)
        except LostModelError as error:
            raise LostModelError(
                f"{error} Restore them in MLflow. {WAYS_OUT} For a new one, {remedies.TRAIN}."
            ) from None
        except UnusableModelError as error:
            raise UnusableModelError(f"{error} Install what it needs. {WAYS_OUT}") from None


def _identity(version: ModelVersion) -> str:
    """The number alone would not do, because a new store counts from 1 again."""
    return f"{version.version}@{version.creation_timestamp}"
