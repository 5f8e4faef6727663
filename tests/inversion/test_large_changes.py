"""Changes at which the equations of one mode are nearly singular, planted in a small truss with rigid joints."""

from dataclasses import replace

import numpy as np
import pytest

from models.estimators import estimator_for
from models.inversion.assessment import assess
from models.inversion.problem import pose
from models.inversion.reference import DamageModel
from models.modal import Evidence, as_pooled
from models.modal.pairing import UNPAIRED
from models.monitor.single import evidence_against
from models.simulation.structures import as_built
from models.simulation.tasks import observe
from models.structure.frame import assemble
from models.structure.solver import Modes, solve
from tests.frames import frame_of, losses, shear_building


def warren(seized=False):
    nodes = {f"b{i}": [6.0 * i, 0, 0] for i in range(6)} | {f"t{i}": [6.0 * i + 3, 0, 4] for i in range(5)}
    ends = {f"top{i}": (f"t{i}", f"t{i + 1}", "chord") for i in range(4)}
    for i in range(5):
        low, high, far = f"b{i}", f"t{i}", f"b{i + 1}"
        ends |= {f"bottom{i}": (low, far, "chord"), f"up{i}": (low, high, "web"), f"down{i}": (high, far, "web")}
    held = {"b0": ("ux", "uz"), "b5": ("ux", "uz") if seized else ("uz",)}
    places = [(f"b{i}", [0, 0, 1]) for i in range(1, 5)] + [(node, [1, 0, 0]) for node in ("b5", "b2", "t2")]
    sections = {"chord": (8e-3, 9e-5), "web": (4e-3, 2.5e-5)}
    return {
        "name": "warren",
        "nodes": nodes,
        "materials": {"steel": {"E": 2.1e11, "G": 8.1e10, "density": 7850}},
        "sections": {name: {"A": a, "Iy": i, "Iz": i, "J": i} for name, (a, i) in sections.items()},
        "members": {name: {"nodes": [a, b], "section": c, "material": "steel"} for name, (a, b, c) in ends.items()},
        "supports": {node: dict.fromkeys(("uy", "rx", "rz", *held.get(node, ())), "fixed") for node in nodes},
        "masses": {"b1": 9000, "b2": 9500, "b3": 9000, "b4": 8500},
        "channels": {f"c{i}": {"node": node, "direction": along} for i, (node, along) in enumerate(places)},
    }


def report_on(sound, changed, seed, modes=6, **lost):
    model, rng = DamageModel(frame_of(sound)), np.random.default_rng(seed)
    before, after = (
        assemble(as_built(frame_of(each).parts, 0.03, np.random.default_rng(seed))) for each in (sound, changed)
    )
    against = evidence_against([observe(before, solve(before, modes), 0.3, rng)])
    evidence = against(observe(after, solve(after, modes, losses(model, **lost)), 0.15, rng))
    return assess(model, replace(evidence, rarity=3e-3), estimator_for("policy", model.frame))


def called(report, kind):
    return [{each.subject, *each.confusable_with} for each in report.findings if each.called and each.kind == kind]


def test_a_chord_whose_own_mode_falls_onto_a_measured_one_is_not_blamed_on_its_neighbour():
    """With 70% lost, the end chord's first bending mode is within 2% of the truss's sixth."""
    reports = [report_on(warren(), warren(), seed, top0=0.7) for seed in range(16)]
    groups = [group for report in reports for group in called(report, "loss")]
    assert all("top0" in group for group in groups)
    assert len(groups) >= 12


@pytest.mark.parametrize("seed", range(4))
def test_a_bearing_that_seizes_under_a_sensor_is_named(seed):
    report = report_on(warren(), warren(seized=True), seed, modes=5)
    assert any("b5" in group for group in called(report, "stiffening"))
    assert not called(report, "loss")


@pytest.mark.parametrize("seed", range(3))
def test_a_ground_storey_is_called_before_the_fixed_support_that_looks_the_same(seed):
    report = report_on(shear_building(), shear_building(), seed, modes=4, storey_1=0.15)
    first = report.findings[0]
    assert (first.subject, first.called) == ("storey-1", True)
    assert first.probability > 0.6


def test_a_mode_that_the_model_lacks_does_not_take_its_neighbours_place():
    model = DamageModel(frame_of(shear_building()))
    own = solve(model.frame, 4)
    stranger = own.shapes[3] + 0.1 * own.shapes[0]
    modes = Modes(np.append(own.frequencies_hz, 0.97 * own.frequencies_hz[3]), np.vstack([own.shapes, stranger]), None)
    pooled = as_pooled(observe(model.frame, modes, 0.15, None))
    problem = pose(model, Evidence(pooled.take(np.array([0, 1, 2, 4])), pooled))
    assert problem.pairing.partners.tolist() == [0, 1, 2, UNPAIRED]
