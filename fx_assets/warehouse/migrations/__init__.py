"""The warehouse's format. The file N.sql turns format N - 1 into format N."""

from pathlib import Path

from fx_assets.errors import StorageError
from fx_assets.warehouse.sql import Connection, value

FORMAT_VERSION = 4


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format {version}, and this fx-assets knows only {FORMAT_VERSION}: "
            "upgrade fx-assets."
        )


def format_of(con: Connection) -> int:
    return int(value(con, "SELECT format_version FROM meta"))


def create(con: Connection, version: int = FORMAT_VERSION) -> None:
    """Make the tables of a format in an empty database."""
    con.execute(f"{_script(1)}; INSERT INTO meta (format_version) VALUES (1)")
    migrate(con, version)


def migrate(con: Connection, version: int = FORMAT_VERSION) -> None:
    for step in range(format_of(con) + 1, version + 1):
        # A warehouse that has been published must be published again, in the new format.
        finish = f"UPDATE meta SET format_version = {step}, edition = edition + sign(edition)"
        con.execute(f"BEGIN; {_script(step)}; {finish}; COMMIT")


def _script(step: int) -> str:
    return Path(__file__).with_name(f"{step}.sql").read_text()
