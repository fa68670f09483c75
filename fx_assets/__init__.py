"""The ECB's reference rates in DuckDB, behind quality gates."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fx_assets.books.frames import convert
    from fx_assets.portfolio.assessment import risk
    from fx_assets.upkeep.importing import import_rates

__all__ = ["convert", "import_rates", "risk"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands that need no pandas do not wait for it.
    if name == "__version__":
        from importlib.metadata import version

        return version("fx-assets")
    if name == "convert":
        from fx_assets.books.frames import convert

        return convert
    if name == "import_rates":
        from fx_assets.upkeep.importing import import_rates

        return import_rates
    if name == "risk":
        from fx_assets.portfolio.assessment import risk

        return risk
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
