"""The user's Postgres. Its modules need the extra `postgres`, so they are imported late."""
