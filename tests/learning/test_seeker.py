from dataclasses import replace

import numpy as np
import pytest

from models.inversion import search
from models.inversion.assessment import assess
from models.inversion.candidates import Candidates
from models.inversion.posterior import Discrepancy, Posterior
from models.inversion.prior import GONE
from models.inversion.problem import pose
from models.inversion.reference import DamageModel
from models.learning.estimators import load
from models.learning.matd3.backend import NUMPY
from models.learning.matd3.policy import Policy
from models.learning.matd3.settings import Settings
from models.learning.matd3.syllabus import GENERAL, Syllabus
from models.learning.seeker import slots, steering
from models.learning.seeker.episodes import costs
from models.learning.seeker.learner import SeekerLearner
from models.learning.seeker.screen import Screen, ladders_of
from models.learning.seeker.seeker import Seeker
from models.learning.seeker.sites import Site
from models.learning.seeker.walk import Walk
from models.learning.weights import Weights, shipped_path
from models.modal import Evidence, as_pooled
from models.simulation.changes import Repertoire, unchanged
from models.simulation.structures import KINDS, LEFT_OUT
from models.simulation.tasks import draw_task, observe
from models.structure.frame import assemble
from models.structure.model import Cause
from models.structure.solver import solve
from tests.frames import example, losses


@pytest.fixture(scope="module")
def shipped():
    return Policy.of(Weights.read(shipped_path("policy"))).seeker


def truss_with(**lost):
    truss = example("steel-truss")
    modes = solve(truss.frame, 12, losses(truss, **lost))
    return truss, Evidence(as_pooled(observe(truss.frame, modes, 0.15, np.random.default_rng(0))))


def test_the_policy_gives_a_whole_report_without_the_sampler(monkeypatch):
    monkeypatch.delattr(search, "sample")
    truss, evidence = truss_with(bottom_S2=0.3, diagonal_N2=0.2)
    report = assess(truss, evidence, load("policy", truss.frame))
    assert (report.method, report.state) == ("policy", "damaged")
    assert {each.subject: each.size for each in report.findings if each.called} == pytest.approx(
        {"bottom-S2": 0.3, "diagonal-N2": 0.2}, abs=0.02
    )


def test_a_state_with_many_losses_is_handed_to_the_theory_layer(shipped):
    hall = example("timber-hall")
    task = draw_task(hall.frame, "dense", "window", np.random.default_rng(0))
    assert shipped.explain(pose(hall, Evidence(as_pooled(task.observation)))) is None


def test_the_screen_finds_the_ladder_that_a_search_of_every_rung_would():
    problem = pose(*truss_with(diagonal_N2=0.4))
    whole = Posterior.at(Candidates.of(problem, problem.rungs), Discrepancy.expected(problem, 0.1))
    best = whole.choice.neighbours(()).scores.argmax()
    assert ladders_of(whole.choice.rungs)[best] in Screen.of(problem).promising(whole, 3)


def test_a_column_that_is_gone_is_found_by_trying_removals_on_the_full_model():
    model = DamageModel(assemble(KINDS["building"](np.random.default_rng(5))))
    change, parameters = unchanged(Repertoire.of(model.model)), model.model.parameters
    change.set(removal := int(np.flatnonzero(parameters.causes == Cause.REMOVAL)[1]), GONE)
    rng = np.random.default_rng(0)
    problem = pose(model, Evidence(as_pooled(observe(model.frame, change.modes(12, 0, rng), 0.15, rng))))
    walk = steering.travel(Walk(problem), steering.by_rule)
    assert walk.removed
    assert walk.misfit < 1
    assert walk.answer.choice.rungs.parameters[walk.answer.chosen].tolist() == [removal]


def test_no_network_can_call_what_the_data_do_not_show(shipped):
    """Whatever the weights, the odds of a cause are at most the theory's, or the prior's, times the largest shift."""
    seen = slots.Outlook.of(steering.travel(Walk(pose(*truss_with())), steering.by_rule)).slots
    eager = shipped.belief | {"belief.head.bias": np.array([50, -50, -50, 0, 0], np.float32)}
    chances = slots.believe(NUMPY, eager, seen).chances
    assert np.all(
        chances[:, :-1] / chances[:, -1:] <= 1.01 * np.exp(seen.factors.clip(0) + seen.priors + slots.LARGEST_SHIFT)
    )


def test_the_shipped_belief_beats_the_bare_theory_on_a_kind_that_it_never_met(shipped):
    rng = np.random.default_rng(0)
    site = Site(DamageModel(assemble(KINDS[LEFT_OUT](rng))), 1)
    blank = replace(shipped, belief={name: 0 * values for name, values in shipped.belief.items()})
    learned, bare = costs((shipped, blank), (site.task(rng) for _ in range(60))).mean(axis=1)
    assert learned < bare


def test_training_meets_every_cause_in_frames_shells_and_cables():
    rng, planted = np.random.default_rng(0), set()
    for kind in ("deck", "stayed"):
        site = Site(DamageModel(assemble(KINDS[kind](rng))), 1)
        for change, _ in (site.task(rng) for _ in range(50)):
            planted |= {*change.model.parameters.causes[change.sizes != 0].tolist()}
            planted |= {
                name for name, has in (("load", change.loads.any()), ("no parameter", change.extra is not None)) if has
            }
    assert {"deck", "stayed"} <= GENERAL.keys()
    assert planted >= {Cause.COMPONENT, Cause.REMOVAL, Cause.RESTRAINT, Cause.TENSION, "load", "no parameter"}


def test_td3_overrules_its_teacher_for_a_reward_that_comes_a_step_later():
    """The teacher always stops. Going on costs a look and leads to a state in which going on again gains five."""
    rng, size = np.random.default_rng(0), 600
    start, later = np.eye(steering.FEATURES, dtype=np.float32)[:2]
    actions, first = rng.uniform(-1, 1, (size, steering.ACTIONS)).astype(np.float32), np.arange(size) < 300
    going = actions[:, steering.GO_ON] > 0
    learner = SeekerLearner(Seeker.untrained(rng), Settings(critics_from=0, td3_from=0, belief_rate=2e-2), rng)
    learner.strides = {
        "features": np.where(first[:, None], start, later),
        "actions": actions,
        "taught": np.full_like(actions, -0.5),
        "rewards": (going * np.where(first, -1, 5)).astype(np.float32),
        "after": np.tile(later, (size, 1)),
        "ended": ~(first & going),
    }
    for progress in np.linspace(0, 0.6, 150):
        learner.update(progress, rng)
    assert steering.act(NUMPY, learner.steering.parameters(), start)[steering.GO_ON] > 0


def test_tasks_for_one_structure_have_the_modes_and_channels_that_it_measures():
    truss, evidence = truss_with()
    few = replace(evidence, current=evidence.current.take(np.array([0, 2, 5])).without_channels([1]))
    [(_, problem)] = Syllabus([truss], [], Syllabus.of(truss, 3, 0, [few]).measured).changes(
        1, np.random.default_rng(0)
    )
    assert np.isfinite(problem.measured.shapes).sum(axis=0).tolist()[:3] == [3, 0, 3]
