-- What fx.duckdb has beyond the warehouse's tables. DuckDB 1.1 must be able to run all of it.

CREATE TABLE fx_meta AS SELECT format_version FROM warehouse.meta;
CREATE VIEW fx_answers AS
    SELECT as_of, source, state, digest, first_seen, last_seen, quotes FROM internal.answers;

-- The carry-forward rule: a day takes the fixing of the last open day, and no older one.
CREATE TABLE fx_calendar AS
    SELECT day, max(day) FILTER (day IN {open_days}) OVER (ORDER BY day) AS as_of
    FROM (SELECT unnest(generate_series(DATE '{first}', DATE '{last}', INTERVAL 1 DAY))::DATE AS day);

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
