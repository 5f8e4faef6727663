"""The theory-layer actor beside `bayes`, with losses as the only cause. Simulated, with truth from the full model.

python -m benchmarks.dense --tasks 100
"""

import argparse
import time
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from app.examples import example_path
from app.formats.frame import build_frame
from app.formats.structure import read_structure
from benchmarks.common import print_row
from benchmarks.estimators import SEED, draw_tasks
from models.inversion.assessment import UNSEEN_LOSS, assess
from models.inversion.bayes import BAYES
from models.inversion.problem import pose
from models.inversion.reference import DamageModel
from models.learning.estimators import load
from models.learning.matd3.real import measure_tracked
from models.learning.scores import converges
from models.modal import Evidence, as_pooled
from models.simulation.scoring import score
from models.simulation.structures import KINDS, LEFT_OUT, as_built
from models.simulation.tasks import MODE_COUNT, NOISE_LEVELS, draw_damage, observe
from models.structure.frame import assemble
from models.structure.solver import solve

EXAMPLES = ("timber-hall", "steel-truss", "lanl-frame")


@cache
def models_of(name):
    if name in EXAMPLES:
        return [DamageModel(build_frame(read_structure(example_path(name))))]
    rng = np.random.default_rng(SEED)
    return [DamageModel(assemble(KINDS[name](rng))) for _ in range(10)]


def few(number, least, most, components, rng):
    damage = np.zeros(components)
    damage[rng.choice(components, number, replace=False)] = rng.uniform(least, most, number)
    return damage


def diffuse(components, rng):
    return rng.uniform(0, 0.06, components)


DENSE, SPARSE = partial(draw_damage, "dense"), partial(draw_damage, "sparse")
# Structure, damage, noise, and how far the structure is off its model. One that is off is measured against a baseline.
CASES = {
    "left-out kind, dense, window": (LEFT_OUT, DENSE, "window", 0),
    "left-out kind, dense, week": (LEFT_OUT, DENSE, "week", 0),
    "left-out kind, sparse, window": (LEFT_OUT, SPARSE, "window", 0),
    "left-out kind, sparse, week": (LEFT_OUT, SPARSE, "week", 0),
    "truss, dense, week": ("steel-truss", DENSE, "week", 0),
    "truss, sparse, week": ("steel-truss", SPARSE, "week", 0),
    "truss, two losses of 50-80%": ("steel-truss", partial(few, 2, 0.5, 0.8), "week", 0),
    "truss, losses of 0-6% everywhere": ("steel-truss", diffuse, "week", 0),
    "truss 5% off its model, three losses": ("steel-truss", partial(few, 3, 0.15, 0.4), "week", 0.05),
    "hall 5% off its model, three losses": ("timber-hall", partial(few, 3, 0.15, 0.4), "week", 0.05),
    "sticks 20% off their models, one loss": ("stick", partial(few, 1, 0.15, 0.5), "week", 0.2),
    "three storeys, frequencies only": ("lanl-frame", partial(few, 1, 0.1, 0.45), "window", 0),
}


def draw(case, count):
    """Return (planted damage, problem) pairs."""
    name, plant, noise, scatter = CASES[case]
    rng, tasks = np.random.default_rng([SEED, *case.encode()]), []
    for number in range(count):
        model = models_of(name)[number % len(models_of(name))]
        frame = assemble(as_built(model.frame.parts, scatter, rng)) if scatter else model.frame
        damage = plant(len(model.components), rng)
        states = [
            measure_tracked(frame, each, NOISE_LEVELS[noise], rng) for each in (damage, 0 * damage)[: 1 + bool(scatter)]
        ]
        if name == "lanl-frame":
            states = [replace(each, modes=[replace(mode, shape=None) for mode in each.modes[1:]]) for each in states]
        tasks.append((damage, pose(model, Evidence(*map(as_pooled, states)))))
    return tasks


def draw_on_hall(case, count):
    [hall] = models_of("timber-hall")
    tasks = draw_tasks(hall.frame, case, count, SEED)
    return [(each.damage, pose(hall, Evidence(as_pooled(each.observation)))) for each in tasks]


def figures(estimator, tasks):
    began = time.process_time()
    answers = [estimator.solve(problem) for _, problem in tasks]
    cpu_ms = 1000 * (time.process_time() - began) / len(tasks)
    scores = score(np.concatenate([truth for truth, _ in tasks]), np.concatenate([each.damage for each in answers]))
    converged = [converges(problem, each.damage) for (_, problem), each in zip(tasks, answers, strict=True)]
    steps = np.mean([each.steps for each in answers])
    return {
        "converged": np.mean(converged),
        "R²": scores.r2,
        "MAE": scores.mean_error,
        "steps": steps,
        "CPU ms": cpu_ms,
    }


def worst_on_exact_sound_data(model, policy):
    """The most damage on any component that the sensors can see, whichever noise is stated."""
    modes, worst = solve(model.frame, MODE_COUNT), 0.0
    for noise in NOISE_LEVELS.values():
        report = assess(model, Evidence(as_pooled(observe(model.frame, modes, noise, None))), policy, fallback=False)
        worst = max(worst, report.damage[report.detectable_loss <= UNSEEN_LOSS].max())
    return float(worst)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weights", type=Path, help="in place of the shipped weights")
    parser.add_argument("--tasks", type=int, default=100)
    options = parser.parse_args()
    policy = load("policy", models_of("lanl-frame")[0].frame, options.weights)
    names = "converged", "R²", "steps", "CPU ms"
    print_row("case (policy / bayes)", *names, header=True)
    for case in CASES:
        tasks = draw(case, options.tasks)
        ours, theirs = figures(policy, tasks), figures(BAYES, tasks)
        print_row(case, *(f"{ours[name]:.3g} / {theirs[name]:.3g}" for name in names))
    print()
    print_row("sound, exact data", "most damage", header=True)
    for name in EXAMPLES:
        print_row(name, f"{worst_on_exact_sound_data(models_of(name)[0], policy):.4%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
