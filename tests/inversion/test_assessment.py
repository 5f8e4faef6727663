from dataclasses import replace

import numpy as np
import pytest

from app.formats.observations import read_observations
from app.formats.report import assessment_json
from models.estimators import estimator_for
from models.inversion import assessment
from models.inversion.as_found import as_found
from models.inversion.assessment import assess
from models.inversion.bayes import BAYES
from models.inversion.newton import LCURVE, NEWTON, corner_weight
from models.inversion.problem import Answer, Estimator
from models.inversion.reference import DamageModel
from models.modal import Evidence, Observation, as_pooled
from models.monitor.single import evidence_against
from models.simulation.structures import as_built
from models.simulation.tasks import draw_task, observe
from models.structure.frame import assemble
from models.structure.solver import solve
from tests.frames import example, frame_of, losses, shear_building


def measured(frame, damage=None, noise=0.15, seed=0):
    rng = None if seed is None else np.random.default_rng(seed)
    return as_pooled(observe(frame, solve(frame, 12, damage), noise, rng))


@pytest.fixture(scope="module")
def hall():
    return example("timber-hall")


@pytest.fixture(scope="module")
def planted(hall):
    damage = losses(hall, column_B3=0.35, column_F7=0.2)
    return damage, Evidence(measured(hall.frame, damage))


def test_bayes_finds_planted_damage_within_its_intervals(hall, planted):
    damage, evidence = planted
    report = assess(hall, evidence, BAYES)
    assert (report.state, report.converged) == ("damaged", True)
    assert report.misfit == pytest.approx(1, abs=0.12)
    assert np.array_equal(report.called, damage > 0)
    assert np.all((report.low <= damage) & (damage <= report.high))
    assert np.abs(report.damage - damage).max() < 0.03


@pytest.mark.parametrize("estimator", [NEWTON, LCURVE], ids=lambda each: each.method)
def test_the_papers_baselines_solve_a_well_posed_problem(estimator):
    model, damage = DamageModel(frame_of(shear_building())), np.array([0, 0.4, 0, 0.15, 0])
    report = assess(model, Evidence(measured(model.frame, damage)), estimator, fallback=False)
    assert report.damage == pytest.approx(damage, abs=0.01)


def test_the_corner_of_the_l_curve_is_where_a_numerical_curvature_peaks():
    rng = np.random.default_rng(0)
    sizes = np.geomspace(1e3, 1e-3, 40)
    data = sizes * 0.1 * rng.standard_normal(40) + rng.standard_normal(40)
    weights = np.geomspace(1e-3, 1e3, 4000)[:, None]
    solutions = sizes * data / (sizes**2 + weights**2)
    x, y = (np.gradient(np.log(np.linalg.norm(each, axis=1))) for each in (data - sizes * solutions, solutions))
    curvature = (x * np.gradient(y) - y * np.gradient(x)) / (x**2 + y**2) ** 1.5
    assert corner_weight(np.diag(sizes), data) == pytest.approx(weights[curvature.argmax(), 0], rel=0.08)


@pytest.mark.parametrize(
    ("corrupt", "reason"),
    [
        (lambda damage: np.roll(damage, 7), "misfit"),
        (lambda damage: damage * np.nan, "not a number"),
        (lambda damage: np.linalg.inv(np.zeros((2, 2))), "failed"),
    ],
)
def test_a_corrupted_policy_answer_is_replaced_by_the_fallbacks(hall, planted, corrupt, reason):
    damage, evidence = planted
    policy = estimator_for("policy", hall.frame)
    corrupted = replace(policy, explain=None, solve=lambda problem: Answer(corrupt(policy.solve(problem).damage)))
    report = assess(hall, evidence, corrupted)
    assert (report.method, report.state) == ("bayes", "damaged")
    assert reason in report.fallback_reason
    assert np.abs(report.damage - damage).max() < 0.03
    assert not assess(hall, evidence, corrupted, fallback=False).converged


