"""Where MLflow keeps things: the home's SQLite store, made safely and movable, or a server."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts
from mlflow.exceptions import MlflowException
from sqlalchemy import NullPool, create_engine, event
from sqlalchemy.exc import SQLAlchemyError

from fx_assets import urls
from fx_assets.errors import FxError, UsageError
from fx_assets.model import uris
from fx_assets.model.registry.alias import DATABASE
from fx_assets.model.registry.defaults import our_defaults

# Every column in which MLflow keeps an absolute path of ours.
PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)
DATABASE_SERVERS = ("postgresql", "mysql", "mssql")


@contextmanager
def unless_missing() -> Iterator[None]:
    """Skip the rest of the block if MLflow answers that what it asks for does not exist."""
    try:
        yield
    except MlflowException as error:
        if error.error_code != "RESOURCE_DOES_NOT_EXIST":
            raise


class Store:
    def __init__(self, folder: Path, tracking_uri: str | None) -> None:
        self._folder = folder.resolve()
        self._database = self._folder / DATABASE
        self._artifacts = (self._folder / "artifacts").as_uri()
        self._lock = FileLock(self._folder / "registry.lock")
        self.uri = tracking_uri or f"sqlite:///{self._database}"
        scheme, _, rest = self.uri.partition(":///")
        self._ours = scheme == "sqlite" and Path(rest).resolve() == self._database

    @property
    def absent(self) -> bool:
        """Whether a reader can answer "nothing" without creating anything."""
        return self._ours and not self._database.exists()

    def artifact_location(self, experiment: str) -> str | None:
        """None leaves it to a server. A bare database would choose ./mlruns."""
        served = self.uri.startswith(("http:", "https:"))
        return None if served else f"{self._artifacts}/{experiment}"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with self._lock:
            yield

    @cached_property
    def client(self) -> MlflowClient:
        if self.absent:
            with self.locked():
                if self.absent:
                    self._create()
        if self._ours:
            self._follow_move()
        elif self.uri.startswith(DATABASE_SERVERS):
            self._probe_database()
        return MlflowClient(self.uri, self.uri)

    def download(self, run_id: str, artifact: str, into: Path) -> None:
        """Copies nothing if it is gone. It is listed first, as a failure may also be an outage."""
        with unless_missing():
            if artifact in [file.path for file in self.client.list_artifacts(run_id)]:
                self.client.download_artifacts(run_id, artifact, str(into))

    def fetch(self, uri: str, to: Path) -> None:
        """Copy the model that a user names. `runs:/` and `models:/` are looked up in this store."""
        source, shown = uri, uris.shown(uri)
        no_model = FxError(f"There is no MLflow model at {shown}: that needs a file MLmodel.")
        if ":/" not in uri and not Path(uri, "MLmodel").is_file():
            raise no_model
        if uri.startswith(("runs:", "models:")):
            with self.plain_errors():
                source = self._look_up(uri)
        try:
            into = str(to.with_name("copy"))
            with our_defaults():
                copy = download_artifacts(source, dst_path=into, tracking_uri=self.uri)
        except Exception as error:
            # Each kind of storage has errors of its own, whose messages may quote a password.
            code = getattr(error, "error_code", type(error).__name__)
            raise FxError(f"No MLflow model can be fetched from {shown}: {code}.") from None
        if not Path(copy, "MLmodel").is_file():
            raise no_model
        Path(copy).rename(to)

    def _look_up(self, uri: str) -> str:
        """MLflow would ask its default store about these URIs, or make one where it runs."""
        scheme, _, path = uri.partition(":")
        first, _, rest = path.strip("/").partition("/")
        name, _, alias = first.partition("@")
        with unless_missing():
            if self.absent:
                raise FxError(f"The home has no MLflow store yet, so it lacks {uris.shown(uri)}.")
            if scheme == "runs":
                return self._in_run(first, rest)
            if not alias and not rest:
                return str(self.client.get_logged_model(name).artifact_location)
            if alias or rest == "latest":
                rest = self.client.get_model_version_by_alias(name, alias or rest).version
            return str(self.client.get_model_version_download_uri(name, rest))
        raise FxError(f"There is no {uris.shown(uri)} in the MLflow store that fx-assets uses.")

    def _in_run(self, run_id: str, path: str) -> str:
        """`log_model` keeps a model beside its run, and before MLflow 3 kept it inside."""
        run = self.client.get_run(run_id).info
        logged = self.client.search_logged_models(
            [run.experiment_id], f"source_run_id = '{run_id}'"
        )
        places = [model.artifact_location for model in logged if model.name == path]
        return str(places[0]) if places else f"{run.artifact_uri}/{path}"

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """MLflow's messages quote the URI with its password, so neither they nor it get out."""
        try:
            with our_defaults():
                yield
        # A ValueError is what the parsers of URIs raise, with the part that they could not read.
        except (MlflowException, SQLAlchemyError, sqlite3.Error, OSError, ValueError) as error:
            if self._ours:
                detail = str(error).partition("\n")[0].rstrip(".")
                raise FxError(f"The MLflow store in {self._folder} failed: {detail}.") from error
            where = urls.shown_host(self.uri, "MLFLOW_TRACKING_URI")
            code = getattr(error, "error_code", "INTERNAL_ERROR")
            what = "cannot be reached or used" if code == "INTERNAL_ERROR" else f"answered {code}"
            raise FxError(f"MLflow at {where} {what}: check MLFLOW_TRACKING_URI.") from None

    def _probe_database(self) -> None:
        """Fail at once. MLflow would keep trying for minutes, and has no setting against it."""
        try:
            create_engine(self.uri, poolclass=NullPool).connect().close()
        except ModuleNotFoundError as error:
            raise UsageError(f"MLFLOW_TRACKING_URI needs {error.name}: install it.") from None

    def _create(self) -> None:
        """Build the schema aside and rename it: MLflow cannot resume migrations cut short."""
        from mlflow.store.db.utils import _initialize_tables

        draft = self._folder / "draft.db"
        for leftover in self._folder.glob("draft.db*"):
            leftover.unlink()
        engine = create_engine(f"sqlite:///{draft}")
        event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous = OFF"))
        _initialize_tables(engine)  # type: ignore[no-untyped-call]
        engine.dispose()
        draft.rename(self._database)

    def _follow_move(self) -> None:
        """Point a moved or copied store's absolute paths at its own artifacts."""
        with closing(sqlite3.connect(self._database, timeout=30)) as db, db:
            # An experiment may have been renamed, but its folder keeps the first name.
            found = db.execute(
                "SELECT artifact_location FROM experiments "
                "WHERE artifact_location GLOB '*/artifacts/fx_risk_???'"
            ).fetchall()
            for (old,) in found:
                new = self.artifact_location(old.rpartition("/")[2])
                if old == new:
                    continue
                for table, column in PATH_COLUMNS:
                    db.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old, "new": new},
                    )
