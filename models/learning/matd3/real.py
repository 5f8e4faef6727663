"""Real tasks (Step 4): windows solved on the nonlinear model, one after another, and tasks scattered around them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from models.arrays import Array
from models.inversion.bayes import BAYES
from models.inversion.problem import Problem, pose
from models.inversion.reference import DamageModel
from models.learning.matd3.policy import Policy
from models.learning.matd3.problems import LinearProblem
from models.learning.matd3.virtual import Task, View, plant, pose_task
from models.learning.scores import converges
from models.modal import Evidence, Observation, as_pooled
from models.simulation.structures import as_built
from models.simulation.tasks import MODE_COUNT, observe, thin
from models.structure.frame import Frame, assemble
from models.structure.solver import solve

SCATTERED, SCATTER = 5, 0.05
LEAST_POWER = 4e-4


@dataclass(frozen=True, eq=False)
class Window:
    """A measured state. Only a simulated one knows its `truth`, and the mean square of damage like it."""

    problem: Problem
    truth: Array | None = None
    power: float | None = None


def simulate_history(model: DamageModel, length: int, rng: np.random.Generator) -> list[Window]:
    """Let damage grow. Most structures differ from their model, and are measured against a baseline."""
    against_baseline = rng.random() < 0.7
    frame = assemble(as_built(model.frame.parts, rng.uniform(0, 0.1), rng)) if against_baseline else model.frame
    noise, thinning = np.exp(rng.uniform(np.log(0.05), 0)), rng.integers(2**32) * (rng.random() < 0.4)

    def measure(damage: Array, noise: float) -> Observation:
        observation = measure_tracked(frame, damage, noise, rng)
        return thin(observation, np.random.default_rng(thinning)) if thinning else observation

    final, power = plant(np.zeros(len(model.components), dtype=int), rng)
    baseline = as_pooled(measure(0 * final, noise / 2)) if against_baseline else None
    onsets = rng.integers(-length, length, len(final))
    states = [final * (onsets <= moment) for moment in range(length)]
    return [Window(pose(model, Evidence(as_pooled(measure(each, noise)), baseline)), each, power) for each in states]


def measure_tracked(frame: Frame, damage: Array, noise: float, rng: np.random.Generator) -> Observation:
    """Keep the modes in their sound order, as tracking does."""
    sound, modes = solve(frame, MODE_COUNT), solve(frame, MODE_COUNT + 4, damage)
    order = linear_sum_assignment((sound.vectors.T @ (frame.mass @ modes.vectors)) ** 2, maximize=True)[1]
    observation = observe(frame, modes, noise, rng)
    return replace(observation, modes=tuple(observation.modes[place] for place in order))


def interpolate(estimates: Sequence[Array | None]) -> list[Array]:
    """Fill in the estimates that did not converge from those around them. With none that did, return nothing."""
    known = [(place, each) for place, each in enumerate(estimates) if each is not None]
    if not known:
        return []
    places, values = zip(*known, strict=True)
    return list(np.transpose([np.interp(range(len(estimates)), places, each) for each in np.transpose(values)]))


def real_tasks(policy: Policy, history: Sequence[Window], scatter_share: float, rng: np.random.Generator) -> list[Task]:
    """Solve each window from the one before, and make a task of it and several of states near its own."""
    start = np.zeros_like(history[0].problem.start)
    starts, paths, estimates = [], [], []
    for window in history:
        problem = replace(window.problem, start=start)
        answer, met = policy.trace(problem)
        estimate = _best_estimate(window, answer.damage)
        starts.append(start)
        paths.append(met)
        estimates.append(estimate)
        start = start if estimate is None else answer.damage

    tasks = []
    for window, start, met, target in zip(history, starts, paths, interpolate(estimates), strict=False):
        linearisation, regions = window.problem.linearise(target), met[0].regions
        if not len(linearisation.residual):
            continue
        last = LinearProblem.of(linearisation.tempered(), regions)
        power = window.power or max(float(np.mean(target**2)), LEAST_POWER)
        stages = met[rng.integers(min(len(met), 2))], last
        tasks.append(Task(stages, start, target, power, planted=window.truth is not None))
        view = View.of(linearisation, regions)
        for _ in range(SCATTERED):
            disturbed = (target > SCATTER) | (rng.random(len(target)) < scatter_share)
            nearby = np.clip(target + disturbed * rng.normal(0, SCATTER, len(target)), 0, 0.85)
            tasks.append(pose_task(view, nearby, power, 1, rng))
    return tasks


def _best_estimate(window: Window, student: Array) -> Array | None:
    """The truth if it is known; or else the answer of the teacher, Gauss-Newton, or of the student, if it converges."""
    if window.truth is not None:
        return window.truth
    answers = BAYES.solve(window.problem).damage, student
    return next((damage for damage in answers if converges(window.problem, damage)), None)
