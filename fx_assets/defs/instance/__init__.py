"""Every use of Dagster's private API, and nothing else. Users' dagster.yaml files name these."""

from fx_assets.defs.instance.home import (
    CheckoutInstance,
    HomeInstance,
    HomeStorage,
    open_instance,
    prepare,
)

__all__ = ["CheckoutInstance", "HomeInstance", "HomeStorage", "open_instance", "prepare"]
