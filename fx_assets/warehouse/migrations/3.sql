-- Format 3.

-- Format 2 quoted a part of a URL in these texts, and a mistyped URL had its password there.
CREATE TEMP MACRO without_address(text) AS regexp_replace(
    regexp_replace(text, '(?s)(Could not deliver to Postgres) at .*', '\1.'),
    '(The ECB|Frankfurter) at \S+', '\1', 'g'
);
UPDATE delivery SET error = without_address(error);
UPDATE retries SET error = without_address(error);
UPDATE notices SET key = kind || ' ' || uuid(),
    text = CASE WHEN text LIKE '%MLflow%' THEN 'MLflow could not be used.'
        ELSE without_address(text) END
    WHERE kind IN ('FAILED', 'UNDELIVERED');
DROP MACRO without_address;
