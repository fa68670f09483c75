-- The body of fx_money in Postgres. It follows the macro of fx.duckdb, whose facts it is given.
DECLARE
    -- For each way to write a currency: its code, units per major unit, scale, and legal rate.
    known CONSTANT jsonb := $currencies;
    exact CONSTANT numeric := round(amount::text::numeric, 18);
    origin text := trim(from_currency);
    target text := trim(to_currency);
    origin_facts jsonb;
    target_facts jsonb;
    n numeric;
    d numeric;
    scale numeric;
BEGIN
    IF NOT abs(exact) < $amount_limit THEN
        RAISE 'fx_money: % is too large to be exact, or is not a number', amount;
    END IF;
    IF origin !~ $minor_unit_case THEN origin := upper(origin); END IF;
    IF target !~ $minor_unit_case THEN target := upper(target); END IF;
    origin_facts := known -> origin;
    target_facts := known -> target;

    IF origin = target AND (origin_facts IS NOT NULL OR origin = upper(origin)) THEN
        n := 1;
        d := 1;
    ELSE
        IF day >= (origin_facts ->> 'legal_since')::date THEN
            d := (origin_facts -> 'legal_rate')::numeric;
        ELSE
            SELECT r.rate_per_eur INTO d FROM $schema.fx_rates_daily r
            WHERE r.day = fx_money.day AND r.currency = origin_facts ->> 'code';
        END IF;
        IF day >= (target_facts ->> 'legal_since')::date THEN
            n := (target_facts -> 'legal_rate')::numeric;
        ELSE
            SELECT r.rate_per_eur INTO n FROM $schema.fx_rates_daily r
            WHERE r.day = fx_money.day AND r.currency = target_facts ->> 'code';
        END IF;
        d := d * (origin_facts -> 'per_major')::numeric;
        n := n * (target_facts -> 'per_major')::numeric;
    END IF;

    -- Half away from zero. Unlike `/`, div does not round.
    scale := coalesce((target_facts -> 'scale')::numeric, $usual_scale);
    RETURN sign(exact) * div(2 * abs(exact) * n * scale + d, 2 * d) * round(1 / scale, 4);
END
