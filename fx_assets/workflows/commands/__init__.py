"""What the commands that write do, each as one or more runs."""

from fx_assets.workflows.commands.extra import accept_rate
from fx_assets.workflows.commands.model import rollback, train
from fx_assets.workflows.commands.rates import decide
from fx_assets.workflows.commands.syncing import deliver, sync

__all__ = ["accept_rate", "decide", "deliver", "rollback", "sync", "train"]
