"""Keeping tables in the user's Postgres equal to those of fx.duckdb."""
