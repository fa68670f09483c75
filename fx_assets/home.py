"""An FX_HOME: its settings, and the outside things that they lead to."""

import re
from dataclasses import dataclass, field

from fx_assets.errors import UsageError
from fx_assets.settings import Settings
from fx_assets.warehouse.store import Warehouse


@dataclass(frozen=True)
class Home:
    settings: Settings
    # When each source last failed for this process, by the monotonic clock, and with what error.
    failures: dict[str, tuple[float, str | None]] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        # DuckDB, SQLAlchemy and MLflow each read a part of such a path as a part of a URL.
        if found := re.search(r"[?#]|%[0-9A-Fa-f]{2}", str(self.settings.home)):
            raise UsageError(
                f"FX_HOME: the databases cannot work in a folder whose path has '{found[0]}'. "
                f"Rename or move {self.settings.home}."
            )

    @property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.settings.home)
