"""The function fx_money in Postgres, which is made from the facts that the macro reads."""

import json
from pathlib import Path
from string import Template

from psycopg import sql

from fx_assets import currencies
from fx_assets.delivery.connection import Connection
from fx_assets.delivery.postgres_table import MARK, require_own
from fx_assets.providers import per_euro
from fx_assets.warehouse import provider_rates
from fx_assets.warehouse import sql as duck

NAME = "fx_money"
_COMMENT = f"An amount in another currency, exact to its minor unit. {MARK}"
_CURRENCIES = """SELECT to_json(map_from_entries(list((_spelling, {
    'code': _code, 'per_major': _per_major, 'scale': _scale,
    'legal_since': _legal_since, 'legal_rate': _legal * 0.000001
}) ORDER BY _spelling))) FROM _fx_currencies"""


class MoneyFunction:
    def __init__(self, con: Connection, schema: str, published: duck.Connection) -> None:
        self._con, self._schema = con, schema
        self._name = sql.Identifier(schema, NAME).as_string()
        body = Template(Path(__file__).with_name("money.sql").read_text()).substitute(
            currencies=sql.quote(duck.value(published, _CURRENCIES)),
            homes=sql.quote(json.dumps(provider_rates.homes(published))),
            euro_providers=", ".join(sql.quote(each.name) for each in per_euro()),
            amount_limit=currencies.AMOUNT_LIMIT,
            minor_unit_case=sql.quote(f"^{currencies.MINOR_UNIT_CASE}$"),
            schema=sql.Identifier(schema).as_string(),
            usual_scale=10**currencies.USUAL_DECIMALS,
        )
        on_its_day = f"{self._name}(amount, from_currency, to_currency, day::date, provider)"
        # By the type of `day`. Unlike DuckDB, Postgres never takes a time for its date by itself.
        self._bodies = {"date": body, "timestamptz": f"BEGIN RETURN {on_its_day}; END"}

    def _signature(self, day_type: str) -> str:
        return f"{self._name}(anycompatible, text, text, {day_type}, text)"

    def _stored_body(self, day_type: str) -> str | None:
        found = self._con.execute(
            """SELECT prosrc, obj_description(oid, 'pg_proc') FROM pg_proc
            WHERE oid = to_regprocedure(%s)""",
            [self._signature(day_type)],
        ).fetchone()
        if not found:
            return None
        require_own(f"{self._schema}.{NAME}", found[1])
        return str(found[0])

    def defect(self) -> str | None:
        is_right = all(self._stored_body(kind) == body for kind, body in self._bodies.items())
        return None if is_right else "is not there, or is not as it should be"

    def prepare(self) -> None:
        """It is replaced in place, so the views and grants that depend on it stay."""
        for day_type, body in self._bodies.items():
            if self._stored_body(day_type) != body:
                self._con.execute(
                    f"""CREATE OR REPLACE FUNCTION {self._name}(
                        amount anycompatible, from_currency text, to_currency text, day {day_type},
                        provider text DEFAULT NULL
                    ) RETURNS numeric LANGUAGE plpgsql STABLE PARALLEL SAFE AS {sql.quote(body)};
                    COMMENT ON FUNCTION {self._signature(day_type)} IS {sql.quote(_COMMENT)}"""
                )
