-- Format 3: the results of users' blocking checks are kept, and no text has a part of a URL.

-- Format 2 quoted a part of a URL in these texts, and a mistyped URL had its password there.
CREATE TEMP MACRO without_address(text) AS regexp_replace(
    text, '(?s)(Postgres|The ECB|Frankfurter) at .*', '\1 (the cause is no longer kept).'
);
UPDATE delivery SET error = without_address(error);
UPDATE retries SET error = without_address(error);
UPDATE notices SET key = kind || ' ' || uuid(),
    text = CASE WHEN text LIKE '%MLflow%' THEN 'MLflow could not be used.'
        ELSE without_address(text) END
    WHERE kind IN ('FAILED', 'UNDELIVERED');
DROP MACRO without_address;

-- The extra currencies that were asked for when the answer was last seen.
ALTER TABLE answers ADD COLUMN asked VARCHAR[];

-- Each run of a blocking check that is not the gate's, with the answers that it was shown.
-- The outcome is NULL until it is known, and then one of: passed, failed, waived.
CREATE TABLE check_runs (
    id BIGINT, provider VARCHAR, check_name VARCHAR, step VARCHAR, run_id VARCHAR,
    first_day DATE, last_day DATE, answers BIGINT[], outcome VARCHAR
);
CREATE OR REPLACE VIEW fx_quarantine AS
    SELECT as_of, check_name, rule, currency, value, detail, source, digest, first_seen AS held_at,
        provider
    FROM findings JOIN answers ON id = answer
    WHERE state = 'held'
        OR (state = 'in force' AND check_name IN ('schema', 'plausible', 'blocking'));

-- Format 2 knew changes of unit only in extra currencies.
INSERT INTO fx_unit_changes SELECT as_of, currency FROM (
    SELECT as_of, currency, as_of - lag(as_of) OVER days AS distance,
        rate_per_eur::DOUBLE / lag(rate_per_eur::DOUBLE) OVER days AS step
    FROM fx_rates WINDOW days AS (PARTITION BY currency ORDER BY as_of)
) WHERE distance <= 366 AND greatest(step, 1 / step) >= 5;
