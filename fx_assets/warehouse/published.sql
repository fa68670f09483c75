-- What fx.duckdb has beyond the warehouse's tables. DuckDB 1.1 must be able to run all of it.

CREATE TABLE fx_meta AS SELECT format_version FROM warehouse.meta;
-- The table is in `main`, because DuckDB 1.1 looks up a view's tables on the reader's search_path.
CREATE VIEW internal.answers AS FROM main._fx_answers;
CREATE VIEW fx_answers AS
    SELECT as_of, source, state, digest, first_seen, last_seen, quotes, provider
    FROM _fx_answers;

CREATE TEMP VIEW standing_closes AS
    SELECT * EXCLUDE (version, year_start, digest, reopened_at, reopen_reason, named_provider)
    FROM fx_close_history WHERE reopened_at IS NULL;
CREATE TABLE fx_closes AS SELECT * EXCLUDE (entity) FROM standing_closes WHERE entity IS NULL;
CREATE TABLE fx_entity_closes AS
    SELECT entity, * EXCLUDE (entity) FROM standing_closes WHERE entity IS NOT NULL;
DROP VIEW standing_closes;
