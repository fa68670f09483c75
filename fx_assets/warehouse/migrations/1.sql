-- Format 1. It has been released, so this file never changes.

CREATE TABLE meta (
    format_version INTEGER NOT NULL,
    -- Counts changes that readers must see.
    edition BIGINT NOT NULL DEFAULT 0,
    -- Counts changes to the rates or the champion, which outdate the drift report.
    model_inputs BIGINT NOT NULL DEFAULT 0
);
CREATE TABLE publications (edition BIGINT, sha256 VARCHAR, in_place BOOLEAN);

CREATE TABLE raw_rates (
    as_of DATE, base VARCHAR, currency VARCHAR, quote VARCHAR, source VARCHAR, fetched_at TIMESTAMP
);
-- Days before a range, fetched only to judge its first days. They are never loaded.
CREATE TABLE reference_rates AS FROM raw_rates;
CREATE TABLE asked (as_of DATE PRIMARY KEY, tries INTEGER, asked_at TIMESTAMP);

CREATE TABLE validated_rates (
    as_of DATE, base VARCHAR, currency VARCHAR, rate_per_eur DECIMAL(18, 6),
    source VARCHAR, fetched_at TIMESTAMP
);
CREATE TABLE fx_rates (
    as_of DATE, currency VARCHAR, rate DOUBLE, usd_per_unit DOUBLE, rate_per_eur DECIMAL(18, 6),
    source VARCHAR, fetched_at TIMESTAMP
);
CREATE TABLE fx_quarantine (
    as_of DATE, check_name VARCHAR, rule VARCHAR, currency VARCHAR, value VARCHAR, detail VARCHAR,
    source VARCHAR, digest VARCHAR, held_at TIMESTAMP
);
CREATE TABLE fx_acceptances (
    as_of DATE, reason VARCHAR, rules VARCHAR, digest VARCHAR, accepted_at TIMESTAMP
);
CREATE TABLE fx_revisions (
    as_of DATE, currency VARCHAR, old_rate_per_eur DECIMAL(18, 6), new_rate_per_eur DECIMAL(18, 6),
    old_source VARCHAR, new_source VARCHAR, revised_at TIMESTAMP
);

CREATE TABLE training_set (base VARCHAR, as_of DATE, currency VARCHAR, rate DOUBLE);
CREATE TABLE fx_forecasts (
    as_of DATE, target_day DATE, base VARCHAR, currency VARCHAR,
    sigma DOUBLE, q01 DOUBLE, q05 DOUBLE, q95 DOUBLE, q99 DOUBLE, model_version INTEGER,
    rate_q01 DOUBLE, rate_q05 DOUBLE, rate_q95 DOUBLE, rate_q99 DOUBLE
);
CREATE TABLE drift_report (base VARCHAR PRIMARY KEY, model_inputs BIGINT, report JSON);

CREATE TABLE notices (
    key VARCHAR PRIMARY KEY, kind VARCHAR, text VARCHAR, raised_at TIMESTAMP, sent BOOLEAN
);
