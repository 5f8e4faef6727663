from dataclasses import replace
from math import comb

import numpy as np
import pytest

from models.errors import WeightsError
from models.inversion.problem import pose
from models.inversion.reference import DamageModel
from models.learning.matd3 import evaluation, real, replay
from models.learning.matd3.environment import Transition, play
from models.learning.matd3.evaluation import Indicators
from models.learning.matd3.learner import Learner
from models.learning.matd3.paper import PaperActor
from models.learning.matd3.settings import PAPER, Settings
from models.learning.matd3.syllabus import GENERAL, Syllabus
from models.learning.matd3.theory import TheoryActor
from models.learning.matd3.training import Training, untrained
from models.learning.matd3.trial import Marks, objection_to
from models.modal import Evidence, as_pooled
from models.simulation.structures import KINDS, LEFT_OUT
from tests.frames import frame_of, shear_building

SMALL = TheoryActor(blocks=2, width=16, sweeps=3)
BRIEF = {"rounds": 3, "plays": 2, "episodes": 4, "updates": 2, "batch_size": 6, "changes": 3, "belief_updates": 2}


@pytest.fixture(autouse=True)
def short_examination(monkeypatch):
    monkeypatch.setattr(evaluation, "VIRTUAL_TASKS", 40)
    monkeypatch.setattr(evaluation, "REAL_TASKS", 4)


@pytest.fixture(scope="module")
def syllabus():
    return Syllabus.of(DamageModel(frame_of(shear_building(6))), 3, seed=0)


def finish(training):
    while len(training.curves) < training.rounds:
        training.advance()
    return training.weights().version


@pytest.mark.parametrize(("actor", "settings"), [(SMALL, Settings()), (PaperActor(6), PAPER)], ids=["theory", "paper"])
def test_a_seed_fixes_the_weights_even_across_a_stop_in_the_td3_stage(syllabus, actor, settings):
    def new(seed=0):
        return Training(
            untrained(actor, 0), syllabus, replace(settings, **BRIEF, seed=seed, critics_from=0, td3_from=0)
        )

    unbroken, resumed = new(), new()
    unbroken.advance()
    resumed.resume(checkpoint := unbroken.checkpoint())
    assert finish(resumed) == finish(unbroken)
    assert resumed.curves == unbroken.curves
    assert {"critic_loss", "q"} <= resumed.curves[-1].keys()
    assert ("steering_q" in resumed.curves[-1]) == bool(resumed.policy().seeker) == (actor is SMALL)
    with pytest.raises(WeightsError, match="other settings"):
        new(seed=1).resume(checkpoint)


def test_runs_with_the_same_seed_agree_and_with_another_do_not(syllabus):
    runs = [Training(untrained(SMALL, 0), syllabus, Settings(**BRIEF, seed=seed)) for seed in (0, 0, 1)]
    first, again, other = map(finish, runs)
    assert first == again != other


@pytest.mark.parametrize("changes", [{"td3": False}, {"teacher": "none"}], ids=["teacher alone", "TD3 alone"])
def test_each_signal_by_itself_teaches_a_toy_problem(syllabus, changes):
    settings = Settings(rounds=1, plays=10, updates=5, horizon=2, real_from=2, changes=0, belief_updates=0, **changes)
    training = Training(untrained(SMALL, 0), syllabus, settings)
    before = training.examination.sit(training.policy(), settings)
    assert training.advance()["edv"] < 0.8 * before.edv


def test_the_critics_learn_the_discounted_return_of_a_fixed_policy(syllabus):
    settings = Settings(actor_rate=0, critic_rate=5e-3, critics_from=0, horizon=1, critic_batch_size=12, retention=0.5)
    rng, policy = np.random.default_rng(0), untrained(SMALL, 0)
    pool, learner = replay.Replay(100, adaptive=False), Learner(policy, settings, rng)
    for episode in play(policy, [syllabus.virtual_task(rng) for _ in range(2)], settings, 0, rng):
        pool.add(episode)
    losses = [learner.update(pool, 0.1, rng)["critic_loss"] for _ in range(40)]
    assert np.mean(losses[-10:]) < 0.5 * np.mean(losses[:5])


def test_a_collapse_is_backtracked_by_equation_8(syllabus):
    training = Training(untrained(SMALL, 0), syllabus, Settings(**BRIEF | {"updates": 0, "belief_updates": 0}))
    good = training.advance(), training.pretrained.parameters
    bias = training.learner.student.local["actor.head.bias"]
    bias.data += bias.new_tensor([0, 0, -10, 10])  # Every prior is pinned at zero, so no damage is ever found.
    assert (good[0]["backtracked"], training.advance()["backtracked"]) == (False, True)
    assert training.pretrained.parameters is good[1]
    assert training.policy().parameters["actor.head.bias"] == pytest.approx([0, 0, -1, 1], abs=1e-6)


