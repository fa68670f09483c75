-- The views and macros of fx.duckdb. All of it must also run in DuckDB 1.1.3.
--
-- They read only names that start with _fx_, because under a search_path a user's own table
-- captures any name that a macro reads, and in older clients any name that a view reads. Columns
-- and variables start with an underscore so that they cannot capture a caller's `day` or `amount`.
--
-- large_tables.py makes _fx_fixings, which has every provider's rates, also as whole millionths.
-- A macro repeats its argument wherever it is used. `[... FOR _x IN [value]][1]` evaluates it once.

CREATE TABLE _fx_days AS SELECT day, as_of FROM fx_calendar;
CREATE TABLE _fx_unit_changes AS FROM fx_unit_changes;

-- These can be four fifths of all rates, so they are stored only once.
CREATE VIEW fx_extra_rates AS
    SELECT * EXCLUDE millionths FROM _fx_fixings WHERE provider NOT IN ('ECB', 'file');

-- A row for each way to write a currency. GBp is GBP, with 100 to the pound.
-- The scale is the number of minor units in a unit: 100 for GBP, and 1 for JPY and GBp.
CREATE TABLE _fx_currencies AS
    WITH listed(_spelling, _code, _per_major, _scale, _legal_since, _legal) AS (
        VALUES $currencies
    )
    FROM listed
    UNION ALL
    SELECT currency, currency, 1, $usual_scale, NULL, NULL
    FROM (SELECT DISTINCT currency FROM _fx_fixings) ANTI JOIN listed ON currency = _spelling;

CREATE VIEW fx_rates_daily AS $daily;
CREATE VIEW fx_rates_monthly AS $monthly;

-- What a euro buys on each day. Of a pair's two rows, the higher rank names the fixing and the
-- provider. The euro's own rate of 1 is nobody's figure.
CREATE VIEW _fx_market AS
    SELECT _spelling, _code, _fx_days.day AS _day, millionths * _per_major AS _millionths,
        CASE WHEN _code = 'EUR' THEN 0 ELSE $rank END AS _rank,
        as_of AS _as_of, provider AS _provider
    FROM _fx_days JOIN _fx_fixings USING (as_of) JOIN _fx_currencies ON currency = _code
    WHERE _legal_since IS NULL OR _fx_days.day < _legal_since OR _code = 'EUR';
-- Legal rates never end, so $horizon, which has no fixing, stands for every later day too.
CREATE VIEW _fx_legal AS
    SELECT _spelling, _code, _day, _legal::BIGINT * _per_major AS _millionths,
        $legal_rank AS _rank, _legal_since AS _as_of, $legal_provider AS _provider
    FROM _fx_currencies, (SELECT DATE '$euro_born' + n::INTEGER AS _day FROM range($days) t(n))
    WHERE _legal_since IS NOT NULL AND _day >= _legal_since;

CREATE OR REPLACE MACRO _fx_spelling(code) AS CASE
    WHEN strlen(code) = 3 AND code = upper(code) THEN code::VARCHAR
    WHEN regexp_full_match(trim(code), $minor_unit_case) THEN trim(code)
    ELSE upper(trim(code))
END;
CREATE OR REPLACE MACRO _fx_day(on_day) AS
    CASE WHEN on_day::DATE > DATE '$horizon' THEN DATE '$horizon' ELSE on_day::DATE END;

CREATE OR REPLACE MACRO _fx_millionths(code, on_day) AS (
    SELECT _millionths FROM (FROM _fx_market WHERE _code <> 'EUR' UNION ALL FROM _fx_legal)
    WHERE _spelling = _fx_spelling(code) AND _day = _fx_day(on_day)
);
CREATE OR REPLACE MACRO _fx_source(code, on_day) AS (
    SELECT {'rank': _rank, 'as_of': _as_of, 'provider': _provider}
    FROM (FROM _fx_market UNION ALL FROM _fx_legal WHERE _code <> 'EUR')
    WHERE _spelling = _fx_spelling(code) AND _day = _fx_day(on_day)
);
CREATE OR REPLACE MACRO _fx_pair_source(code, other, on_day) AS
    list_sort([_fx_source(code, on_day), _fx_source(other, on_day)], 'DESC', 'NULLS LAST')[1];