def test_the_policys_own_posterior_is_checked_on_the_full_model_too(hall, planted):
    policy = estimator_for("policy", hall.frame)

    def mistaken(problem):
        found = policy.explain(problem)
        return replace(found, answer=replace(found.answer, typical=tuple(each + 9 for each in found.answer.typical)))

    report = assess(hall, planted[1], replace(policy, explain=mistaken))
    assert (report.method, report.state) == ("bayes", "damaged")
    assert "the policy answer" in report.fallback_reason


def test_an_answer_that_fits_with_the_wrong_damage_is_replaced_too(hall):
    """One rafter's loss at window noise is clear to a matched test, yet hardly moves the misfit of 360 numbers."""
    evidence = Evidence(measured(hall.frame, losses(hall, rafter_B4_B5=0.15), noise=1, seed=None))
    report = assess(hall, evidence, Estimator("policy", lambda problem: Answer(np.zeros(180))))
    assert "outside the interval" in report.fallback_reason


@pytest.mark.parametrize("name", ["timber-hall", "steel-truss"])
@pytest.mark.parametrize("noise", [1, 0.15, 0.01])
def test_a_sound_structure_with_exact_data_shows_no_damage(name, noise):
    report = assess(example(name), Evidence(measured(example(name).frame, noise=noise, seed=None)), BAYES)
    assert report.state == "normal"
    assert report.damage[np.array(report.status) != "unknown"].max() < 0.002


def test_a_sure_loss_in_any_of_eight_components_is_called_and_its_report_can_be_stored(hall, planted, monkeypatch):
    real = assessment.draw

    def one_of_eight(model, posterior):
        loss = 0 * (draws := real(model, posterior)).loss
        loss[np.arange(len(loss)), np.arange(len(loss)) % 8] = 0.3
        return replace(draws, loss=loss)

    monkeypatch.setattr(assessment, "draw", one_of_eight)
    report = assessment_json(assess(hall, planted[1], BAYES))
    findings = [each for each in report["findings"] if each["kind"] == "loss"]
    assert [(each["group_probability"], len(each["confusable_with"])) for each in findings] == [(1, 7)] * 8
    assert max(len(each["confusable_with"]) for each in report["components"]) == 5


def test_noise_on_a_sound_structure_calls_nothing(hall):
    rng = np.random.default_rng(5)
    tasks = [draw_task(hall.frame, "sound", "window", rng) for _ in range(8)]
    assert not any(assess(hall, Evidence(as_pooled(task.observation)), BAYES).called.any() for task in tasks)


def test_what_the_sensors_cannot_see_is_unknown_with_a_wide_interval():
    document = shear_building()
    document["springs"]["sideways"] = {"nodes": ["floor-0", "floor-1"], "uy": 1e6}
    model = DamageModel(frame_of(document))
    report = assess(model, Evidence(measured(model.frame)), BAYES)
    assert report.status == ("unchanged",) * 5 + ("unknown",)
    assert report.high[-1] > 0.3


def test_a_change_that_no_damage_makes_is_unexplained(hall):
    sound = measured(hall.frame)
    stiffer = replace(sound, frequencies_hz=sound.frequencies_hz * np.where(np.arange(12) == 2, 1.05, 1))
    report = assess(hall, Evidence(stiffer), BAYES)
    assert (report.state, report.converged, report.called.any()) == ("unexplained", False, False)


def test_no_modes_at_all_vouch_for_nothing(hall):
    report = assess(hall, Evidence(as_pooled(Observation(hall.frame.parts.sensors.names, ()))), BAYES)
    assert (report.state, report.misfit, set(report.status)) == ("unexplained", None, {"unknown"})


