"""The rates' assets, checks, jobs and automation."""
