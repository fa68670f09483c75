"""What the commands that write do, each as one or more runs."""

from fx_assets.defs.commands.extra import accept_rate
from fx_assets.defs.commands.model import challenge, rollback, train
from fx_assets.defs.commands.rates import decide
from fx_assets.defs.commands.syncing import deliver, sync

__all__ = ["accept_rate", "challenge", "decide", "deliver", "rollback", "sync", "train"]
