-- The views and macros of fx.duckdb. All of it must also run in DuckDB 1.1.3.
--
-- They read only names that start with _fx_, because under a search_path a user's own table
-- captures any name that a macro reads, and in older clients any name that a view reads. Columns
-- and variables start with an underscore so that they cannot capture a caller's `day` or `amount`.
-- A view that a macro reads must qualify a column that has the name of one of its parameters.
--
-- large_tables.py makes _fx_fixings, which has every rate per euro, also as whole millionths, and
-- _fx_provider_rates, which has each other rate also as the fraction n / d.
-- A macro repeats its argument wherever it is used. `[... FOR _x IN [value]][1]` evaluates it once.

CREATE TABLE _fx_days AS SELECT day, as_of FROM fx_calendar;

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
    FROM (
        SELECT currency FROM _fx_fixings
        UNION SELECT base FROM _fx_provider_rates UNION SELECT quote FROM _fx_provider_rates
    ) ANTI JOIN listed ON currency = _spelling;

CREATE VIEW fx_rates_daily AS $daily;
CREATE VIEW fx_rates_monthly AS $monthly;

CREATE VIEW fx_provider_rates AS SELECT * EXCLUDE (n, d) FROM _fx_provider_rates;
CREATE VIEW _fx_provider_daily AS
    SELECT days.provider, days.day, base, quote, rate, as_of, n, d
    FROM _fx_bank_days days JOIN _fx_provider_rates USING (provider, as_of)
    UNION ALL SELECT days.provider, days.day, base, quote, rate, as_of, n, d
    FROM _fx_imported_days days JOIN _fx_provider_rates USING (provider, as_of, base, quote);
CREATE VIEW fx_provider_rates_daily AS SELECT * EXCLUDE (n, d) FROM _fx_provider_daily;

-- In the views below, _units of a currency are worth as much as _per of its provider's home.
-- _float is their quotient. Of a pair's two rows, the higher rank names the fixing and the provider.
-- _key is empty for the rates that are used where no provider is named.

-- What a euro buys on each day. The euro's own rate of 1 is nobody's figure.
CREATE VIEW _fx_market AS
    SELECT '' AS _key, _spelling, _code, _fx_days.day AS _day, millionths * _per_major AS _units,
        1::BIGINT AS _per, _units / 1e6 AS _float,
        CASE WHEN _code = 'EUR' THEN 0 ELSE $rank END AS _rank,
        as_of AS _as_of, _fx_fixings.provider AS _provider, _legal_since
    FROM _fx_days JOIN _fx_fixings USING (as_of) JOIN _fx_currencies ON currency = _code;
-- Legal rates never end, so $horizon, which has no fixing, stands for every later day too.
CREATE VIEW _fx_legal AS
    SELECT '' AS _key, _spelling, _code, _day, _legal::BIGINT * _per_major AS _units,
        1::BIGINT AS _per, _units / 1e6 AS _float,
        $legal_rank AS _rank, _legal_since AS _as_of, $legal_provider AS _provider, _legal_since
    FROM _fx_currencies, (SELECT DATE '$euro_born' + n::INTEGER AS _day FROM range($days) t(n))
    WHERE _legal_since IS NOT NULL AND _day >= _legal_since;
CREATE VIEW _fx_unnamed AS
    FROM _fx_market WHERE _legal_since IS NULL OR _day < _legal_since OR _code = 'EUR';

