"""Whether a Dagster run is still alive, and why one failed."""
