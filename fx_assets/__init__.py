"""The ECB's reference rates in DuckDB, behind quality gates."""
