"""What to do next, and doing it: loading, health, alerts and training. No Dagster."""
