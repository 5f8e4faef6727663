"""A posterior over all causes, and the two steps that mend one: a look at the full model, and a review of its error."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from models.arrays import Array, Indices, Mask
from models.inversion.candidates import Candidates
from models.inversion.discrepancy import likeliest_local_share, local_columns, rough_load_columns, scattered_errors
from models.inversion.misfit import Equations, Whitener
from models.inversion.prior import Family
from models.inversion.problem import Problem
from models.inversion.sampling import Choice, State

# The model's error starts at this share of the change, and falls by at most this factor in a review.
FIRST_ERROR, COOLING = 0.3, 3.0
# The local error is at least this many times the scattered one that is expected.
LOCAL_ERROR = 2.0
# Past this, a loss is the search's to find: no step from the sound state leads there.
LARGE_LOSS = 0.78


@dataclass(frozen=True)
class Discrepancy:
    """What the model is taken to get wrong.

    Attributes:
        equations: With the local error and the roughness of a load among their noise.
        errors: The scattered error of each mode, and `error` that of a usual one.
        local_share: The local error's effect over the main cause's.
        trust: A factor on all whitened residuals.
        local: The responses to a local error as large as the main cause, shape (column, row).
    """

    equations: Equations
    errors: Array
    error: float
    local_share: float
    trust: float = 1.0
    local: Array | None = None

    @classmethod
    def expected(cls, problem: Problem, least: float = 0.0) -> "Discrepancy":
        equations, usual = problem.equations, problem.reference.error
        return cls(
            equations, np.full(len(equations.eigenvalues), max(least, usual)), max(least, usual), LOCAL_ERROR * usual
        )

    @cached_property
    def whiten(self) -> Whitener:
        whiten = self.equations.whitener(self.errors)
        return replace(whiten, scales=whiten.scales * self.trust)

    def is_near(self, other: "Discrepancy") -> bool:
        """Whether every row's variance is the same to within a factor of two."""
        ratios = self.equations.variances(self.errors) / other.equations.variances(other.errors)
        return bool(np.all(abs(np.log(ratios)) < np.log(2)))


@dataclass(frozen=True, eq=False)
class Posterior:
    """Samples of the posterior, as states of the candidates, and the whitened problem that they are from.

    Attributes:
        typical: The one state that stands for them all.
        widening: A factor on the error of sizes.
    """

    candidates: Candidates
    discrepancy: Discrepancy
    choice: Choice
    typical: State
    states: list[State]
    widening: float = 1.0

    @classmethod
    def at(cls, candidates: Candidates, discrepancy: Discrepancy, state: State = ()) -> "Posterior":
        """The posterior of one who is sure of a state."""
        choice = candidates.choice(discrepancy.whiten, discrepancy.equations.data)
        return cls(candidates, discrepancy, choice, state, [state])

    @property
    def others(self) -> Mask:
        """Which of the typical state's rungs are not a moderate loss in a component."""
        rungs = self.candidates.rungs[self.chosen]
        return (rungs.families != Family.COMPONENT_LOSS) | (rungs.lower >= LARGE_LOSS)

    @cached_property
    def chosen(self) -> Indices:
        return np.array(self.typical, dtype=int)

    @cached_property
    def amplitudes(self) -> Array:
        return self.choice.amplitudes(self.typical)[0] * self.candidates.stds[self.chosen]

    @cached_property
    def sizes(self) -> Array:
        """Near the end of a ladder, size hardly changes the amplitude. So none strays far from its rung."""
        first, last = self.candidates.ends[:, self.chosen]
        return self.candidates.sizes(
            self.chosen, np.clip(self.amplitudes, 1.5 * first - last / 2, 1.5 * last - first / 2)
        )

    @property
    def model_error(self) -> float:
        return max(self.discrepancy.error, self.discrepancy.local_share / LOCAL_ERROR)

    @property
    def scale_error(self) -> float:
        """The relative error of a size, which no amount of data averages away."""
        error = max(self.discrepancy.error, self.discrepancy.local_share / (2 * LOCAL_ERROR))
        return self.widening * min(error, FIRST_ERROR)


@dataclass(frozen=True)
class Explanation:
    """An estimator's own posterior. Its answer is one of the states at which it solved the model, `steps` in all."""

    posterior: Posterior
    answer: Posterior
    steps: int


def look(problem: Problem, approximate: Candidates, posterior: Posterior) -> Candidates:
    """Solve the full model at the typical state, and share what the responses got wrong among its rungs."""
    chosen, amplitudes = posterior.chosen, approximate.amplitudes(posterior.chosen, posterior.sizes)
    powers = np.sum(posterior.choice.columns[chosen] ** 2, axis=1) * (amplitudes / approximate.stds[chosen]) ** 2
    sizes = np.bincount(approximate.rungs.parameters[chosen], posterior.sizes, len(problem.others)).astype(float)
    approximation = amplitudes @ approximate.columns[chosen]
    defect = _unless_resonant(problem, problem.solved(sizes).data - approximation, approximation)
    return approximate.corrected(chosen, np.outer(powers / (powers.sum() + 1e-30) / amplitudes, defect))


def _unless_resonant(problem: Problem, defect: Array, approximation: Array) -> Array:
    """A correction that spoils one mode alone comes from a local resonance, which no model places closely enough.

    Taking it in would drive the search to a neighbour of the true cause. The last check still counts it.
    """
    equations = problem.equations
    rest, variances = equations.data - approximation, equations.variances(problem.reference.error)
    before, after = (np.bincount(equations.modes, each**2 / variances) for each in (rest, rest - defect))
    spoiled = after > 2 * np.maximum(before, np.bincount(equations.modes))
    return defect * ~spoiled[equations.modes] if spoiled.sum() == 1 else defect


def review(problem: Problem, posterior: Posterior, weigh_local: bool) -> tuple[Discrepancy, State]:
    """Judge the model's error by what the typical state leaves over. Also return the rungs that are still needed."""
    reference, candidates, chosen, last = (
        problem.reference,
        posterior.candidates,
        posterior.chosen,
        posterior.discrepancy,
    )
    parameters, families = candidates.rungs.parameters[chosen], candidates.rungs.families[chosen]
    equations, local = problem.equations, None
    if (spread := families == Family.SPREAD_MASS).any():
        rough = rough_load_columns(reference, problem.responses, parameters[spread], posterior.sizes[spread])
        equations = equations.allowing(rough)
    share, effects = (
        last.local_share,
        candidates.columns[chosen] * (posterior.amplitudes * (families < Family.POINT_MASS))[:, None],
    )
    if effects.any():
        whiten = equations.whitener(last.errors)
        main = np.linalg.norm(whiten(effects), axis=1).argmax()
        local = local_columns(reference, equations, parameters[main], effects[main], whiten)
        if weigh_local:
            share, kept = likeliest_local_share(candidates.choice(whiten, equations.data, chosen), whiten(local), share)
            chosen = chosen[list(kept)]
        equations = equations.allowing(share * local)
    columns = candidates.columns[chosen].astype(float)
    rest, columns = equations.data - columns.sum(axis=0), columns * candidates.stds[chosen, None]
    error, errors = scattered_errors(reference.error, equations, columns, rest, last.errors)
    return Discrepancy(equations, np.maximum(errors, last.errors / COOLING), error, share, local=local), tuple(
        chosen.tolist()
    )
