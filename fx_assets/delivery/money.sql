-- The body of fx_money in Postgres. It follows the macro of fx.duckdb, whose facts it is given.
DECLARE
    -- Each provider's home currency, which is null for imported rates that share none.
    homes CONSTANT jsonb := $homes::jsonb;
    named CONSTANT text := upper(trim(provider));
    exact CONSTANT numeric := round(amount::text::numeric, 18);
    origin text := trim(from_currency);
    target text := trim(to_currency);
    origin_facts jsonb;
    target_facts jsonb;
    home text;
    facts jsonb;
    -- So many units of a currency are worth `per` of the home.
    units numeric;
    per numeric;
    n numeric := 1;
    d numeric := 1;
    scale numeric;
BEGIN
    IF NOT abs(exact) < $amount_limit THEN
        RAISE 'fx_money: % is too large to be exact, or is not a number', amount;
    END IF;
    IF origin !~ $minor_unit_case THEN origin := upper(origin); END IF;
    IF target !~ $minor_unit_case THEN target := upper(target); END IF;
    -- A currency's code, units per major unit, scale, and legal rate. A variable that held all
    -- currencies would be copied in each call.
    origin_facts := $currencies::jsonb -> origin;
    target_facts := $currencies::jsonb -> target;

    IF NOT homes ? named THEN
        RETURN NULL;
    ELSIF NOT coalesce(origin = target AND (origin_facts IS NOT NULL OR origin = upper(origin)), false) THEN
        home := CASE WHEN named IS NULL THEN 'EUR' ELSE homes ->> named END;
        -- An imported row without the home converts its own pair.
        IF named IS NOT NULL AND NOT coalesce(home IN (origin_facts ->> 'code', target_facts ->> 'code'), false) THEN
            PERFORM FROM $schema.fx_provider_rates_daily r
            WHERE r.provider = named AND r.day = fx_money.day
                AND ARRAY[origin_facts ->> 'code', target_facts ->> 'code'] IN (ARRAY[r.base, r.quote], ARRAY[r.quote, r.base]);
            IF FOUND THEN home := target_facts ->> 'code'; END IF;
        END IF;
        FOR side IN 1..2 LOOP
            facts := CASE side WHEN 1 THEN origin_facts ELSE target_facts END;
            per := 1;
            IF named IS NULL AND day >= (facts ->> 'legal_since')::date THEN
                units := (facts -> 'legal_rate')::numeric;
            ELSIF named IS NULL OR named IN ($euro_providers) THEN
                SELECT r.rate_per_eur INTO units FROM $schema.fx_rates_daily r
                WHERE r.day = fx_money.day AND r.currency = facts ->> 'code' AND (
                    named IS NULL OR r.provider = named OR (r.currency = home AND r.provider <> 'file')
                );
            ELSIF facts ->> 'code' = home THEN
                units := 1;
            ELSE
                SELECT CASE WHEN r.base = home THEN r.rate ELSE 1 END,
                    CASE WHEN r.base = home THEN 1 ELSE r.rate END
                INTO units, per FROM $schema.fx_provider_rates_daily r
                WHERE r.provider = named AND r.day = fx_money.day
                    AND ARRAY[home, facts ->> 'code'] IN (ARRAY[r.base, r.quote], ARRAY[r.quote, r.base]);
            END IF;
            units := units * (facts -> 'per_major')::numeric;
            n := n * CASE side WHEN 1 THEN per ELSE units END;
            d := d * CASE side WHEN 1 THEN units ELSE per END;
        END LOOP;
    END IF;

    -- Half away from zero. Unlike `/`, div does not round.
    scale := coalesce((target_facts -> 'scale')::numeric, $usual_scale);
    RETURN sign(exact) * div(2 * abs(exact) * n * scale + d, 2 * d) * round(1 / scale, 4);
END