CREATE OR REPLACE MACRO _fx_scale(code) AS coalesce(
    (SELECT _scale FROM _fx_currencies WHERE _spelling = _fx_spelling(code)), $usual_scale
);

-- A currency needs no fixing against itself. A slip such as USd is no currency.
CREATE OR REPLACE MACRO _fx_one_if_same(code, other) AS CASE
    WHEN _fx_spelling(code) = _fx_spelling(other)
        AND (_fx_spelling(code) = upper(trim(code)) OR trim(code) IN ($minor_units)) THEN 1
END;

CREATE OR REPLACE MACRO fx_convert(amount, from_currency, to_currency, day) AS
    amount::DOUBLE * coalesce(
        (_fx_millionths(to_currency, day) / 1e6) / (_fx_millionths(from_currency, day) / 1e6),
        _fx_one_if_same(from_currency, to_currency)
    );

CREATE OR REPLACE MACRO fx_quote(from_currency, to_currency, day) AS [
    CASE WHEN _q['rate'] IS NOT NULL THEN {
        'rate': _q['rate'], 'as_of': _q['source']['as_of'], 'provider': _q['source']['provider']
    } END
    FOR _q IN [{
        'rate': fx_convert(1, from_currency, to_currency, day),
        'source': _fx_pair_source(from_currency, to_currency, day)
    }]
][1];

-- abs(amount) * n / d, rounded half up, in integers. Going through text makes a DOUBLE count as
-- the decimal that it prints as. Its whole and its fraction go apart so that neither overflows.
CREATE OR REPLACE MACRO _fx_round_exactly(amount, n, d) AS [
    (
        2 * n * (_units // 1000000000000000000)
        + 2 * n * (_units % 1000000000000000000) // 1000000000000000000
        + d
    ) // (2 * d::HUGEINT)
    FOR _units IN [abs(replace(amount::VARCHAR::DECIMAL(36, 18)::VARCHAR, '.', '')::HUGEINT)]
][1];

-- The same, given `near`, its value in floating point. That is off by less than 1e-14 of itself,
-- so it can decide all but near ties, at a fraction of the cost.
CREATE OR REPLACE MACRO _fx_round_quickly(amount, n, d, near) AS CASE
    WHEN NOT abs(amount::DOUBLE) < $amount_limit THEN
        error('fx_money: ' || amount::VARCHAR || ' is too large to be exact, or is not a number')
    WHEN abs(near - floor(near) - 0.5) > near * 1e-14 AND typeof(amount) <> 'FLOAT' THEN
        floor(near + 0.5)::BIGINT
    WHEN near IS NOT NULL THEN _fx_round_exactly(amount, n, d)
END;

-- The one place where money is rounded: amount * n / d, half away from zero, to a 1 / scale.
CREATE OR REPLACE MACRO _fx_round(amount, n, d, scale) AS [
    [
        _fx_round_quickly(_m['amount'], _m['n']::HUGEINT * _m['scale'], _m['d'], _near)
        FOR _near IN [abs(_m['amount']::DOUBLE) * _m['n'] / _m['d'] * _m['scale']]
    ][1]::DECIMAL(30, 0) * ((sign(_m['amount']::DOUBLE) * 10000 // _m['scale']) * 0.0001)
    FOR _m IN [{'amount': amount, 'n': n, 'd': d, 'scale': scale}]
][1]::DECIMAL(38, 4);

-- As an exact fraction, a rate is the target's term over the origin's.
CREATE OR REPLACE MACRO _fx_term(code, other, on_day) AS
    coalesce(_fx_millionths(code, on_day), _fx_one_if_same(code, other));

CREATE OR REPLACE MACRO fx_money(amount, from_currency, to_currency, day) AS _fx_round(
    amount,
    _fx_term(to_currency, from_currency, day),
    _fx_term(from_currency, to_currency, day),
    _fx_scale(to_currency)
);
