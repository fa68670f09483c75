"""Every use of Dagster's private API, and nothing else. Users' dagster.yaml files name these."""

from fx_assets.defs.instance.home import (
    CheckoutInstance,
    HomeInstance,
    open_instance,
    prepare,
)
from fx_assets.defs.instance.storage import HomeStorage

__all__ = ["CheckoutInstance", "HomeInstance", "HomeStorage", "open_instance", "prepare"]
