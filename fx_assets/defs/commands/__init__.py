"""What the commands that write do, each as one or more runs."""

from fx_assets.defs.commands.model import challenge, rollback, train
from fx_assets.defs.commands.rates import decide
from fx_assets.defs.commands.syncing import sync

__all__ = ["challenge", "decide", "rollback", "sync", "train"]
