"""Where the alias `production` points. This is asked often, so it avoids importing MLflow."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

PRODUCTION = "production"
DATABASE = "mlflow.db"


def model_name(base: str) -> str:
    return f"fx_risk_{base.lower()}"


def production_id(folder: Path, base: str, tracking_uri: str | None) -> str:
    """The same as `Registry.production_id`, but read straight from the home's own store."""
    if tracking_uri is None:
        if not (folder / DATABASE).exists():
            return ""
        # After any failure MLflow is asked below, so that the error is worded in one place.
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(folder / DATABASE, timeout=30)) as db,
        ):
            found = db.execute(
                "SELECT version || '@' || creation_time FROM registered_model_aliases "
                "JOIN model_versions USING (name, version) WHERE name = ? AND alias = ?",
                (model_name(base), PRODUCTION),
            ).fetchone()
            return str(found[0]) if found else ""
    from fx_assets.model.registry.client import Registry

    return Registry(folder, base, tracking_uri).production_id()
