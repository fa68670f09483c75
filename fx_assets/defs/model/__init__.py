"""The model's assets, checks, jobs and automation."""
