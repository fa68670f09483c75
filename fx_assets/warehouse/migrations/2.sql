-- Format 2: each source's answers are kept, and what is in force or held follows from them.
-- Times are UTC. No table has a key, because a scan for damage would not read its index.

-- One row for each distinct answer of a source for a day. Rows are never deleted.
CREATE TABLE answers (
    id BIGINT, as_of DATE, source VARCHAR, digest VARCHAR,
    -- A JSON list of [base, currency, quote], each as the source wrote it.
    quotes VARCHAR,
    first_seen TIMESTAMP, last_seen TIMESTAMP, chosen BIGINT, seen BIGINT,
    -- One of: new, in force, held, outranked, withdrawn.
    state VARCHAR,
    -- Whether fx_rates or fx_extra_rates has this answer's rates.
    loaded BOOLEAN,
    provider VARCHAR,
    -- The extra currencies that were asked for, or the word all.
    scope VARCHAR[]
);
-- A finding whose check is 'replaced' held an extra rate until a later answer quoted that rate.
CREATE TABLE findings (
    answer BIGINT, check_name VARCHAR, rule VARCHAR, currency VARCHAR, value VARCHAR, detail VARCHAR
);
CREATE TABLE retries (
    as_of DATE, tries INTEGER, asked_at TIMESTAMP, error VARCHAR, provider VARCHAR
);
CREATE TABLE fx_extra_rates (
    as_of DATE, currency VARCHAR, rate_per_eur DECIMAL(18, 6), provider VARCHAR, loaded_at TIMESTAMP
);
-- The first day of each new unit of an extra currency. No mean is taken across one.
CREATE TABLE fx_unit_changes (as_of DATE, currency VARCHAR);
-- These two are set where a single rate was accepted, and not a day.
ALTER TABLE fx_acceptances ADD COLUMN currency VARCHAR;
ALTER TABLE fx_acceptances ADD COLUMN rate_per_eur DOUBLE;
CREATE TABLE fx_no_fixings (as_of DATE, reason VARCHAR, recorded_at TIMESTAMP);
-- One row about the last delivery to Postgres, once there has been one.
CREATE TABLE delivery (contents VARCHAR, tried_at TIMESTAMP, error VARCHAR);
-- What has been told and is not over yet, so that it is not told again.
CREATE TABLE incidents (subject VARCHAR);

