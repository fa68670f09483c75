"""What the daily forecast needs from the registry, kept for as long as the store is unchanged.

Importing MLflow and opening its store takes longer than the forecast, and on most days nothing
has been written there. Any write, by anyone, changes the store's digest, and MLflow is asked again.
"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from importlib.metadata import version
from pathlib import Path

from pydantic import BaseModel, ValidationError

from fx_assets.model.registry.alias import DATABASE, model_name
from fx_assets.model.registry.attempts import Attempt

# Among the artifacts of the run that trained a model.
WEIGHTS = "model/data/model.skops"


class ChampionFacts(BaseModel):
    """A champion whose file has been loaded, and the registry's newest decision."""

    production_id: str
    version: int
    since: date
    trained_to: date
    # The MLflow run that has the champion's files.
    run_id: str
    last_decision: Attempt | None

    @property
    def is_on_record(self) -> bool:
        return bool(self.last_decision and self.last_decision.production_version == self.version)


@dataclass(frozen=True)
class Serving:
    facts: ChampionFacts
    weights: bytes


class _Entry(BaseModel):
    store: str
    weights: str
    facts: ChampionFacts


class ServingCache:
    """It keeps nothing about a tracking server, whose changes cannot be seen from here."""

    def __init__(self, folder: Path, base: str, tracking_uri: str | None) -> None:
        self._folder, self._name, self._is_local = folder, model_name(base), tracking_uri is None
        self._path = folder / f"{self._name}.json"

    def digest(self) -> str | None:
        """Of the store, its place, and the libraries that loaded the champion."""
        if not self._is_local:
            return None
        context = f"{self._folder.resolve()} {version('scikit-learn')} {version('skops')}"
        try:
            # The pattern also takes in SQLite's journal or write-ahead log, if there is one.
            files = [path.read_bytes() for path in sorted(self._folder.glob(f"{DATABASE}*"))]
        except OSError:
            return None
        return _sha256(b"".join([context.encode(), *files]))

    def read(self) -> Serving | None:
        with suppress(OSError, ValidationError):
            entry = _Entry.model_validate_json(self._path.read_bytes())
            run = self._folder / "artifacts" / self._name / entry.facts.run_id
            weights = (run / "artifacts" / WEIGHTS).read_bytes()
            if (entry.store, entry.weights) == (self.digest(), _sha256(weights)):
                return Serving(entry.facts, weights)
        return None

    def write(self, serving: Serving, digest_before: str | None) -> None:
        """Nothing is kept if the store changed while MLflow was being asked."""
        if digest_before is None or digest_before != self.digest():
            return
        entry = _Entry(store=digest_before, weights=_sha256(serving.weights), facts=serving.facts)
        # An entry that is lost or cut short is not valid JSON, and costs only time.
        with suppress(OSError):
            self._path.write_text(entry.model_dump_json(), encoding="utf-8")


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
