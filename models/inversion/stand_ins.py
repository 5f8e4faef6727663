"""What else a likely loss could be: a loss in one other component, or smaller ones in a few.

The sampler's prior takes losses as independent, and so prefers one to three that look the same together. But neighbours
decay together. So for each loss, every small set of the components that resemble it is weighed against it exactly.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
from scipy.special import softmax

from models.arrays import Array, Indices
from models.inversion.misfit import Whitener
from models.inversion.posterior import Posterior
from models.inversion.prior import THRESHOLD, Family
from models.inversion.sampling import MOST_TEMPERED

NEIGHBOURS, MOST_TOGETHER = 12, 3
# The odds that a given neighbour of a damaged component is damaged too.
TOGETHER = 0.2
# The mean and standard deviation of such losses.
USUAL_LOSS, SPREAD = 0.25, 0.15

_SETS = np.array(
    [
        np.isin(np.arange(1 + NEIGHBOURS), members)
        for count in range(1, MOST_TOGETHER + 1)
        for members in combinations(range(1 + NEIGHBOURS), count)
    ]
)


def stand_ins(posterior: Posterior) -> Iterator[tuple[Indices, Array, Array]]:
    """For each component's loss in the typical state, yield it and its neighbours, and the sets that they can form.

    The sets are given by their losses, shape (set, component), and their probabilities.
    """
    candidates, choice, state = posterior.candidates, posterior.choice, posterior.chosen
    rungs = candidates.rungs
    is_loss = rungs.families == Family.COMPONENT_LOSS
    usual = np.flatnonzero(is_loss & (rungs.lower <= USUAL_LOSS) & (rungs.upper > USUAL_LOSS))
    usual = usual[~np.isin(rungs.sites[usual], rungs.sites[state])]

    def per_loss(chosen: Indices) -> Array:
        return (
            choice.columns[chosen] / (candidates.stds[chosen] * candidates.sizes(chosen, np.ones(len(chosen))))[:, None]
        )

    others, effects = per_loss(usual), choice.columns[state] * choice.amplitudes(posterior.typical)[0][:, None]
    for place in np.flatnonzero(is_loss[state] & (posterior.sizes > THRESHOLD) & (len(state) <= MOST_TEMPERED)):
        # The other causes may grow or shrink to make room.
        rest = np.delete(effects, place, axis=0)
        whiten = Whitener.of(np.ones(len(choice.data)), rest.T)
        own, columns = whiten(effects[place]) / posterior.sizes[place], whiten(others)
        data = whiten(choice.data - rest.sum(axis=0))
        nearest = np.argsort(-(columns @ data) / (np.linalg.norm(columns, axis=1) + 1 / SPREAD))[:NEIGHBOURS]
        means = np.append(posterior.sizes[place], np.full(len(nearest), USUAL_LOSS))
        weighed = _weighed(np.vstack([own, columns[nearest]]), data, means)
        yield rungs.parameters[np.append(state[place], usual[nearest])], *weighed


def _weighed(columns: Array, data: Array, means: Array) -> tuple[Array, Array]:
    """Return the losses and the probability of each set, for data = losses @ columns + unit noise."""
    sets = _SETS[~_SETS[:, len(means) :].any(axis=1), : len(means)]
    # The first's size has been fitted, so it cannot stand for itself beside others.
    sets = sets[~sets[:, 0] | (sets.sum(axis=1) == 1)]
    precisions = np.eye(len(means)) + SPREAD**2 * (columns @ columns.T) * sets[:, None] * sets[:, :, None]
    pulls = (SPREAD * columns @ data + means / SPREAD) * sets
    fitted = np.linalg.solve(precisions, pulls[:, :, None])[:, :, 0]
    evidence = np.sum(fitted * pulls - sets * (means / SPREAD) ** 2, axis=1) - np.linalg.slogdet(precisions)[1]
    scores = evidence / 2 + np.log(TOGETHER) * sets.sum(axis=1)
    return SPREAD * fitted, softmax(np.where((fitted >= 0).all(axis=1), scores, -np.inf))
