"""Random steps on a small home, after each of which the figures must be the reference's.

SIMULATION_SEEDS, such as `100-129`, runs other seeds.
"""

import os
import random

import pytest

from fx_assets_tests.delivery.conftest import pg, postgres  # noqa: F401
from fx_assets_tests.simulation.routes import Routes
from fx_assets_tests.simulation.steps import WEIGHTS, Simulation

# ruff: noqa: F811

pytestmark = pytest.mark.slow

STEPS = 125
FIRST_SEED, LAST_SEED = map(int, os.environ.get("SIMULATION_SEEDS", "1-4").split("-"))


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_every_route_equals_the_reference(seed, server, pg, fx, sql, tmp_path, monkeypatch):
    rng = random.Random(seed)
    simulation = Simulation(rng, server, tmp_path, monkeypatch)
    routes, taken = Routes(simulation, fx, sql, pg), 0
    while taken < STEPS:
        (step,) = rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if simulation.take(step):
            taken += 1
            routes.postgres() if step == "deliver" else routes.compare_one()
    simulation.take("deliver")
    routes.postgres()
    routes.compare_all()
    print(simulation.world.today, dict(simulation.done))
