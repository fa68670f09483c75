"""Starting Dagster runs, finding ours, and reading why one failed."""
