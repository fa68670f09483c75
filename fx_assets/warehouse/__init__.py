"""All DuckDB: the private warehouse that loads write, and the copy that readers get."""