def test_only_a_fall_of_15_percent_from_the_best_counts_as_a_collapse():
    best = Indicators(rm=1, edv=0.2, rmer=1, rmev=1, rdev=1, steps=2)
    assert not replace(best, rmer=0.75, edv=0.22).fell_from([best])
    assert replace(best, rmer=0.65).fell_from([best, replace(best, rmer=0.7)])
    assert replace(best, edv=0.24).fell_from([best])


def test_the_schedules_fall_to_their_floors():
    moments = np.linspace(0, 1, 101)
    for schedule, first, last in [
        (PAPER.teacher_share, 1, PAPER.least_teacher_share),
        (PAPER.teacher_weight, 1, PAPER.least_teacher_weight),
        (PAPER.noise, 1e-3, 3e-4),
    ]:
        values = [schedule(moment) for moment in moments]
        assert (values[0], values[-1]) == pytest.approx((first, last))
        assert np.all(np.diff(values) <= 0)
    assert PAPER.rate_factor(0) < 0.1 < 0.99 < PAPER.rate_factor(0.02)
    assert PAPER.rate_factor(1) == pytest.approx(PAPER.final_rate)


def test_the_first_replay_stage_ends_where_the_exact_sum_of_equation_9_says():
    def covered(size, batch=8):
        misses = ((-1) ** q * comb(size, q) * comb(size - q, batch) ** replay.PICKS for q in range(size - batch + 1))
        return sum(misses) / comb(size, batch) ** replay.PICKS

    last = max(size for size in range(8, 400) if replay.is_covered(size, 8))
    assert covered(last - 1) > 0.95 > covered(last + 2)


def test_replay_prefers_large_rewards_while_small_and_always_takes_the_newest():
    rng = np.random.default_rng(0)
    rewards = np.array([-1, 0.01, 3])
    early, late = replay.chances(np.tile(rewards, 20), 16), replay.chances(np.tile(rewards, 20_000), 16)
    assert min(early[0], early[2]) > 100 * early[1]
    assert late.max() == pytest.approx(late.min(), rel=0.01)
    pool = replay.Replay(500, adaptive=True)
    pool.add(added := [Transition(None, None, None, None, rewards[[n % 3]], None) for n in range(602)])
    assert len(pool.pool) == 500
    assert added[-1] in pool.sample(4, rng)


def test_a_real_window_that_does_not_converge_gets_the_target_between_its_neighbours(syllabus):
    model, rng = syllabus.models[0], np.random.default_rng(0)
    states = [as_pooled(real.measure_tracked(model.frame, loss * np.eye(6)[2], 0.1, rng)) for loss in (0.1, 0, 0.3)]
    states[1] = replace(states[1], frequencies_hz=1.05 * states[1].frequencies_hz)  # No loss makes it stiffer.
    history = [real.Window(pose(model, Evidence(state))) for state in states]
    tasks = real.real_tasks(untrained(SMALL, 0), history, 1, rng)
    own = [task for task in tasks if not task.planted]
    assert [task.target[2] for task in own] == pytest.approx([0.1, 0.2, 0.3], abs=0.01)
    assert own[2].start[2] == pytest.approx(0.1, abs=0.03)
    assert len(tasks) == 3 * (1 + real.SCATTERED)
    assert real.real_tasks(untrained(SMALL, 0), history[1:2], 1, rng) == []


def test_one_kind_of_structure_is_never_trained_on():
    assert KINDS.keys() - GENERAL.keys() == {LEFT_OUT}


@pytest.mark.parametrize(
    ("changes", "objection"),
    [
        ({}, None),
        ({"errors": np.tile([0.0, 1.9], 50)}, "not clearly lower"),
        ({"errors": np.full(100, 0.999)}, "not clearly lower"),
        ({"errors": np.full(100, np.nan)}, "not clearly lower"),
        ({"errors": np.ones(100), "search_costs": np.full(50, 0.9)}, None),
        ({"search_costs": np.full(50, 1.1)}, "loses on another"),
        ({"false_calls": np.ones(100)}, "sound components"),
        ({"full_model_errors": np.full(10, 2.0)}, "on the full model is higher"),
        ({"full_model_converged": 9}, "fewer tasks"),
        ({"real_converged": 4}, "fewer real windows"),
    ],
)
def test_a_candidate_must_be_clearly_better_and_in_no_way_worse(changes, objection):
    incumbent = Marks(np.ones(100), np.zeros(100), np.ones(10), 10, 5, np.ones(50))
    found = objection_to(replace(incumbent, **{"errors": np.full(100, 0.9)} | changes), incumbent)
    assert objection in found if objection else found is None
