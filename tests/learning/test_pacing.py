from dataclasses import replace

import numpy as np
import pytest

from models.errors import WeightsError
from models.learning.dbn.cases import Case
from models.learning.matd3 import pacing, walks
from models.learning.matd3.backend import NUMPY
from models.learning.matd3.pace_learner import PaceLearner
from models.learning.matd3.policy import Policy
from models.learning.matd3.real import measure_tracked
from models.learning.matd3.settings import Settings
from models.learning.scores import converges
from models.learning.weights import Weights, shipped_path
from models.modal import Evidence, as_pooled
from models.simulation.tasks import draw_damage
from models.updating.gauss_newton import Pace, newtons_pace
from models.updating.problem import pose
from tests.frames import example, losses


@pytest.fixture(scope="module")
def policy():
    return Policy.of(Weights.read(shipped_path("policy")))


def on_truss(damage, seed=0):
    truss = example("steel-truss")
    return pose(truss, Evidence(as_pooled(measure_tracked(truss.frame, damage, 0.15, np.random.default_rng(seed)))))


def one_loss(size):
    return losses(example("steel-truss"), bottom_S2=size)


def test_a_bent_step_overshoots_less_and_leads_to_the_same_answer(policy):
    planted = one_loss(0.3)

    def error(curvature, steps):
        positions = []

        def pacer(position):
            positions.append(position)
            return Pace(position.steps >= steps, curvature)

        policy.trace(on_truss(planted), pacer)
        return abs(positions[steps].now.damage - planted).max()

    assert error(curvature=0.8, steps=1) < error(curvature=0, steps=1) / 2
    assert max(error(curvature=0.8, steps=4), error(curvature=0, steps=4)) < 0.005


@pytest.mark.parametrize("loss", [0.3, 0.8])
def test_a_pacer_that_always_wants_to_stop_may_not_until_the_model_fits(policy, loss):
    impatient = {name: 0 * values for name, values in pacing.NETWORK.initial(np.random.default_rng(0)).items()}
    impatient["pacer.head.bias"][pacing.STOP] = 10
    problem = on_truss(one_loss(loss))
    answer = replace(policy, pacer=impatient).solve(problem)
    assert converges(problem, answer.damage)
    assert answer.damage == pytest.approx(one_loss(loss), abs=0.03)


def test_an_early_stop_leaves_no_phantom_loss_on_a_component_that_is_hardly_seen(policy):
    """With five modes, a stringer can take up the curvature of a step and still fit the data."""
    truss, rng = example("steel-truss"), np.random.default_rng(5)
    for task in (Case(1 + number % 2, modes=5)(truss.frame, rng) for number in range(20)):
        answer, _ = policy.trace(pose(truss, Evidence(as_pooled(task.observation))), lambda _: Pace(True, 0.6))
        assert answer.damage == pytest.approx(task.damage, abs=0.015)


def test_weights_without_a_pacer_keep_newtons_pace(policy):
    problem, plain = on_truss(one_loss(0.4)), Policy.of(Weights.read(replace(policy, pacer={}).weights().to_bytes()))
    assert np.array_equal(plain.solve(problem).damage, policy.trace(problem, newtons_pace)[0].damage)


def test_part_of_a_pacer_is_refused(policy):
    with pytest.raises(WeightsError, match="do not fit"):
        Policy.of(replace(policy, pacer={"pacer.head.bias": np.zeros(3, np.float32)}).weights())


def test_stopping_costs_nothing_at_the_answer_and_most_without_a_fit():
    problem = on_truss(one_loss(0.3))
    answer, near, far = (problem.linearise(one_loss(size)) for size in (0.3, 0.298, 0.1))
    costs = [walks.stopping_loss(each, answer) for each in (answer, near, far)]
    assert 0 == costs[0] < costs[1] < 1
    assert costs[2] >= walks.FAILURE


def test_td3_finds_the_best_curvature_and_stops_only_where_that_is_cheap():
    """A first step is best at the action 0.5. Where it leads, a feature says whether stopping is free or dear."""
    rng, size = np.random.default_rng(0), 600
    start, cheap, dear = np.eye(pacing.FEATURES, dtype=np.float32)[:3]
    actions = rng.uniform(-1, 1, (size, pacing.ACTIONS)).astype(np.float32)
    first = np.arange(size) < 400
    good = abs(actions[:, pacing.CURVATURE] - 0.5) < rng.uniform(0, 1, size)
    learner = PaceLearner({}, Settings(), rng)
    learner.pool = walks.Strides(
        features=np.where(first[:, None], start, np.where(good[:, None], cheap, dear)),
        actions=actions,
        after=np.where((good | ~first)[:, None], cheap, dear),
        losses=np.where(first & ~good, 4, 0).astype(np.float32),
        may_stop=np.ones(size, bool),
        ended=~first,
    )
    for progress in np.linspace(0, 1, 150):
        learner.update(progress, rng)
    learned = pacing.act(NUMPY, learner.student.parameters(), np.array([start, cheap, dear]))
    assert learned[0, pacing.CURVATURE] == pytest.approx(0.5, abs=0.25)
    assert pacing.stop_odds(learned[1]) > 0 > pacing.stop_odds(learned[2])


def test_the_shipped_pacer_takes_fewer_steps_than_newtons_pace_for_the_same_error(policy):
    rng = np.random.default_rng(0)
    planted = [draw_damage("dense", len(one_loss(0)), rng) for _ in range(12)]
    problems = [on_truss(damage, seed) for seed, damage in enumerate(planted)]
    paced, plain = ([policy.trace(each, pacer)[0] for each in problems] for pacer in (None, newtons_pace))
    errors = [np.mean(np.abs([each.damage for each in answers] - np.array(planted))) for answers in (paced, plain)]
    assert sum(each.steps for each in paced) < 0.9 * sum(each.steps for each in plain)
    assert errors[0] < 1.1 * errors[1]
