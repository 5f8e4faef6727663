"""The outer iteration that the Newton family shares: linearise, solve the linear problem, stay within bounds."""

from collections.abc import Callable

import numpy as np

from models.arrays import Array
from models.inversion.misfit import converged_limit
from models.inversion.prior import MOST_DAMAGE
from models.inversion.problem import Answer, Linearisation, Problem

MOST_STEPS = 14
# No component loses more than this share of what it has left in one step. Its effect grows as 1 / (1 - d), so a
# linear step overshoots a large loss.
LARGEST_STEP = 0.6
# A linear prediction is good enough when its errors add less than this to chi-squared.
LINEAR_ENOUGH = 2.0


def iterate(
    problem: Problem,
    solve_linear: Callable[[Linearisation], Array],
    curvature: float = 0.0,
    stands: Callable[[Linearisation], bool] | None = None,
) -> Answer:
    """Step until the model was as good as linear over a whole step. Failing that, return the best fit on the way.

    Args:
        curvature: κ. A linear step s, as a share of the stiffness left, is taken as s / (1 + κ s).
        stands: Whether an answer that fits needs no further step.
    """
    now, passed = problem.linearise(np.zeros_like(problem.start)), []
    for steps in range(1, MOST_STEPS + 1):
        last, start = now, now.damage
        linear = np.maximum(solve_linear(last.tempered()), 0) - start
        divisors = np.maximum(1 + curvature * linear / (1 - start), 0.5)
        bent = np.clip(start + linear / divisors, 0, MOST_DAMAGE)
        passed.append(now := problem.linearise(np.minimum(bent, start + LARGEST_STEP * (1 - start))))
        if np.any(now.damage < bent):
            continue
        surprise = (now.residual - last.residual + last.jacobian @ ((bent - start) * divisors)) / now.noise_inflation
        settled = np.allclose(last.noise_inflation, now.noise_inflation, 0.2) and surprise @ surprise < LINEAR_ENOUGH
        if settled or (stands and now.misfit <= converged_limit(len(surprise)) and stands(now.tempered())):
            return Answer(now.damage, steps)
    return Answer(min(passed, key=lambda each: each.misfit).damage, MOST_STEPS)
