"""The extra currencies' assets, checks, jobs and sensor. They have no partitions."""
