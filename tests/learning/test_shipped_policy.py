import subprocess
import sys
from dataclasses import replace

import numpy as np
import orjson
import pytest

from models.errors import WeightsError
from models.inversion.problem import pose
from models.inversion.reference import DamageModel
from models.learning.dbn.cases import Case
from models.learning.estimators import load
from models.learning.matd3.paper import PaperActor
from models.learning.matd3.training import untrained
from models.learning.scores import CASES, converges, measure
from models.learning.weights import Weights, shipped_path
from models.modal import Evidence, as_pooled
from models.simulation.structures import KINDS, LEFT_OUT
from models.simulation.tasks import observe
from models.structure.frame import assemble
from models.structure.solver import solve
from tests.frames import example, frame_of, losses, shear_building


def estimate(model, damage, noise=0.15, seed=0, start=None, weights=None):
    rng = None if seed is None else np.random.default_rng(seed)
    observation = observe(model.frame, solve(model.frame, 12, damage), noise, rng)
    problem = pose(model, Evidence(as_pooled(observation)), start)
    found = load("policy", model.frame, weights).solve(problem).damage
    return found, converges(problem, found)


@pytest.mark.parametrize("loss", [0.15, 0.8])
def test_it_finds_a_planted_loss_in_the_truss(loss):
    planted = losses(truss := example("steel-truss"), bottom_S2=loss)
    found, converged = estimate(truss, planted, seed=None if loss > 0.5 else 0)
    assert converged
    assert found == pytest.approx(planted, abs=0.02)


def test_the_result_comes_from_the_training():
    planted = losses(truss := example("steel-truss"), bottom_S2=0.3)
    shipped = Weights.read(shipped_path("policy"))
    blank = replace(shipped, arrays={name: 0 * values for name, values in shipped.arrays.items()})
    errors = [abs(estimate(truss, planted, weights=each.to_bytes())[0] - planted).mean() for each in (shipped, blank)]
    assert errors[0] < errors[1] / 5


def test_an_early_stop_leaves_no_phantom_loss_on_a_component_that_is_hardly_seen():
    """With five modes, a stringer can take up the curvature of a step and still fit the data."""
    truss, rng = example("steel-truss"), np.random.default_rng(5)
    for task in (Case(1 + number % 2, modes=5)(truss.frame, rng) for number in range(20)):
        answer = load("policy", truss.frame).solve(pose(truss, Evidence(as_pooled(task.observation))))
        assert answer.damage == pytest.approx(task.damage, abs=0.02)
        assert answer.damage[task.damage == 0].max() < 0.015


def test_small_losses_everywhere_are_not_read_as_one_large_one():
    truss = example("steel-truss")
    found, converged = estimate(truss, np.random.default_rng(0).uniform(0, 0.06, len(truss.components)))
    assert converged
    assert found.max() < 0.1


@pytest.mark.parametrize("name", ["timber-hall", "steel-truss", "lanl-frame"])
@pytest.mark.parametrize("noise", [1, 0.01])
def test_a_sound_structure_with_exact_data_has_under_a_fifth_of_a_percent_of_damage(name, noise):
    assert estimate(example(name), None, noise, seed=None)[0].max() < 0.002


def test_a_wrong_previous_estimate_is_forgotten_even_where_the_sensors_see_nothing():
    hall = example("timber-hall")
    start = 0.4 * (np.arange(len(hall.components)) % 30 == 0)
    assert estimate(hall, None, noise=1, start=start)[0].max() < 0.03


def test_it_carries_over_to_a_kind_of_structure_that_it_never_met():
    model = DamageModel(assemble(KINDS[LEFT_OUT](np.random.default_rng(0))))
    policy, bayes = measure([model], load("policy", model.frame), 20, 1, {"dense-week": CASES["dense-week"]})
    assert policy["converged"] == 1
    assert policy["r2"] > bayes["r2"] - 0.05


def test_the_record_is_that_of_the_shipped_weights_and_shows_every_stage():
    record = orjson.loads(shipped_path("policy").with_suffix(".json").read_bytes())
    assert record["version"] == load("policy", example("lanl-frame").frame).version
    assert "--general" in record["command"].split()
    assert record["curves"][0]["teacher_share"] == 1 > record["curves"][-1]["teacher_share"]
    assert {"critic_loss", "q", "belief_loss", "steering_critic_loss", "steering_q"} <= record["curves"][-1].keys()


def test_estimating_and_serving_never_import_torch():
    script = "import sys, app.cli.estimate, app.api.application, workers.monitor, models.learning.estimators\n"
    assert subprocess.run([sys.executable, "-c", script + "sys.exit('torch' in sys.modules)"]).returncode == 0


def test_bad_weights_are_refused_with_the_cause():
    frame, shipped = frame_of(shear_building()), Weights.read(shipped_path("policy"))
    other = untrained(PaperActor(4), 0).weights(frame_of(shear_building(4)))
    for content, cause in [
        (b"", "does not hold weights"),
        (shipped.to_bytes()[:-9], "does not hold weights"),
        (replace(shipped, method="dbn"), "for dbn, not policy"),
        (replace(shipped, design={"actor": "other"}), "does not have"),
        (replace(shipped, design={"actor": "theory", "width": 8}), "do not fit"),
        (replace(shipped, design={**shipped.design, "agents": 0}), "does not have"),
        (replace(shipped, arrays={"actor.head.bias": np.full(4, np.nan)}), "not numbers"),
        (replace(shipped, arrays=dict(shipped.arrays) | {"belief.head.bias": np.zeros(2)}), "do not fit"),
        (other, "other channels: 'floor-5'"),
    ]:
        with pytest.raises(WeightsError, match=cause):
            load("policy", frame, content if isinstance(content, bytes) else content.to_bytes())