-- An imported row without the home converts only its own pair, whose key has the other currency.
-- On a day without such a row, that pair crosses through the home like any other.
CREATE VIEW _fx_named AS
    WITH _sides(_provider, _day, _as_of, _own, _other, _count, _per) AS (
        SELECT d.provider, d.day, as_of, base, quote, d.d, d.n FROM _fx_provider_daily d
        UNION ALL SELECT d.provider, d.day, as_of, quote, base, d.n, d.d FROM _fx_provider_daily d
    ), _days(_provider, _day) AS (
        SELECT d.provider, d.day FROM _fx_bank_days d
        UNION SELECT d.provider, d.day FROM _fx_imported_days d
    ), _legs AS (
        SELECT _sides.* FROM _sides JOIN _fx_homes USING (_provider) WHERE _other = _home
    ), _pairs AS (
        SELECT _provider, _day, _as_of, _own, _other, _count, 1 AS _per
        FROM _sides SEMI JOIN _fx_own_pairs USING (_provider, _own, _other)
        UNION ALL
        FROM (
            SELECT _provider, _day, _as_of, _own, _fx_own_pairs._other, _count, _per
            FROM _legs JOIN _fx_own_pairs USING (_provider, _own)
        ) ANTI JOIN _sides USING (_provider, _day, _own, _other)
    ), _terms AS (
        SELECT _provider AS _key, _legs.* FROM _legs
        UNION ALL
        SELECT _provider, _provider, _day, NULL, _home, _home, 1, 1
        FROM _days JOIN _fx_homes USING (_provider)
        UNION ALL
        SELECT _provider || ' ' || _spelling, _pairs.* FROM _pairs JOIN _fx_currencies ON _other = _code
    )
    SELECT _key, _spelling, _code, _day, _count * _per_major AS _units, _per,
        _units / _per AS _float, (_as_of IS NOT NULL)::INTEGER AS _rank, _as_of, _provider,
        _legal_since
    FROM _terms JOIN _fx_currencies ON _own = _code
    UNION ALL
    -- As in fx_rates_daily, a day whose dollar only a file has given is nobody's own.
    SELECT * EXCLUDE _name REPLACE (_name AS _key, _name AS _provider)
    FROM _fx_market JOIN (VALUES $euro_providers) names(_name)
        ON _name = _provider OR _code = 'EUR'
    WHERE _as_of NOT IN (
        SELECT as_of FROM _fx_fixings WHERE currency = 'USD' AND _fx_fixings.provider = 'file'
    );

CREATE OR REPLACE MACRO _fx_spelling(code) AS CASE
    WHEN strlen(code) = 3 AND code = upper(code) THEN code::VARCHAR
    WHEN regexp_full_match(trim(code), $minor_unit_case) THEN trim(code)
    ELSE upper(trim(code))
END;
CREATE OR REPLACE MACRO _fx_name(named) AS upper(trim(named::VARCHAR));
CREATE OR REPLACE MACRO _fx_key(named, code, other) AS CASE
    WHEN named IS NULL THEN ''
    WHEN $has_own_rows THEN _fx_name(named) || ' ' || _fx_spelling(other)
    ELSE nullif(_fx_name(named), '')
END;
CREATE OR REPLACE MACRO _fx_day(on_day, named) AS CASE
    WHEN named IS NULL AND on_day::DATE > DATE '$horizon' THEN DATE '$horizon' ELSE on_day::DATE
END;

CREATE VIEW _fx_terms AS
    FROM _fx_unnamed WHERE _code <> 'EUR' UNION ALL FROM _fx_legal UNION ALL FROM _fx_named;
CREATE OR REPLACE MACRO _fx_float(code, other, on_day, named) AS (
    SELECT _float FROM _fx_terms WHERE $lookup
);
CREATE OR REPLACE MACRO _fx_fraction(code, other, on_day, named) AS (
    SELECT {'units': _units, 'per': _per} FROM _fx_terms WHERE $lookup
);
CREATE OR REPLACE MACRO _fx_source(code, other, on_day, named) AS (
    SELECT {'rank': _rank, 'as_of': _as_of, 'provider': _provider}
    FROM (FROM _fx_unnamed UNION ALL FROM _fx_legal WHERE _code <> 'EUR' UNION ALL FROM _fx_named)
    WHERE $lookup
);
CREATE OR REPLACE MACRO _fx_pair_source(code, other, on_day, named) AS list_sort(
    [_fx_source(code, other, on_day, named), _fx_source(other, code, on_day, named)],
    'DESC', 'NULLS LAST'
)[1];
CREATE OR REPLACE MACRO _fx_scale(code) AS coalesce(
    (SELECT _scale FROM _fx_currencies WHERE _spelling = _fx_spelling(code)), $usual_scale
);

