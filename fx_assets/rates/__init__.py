"""Each provider's rates: where they come from, when they can be trusted, and loading them."""
