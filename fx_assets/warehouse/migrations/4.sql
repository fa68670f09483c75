-- Format 4: entities, a team's checks, and what closes and crosses need to know of imported rates.

-- The currency that a name's pairs are crossed through. It is the first that two pairs shared.
CREATE TABLE imported_homes (provider VARCHAR, home VARCHAR);
INSERT INTO imported_homes
    WITH sides AS (
        SELECT provider, loaded_at, unnest([base, quote]) AS code, unnest([quote, base]) AS other,
            unnest([0, 1]) AS is_quote
        FROM fx_provider_rates ANTI JOIN answers USING (provider)
    ), pairs AS (
        SELECT provider, code, other, min(loaded_at) AS since, sum(is_quote) AS as_quote
        FROM sides GROUP BY ALL
    )
    SELECT provider, code FROM pairs GROUP BY provider, code HAVING count(*) > 1
    QUALIFY row_number() OVER (
        PARTITION BY provider
        ORDER BY list_sort(list(since))[2], count(*) DESC, sum(as_quote) DESC, code
    ) = 1;

-- The last day on which an imported rate held.
ALTER TABLE fx_close_fixings ADD COLUMN until DATE;

-- The banks with rates that were stored before the gate compared each with the ECB's crosses.
CREATE TABLE unreviewed AS
    SELECT DISTINCT provider FROM fx_provider_rates SEMI JOIN answers USING (provider);

-- The blocking checks from FX_DEFINITIONS or a team's code location. Each new answer must pass
-- those that are not retired, whichever run loads it. The place is 'module' or 'location'.
CREATE TABLE team_checks (
    provider VARCHAR, check_name VARCHAR, place VARCHAR, origin VARCHAR, first_run_at TIMESTAMP,
    retired_at TIMESTAMP, reason VARCHAR
);

-- The company whose close it is. It is NULL for a close that names none.
ALTER TABLE fx_close_history ADD COLUMN entity VARCHAR;
ALTER TABLE fx_close_fixings ADD COLUMN entity VARCHAR;
