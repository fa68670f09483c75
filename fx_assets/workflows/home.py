"""An FX_HOME: its settings, and the outside things that they lead to."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from fx_assets.rates.health import Health
from fx_assets.settings import Settings
from fx_assets.warehouse import health
from fx_assets.warehouse.store import Warehouse

if TYPE_CHECKING:
    from fx_assets.registry import Registry


@dataclass(frozen=True)
class Home:
    settings: Settings

    @property
    def warehouse(self) -> Warehouse:
        return Warehouse(self.settings.home)

    def health(self) -> Health:
        with self.warehouse.reading() as con:
            return health.read(con, self.settings)

    def registry(self) -> "Registry":
        # This import waits until now, because MLflow takes longer to import than a day to load.
        from fx_assets.registry import Registry

        return Registry(self.settings.home / "mlflow", self.settings.base, self.settings.mlflow_uri)
