"""What the drift watch and the gate do on simulated markets, and on the ECB's history.

Run from the checkout: python -m benchmarks.loop [PART ...]
"""

import sys
from collections import Counter
from datetime import date
from statistics import median

from fx_assets.model.replay import replay
from fx_assets_tests.model import trials
from fx_assets_tests.model.markets import ecb


def stationary() -> None:
    alarms = [alarm for seed in range(20) for alarm in trials.stationary_alarms(seed, years=10)]
    kinds = dict(Counter(alarm.signal for alarm in alarms))
    print(f"200 stationary years: {len(alarms) / 200:.3f} alarms a year {kinds}")


def doubling() -> None:
    caught = sum(trials.doubling_is_caught(seed) for seed in range(200))
    print(f"Volatility doubles: caught within 60 fixings in {caught} of 200 trials")


def gate() -> None:
    wins = sum(trials.worse_challenger_wins(seed) for seed in range(400))
    print(f"A challenger 2% worse: promoted in {wins} of 400 trials")


def change() -> None:
    for kind in (trials.crawling_devaluation, trials.news_changes_weekday):
        runs = [trials.after_a_lasting_change(seed, kind) for seed in range(10)]
        gains = sorted(gain for _, _, gain in runs)
        waits = [promotions[0] for _, promotions, _ in runs if promotions]
        print(
            f"{kind.__name__}: alarmed in {sum(bool(run.alarms) for run, _, _ in runs)} and "
            f"promoted in {len(waits)} of 10 trials, first after a median of {median(waits):.0f} "
            f"fixings; loss in the third year {gains[0]:.1f}% to {gains[-1]:.1f}% lower "
            f"(median {median(gains):.1f}%) than without retraining"
        )


def history() -> None:
    result = replay(ecb(), date(2005, 1, 1), date(2021, 12, 31))
    triggers = dict(Counter(attempt.trigger for attempt in result.attempts))
    print(
        f"2005-2021 in USD: {len(result.attempts)} attempts {triggers}, "
        f"{sum(attempt.promoted for attempt in result.attempts)} promoted, skill "
        f"{result.skill_pct:.2f}%, loss {result.gain_pct:.2f}% lower than never retraining, "
        f"{len(result.shocks)} shocks"
    )
    for alarm in result.alarms:
        print(f"  {alarm.day} {alarm.signal}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (stationary, doubling, gate, change, history)}
    for name in sys.argv[1:] or parts:
        parts[name]()
