"""The ECB's reference rates in DuckDB, behind quality gates."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fx_assets.warehouse.frames import convert

__all__ = ["convert"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that commands that need no pandas do not wait for it.
    if name == "convert":
        from fx_assets.warehouse.frames import convert

        return convert
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
