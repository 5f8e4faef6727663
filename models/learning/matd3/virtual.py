"""Virtual tasks (Step 2): planted damage seen through a structure's sensitivities.

Sensitivities are costly and damage is free, so each view of a structure serves many tasks.
"""

from dataclasses import dataclass

import numpy as np

from models.arrays import Array, Indices
from models.inversion.problem import Linearisation, pose
from models.inversion.propagation import Likelihood
from models.inversion.reference import DamageModel
from models.learning.matd3.problems import FAINT, LinearProblem
from models.modal import Evidence, as_pooled
from models.simulation.tasks import GRADE_MEANS, GRADE_SHARES, GRADE_STDS, MODE_COUNT, observe, thin
from models.structure.solver import solve

# How often each state is drawn, and the range of its share of damaged components.
STATES = {
    "sound": (0.07, (0.0, 0.0)),
    "sparse": (0.38, (0.008, 0.03)),
    "scattered": (0.11, (0.03, 0.2)),
    "dense": (0.36, (0.2, 0.35)),
    "diffuse": (0.08, (0.5, 1.5)),
}
# Views are made at this multiple of one window's noise, the least that a task has.
FINEST_NOISE = 0.005


@dataclass(frozen=True, eq=False)
class View:
    """One structure through one set of modes and channels, at one window's noise.

    Attributes:
        matrix: Orthogonal rows, of lengths `sizes`; shape (direction, component).
        count: How many numbers are measured.
    """

    matrix: Array
    sizes: Array
    count: int
    regions: Indices

    @classmethod
    def of(cls, linearisation: Linearisation, regions: Indices) -> "View":
        finest = linearisation.scaled(np.full(len(linearisation.residual), 1 / FINEST_NOISE))
        matrix = FINEST_NOISE * Likelihood.of(finest).matrix
        return cls(matrix, np.linalg.norm(matrix, axis=1), len(linearisation.residual), regions)

    def measure(self, damage: Array, stated: float, errors: Array) -> LinearProblem:
        """`errors` holds one error for each measured number, and `stated` is the noise that the agents are told."""
        seen = self.sizes > FAINT * stated
        matrix, errors = self.matrix[seen] / stated, errors / stated
        data, unseen = matrix @ damage + errors[: len(seen)][seen], errors[len(seen) :]
        faint = (self.matrix[~seen] @ damage) / stated + errors[: len(seen)][~seen]
        return LinearProblem(Likelihood(matrix, data), float(unseen @ unseen + faint @ faint), self.count, self.regions)


@dataclass(frozen=True, eq=False)
class Task:
    """One episode.

    Attributes:
        stages: The problem as an early linearisation sees it, and as the last one does.
        target: The planted damage, or a real task's best estimate.
        power: The mean square of damage like the target's.
    """

    stages: tuple[LinearProblem, LinearProblem]
    start: Array
    target: Array
    power: float
    planted: bool = True


def draw_view(model: DamageModel, regions: Indices, whole: bool, rng: np.random.Generator) -> View:
    """Linearise at the sound state or a damaged one, with all of the lowest modes or only some."""
    damage = plant(regions, rng)[0] * (rng.random() < 0.5)
    observation = observe(model.frame, solve(model.frame, MODE_COUNT, damage), 1, None)
    evidence = Evidence(as_pooled(observation if whole else thin(observation, rng)))
    return View.of(pose(model, evidence).linearise(damage), regions)


def plant(regions: Indices, rng: np.random.Generator) -> tuple[Array, float]:
    """Draw a state of damage. Also returns the mean square of such states, which does not give this one away."""
    count = len(regions)
    state = rng.choice(list(STATES), p=[share for share, _ in STATES.values()])
    rate = rng.uniform(*STATES[state][1])
    if state == "sparse":
        rate = max(rate, 0.8 / count)
    if state == "diffuse":
        return _diffuse(count, rate, rng)
    if rng.random() < 0.7:
        shares = np.array(GRADE_SHARES["dense" if state == "dense" else "sparse"][1:])
        grades = 1 + rng.choice(len(shares), count, p=shares / shares.sum())
        sizes = rng.normal(GRADE_MEANS[grades], GRADE_STDS[grades] + 0.01)
    else:
        sizes = rng.uniform(0.02, rng.choice([0.15, 0.45, 0.45, 0.85 if rate * count < 12 else 0.5]), count)
    # Decay often keeps to one part of a structure.
    chances = rng.lognormal(0, 1.5 * (rng.random() < 0.15), regions.max() + 1)[regions]
    damaged = rng.random(count) < rate * chances / chances.mean()
    return np.clip(sizes, 0, 0.85) * damaged, max(rate, 0.02, 0.8 / count) * max(float(np.mean(sizes**2)), 0.02)


def _diffuse(count: int, rate: float, rng: np.random.Generator) -> tuple[Array, float]:
    """Small losses nearly everywhere, as from moisture or age, now and then with a large one among them."""
    level = np.exp(rng.uniform(np.log(0.005), np.log(0.1)))
    damage = level * (1 + rng.uniform(0.1, 1) * rng.uniform(-1, 1, count)) * (rng.random(count) < rate)
    damage += rng.uniform(0.1, 0.4, count) * (rng.random(count) < 0.02 * (rng.random() < 0.3))
    return damage, level**2 + 1e-3


def pose_task(view: View, damage: Array, power: float, noise: float, rng: np.random.Generator) -> Task:
    """Measure planted damage with this multiple of the view's noise, which is now and then misstated or absent."""
    exact = rng.random() < (0.1 if damage.any() else 0.4)
    actual = 0 if exact else noise * (rng.lognormal(-0.2, 0.4) if rng.random() < 0.2 else 1)
    errors = actual * rng.standard_normal(view.count)
    last = view.measure(damage, noise, errors)
    # From far away, a share of the signal is linearisation error, and tempering states it as noise.
    blur = np.linalg.norm(view.matrix @ damage) / np.sqrt(view.count) * rng.uniform(0.05, 0.4) * (rng.random() < 0.7)
    errors = errors + blur * rng.uniform(0.3, 1) * rng.standard_normal(view.count)
    first = view.measure(damage, blur, errors) if blur > noise else last
    return Task((first, last), _draw_start(view.regions, rng), damage, power)


def _draw_start(regions: Indices, rng: np.random.Generator) -> Array:
    """Some starts are wrong on purpose. Agents that trusted the last estimate would never take back a false call."""
    kind = rng.random()
    if kind < 0.25:
        return plant(regions, rng)[0]
    return rng.uniform(0, 0.1, len(regions)) * (kind < 0.3)


def draw_task(view: View, rng: np.random.Generator) -> Task:
    least, most = ((FINEST_NOISE, 0.07), (0.07, 0.4), (0.4, 2.5))[rng.choice(3, p=(0.2, 0.4, 0.4))]
    return pose_task(view, *plant(view.regions, rng), np.exp(rng.uniform(np.log(least), np.log(most))), rng)
