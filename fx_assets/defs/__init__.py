"""All Dagster: assets, checks, jobs, automation, resources and the instance."""
