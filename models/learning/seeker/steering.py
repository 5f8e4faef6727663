"""The agents' joint action after each look: whether to go on, and whether with their hypothesis or with a removal.

Nothing can label the best action, so it is first copied from a fixed rule and then improved by TD3.
"""

from collections.abc import Callable

import numpy as np

from models.arrays import Array
from models.inversion.assessment import STRAINED
from models.inversion.prior import Family
from models.inversion.reference import FITTED_ERROR
from models.learning.matd3.backend import Backend, Parameters, Values
from models.learning.matd3.networks import DenseNetwork
from models.learning.seeker.walk import Walk

GO_ON, REMOVAL = range(2)
FEATURES, ACTIONS = 16, 2
NETWORK = DenseNetwork("steering", FEATURES, ACTIONS, blocks=2, width=24)
MOST_ACTIONS = 10
# For the fixed rule: a move in chi-squared that deserves another look, and the looks after which it gives up.
MOVED, PATIENCE = 20.0, 6

Steer = Callable[[Walk], Array]


def observe(walk: Walk) -> Array:
    posterior, expected = walk.posterior, walk.problem.reference.error
    rungs, signal = posterior.choice.rungs[posterior.chosen], posterior.choice.data @ posterior.choice.data
    features = [
        max(walk.looks, walk.actions) / 2 - 1,
        np.log(walk.pending + 0.3) / 2 - 1,
        np.log(walk.defect + 0.3) / 2 - 1,
        2 * np.log(walk.misfit + 0.1),
        walk.misfit > 1,
        np.log(posterior.discrepancy.error / expected),
        np.log(signal + 1) / 2 - 3,
        np.log(len(rungs) + 1),
        set(rungs.parameters.tolist()) != set(walk.answer.choice.rungs.parameters[walk.answer.chosen].tolist()),
        np.any(rungs.families >= Family.POINT_MASS),
        np.any((rungs.families > Family.COMPONENT_LOSS) & (rungs.families < Family.EXPECTED)),
        np.log(len(posterior.choice.data)) / 2 - 2,
        2 * np.max(rungs.upper * (rungs.families == Family.COMPONENT_LOSS), initial=0),
        np.any(rungs.families == Family.REMOVAL),
        np.log(walk.problem.equations.forces.max() + 1e-4) / 2 + 1,
        np.log1p(len(walk.removed)),
    ]
    return np.array(features, np.float32).clip(-5, 5)


def act(ops: Backend, parameters: Parameters, features: Values) -> Values:
    """An action is taken where it is positive."""
    return ops.xp.tanh(NETWORK(ops, parameters, features))


def by_rule(walk: Walk, moved: float = MOVED, patience: int = PATIENCE) -> Array:
    """Look again while the hypothesis moves. If it has come to rest without a good fit, try some removals."""
    moving = walk.pending > moved
    poor = walk.misfit > 1 or walk.posterior.discrepancy.error > STRAINED * max(
        walk.problem.reference.error, FITTED_ERROR
    )
    return (
        np.array(
            [max(walk.looks, walk.actions) < patience and (moving or poor), poor and not (moving and walk.looks < 2)],
            np.float32,
        )
        - 0.5
    )


def travel(walk: Walk, steer: Steer) -> Walk:
    """Look at the first hypothesis, and go on for as long as the agents say."""
    walk.look()
    while walk.actions < MOST_ACTIONS and (action := steer(walk))[GO_ON] > 0:
        walk.actions += 1
        walk.try_removal() if action[REMOVAL] > 0 else walk.look()
    return walk
