"""What a model's owner may set: the trainer, and the rules of the loop that retrains it."""

from dataclasses import dataclass

# The values of FX_MODEL that name no function.
BUILTIN, NO_MODEL = "builtin", "none"
# Half a holdout. Attempts that are closer would be judged on nearly the same days.
FIXINGS_BETWEEN_ATTEMPTS = 60


@dataclass(frozen=True)
class Rules:
    """Each field is the setting of that name."""

    # In percent. A tiny gain can be significant between like models, but is not worth a version.
    promotion_margin: float = 0.25
    # In fixings, from one attempt to the next routine one.
    retrain_every: int = 250
    # Multiplies each alarm's threshold.
    drift_tolerance: float = 1.0


DEFAULT_RULES = Rules()