def test_a_baseline_cancels_the_error_of_the_model(hall):
    real = assemble(as_built(hall.frame.parts, 0.05, np.random.default_rng(2)))
    damage = losses(hall, column_B3=0.3)
    before, after = measured(real, noise=0.1, seed=1), measured(real, damage, noise=0.1, seed=2)
    assert assess(hall, Evidence(after), BAYES).state == "unexplained"
    report = assess(hall, Evidence(after, before), BAYES)
    assert report.converged
    assert np.array_equal(report.called, damage > 0)


def test_surveyed_damage_is_added_to_the_change_and_calls_nothing():
    document = shear_building()
    document["components"] = {name: {"springs": [name]} for name in document["springs"]}
    document["components"]["storey-2"]["initial_damage"] = 0.2
    model = DamageModel(frame_of(document))
    unchanged = assess(model, Evidence(measured(model.frame)), BAYES)
    assert (unchanged.state, unchanged.damage[1]) == ("normal", pytest.approx(0.2, abs=0.002))
    worse = assess(model, Evidence(measured(frame_of(shear_building()), np.array([0, 0.4, 0, 0, 0]))), BAYES)
    assert (worse.change[1], worse.damage[1]) == pytest.approx((0.25, 0.4), abs=0.005)


def test_as_found_sees_a_gross_loss_through_scatter_and_calls_no_sound_member():
    model = example("steel-truss")
    real = assemble(as_built(model.frame.parts, 0.08, np.random.default_rng(4)))
    assert not as_found(model, measured(real)).called.any()
    report = as_found(model, measured(real, losses(model, bottom_S4=0.7)))
    index = model.components.index("bottom-S4")
    assert report.status[index] in ("damaged", "suspect")
    assert report.low[index] <= 0.7 <= report.high[index]


@pytest.mark.parametrize("method", ["policy", "bayes"])
def test_the_los_alamos_frame(measured_data, method):
    """Line 3 is storey 2. Lines 2 and 4 are storeys 1 and 3, which frequencies alone barely tell apart."""
    model = example("lanl-frame")
    lines = read_observations(measured_data / "histories/lanl-frame.jsonl", model.frame.parts.sensors.names)
    against = evidence_against(lines[:1])
    reports = [assess(model, against(line), estimator_for(method, model.frame)) for line in lines]
    assert reports[0].state == "normal"
    assert reports[2].called.tolist() == [False, True, False]
    assert reports[2].damage.argmax() == 1
    for report in (reports[1], reports[3]):
        assert report.state != "normal"
        assert report.probability.max() < 0.9
        assert {"storey-1", "storey-3"} <= {
            name for each in report.findings for name in (each.subject, *each.confusable_with)
        }
        assert report.high[[0, 2]].min() > 0.15
        assert report.status[1] == "unchanged"


@pytest.mark.parametrize("name", ["building", "steel-truss"])
def test_all_frequencies_falling_together_singles_out_nothing(name):
    model = DamageModel(frame_of(shear_building())) if name == "building" else example(name)
    before, after = measured(model.frame, seed=1), measured(model.frame, seed=2)
    heavier = replace(after, frequencies_hz=0.92 * after.frequencies_hz)
    report = assess(model, Evidence(heavier, before), estimator_for("policy", model.frame))
    assert report.state in ("changed", "unexplained")
    assert "damaged" not in report.status


@pytest.mark.parametrize("seed", range(3))
def test_two_losses_are_not_called_at_the_other_two_corners_of_their_rectangle(hall, seed):
    """Columns D5 and C7 soften the same two rows and the same two lines of the grid as C5 and D7 do."""
    real = assemble(as_built(hall.frame.parts, 0.05, np.random.default_rng(0)))
    after = measured(real, losses(hall, column_D5=0.25, column_C7=0.3), 0.1, seed)
    report = assess(hall, Evidence(after, measured(real, noise=0.05, seed=9)), estimator_for("policy", hall.frame))
    groups = [{each.subject, *each.confusable_with} for each in report.findings if each.called]
    assert groups
    assert all(group & {"column-D5", "column-C7"} for group in groups)
