"""The gate for single rates. It refuses a reply that contradicts the ECB, and holds single rates.

An answer that is not refused comes into force, but for each rate that has a holding finding.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Set
from datetime import date

import numpy as np
import pandas as pd

from fx_assets.providers import WITNESS, Provider
from fx_assets.rates import schemas
from fx_assets.rates.findings import Breach, Finding
from fx_assets.rates.gate import bank_rates, digits, jumps
from fx_assets.rates.gate.answers import State
from fx_assets.rates.gate.whole_days import Ruling

Found = Iterator[tuple[int, Finding]]


def screen(
    provider: Provider, quotes: pd.DataFrame, dollars: Mapping[date, Set[float]]
) -> tuple[Ruling, pd.DataFrame]:
    """The ruling on each answer as a whole and on its malformed rates, and the rates that remain.

    `quotes` has the rows of at most one answer for each day, with its id in `answer`. `dollars` has
    the values of the witness that are in order on each day.
    """
    days = quotes.drop_duplicates("answer").set_index("answer")["as_of"].dt.date.to_dict()
    quotes = quotes[quotes["is_wanted"] | quotes["currency"].isin([provider.witness])]
    quotes = quotes.assign(rate=pd.to_numeric(quotes["quote"], "coerce").astype(float))
    quotes = quotes.drop_duplicates(["answer", "base", "currency", "rate"])
    schema = schemas.single_quotes(provider)
    broken = schemas.violations(schema, quotes[list(schema.columns)])
    malformed = broken.join(quotes[["answer", "quote"]])
    quotes = quotes.drop(broken.index.unique())
    witness = quotes["currency"].isin([provider.witness])
    said = quotes[witness].set_index("answer")["rate"].to_dict()
    ruling = Ruling(findings=defaultdict(list))
    for answer, day in days.items():
        refusal = _contradiction(provider, day, said.get(answer), dollars.get(day, set()))
        ruling.states[answer] = State.HELD if refusal else State.IN_FORCE
        ruling.findings[answer] += filter(None, [refusal])
    passed = {answer for answer, state in ruling.states.items() if state == State.IN_FORCE}
    for row in malformed[malformed["answer"].isin(passed)].to_dict("records"):
        breach = Breach("schema", row["rule"], row["currency"], row["detail"])
        value = row["base" if row["rule"] == "bad_base" else "quote"]
        ruling.findings[row["answer"]].append(
            _finding(provider, row["as_of"].date(), breach, value)
        )
    rates = quotes[~witness & quotes["answer"].isin(passed)]
    return ruling, rates[["answer", "as_of", "currency", "rate"]]


def _contradiction(
    provider: Provider, day: date, said: float | None, known: Set[float]
) -> Finding | None:
    if not provider.witness:
        return None
    if said is None:
        detail = "the reply has no usable rate to compare with the ECB's"
        return _finding(provider, day, Breach("schema", "no_usd", WITNESS, detail), "")
    if said in known:
        return None
    detail = f"contradicts the ECB's {' or '.join(map(str, sorted(known)))}"
    return _finding(
        provider, day, Breach("plausible", "contradicts_ecb", WITNESS, detail), f"{said:.15g}"
    )


def judge(provider: Provider, rates: pd.DataFrame, bank: bank_rates.Answers | None = None) -> Found:
    """The findings for undecided rates, each with its answer.

    `rates` has answer, as_of, currency, rate, accepted and `stored`, the loaded rate or 0, in the
    order of currency and day. A loaded rate that is only compared with is also its own `rate`.
    A bank's rates also have their crosses.
    """
    rates = rates.assign(trusted=rates["accepted"] | (rates["rate"] == rates["stored"]))
    overlong = digits.has_more_decimals(rates["rate"].to_numpy(), provider.decimals)
    detail = f"has more than the {provider.decimals} decimals that are kept"
    for label in rates.index[overlong & ~rates["trusted"]]:
        breach = Breach("plausible", "extra_digits", rates["currency"][label], detail)
        yield _found(provider, rates, label, breach)
    rates = rates[~overlong | rates["trusted"]]
    if bank:
        held = dict(bank_rates.judge(rates, bank))
        for label, breach in held.items():
            yield _found(provider, rates, label, breach)
        # However wild a currency is, the ECB's cross moves with it.
        rates = rates.assign(trusted=rates["trusted"] | rates["low"].notna()).drop(list(held))
    for code, series in rates[rates["currency"].isin(_moving(rates, provider))].groupby("currency"):
        columns = (series[name].tolist() for name in ("rate", "trusted", "stored"))
        points = list(map(jumps.Point, series["as_of"].dt.date, *columns))
        for position, breach in jumps.judge(str(code), points, provider.limits):
            yield _found(provider, series, series.index[position], breach)


def _found(
    provider: Provider, rates: pd.DataFrame, label: int, breach: Breach
) -> tuple[int, Finding]:
    answer, day, rate = (rates[name][label] for name in ("answer", "as_of", "rate"))
    return int(answer), _finding(provider, day.date(), breach, f"{rate:.15g}")


def _moving(rates: pd.DataFrame, provider: Provider) -> set[str]:
    """The currencies with a step that some rule could object to. Most have none."""
    values, stored = rates["rate"], rates["stored"]
    before = values.groupby(rates["currency"], sort=False).shift()
    steps = np.fmax(np.abs(np.log(values / before)), np.abs(np.log(values / stored[stored > 0])))
    is_undecided = ~rates["trusted"] | ~rates["trusted"].shift(fill_value=True)
    return set(rates["currency"][is_undecided & (100 * steps > provider.limits.extreme_move)])


def _finding(provider: Provider, day: date, breach: Breach, value: str) -> Finding:
    check, rule, code, detail = breach
    return Finding(day, check, rule, code, value, detail, provider.sources[0].name)
