-- Format 3: other providers' rates, the results of users' blocking checks, and no text with a part
-- of a URL.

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

-- 1 base = rate quote, from a national bank or imported. Only an imported row may have `until`.
CREATE TABLE fx_provider_rates (
    provider VARCHAR, as_of DATE, base VARCHAR, quote VARCHAR, rate DECIMAL(18, 10),
    loaded_at TIMESTAMP, until DATE
);
-- The currencies that a bank is asked for, and that cannot be loaded.
CREATE TABLE refusals (provider VARCHAR, currency VARCHAR, reason VARCHAR);
ALTER TABLE fx_no_fixings ADD COLUMN provider VARCHAR;
UPDATE fx_no_fixings SET provider = 'ECB';
-- The columns from here on are set for the rates of fx_provider_rates, and not for those per euro.
ALTER TABLE fx_acceptances ADD COLUMN provider VARCHAR;
ALTER TABLE fx_acceptances ADD COLUMN rate DOUBLE;
ALTER TABLE fx_revisions ADD COLUMN provider VARCHAR;
ALTER TABLE fx_revisions ADD COLUMN base VARCHAR;
ALTER TABLE fx_revisions ADD COLUMN quote VARCHAR;
ALTER TABLE fx_revisions ADD COLUMN old_rate DECIMAL(18, 10);
ALTER TABLE fx_revisions ADD COLUMN new_rate DECIMAL(18, 10);
ALTER TABLE fx_revisions ADD COLUMN old_until DATE;
ALTER TABLE fx_revisions ADD COLUMN new_until DATE;
ALTER TABLE fx_close_history ADD COLUMN named_provider VARCHAR;
-- Such as USD/PLN, where 1 USD = rate PLN.
ALTER TABLE fx_close_fixings ADD COLUMN pair VARCHAR;
ALTER TABLE fx_close_fixings ADD COLUMN rate DECIMAL(18, 10);