-- Format 1's digests are of this text, and fx_acceptances refers to them.
CREATE MACRO digest_line(as_of, base, currency, quote) AS
    CASE WHEN currency <> 'EUR' OR try_cast(quote AS DOUBLE) IS DISTINCT FROM 1 THEN
        '[''' || concat_ws(''', ''', as_of::DATE, base, currency,
            coalesce(try_cast(replace(quote, '_', '?') AS DOUBLE)::VARCHAR, quote)) || ''']'
    END;
CREATE MACRO answers_in(rows) AS TABLE
    SELECT as_of::DATE AS as_of, source,
        left(sha256('[' || coalesce(array_to_string(list_sort(list_distinct(
            list(digest_line(as_of, base, currency, quote)))), ', '), '') || ']'), 16) AS digest,
        to_json(list([base, currency, quote]))::VARCHAR AS quotes
    FROM query_table(rows) GROUP BY as_of, source;

-- The stored days become the answers in force.
CREATE TEMP TABLE stored_quotes AS
    SELECT as_of, 'EUR' AS base, currency, rate_per_eur::DOUBLE::VARCHAR AS quote, source
    FROM fx_rates WHERE currency <> 'EUR';
CREATE TEMP TABLE carried AS
    SELECT *, 'in force' AS state, fetched_at AS first_seen FROM answers_in('stored_quotes')
    JOIN (SELECT as_of, max(fetched_at) AS fetched_at FROM fx_rates GROUP BY as_of) USING (as_of);

-- A raw day that differs from the stored one is held, or has yet to be judged.
CREATE TEMP TABLE holds AS
    SELECT as_of, source, min(digest) AS digest, min(held_at) AS held_at
    FROM fx_quarantine GROUP BY as_of, source;
INSERT INTO carried
    SELECT as_of, source, coalesce(holds.digest, raw.digest),
        -- fx.duckdb has no raw days. An answer that is recovered from it stays held until refetched.
        coalesce(quotes, '[["EUR","USD",""]]'), coalesce(fetched_at, held_at),
        CASE WHEN held_at IS NULL THEN 'new' ELSE 'held' END, coalesce(held_at, fetched_at)
    FROM (
        FROM answers_in('raw_rates')
        JOIN (SELECT as_of, max(fetched_at) AS fetched_at FROM raw_rates GROUP BY as_of)
        USING (as_of)
    ) raw FULL JOIN holds USING (as_of, source)
    WHERE (as_of, source, coalesce(raw.digest, holds.digest))
        NOT IN (SELECT (as_of, source, digest) FROM carried);

INSERT INTO answers
    SELECT row_number() OVER (ORDER BY as_of, state), as_of, source, digest, quotes,
        first_seen, fetched_at, seen, seen, state, state = 'in force', 'ECB', NULL
    FROM (SELECT *, dense_rank() OVER (ORDER BY fetched_at NULLS FIRST) AS seen FROM carried);
UPDATE answers SET first_seen = timezone('UTC', now()), last_seen = timezone('UTC', now())
    WHERE last_seen IS NULL;
INSERT INTO findings
    SELECT id, check_name, rule, currency, value, detail
    FROM fx_quarantine JOIN answers USING (as_of, source, digest) WHERE state = 'held';
INSERT INTO incidents
    SELECT DISTINCT 'held ' || as_of FROM answers WHERE state = 'held'
    UNION SELECT key FROM notices
    WHERE key LIKE 'gap %' AND key[5:] NOT IN (SELECT DISTINCT as_of::VARCHAR FROM fx_rates);
INSERT INTO retries SELECT as_of, tries, asked_at, NULL, 'ECB' FROM asked
    WHERE isodow(as_of) < 6
        AND as_of NOT IN (SELECT as_of FROM answers WHERE loaded EXCEPT SELECT as_of FROM holds);

DROP TABLE stored_quotes; DROP TABLE carried; DROP TABLE holds;
DROP TABLE raw_rates; DROP TABLE reference_rates; DROP TABLE validated_rates;
DROP TABLE fx_quarantine; DROP TABLE asked;
-- Format 1's fx.duckdb has no fetched_at, so rates that are restored from it count as new.
CREATE OR REPLACE TABLE fx_rates AS
    SELECT * EXCLUDE fetched_at, coalesce(fetched_at, timezone('UTC', now())) AS loaded_at
    FROM fx_rates ORDER BY ALL;
CREATE OR REPLACE TABLE publications AS SELECT sha256 FROM publications;
CREATE OR REPLACE TABLE drift_report AS FROM drift_report;
CREATE OR REPLACE TABLE notices AS SELECT *, false AS refused FROM notices;

CREATE VIEW fx_quarantine AS
    SELECT as_of, check_name, rule, currency, value, detail, source, digest, first_seen AS held_at,
        provider
    FROM findings JOIN answers ON id = answer
    WHERE state = 'held' OR (state = 'in force' AND check_name IN ('schema', 'plausible'));

-- Every version of each closed month. The one that stands has not been reopened.
CREATE TABLE fx_close_history (
    month DATE, base VARCHAR, currency VARCHAR, period VARCHAR, rate DOUBLE, base_per_unit DOUBLE,
    fixings INTEGER, provider VARCHAR, closed_at TIMESTAMP, note VARCHAR,
    version INTEGER, year_start DATE, digest VARCHAR, reopened_at TIMESTAMP, reopen_reason VARCHAR
);
-- The fixings that each version was computed from, which later revisions leave alone.
CREATE TABLE fx_close_fixings (
    month DATE, base VARCHAR, version INTEGER,
    as_of DATE, currency VARCHAR, rate_per_eur DECIMAL(18, 6), provider VARCHAR
);