-- A currency needs no fixing against itself. A slip such as USd is no currency.
CREATE OR REPLACE MACRO _fx_one_if_same(code, other, named) AS CASE
    WHEN _fx_spelling(code) = _fx_spelling(other)
        AND (_fx_spelling(code) = upper(trim(code)) OR trim(code) IN ($minor_units))
        AND (named IS NULL OR _fx_name(named) IN ($keys)) THEN 1
END;

-- A rate as the exact fraction n / d. Its factors are evaluated once, as `ends`.
CREATE OR REPLACE MACRO _fx_ends(origin, target, on_day, named) AS {
    'origin': _fx_fraction(origin, target, on_day, named),
    'target': _fx_fraction(target, origin, on_day, named),
    'same': _fx_one_if_same(origin, target, named)
};
CREATE OR REPLACE MACRO _fx_n(ends) AS
    coalesce(ends['target']['units']::HUGEINT * ends['origin']['per'], ends['same']);
CREATE OR REPLACE MACRO _fx_d(ends) AS
    coalesce(ends['origin']['units']::HUGEINT * ends['target']['per'], ends['same']);
-- Without a provider, this is the same DOUBLE that fx_convert has.
CREATE OR REPLACE MACRO _fx_rate(n, d, named) AS
    CASE WHEN named IS NULL THEN (n / 1e6) / (d / 1e6) ELSE n / d END;

CREATE OR REPLACE MACRO fx_convert(amount, from_currency, to_currency, day, provider := NULL) AS
    amount::DOUBLE * coalesce(
        _fx_float(to_currency, from_currency, day, provider)
            / _fx_float(from_currency, to_currency, day, provider),
        _fx_one_if_same(from_currency, to_currency, provider)
    );

CREATE OR REPLACE MACRO fx_quote(from_currency, to_currency, day, provider := NULL) AS [
    CASE WHEN _fx_n(_q['ends']) IS NOT NULL THEN {
        'rate': _fx_rate(_fx_n(_q['ends']), _fx_d(_q['ends']), _q['named']),
        'as_of': _q['source']['as_of'],
        'provider': _q['source']['provider']
    } END
    FOR _q IN [{
        'ends': _fx_ends(from_currency, to_currency, day, provider),
        'source': _fx_pair_source(from_currency, to_currency, day, provider),
        'named': provider::VARCHAR
    }]
][1];

-- abs(amount) * n / d, rounded half up, in integers. Going through text makes a DOUBLE count as
-- the decimal that it prints as. It is taken nine digits at a time, so that nothing overflows.
CREATE OR REPLACE MACRO _fx_round_exactly(amount, n, d) AS [
    2 * n * (_units // $e27) // (2 * d) * $e9 + (
        2 * n * (_units // $e27) % (2 * d) * $e9
        + 2 * n * (_units // $e18 % $e9)
        + (2 * n * (_units // $e9 % $e9) + 2 * n * (_units % $e9) // $e9) // $e9
        + d
    ) // (2 * d)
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
-- Its arguments are repeated, so they must be cheap.
CREATE OR REPLACE MACRO _fx_round(amount, n, d, scale) AS (
    [
        _fx_round_quickly(amount, n::HUGEINT * scale, d::HUGEINT, _near)
        FOR _near IN [abs(amount::DOUBLE) * n / d * scale]
    ][1]::DECIMAL(30, 0) * ((sign(amount::DOUBLE) * 10000 // scale) * 0.0001)
)::DECIMAL(38, 4);

CREATE OR REPLACE MACRO fx_money(amount, from_currency, to_currency, day, provider := NULL) AS [
    _fx_round(_m['amount'], _fx_n(_m['ends']), _fx_d(_m['ends']), _m['scale'])
    FOR _m IN [{
        'amount': amount,
        'ends': _fx_ends(from_currency, to_currency, day, provider),
        'scale': _fx_scale(to_currency)
    }]
][1];
