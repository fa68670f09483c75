"""The asset, check, job and sensor that keep the tables in Postgres. They have no partitions."""
