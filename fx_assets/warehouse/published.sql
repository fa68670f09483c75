-- fx.duckdb, built afresh from the private warehouse.

CREATE TABLE fx_meta AS SELECT format_version FROM warehouse.meta;
CREATE TABLE fx_rates AS
    SELECT * EXCLUDE fetched_at FROM warehouse.fx_rates ORDER BY as_of, currency;
CREATE TABLE fx_quarantine AS FROM warehouse.fx_quarantine;
CREATE TABLE fx_acceptances AS FROM warehouse.fx_acceptances;
CREATE TABLE fx_revisions AS FROM warehouse.fx_revisions;
CREATE TABLE fx_forecasts AS FROM warehouse.fx_forecasts;
CREATE TABLE fx_drift_report AS SELECT base, report FROM warehouse.drift_report;

-- The carry-forward rule: a day takes the fixing of the last open day, and no older one.
CREATE TABLE fx_calendar AS
    SELECT day, max(day) FILTER (is_open) OVER (ORDER BY day) AS as_of FROM calendar_days;

CREATE VIEW fx_rates_daily AS {daily};
CREATE VIEW fx_rates_monthly AS {monthly};

-- The view's columns are renamed so that they cannot capture a caller's `day` or `currency`.
CREATE MACRO fx_per_eur(code, on_day) AS (
    SELECT _per_eur
    FROM (
        SELECT daily.day AS _day, currency AS _code, rate_per_eur::DOUBLE AS _per_eur
        FROM fx_rates_daily daily
    )
    WHERE _day = on_day::DATE AND _code = upper(trim(code))
);
CREATE MACRO fx_convert(amount, from_currency, to_currency, day) AS
    amount::DOUBLE * coalesce(
        fx_per_eur(to_currency, day) / fx_per_eur(from_currency, day),
        CASE WHEN upper(trim(from_currency)) = upper(trim(to_currency)) THEN 1 END
    );
