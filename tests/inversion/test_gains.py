"""Errors of sensors that would pass for damage, planted in a building and in a small truss."""

from dataclasses import replace

import numpy as np
import pytest

from models.estimators import estimator_for
from models.inversion.assessment import assess
from models.inversion.problem import pose
from models.inversion.reference import DamageModel
from models.monitor.single import evidence_against
from models.simulation.tasks import observe
from models.structure.solver import solve
from tests.frames import frame_of, losses, shear_building
from tests.inversion.test_large_changes import warren


def evidence_on(model, mixing, modes, noise=0.15, **lost):
    rng, frame = np.random.default_rng(0), model.frame
    against = evidence_against([observe(frame, solve(frame, modes), noise, rng)])
    after = solve(frame, modes, losses(model, **lost))
    return against(observe(frame, replace(after, shapes=after.shapes @ mixing.T), noise, rng))


def report_on(document, mixing, modes, method="policy", **lost):
    model = DamageModel(frame_of(document))
    return assess(model, evidence_on(model, mixing, modes, **lost), estimator_for(method, model.frame))


def called(report):
    return [each.subject for each in report.findings if each.called]


def test_the_equations_are_linear_in_a_small_error_of_a_reading():
    model, errors = DamageModel(frame_of(warren())), np.zeros((7, 7))
    errors[1, 1], errors[1, 5] = 0.004, -0.003
    problem = pose(model, evidence_on(model, np.eye(7) + errors, 5, noise=1e-3))
    equations = problem.equations
    wrong = equations.coordinates @ problem.reference.basis.readings @ errors.T
    predicted = np.sum(equations.per_reading * wrong[equations.modes].T, axis=0)
    assert np.linalg.norm(equations.data - predicted) < 0.05 * np.linalg.norm(predicted)


@pytest.mark.parametrize("method", ["policy", "bayes"])
@pytest.mark.parametrize("gains", [(1, 1, 1, 1, 1.15), (1, 1.18, 0.9, 1, 1), (1, 1, 1.1, 1.1, 1.1)])
def test_gains_that_bend_a_lone_mode_are_not_called_a_loss(gains, method):
    report = report_on(shear_building(), np.diag(gains), 1, method)
    assert (report.state, called(report)) == ("unexplained", [])
    assert "times what it should" in report.failure


def test_a_loss_is_still_called_beside_a_wrong_gain():
    report = report_on(shear_building(), np.diag([1, 1, 1, 1.1, 1]), 3, **{"storey-2": 0.3})
    assert (report.state, called(report)) == ("damaged", ["storey-2"])
    assert report.change[1] == pytest.approx(0.3, abs=0.03)


def test_a_turned_sensor_is_named():
    """Channels c1 and c5 are the two axes of one sensor, which has been turned by 0.1 rad."""
    mixing = np.eye(7)
    mixing[1, 5], mixing[5, 1] = 0.1, -0.1
    report = report_on(warren(), mixing, 2)
    assert (report.state, called(report)) == ("unexplained", [])
    assert "picking up" in report.failure
